from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sociolect.engines.mrdf import pacing
from sociolect.engines.mrdf.pacing import Load, Pacer
from tests.mrdf.talk import replies


class Clock:
    """Time that passes only when someone works or sleeps."""

    def __init__(self):
        self.now = self.elsewhere = 0.0
        self.other_cores = 0.0

    async def sleep(self, seconds):
        self.pass_(seconds)

    def pass_(self, seconds):
        self.now += seconds
        self.elsewhere += seconds * self.other_cores

    async def flood(self, *pacers, ticks=5000):
        """Each works a millisecond at a time, in turn. Gives the seconds that the first one rested."""
        rested = 0.0
        for _ in range(ticks):
            before = self.now
            await pacers[0].rest()
            rested += self.now - before
            for pacer in pacers:
                with pacer.working():
                    self.pass_(0.001)
        return rested


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(pacing, "_other_threads", lambda: clock.elsewhere)
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=clock.sleep, Lock=object))
    return clock


async def test_a_server_alone_never_rests(clock):
    assert await clock.flood(Pacer(Load())) == 0


async def test_a_flood_gives_way_to_another_server(clock):
    load = Load()
    assert await clock.flood(Pacer(load), Pacer(load)) > 15  # for its 5 seconds of work


async def test_a_flood_gives_way_to_other_threads_and_a_quiet_server_does_not(clock):
    load, clock.other_cores = Load(), 0.5
    assert await clock.flood(Pacer(load)) > 15
    assert await clock.flood(Pacer(load), ticks=300) == 0


@pytest.mark.parametrize(("together", "rests"), [(1, False), (3, True)])
async def test_only_a_server_with_questions_waiting_is_slowed(baker, clock, together, rests):
    """Both have spent their burst, beside busy threads."""
    pacer = baker.pacer = Pacer(Load())
    pacer.waiting, clock.other_cores = nullcontext, 0.5
    await clock.flood(pacer)
    with pacer.working():
        clock.pass_(0.1)
    before = clock.now
    assert await replies(baker, *together * ["hello"])
    assert (clock.now > before) == rests
