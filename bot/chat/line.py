"""The line for one engine, which shares its time fairly when more is asked than it can give."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import IntEnum, auto

from sociolect.bot.chat.ports import Place

_OVERDUE_SECONDS = 2.5  # for each call at once. One that takes longer may have hung, and gives up its place
_MOST_OVERDUE = 6
_LOOP_SHARE = 0.7
_LONGEST_REST = 1.0


class Rank(IntEnum):
    BEGUN = auto()
    ASKED = auto()
    UNASKED = auto()


class Stale(Exception):
    """The turn waited too long to be worth answering."""


@dataclass(slots=True, eq=False)
class _Ticket:
    place: Place
    rank: Rank
    called: asyncio.Future[None]
    called_at: float = 0.0


class Line:
    """The server served longest ago goes next, so a quiet one never waits behind a busy one's backlog."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._waiting: list[_Ticket] = []
        self._serving: set[_Ticket] = set()
        self._served: dict[str | Place, int] = {}  # the number of each server's and place's latest turn
        self._numbers = itertools.count(1)
        self._timer: asyncio.TimerHandle | None = None
        self._last_start = time.perf_counter(), time.thread_time()

    @asynccontextmanager
    async def turn(self, place: Place, rank: Rank, patience: float | None) -> AsyncIterator[None]:
        """Wait to use the engine, or raise `Stale` after `patience` seconds."""
        if patience is not None and patience <= 0:
            raise Stale
        ticket = _Ticket(place, rank, asyncio.get_running_loop().create_future())
        self._waiting.append(ticket)
        try:
            self._call_next()
            if not ticket.called.done():
                await asyncio.wait([ticket.called], timeout=patience)
            if not ticket.called.done():
                raise Stale
            yield
        finally:
            if ticket.called.done():
                self._serving.remove(ticket)
            else:
                self._waiting.remove(ticket)
            self._call_next()

    def forget(self, place: Place) -> None:
        self._served.pop(place, None)

    def _call_next(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting and len(self._serving) < self._at_once + _MOST_OVERDUE:
            if (delay := self._until_free()) <= 0:
                ticket = min(self._waiting, key=self._precedence)
                delay = self._rest() if ticket.rank is not Rank.BEGUN and len(self._waiting) > 1 else 0
            if delay > 0:
                self._timer = asyncio.get_running_loop().call_later(delay, self._call_next)
                return
            self._call(ticket)

    def _call(self, ticket: _Ticket) -> None:
        if ticket.rank is not Rank.BEGUN:
            self._served[ticket.place.server] = self._served[ticket.place] = next(self._numbers)
            self._last_start = time.perf_counter(), time.thread_time()
        self._waiting.remove(ticket)
        self._serving.add(ticket)
        ticket.called_at = time.monotonic()
        ticket.called.set_result(None)

    def _precedence(self, ticket: _Ticket) -> tuple[Rank, int, int]:
        return ticket.rank, self._served.get(ticket.place.server, 0), self._served.get(ticket.place, 0)

    def _until_free(self) -> float:
        if len(self._serving) < self._at_once:
            return 0
        called = sorted(ticket.called_at for ticket in self._serving)
        return called[-self._at_once] + self._at_once * _OVERDUE_SECONDS - time.monotonic()

    def _rest(self) -> float:
        """An engine may work on the event loop, and one that never idles starves the database's threads."""
        wall, cpu = self._last_start
        due = min((time.thread_time() - cpu) / _LOOP_SHARE, _LONGEST_REST)
        return round(due - (time.perf_counter() - wall), 2)
