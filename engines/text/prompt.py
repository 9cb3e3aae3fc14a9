"""A channel's talk as a language model is shown it: a log of named speakers, and notes for the one answering.

    Ana: i'm painting the hallway
    Moss (bot): what colour?
    [Moss remembers Bo saying: Toast chewed my boots again]
    Cy: who has a dog?
    Moss (bot):

Only this module writes a name, a colon or a line break, so no member's name or text can forge a line.
"""

import random
import re
import unicodedata
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sociolect.engines.conversation import Conversation, Cue, CueKind, Event, Output, Reply, Style, Turn
from sociolect.engines.engine import Memory, Recalled

INTRODUCTION = "A group chat among friends. The member marked (bot) is a friendly, sensible bot.\n\n"
BOT_NAME = "Sociolect"
BURST = " | "  # stands between the messages of one turn

_UNNAMED = "Friend"
_NAME_CHARACTERS = 32  # as on Discord
_QUOTE_CHARACTERS = 100
_NOTE_CHARACTERS = 300
_LINE_CHARACTERS = 300  # about as much of one line as is read

# Dropping even one old line means reading all the others afresh, so they go a block at a time.
_MOST_LINES, _KEPT_LINES, _FEWEST_LINES = 32, 21, 3
_MOST_CHARACTERS, _KEPT_CHARACTERS = 3200, 2200
_GRACE = 1.25  # a line that awaits an answer leaves the sliding to the next, when nobody is waiting
_REMEMBERED_POSTS = 20
_RECALL_TURNS = 4


class Line(NamedTuple):
    own: bool  # in the bot's role
    text: str
    name: str = ""
    reply_to: "Line | None" = None


@dataclass(frozen=True, slots=True)
class Request:
    """All that one reply is made from."""

    lines: tuple[Line, ...]  # the last is what is being answered
    style: Style
    seed: int
    recent: tuple[str, ...] = ()  # the bot's own last posts here, oldest first
    repeatable: bool = True  # the reply may not depend on how busy the engine is
    description: str = ""  # of the voice
    recalled: tuple[Recalled, ...] = ()

    @property
    def notes(self) -> list[str]:
        """Lines that go before the last of the log, and are gone by the next reply."""
        name = plain_name(self.style.name) or BOT_NAME
        about = [f"[About {name}: {_noted(self.description)}]"] if self.description else []
        return about + [_remembered(name, said) for said in self.recalled]


def header(line: Line) -> str:
    """What stands before a line's text, colon included."""
    if line.own:
        return f"{plain_name(line.name) or BOT_NAME} (bot):"
    name = plain_name(line.name) or _UNNAMED
    if to := line.reply_to:
        whom = plain_name(to.name) or (BOT_NAME if to.own else _UNNAMED)
        return f'{name} (replying to {whom} "{_noted(to.text)[:_QUOTE_CHARACTERS]}"):'
    return f"{name}:"


def one_line(text: str, between: str = " ") -> str:
    """Of a very long text, the beginning and the end are kept."""
    if len(text) > 1152:
        text = f"{text[:576]} {text[-576:]}"
    # Half of a surrogate pair is valid in JSON and in Python, but not to a tokenizer.
    messages = re.sub("[\ud800-\udfff]", "", text).splitlines()
    return between.join(" ".join(words) for words in map(str.split, messages) if words)


def plain_name(name: str) -> str:
    """Without the marks that give the log its structure, or those that look like them."""
    name = unicodedata.normalize("NFKC", name[: 4 * _NAME_CHARACTERS])
    kept = (it if unicodedata.category(it)[0] in "LMN" or it in "'.-_" else " " for it in name)
    return " ".join("".join(kept).replace("ː", " ").split())[:_NAME_CHARACTERS]


def _noted(text: str) -> str:
    return one_line(text)[:_NOTE_CHARACTERS].translate(str.maketrans('[]"', "()'"))


def _remembered(name: str, said: Recalled) -> str:
    who = "" if said.own else f"{plain_name(said.name) or 'someone'} "
    asked = f', when asked "{_noted(said.answers.text)[:_QUOTE_CHARACTERS]}"' if said.answers else ""
    return f"[{name} remembers {who}saying{asked}: {_noted(said.text)}]"


class LogConversation(Conversation):
    """Keeps a channel's log, and has `answer` write each reply that is owed, in the order asked."""

    def __init__(
        self,
        answer: Callable[[Request], Awaitable[Reply]],
        seed: int | None,
        memory: Memory | None = None,
        channel: str = "",
        prefetch: Callable[[tuple[Line, ...]], None] | None = None,
    ) -> None:
        """`prefetch` is shown the log whenever it grows and no answer is wanted."""
        self._answer, self._memory, self._channel, self._prefetch = answer, memory, channel, prefetch
        self._random, self._repeatable = random.Random(seed), seed is not None
        self._turns: list[Turn] = []
        self._posts: deque[str] = deque(maxlen=_REMEMBERED_POSTS)
        self._owed: deque[tuple[tuple[Turn, ...], Style]] = deque()

    def hear(self, heard: Turn | Event) -> None:
        if heard is Event.CONTEXT_CLEAR:
            self._turns.clear()
            self._posts.clear()
            self._owed.clear()
        elif isinstance(heard, Turn) and (heard.text.strip() or heard.answer_in):
            # A bare mention is still a greeting.
            self._turns.append(heard if heard.text.strip() else replace(heard, text="hey"))
            self._slide(_GRACE if heard.answer_in else 1)
            if heard.own:
                self._posts.append(heard.text)
            if heard.answer_in:
                self._owed.append((tuple(self._turns), heard.answer_in))
            elif self._prefetch:
                self._prefetch(_log(self._turns))

    async def respond(self) -> AsyncGenerator[Output, None]:
        try:
            while self._owed:
                turns, style = self._owed.popleft()
                seed = self._random.getrandbits(64)
                request = Request(_log(turns), style, seed, tuple(self._posts), self._repeatable)
                if self._memory:
                    request = replace(
                        request,
                        description=await self._memory.description(style.group),
                        recalled=tuple(await self._memory.recall(turns[-_RECALL_TURNS:], self._channel)),
                    )
                reply = await self._answer(request)
                why = replace(reply.why, recalled=tuple(said.key for said in request.recalled))
                yield Reply(reply.text, why, answers=turns[-1].id or None)
        finally:
            self._owed.clear()
        yield Cue(CueKind.DONE)

    def _slide(self, grace: float) -> None:
        turns = self._turns

        def within(lines: float, characters: float) -> bool:
            size = sum(min(len(turn.text), _LINE_CHARACTERS) for turn in turns)
            return len(turns) <= lines and size <= characters

        if not within(grace * _MOST_LINES, grace * _MOST_CHARACTERS):
            while len(turns) > _FEWEST_LINES and not within(_KEPT_LINES, _KEPT_CHARACTERS):
                del turns[0]


def _log(turns: Sequence[Turn]) -> tuple[Line, ...]:
    """Two members of one name are told apart by a number."""
    namesakes: dict[str, list[str]] = {}

    def line(turn: Turn) -> Line:
        if turn.own:
            return Line(True, turn.text, turn.name)
        name = plain_name(turn.name) or _UNNAMED
        speakers = namesakes.setdefault(name.casefold(), [])
        if turn.speaker not in speakers:
            speakers.append(turn.speaker)
        number = speakers.index(turn.speaker)
        return Line(False, turn.text, f"{name[: _NAME_CHARACTERS - 3]} {number + 1}" if number else name)

    lines: list[Line] = []
    for turn in turns:
        to = line(turn.reply_to) if turn.reply_to else None
        obvious = to and lines and (to.own, to.text) == lines[-1][:2]
        lines.append(line(turn)._replace(reply_to=None if obvious else to))
    return tuple(lines)
