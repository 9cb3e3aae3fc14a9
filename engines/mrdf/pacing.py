"""Keeps a server that floods MRDF from slowing the others.

A search is Python on the event loop. Searches that never pause would take turns with a quiet server's, and
would keep GLBA's threads waiting for the interpreter's lock after each of their many small calls.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

_SHARE = 0.15  # of the time, for a server that has spent its burst while others have work to do
_BURST_SECONDS = 0.75
_ALLOWANCE_SECONDS = 0.25  # enough for an ordinary question
_MOST_DEBT = 0.15
_MEMORY_SECONDS = 0.1  # for how long other work counts as going on
_BUSY_THREADS = 0.1  # of a core


class Load:
    """What else the process is doing. All servers share one."""

    def __init__(self) -> None:
        self._latest: dict[int, float] = {}  # when each of the last two pacers to work did so
        self._threads = 0.0  # the cores that other threads have lately used, while a search was working

    def note(self, pacer: "Pacer", seconds: float, other_threads: float) -> None:
        self._latest.pop(id(pacer), None)
        self._latest = dict([*self._latest.items(), (id(pacer), time.perf_counter())][-2:])
        if seconds > 0:
            self._threads += (other_threads / seconds - self._threads) * -math.expm1(
                -seconds / _MEMORY_SECONDS
            )

    def is_shared(self, pacer: "Pacer") -> bool:
        since = time.perf_counter() - _MEMORY_SECONDS
        others = any(at > since for who, at in self._latest.items() if who != id(pacer))
        return others or self._threads > _BUSY_THREADS


class Pacer:
    """One server's token bucket of time. It never slows a server that has the process to itself."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self._balance = _BURST_SECONDS
        self._refilled = time.perf_counter()
        self._one_at_a_time = asyncio.Lock()

    def allow_one_question(self) -> None:
        """For a question with none waiting behind it: people who wait for each answer are no flood."""
        self._balance = max(self._balance, _ALLOWANCE_SECONDS)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Charge for work on the event loop."""
        started, elsewhere = time.perf_counter(), _other_threads()
        yield
        seconds = time.perf_counter() - started
        self._load.note(self, seconds, _other_threads() - elsewhere)
        self._spend(seconds)

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Charge for work in a thread that servers share, where this one then has only one job in line."""
        async with self._one_at_a_time:
            await self.rest()
            started = time.perf_counter()
            yield
            self._load.note(self, 0, 0)
            self._spend(time.perf_counter() - started)

    async def rest(self) -> None:
        """Let others run: for an instant, or until the server's debt is paid if they have work to do."""
        await asyncio.sleep(0)
        self._spend(0)
        if self._balance < 0 and self._load.is_shared(self):
            await asyncio.sleep(-self._balance / _SHARE)
        elif self._balance < 0:
            self._balance = 0  # time that nobody else wanted is free

    def _spend(self, seconds: float) -> None:
        now = time.perf_counter()
        refilled = min(_BURST_SECONDS, self._balance + _SHARE * (now - self._refilled))
        self._balance, self._refilled = max(-_MOST_DEBT, refilled - seconds), now


def _other_threads() -> float:
    """The CPU seconds that the process's other threads have used."""
    return time.process_time() - time.thread_time()
