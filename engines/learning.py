"""What an engine learns from, and what it reports afterwards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Utterance:
    """One turn of stored chat, cleaned for learning."""

    keys: tuple[int, ...]  # its stored messages: several for a burst. Keys are never reused
    speaker: str
    text: str
    group: str | None = None  # the style it teaches, if its author or an admin chose one
    answers: int | None = None  # position in the transcript of the earlier utterance that it answers
    name: str = ""  # the speaker's, as others saw it


@dataclass(frozen=True, slots=True)
class Transcript:
    """One sitting of one chat, in time order. Several threads of talk may be interleaved."""

    id: str  # the same from run to run, so a validation split can be drawn from it
    utterances: tuple[Utterance, ...]

    def pairs(self) -> Iterator[tuple[Utterance, Utterance]]:
        """Each prompt with the utterance that answers it."""
        for utterance in self.utterances:
            if utterance.answers is not None:
                yield self.utterances[utterance.answers], utterance


Progress = Callable[[str, float], None]
"""Called with the current stage in a few words, and the share of the whole job that is done."""


@dataclass(frozen=True, slots=True)
class TrainingJob:
    transcripts: Sequence[Transcript]
    output: Path  # an empty folder for the new version
    current: Path | None  # the version to beat, if the server has one
    cache: Path  # this server's and engine's, kept between runs; it may be emptied at any time between
    seconds: float  # for everything, loading and scoring included
    progress: Progress
    backbone: str | None = None  # asked for by name; otherwise the current version's, or the default
    seed: int = 0
    fresh: bool = False  # discard an unfinished run, rather than resume it


@dataclass(frozen=True, slots=True)
class TrainingReport:
    better: bool  # whether the new version should replace the current one
    messages: Mapping[str, int]  # how many were used, by group; "" counts the unlabelled
    before: Mapping[str, float] = field(default_factory=dict)  # held-out scores, by name
    after: Mapping[str, float] = field(default_factory=dict)
    samples: Sequence[tuple[str, str, str]] = ()  # prompt, group or "", reply
    notes: Sequence[str] = ()  # anything else the admin should know, in whole sentences
    prompt_keys: Sequence[int] = ()  # if given, the stored message that each sample answers
    needs: Mapping[str, int] = field(
        default_factory=dict
    )  # how many more messages, by group that isn't ready


@dataclass(frozen=True, slots=True)
class ScoringJob:
    transcripts: Sequence[Transcript]  # held out
    training: Callable[[], Sequence[Transcript]]  # reads what the server may learn from
    version: Path | None  # None scores the starter
    progress: Progress
    seed: int = 0


Scorecard = Mapping[str, float]
"""Figures by name. `style` is a row, and `style_real` is the same row for the real replies."""
