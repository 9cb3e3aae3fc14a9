"""Sharing the bot under load: whose turn an engine takes next, rate limits, and how answering has gone."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Collection, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Literal

from sociolect.bot.chat.ports import Place

Outcome = Literal["answered", "shed", "limited", "failed"]

RECENT = 200  # the replies that times are taken over

_OVERDUE_SECONDS = 2.5  # for each slot. A call that takes longer may have hung, and gives up its own
_MOST_OVERDUE = 6
_MOST_OVERDUE_EACH = 3  # in one server
_LOOP_SHARE = 0.7
_LOOP_SHARE_IN_COMPANY = 0.2  # another engine's threads need the GIL between their kernels
_LONGEST_YIELD = 5.0
_LONGEST_REST = 1.0


class Priority(IntEnum):
    BEGUN = auto()
    ASKED = auto()
    UNASKED = auto()


class Stale(Exception):
    """The turn waited too long to be worth answering."""


@dataclass(slots=True, eq=False)
class _Request:
    place: Place
    priority: Priority
    granted: asyncio.Future[None]
    backlogged: bool
    granted_at: float = 0.0


class Scheduler:
    """Gives an engine's slots to rooms. It holds no turns, and a room asks for one slot at a time.

    The server served longest ago goes next. Calls that run together share the processor, so while the bot
    is `shared` between servers each gets one slot, and one with a backlog lets a quiet one finish first.
    """

    def __init__(self, slots: int, shared: Callable[[], bool], peers: Collection["Scheduler"] = ()) -> None:
        self._slots = slots
        self._shared = shared
        self._peers = peers
        self._waiting: list[_Request] = []
        self._running: set[_Request] = set()
        self._served: dict[str | Place, float] = {}  # when each server and place last began a turn
        self._timer: asyncio.TimerHandle | None = None
        self._latest = 0.0  # kept rising, as the clock may not move between two turns
        self._last_start = time.perf_counter(), time.thread_time()

    @asynccontextmanager
    async def slot(
        self, place: Place, priority: Priority, patience: float | None, *, backlogged: bool = False
    ) -> AsyncIterator[None]:
        """Wait to use the engine, or raise `Stale` after `patience` seconds."""
        if patience is not None and patience <= 0:
            raise Stale
        request = _Request(place, priority, asyncio.get_running_loop().create_future(), backlogged)
        self._waiting.append(request)
        try:
            self._dispatch()
            if not request.granted.done():
                await asyncio.wait([request.granted], timeout=patience)
            if not request.granted.done():
                raise Stale
            yield
        finally:
            if request.granted.done():
                self._running.remove(request)
            else:
                self._waiting.remove(request)
            self._dispatch()

    def prune(self) -> None:
        """Whoever is forgotten goes first, as whoever was served longest ago would."""
        busy = {request.place for request in (*self._waiting, *self._running)}
        kept = busy | {place.server for place in busy}
        self._served = {key: number for key, number in self._served.items() if key in kept}

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting and len(self._running) < self._slots + _MOST_OVERDUE:
            now, allowed = time.monotonic(), self._slots * _OVERDUE_SECONDS
            timely = [request for request in self._running if now - request.granted_at < allowed]
            if request := self._next(timely):
                delay = self._rest(request)
            elif timely:
                delay = min(min(each.granted_at for each in timely) + allowed - now, 1.0)
            else:
                return
            if request is None or delay > 0:
                self._timer = asyncio.get_running_loop().call_later(delay, self._dispatch)
                return
            self._grant(request)

    def _next(self, timely: list[_Request]) -> _Request | None:
        if len(timely) >= self._slots:
            return None
        each = 1 if self._shared() else max(self._slots - 1, 1)
        full = _servers_with(each, timely) | _servers_with(each + _MOST_OVERDUE_EACH, list(self._running))
        backlogged = self._backlogged()
        if any(request.place.server not in backlogged for request in timely):
            since = time.monotonic() - _LONGEST_YIELD
            full |= {server for server in backlogged if self._served.get(server, 0) > since}
        eligible = (request for request in self._waiting if request.place.server not in full)
        return min(eligible, key=self._precedence, default=None)

    def _backlogged(self) -> set[str]:
        requests = [*self._waiting, *self._running]
        return _servers_with(2, requests) | {each.place.server for each in requests if each.backlogged}

    def _precedence(self, request: _Request) -> tuple[Priority, float, float]:
        place = request.place
        return request.priority, self._served.get(place.server, 0), self._served.get(place, 0)

    def _rest(self, request: _Request) -> float:
        """An engine may work on the event loop, and one that never idles starves the database's threads.

        A server with one turn waiting doesn't pay for another's flood.
        """
        server = request.place.server
        if request.priority is Priority.BEGUN or (
            len(self._servers()) <= 2 and server not in self._backlogged()
        ):
            return 0
        in_company = any(peer._servers() - {server} for peer in self._peers if peer is not self)
        wall, cpu = self._last_start
        share = _LOOP_SHARE_IN_COMPANY if in_company else _LOOP_SHARE
        due = min((time.thread_time() - cpu) / share, _LONGEST_REST)
        return round(due - (time.perf_counter() - wall), 2)

    def _servers(self) -> set[str]:
        return {request.place.server for request in (*self._waiting, *self._running)}

    def _grant(self, request: _Request) -> None:
        if request.priority is not Priority.BEGUN:
            self._served[request.place.server] = self._served[request.place] = self._latest = max(
                time.monotonic(), self._latest + 1e-6
            )
            self._last_start = time.perf_counter(), time.thread_time()
        self._waiting.remove(request)
        self._running.add(request)
        request.granted_at = time.monotonic()
        request.granted.set_result(None)


def _servers_with(count: int, requests: list[_Request]) -> set[str]:
    held = Counter(request.place.server for request in requests)
    return {server for server in held if held[server] >= count}


class RateLimit:
    """At most `count` in any `seconds`, for each key."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count = count
        self._seconds = seconds
        self._taken: dict[Hashable, deque[float]] = {}

    def allows(self, key: Hashable = None) -> bool:
        taken = self._taken.get(key) or deque()
        return len(taken) < self._count or time.monotonic() - taken[0] >= self._seconds

    def take(self, key: Hashable = None) -> bool:
        if allowed := self.allows(key):
            self._taken.setdefault(key, deque(maxlen=self._count)).append(time.monotonic())
        return allowed

    def prune(self) -> None:
        since = time.monotonic() - self._seconds
        self._taken = {key: taken for key, taken in self._taken.items() if taken[-1] > since}


class Limits:
    """How often one person is answered, and how much of Discord's 50 requests a second may go on extras."""

    def __init__(self, turns_per_minute: int) -> None:
        self._people = RateLimit(turns_per_minute, 60) if turns_per_minute else None
        self._typing = RateLimit(10, 2)
        self._notices = RateLimit(10, 1)
        self._repeats = RateLimit(1, 60)
        self._screenings = RateLimit(40, 10)

    def may_ask(self, server: str, author: str) -> bool:
        return self._people is None or self._people.take((server, author))

    def may_type(self) -> bool:
        return self._typing.take()

    def may_notify(self, *subject: str) -> bool:
        """A notice on a subject is given once a minute."""
        if not subject:
            return self._notices.take()
        return self._repeats.allows(subject) and self._notices.take() and self._repeats.take(subject)

    def may_screen(self, server: str) -> bool:
        """Whether a turn that won't be answered may still have the encoder's time."""
        return self._screenings.take(server)

    def prune(self) -> None:
        for limit in filter(None, (self._people, self._repeats, self._screenings)):
            limit.prune()


@dataclass(frozen=True, slots=True)
class Activity:
    waiting: int
    turns: dict[Outcome, int]
    median_seconds: float | None  # from the end of a turn to its first answer
    slow_seconds: float | None  # the 95th percentile


@dataclass(slots=True)
class _Record:
    turns: Counter[Outcome] = field(default_factory=Counter)
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT))


class Metrics:
    """How answering has gone since the process started, in each server and in all."""

    def __init__(self) -> None:
        self._records: defaultdict[str | None, _Record] = defaultdict(_Record)  # None is all servers

    def count(self, server: str, outcome: Outcome, seconds: float | None = None) -> None:
        for record in (self._records[server], self._records[None]):
            record.turns[outcome] += 1
            if seconds is not None:
                record.seconds.append(seconds)

    def activity(self, server: str | None, waiting: int) -> Activity:
        record = self._records[server]
        ordered = sorted(record.seconds)
        median, slow = (ordered[int(len(ordered) * share)] if ordered else None for share in (0.5, 0.95))
        return Activity(waiting, dict(record.turns), median, slow)
