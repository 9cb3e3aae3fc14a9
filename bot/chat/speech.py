"""Posting what an engine's stream yields, the way a person would."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing, nullcontext
from dataclasses import dataclass

from sociolect.bot.chat.attention import Call
from sociolect.bot.chat.bursts import Burst
from sociolect.bot.chat.ports import Outlet
from sociolect.engines import Conversation, Cue, CueKind, Output, Reply

MAX_REPLIES = 3  # to one turn
_MAX_WAITING = 8  # unanswered turns in one conversation; further ones are only context
_MAX_PAUSE = 5.0
_PATIENCE = 120.0  # an engine that yields nothing for this long has hung


@dataclass(slots=True)
class _Owed:
    burst: Burst | None  # None when speaking first
    replies: int = 0
    settled: bool = False

    @property
    def awaited(self) -> bool:
        return self.burst is not None and self.burst.call is Call.ASKED and not self.settled


class Speech:
    """One stretch of speaking: from the first turn that needs an answer until none does."""

    def __init__(
        self, outlet: Outlet, say: Callable[[Output, Burst | None], Awaitable[None]], typing_speed: float
    ) -> None:
        self._outlet = outlet
        self._say = say
        self._typing_speed = typing_speed
        self._owed: dict[str | None, _Owed] = {}
        self._more = False

    @property
    def overloaded(self) -> bool:
        return sum(not owed.settled for owed in self._owed.values()) >= _MAX_WAITING

    @property
    def awaited(self) -> bool:
        return any(owed.awaited for owed in self._owed.values())

    def owe(self, burst: Burst | None) -> None:
        self._owed = {id: owed for id, owed in self._owed.items() if not owed.settled}
        self._owed[burst.id if burst else None] = _Owed(burst)
        self._more = True

    def withdraw(self, ids: Collection[str]) -> None:
        """These messages were deleted. A turn with none left is not answered."""
        for owed in self._owed.values():
            if owed.burst:
                owed.burst.drop(ids)

    async def deliver(self, conversation: Conversation, cues: bool, interrupted: Callable[[], bool]) -> None:
        # A turn may be heard just as a stream ends, and then needs another.
        while self._more:
            self._more = False
            async with aclosing(conversation.respond()) as stream:
                while True:
                    typing = self._outlet.typing() if self.awaited else nullcontext()
                    async with typing, asyncio.timeout(_PATIENCE):
                        output = await anext(stream, Cue(CueKind.DONE))
                    if isinstance(output, Reply):
                        await self._reply(output, interrupted)
                    elif output.kind is CueKind.DONE:
                        break
                    else:
                        await self._cue(output, cues)

    async def _reply(self, reply: Reply, interrupted: Callable[[], bool]) -> None:
        owed = self._owed.get(reply.answers) if reply.answers else self._latest()
        if owed is None:  # it was answered before the latest turn came
            return

        def stale() -> bool:
            return owed is not self._latest() or interrupted()

        if owed.replies:  # an afterthought takes time to type, and is dropped if the talk moves on
            if owed.replies >= MAX_REPLIES or stale():
                return
            async with self._outlet.typing():
                await asyncio.sleep(min(len(reply.text) / self._typing_speed, _MAX_PAUSE))
            if stale():
                return
        owed.replies += 1
        owed.settled = True
        if owed.burst is None or owed.burst.messages:
            await self._say(reply, owed.burst)

    async def _cue(self, cue: Cue, allowed: bool) -> None:
        owed = next((owed for owed in self._owed.values() if not owed.settled), self._latest())
        if allowed and cue.text and owed.awaited:
            await self._say(cue, owed.burst)
        if cue.kind is CueKind.APOLOGY:
            owed.settled = True

    def _latest(self) -> _Owed:
        return next(reversed(self._owed.values()))
