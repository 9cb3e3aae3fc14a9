"""What passes between a channel and its engine: turns and events in, replies and cues out."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Style:
    """The voice to answer in. No group is the server's common voice."""

    group: str | None = None
    strength: float = 1.0  # 0 ignores the group, 1 is as tuned, 2 is the most allowed
    name: str = ""  # who answers: the bot's name, or in a person's voice that person's


@dataclass(frozen=True, slots=True)
class Turn:
    """What one person said; a burst of messages is one turn, joined by line breaks."""

    speaker: str  # tells people apart, and means nothing else
    text: str
    own: bool = False  # the bot said it
    answer_in: Style | None = None  # None when the turn is only context
    id: str = ""  # for `Reply.answers`
    name: str = ""  # the speaker's, as others see it. Anyone can choose any name, so it is only text
    reply_to: "Turn | None" = None  # the message that it points to


class Event(StrEnum):
    """Something that happened in the channel without being said."""

    ENTRANCE = "entrance"
    SILENCE = "silence"
    CONTEXT_CLEAR = "context clear"


@dataclass(frozen=True, slots=True)
class Explanation:
    """How a reply came about, for `/why`. All of it is plain text."""

    steps: tuple[str, ...] = ()
    heat: tuple[tuple[str, float], ...] = ()  # the reply in pieces, each with the group's pull, 0 to 1
    runners_up: tuple[str, ...] = ()
    n_best: tuple[tuple[str, float], ...] = ()  # every candidate with its score, the reply itself first
    recalled: tuple[int, ...] = ()  # the keys of the stored messages that the engine was shown


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    why: Explanation = Explanation()
    answers: str | None = None  # the id of the turn answered; None means the latest


class CueKind(StrEnum):
    REFLECTION = "reflection"  # still searching
    APOLOGY = "apology"  # found nothing
    DONE = "done"  # nothing more is coming


@dataclass(frozen=True, slots=True)
class Cue:
    """A sign of how the answer is going. Its text, if any, may be posted."""

    kind: CueKind
    text: str = ""
    why: Explanation = Explanation()  # of an apology
    choices: tuple[str, ...] = ()  # with an apology: questions that may have been meant


Output = Reply | Cue


class Conversation(ABC):
    """One channel's talk with an engine. It owns no task: dropping it is closing it."""

    @abstractmethod
    def hear(self, heard: Turn | Event) -> None:
        """Take in a turn or an event, at once and at any moment, even during `respond`.

        The bot's replies come back as `own` turns, if and when they were really posted.
        """

    @abstractmethod
    def respond(self) -> AsyncGenerator[Output, None]:
        """Answer all that awaits an answer, including what is heard meanwhile, then yield `DONE`.

        Outputs are yielded as they are found: pacing them is the reader's job. The reader may pause
        between outputs, or close the stream early, which abandons whatever was unanswered. Only one
        stream is open at a time.
        """


async def first_reply(conversation: Conversation) -> Reply | None:
    async with aclosing(conversation.respond()) as stream:
        async for output in stream:
            if isinstance(output, Reply):
                return output
    return None
