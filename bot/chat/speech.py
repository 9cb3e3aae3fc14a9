"""Posting what an engine's stream yields, the way a person would."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Protocol

from sociolect.bot.chat.attention import Call
from sociolect.bot.chat.bursts import Burst
from sociolect.bot.chat.line import Line, Rank
from sociolect.bot.chat.ports import Outlet, Place
from sociolect.bot.chat.services import Services
from sociolect.engines import Cue, CueKind, Output, Reply

MAX_REPLIES = 3  # to one turn
_MAX_PAUSE = 5.0
_PATIENCE = 120.0  # an engine that yields nothing for this long has hung


class Stage(Protocol):
    """The room that is spoken in."""

    place: Place
    outlet: Outlet

    async def say(self, output: Output, burst: Burst | None) -> None: ...

    def is_interrupted(self) -> bool: ...


@dataclass(slots=True, eq=False)
class _Owed:
    burst: Burst | None  # None when speaking first
    since: float = field(default_factory=lambda: time.monotonic())
    excused: float = 0.0  # seconds of its wait that don't make it stale
    begun: bool = False
    replies: int = 0
    settled: bool = False

    @property
    def awaited(self) -> bool:
        return bool(self.burst and self.burst.call is Call.ASKED and self.burst.messages and not self.settled)

    @property
    def waited(self) -> float:
        return time.monotonic() - self.since


class Speech:
    """One stretch of speaking: from the first turn that needs an answer until none does."""

    def __init__(self, stage: Stage, services: Services) -> None:
        self.pending = False  # whether a stream must still be opened
        self._stage = stage
        self._services = services
        self._settings = services.settings.chat
        self._owed: dict[str | None, _Owed] = {}

    @property
    def awaited(self) -> bool:
        return any(owed.awaited for owed in self._owed.values())

    def unanswered(self) -> list[Burst]:
        return [owed.burst for owed in self._unsettled() if owed.burst]

    def owe(self, burst: Burst | None) -> None:
        self._owed = {id: owed for id, owed in self._owed.items() if not owed.settled}
        self._owed[burst.id if burst else None] = _Owed(burst)
        self.pending = True

    def withdraw(self, ids: Collection[str]) -> None:
        """These messages were deleted. A turn with none left is not answered."""
        for owed in self._owed.values():
            if owed.burst:
                owed.burst.drop(ids)

    def excuse_wait(self) -> None:
        """It was for a slow load or a hang, and says nothing of how busy the engine is."""
        for owed in self._unsettled():
            owed.excused = owed.waited

    def give_up(self, *, stale: bool) -> list[Burst]:
        """Abandon the oldest turn and any other that is stale, and return those that someone awaited."""
        lost = []
        for position, owed in enumerate(self._unsettled()):
            if position == 0 or owed.burst is None or (stale and self._patience(owed) <= 0):
                if owed.awaited and owed.burst:
                    lost.append(owed.burst)
                    self._services.tally.count(self._stage.place.server, "shed" if stale else "failed")
                owed.settled = True
        self.pending = bool(self._unsettled())
        return lost

    async def deliver(
        self, respond: Callable[[], AsyncGenerator[Output, None]], line: Line, cues: bool
    ) -> None:
        # A turn may be heard just as a stream ends, and then needs another.
        while self.pending:
            self.pending = False
            async with aclosing(respond()) as stream:
                while True:
                    output = await self._next(stream, line)
                    if isinstance(output, Reply):
                        await self._reply(output)
                    elif output.kind is CueKind.DONE:
                        break
                    else:
                        await self._cue(output, cues)

    async def _next(self, stream: AsyncIterator[Output], line: Line) -> Output:
        """The engine is held only for this, so a channel that is slow to post holds up no other."""
        owed = next(iter(self._unsettled()), self._latest())
        if owed.begun or owed.settled:
            rank, patience = Rank.BEGUN, None
        else:
            rank, patience = Rank.ASKED if self.awaited else Rank.UNASKED, self._patience(owed)
        typing = self._services.typing(self._stage.outlet, self.awaited)
        async with typing, line.turn(self._stage.place, rank, patience), asyncio.timeout(_PATIENCE):
            owed.begun = True
            return await anext(stream, Cue(CueKind.DONE))

    async def _reply(self, reply: Reply) -> None:
        owed = self._owed.get(reply.answers) if reply.answers else self._latest()
        if owed is None:  # it was answered before the latest turn came
            return

        def passed() -> bool:
            return owed is not self._latest() or self._stage.is_interrupted()

        if owed.replies:  # an afterthought takes time to type, and is dropped if the talk moves on
            if owed.replies >= MAX_REPLIES or passed():
                return
            async with self._services.typing(self._stage.outlet):
                await asyncio.sleep(min(len(reply.text) / self._settings.typing_speed, _MAX_PAUSE))
            if passed():
                return
        owed.replies += 1
        self._settle(owed)
        if owed.burst is None or owed.burst.messages:
            await self._stage.say(reply, owed.burst)

    async def _cue(self, cue: Cue, allowed: bool) -> None:
        owed = next(iter(self._unsettled()), self._latest())
        awaited = owed.awaited
        if cue.kind is CueKind.APOLOGY:
            self._settle(owed)
        if allowed and cue.text and awaited:
            await self._stage.say(cue, owed.burst)

    def _settle(self, owed: _Owed) -> None:
        if owed.awaited:
            self._services.tally.count(self._stage.place.server, "answered", owed.waited)
        owed.settled = True

    def _patience(self, owed: _Owed) -> float:
        return self._settings.max_wait_seconds + owed.excused - owed.waited

    def _unsettled(self) -> list[_Owed]:
        return [owed for owed in self._owed.values() if not owed.settled]

    def _latest(self) -> _Owed:
        return next(reversed(self._owed.values()))
