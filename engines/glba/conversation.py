"""One channel's turns, and the answers that it is owed."""

import random
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable

from sociolect.engines.conversation import Conversation, Cue, CueKind, Event, Output, Reply, Style, Turn
from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.glba.request import Request, trimmed

_REMEMBERED_POSTS = 20


class GlbaConversation(Conversation):
    def __init__(self, answer: Callable[[Request], Awaitable[Reply]], seed: int | None) -> None:
        self._answer = answer
        self._random, self._repeatable = random.Random(seed), seed is not None
        self._lines: tuple[Line, ...] = ()
        self._posts: deque[str] = deque(maxlen=_REMEMBERED_POSTS)
        self._owed: deque[tuple[str, tuple[Line, ...], Style]] = deque()

    def hear(self, heard: Turn | Event) -> None:
        if heard is Event.CONTEXT_CLEAR:
            self._lines = ()
            self._posts.clear()
            self._owed.clear()
        elif isinstance(heard, Turn):
            # A bare mention is still a greeting.
            text = heard.text if heard.text.strip() or not heard.answer_in else "hey"
            if text.strip():
                self._lines = trimmed((*self._lines, Line(heard.own, text)))
            if heard.own:
                self._posts.append(text)
            if heard.answer_in:
                self._owed.append((heard.id, self._lines, heard.answer_in))

    async def respond(self) -> AsyncGenerator[Output, None]:
        try:
            while self._owed:
                turn, lines, style = self._owed.popleft()
                seed = self._random.getrandbits(64)
                reply = await self._answer(Request(lines, style, seed, tuple(self._posts), self._repeatable))
                yield Reply(reply.text, reply.why, answers=turn or None)
        finally:
            self._owed.clear()
        yield Cue(CueKind.DONE)
