"""People often send one thought as several messages. This joins them into one turn."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from sociolect.bot.chat.attention import Call
from sociolect.bot.message import Message
from sociolect.engines import Style, Turn

_MAX_MESSAGES = 8  # someone who never pauses still gets an answer
_TYPING_SECONDS = 5.0
_MENTION = re.compile(r"<(?:@[!&]?|#)\d+>[,:]? ?")


def spoken(messages: Iterable[Message]) -> str:
    """The messages as an engine should hear them: a line each, without Discord's mention codes."""
    return "\n".join(filter(None, (_MENTION.sub("", message.text).strip() for message in messages)))


def as_turns(messages: Iterable[Message]) -> list[Turn]:
    runs = groupby(messages, key=lambda message: (message.author, bool(message.own)))
    return [Turn(author, text, own) for (author, own), run in runs if (text := spoken(run))]


@dataclass(slots=True, eq=False)
class Burst:
    id: str
    author: str
    messages: list[Message] = field(default_factory=list)
    call: Call | None = None
    style: Style = field(default_factory=Style)
    timer: asyncio.TimerHandle | None = None  # None once it has ended
    extended: bool = False

    def turn(self) -> Turn:
        return Turn(
            self.author, spoken(self.messages), answer_in=self.style if self.call else None, id=self.id
        )

    def drop(self, ids: Collection[str]) -> None:
        self.messages = [message for message in self.messages if message.id not in ids]


class Bursts:
    """Holds each person's messages until they pause, and releases the bursts in the order they began."""

    def __init__(self, pause: float, release: Callable[[Burst], None]) -> None:
        self.held: deque[Burst] = deque()
        self._pause = pause
        self._release = release

    def add(self, message: Message, call: Call | None, style: Style) -> None:
        burst = self._open(message.author)
        if burst is None:
            self.held.append(burst := Burst(message.id, message.author))
        burst.messages.append(message)
        burst.style, burst.extended = style, False
        if burst.call is not Call.ASKED:
            burst.call = call or burst.call
        self._end_in(burst, self._pause if len(burst.messages) < _MAX_MESSAGES else 0)

    def is_open(self, author: str) -> bool:
        return self._open(author) is not None

    def is_asking(self, author: str) -> bool:
        return (burst := self._open(author)) is not None and burst.call is Call.ASKED

    def expect_more(self, author: str) -> None:
        """They have started typing again."""
        if (burst := self._open(author)) and burst.call and not burst.extended:
            burst.extended = True
            self._end_in(burst, max(self._pause, _TYPING_SECONDS))

    def end(self, author: str) -> None:
        if burst := self._open(author):
            self._end_in(burst, 0)

    def clear(self) -> None:
        for burst in self.held:
            if burst.timer:
                burst.timer.cancel()
        self.held.clear()

    def _open(self, author: str) -> Burst | None:
        return next((burst for burst in self.held if burst.author == author and burst.timer), None)

    def _end_in(self, burst: Burst, seconds: float) -> None:
        if burst.timer:
            burst.timer.cancel()
        if seconds:
            burst.timer = asyncio.get_running_loop().call_later(seconds, self._end, burst)
        else:
            self._end(burst)

    def _end(self, burst: Burst) -> None:
        burst.timer = None
        while self.held and self.held[0].timer is None:
            self._release(self.held.popleft())
