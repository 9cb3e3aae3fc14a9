"""What an admin has taught on purpose, as opposed to what was learnt from chat."""

from dataclasses import dataclass
from enum import StrEnum


class Tag(StrEnum):
    """A situation that a line can answer, in place of something said."""

    ENTRANCE = "entrance"
    SILENCE = "silence"
    REFLECTION = "reflection"
    VOID = "void"


@dataclass(frozen=True, slots=True)
class Lesson:
    """Lines that the bot may say: to a prompt, in a tagged situation, or else wherever they fit."""

    replies: tuple[str, ...]  # said one after another; none holds a line break
    prompt: str = ""
    tag: Tag | None = None
    after: str = ""  # the bot's line just before the prompt, in the same dialogue


@dataclass(frozen=True, slots=True)
class Lessons:
    corpus: tuple[Lesson, ...] = ()  # from files; if there is one, it replaces the starter
    added: tuple[Lesson, ...] = ()  # taught one at a time, on top of the corpus or the starter
    starter: bool = True  # False where the server wants no small talk, even without a corpus
