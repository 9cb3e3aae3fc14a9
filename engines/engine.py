"""What an engine implements: it loads a server's model, and it learns new versions of it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from sociolect.engines.conversation import Conversation, Turn
from sociolect.engines.errors import SociolectError
from sociolect.engines.learning import (
    Progress,
    Scorecard,
    ScoringJob,
    TrainingJob,
    TrainingReport,
    Transcript,
)
from sociolect.engines.lessons import Lessons


class EngineOptions(BaseModel):
    """An engine's table in `bot.toml`. Subclasses give every field a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @property
    def complete(self) -> bool:
        """False while the engine can't work for lack of a setting."""
        return True


class Archive(Protocol):
    """One server's stored words.

    An engine that quotes people keeps their messages' keys and asks for the text when it needs it,
    so what is edited, deleted or forgotten stops being quoted at once and stays in none of its files.
    """

    async def quotable(self, keys: Collection[int], channel: str) -> Mapping[int, str]:
        """The text of those of these messages that may be repeated in this channel."""

    async def logged_after(self, key: int) -> Sequence[Transcript]:
        """Recent chat newer than this key that may be learnt from, led in by a few older turns."""

    async def lessons(self) -> Lessons:
        """What admins have taught. The model is loaded again whenever this changes."""


@dataclass(frozen=True, slots=True)
class Recalled:
    """Something that was really said, as it stands in the store at this moment."""

    key: int
    name: str
    text: str
    own: bool = False  # the person whose voice is answering said it
    answers: "Recalled | None" = None  # for a short answer, the line that gives it its sense


class Memory(Protocol):
    """What one server's people have said, and what its admins have said of its voices."""

    async def recall(self, turns: Sequence[Turn], channel: str) -> Sequence[Recalled]:
        """A few lines that bear on the last turn, for the voice that is to answer it. Oldest first."""

    async def examples(self, group: str | None, channel: str, count: int) -> Sequence[Recalled]:
        """Lines that show how a group writes. They stay the same from one call to the next."""

    async def description(self, group: str | None) -> str:
        """Who a group or a voice is, or nothing."""


class Encoder(Protocol):
    """The sentence encoder, which is loaded once and shared."""

    async def encode(self, texts: Sequence[str]) -> NDArray[np.float32] | None:
        """A unit vector for each text, or None if the encoder can't be had."""


@dataclass(frozen=True, slots=True)
class Home:
    """All that one engine may know of one server."""

    version: Path | None  # None until the server has trained: the starter serves
    cache: Path  # may not exist yet, and is erased when someone is forgotten
    archive: Archive
    memory: Memory | None = None
    encoder: Encoder | None = None  # None where the operator has turned it off
    patient: bool = True  # False where someone is waiting to chat: a lesser model now beats a download


@dataclass(frozen=True, slots=True)
class Voice:
    """What a model has learnt of one group."""

    messages: int  # the server's own; 0 for a starter style
    telling_words: tuple[str, ...] = ()


class Model(ABC):
    """One server's loaded version of an engine."""

    @abstractmethod
    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        """Start a conversation. With a seed, the same turns get the same outputs."""

    def voices(self) -> Mapping[str, Voice]:
        """The groups it can speak as. Asked for any other, it uses the common voice."""
        return {}

    def notice(self) -> str:
        """What users should be told of how it answers just now, in whole sentences, or nothing."""
        return ""

    async def close(self) -> None:  # noqa: B027 - optional
        """Stop background work and write no more files. Streams still open may run to their end."""


class Engine(ABC):
    """A way of answering, shared by all servers. Importing and creating one is quick."""

    Options: ClassVar[type[EngineOptions]] = EngineOptions
    at_once: ClassVar[int] = 2  # how many conversations are given its time together; the rest wait in line
    styled: ClassVar[bool] = True  # False if it answers alike in every style
    trains: ClassVar[bool] = True  # otherwise `train` is never called

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        """`folder` is for what all servers share, and may not exist yet."""
        self.options = options
        self.folder = folder

    @abstractmethod
    async def load(self, home: Home) -> Model:
        """Make a server's model ready to answer, without blocking the event loop."""

    def prepare(self, backbone: str | None, current: Path | None, progress: Progress) -> None:  # noqa: B027
        """Download whatever training will need, before its time starts to count. Blocks."""

    @abstractmethod
    def train(self, job: TrainingJob) -> TrainingReport:
        """Write a new version to `job.output`, or raise `TooLittleData`. Runs in a process of its own."""

    def score(self, job: ScoringJob) -> Scorecard:
        """Measure a version on held-out chat. Blocks."""
        raise SociolectError("This engine has no scorecard.")

    def check(self, version: Path | None) -> str:
        """Describe a version in a line, or raise if it is damaged. Quick: it loads no weights."""
        return "starter" if version is None else "trained"

    def advice(self, texts: Sequence[str]) -> str:
        """What an admin should know before training on a chat like this, or nothing. Blocks briefly."""
        return ""

    def disclosure(self) -> str:
        """A sentence that tells members where their messages go, if any leave this machine."""
        return ""

    async def close(self) -> None:  # noqa: B027 - optional
        """End the engine's threads and free what its models share."""
