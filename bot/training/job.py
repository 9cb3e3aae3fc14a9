"""One request to train a server's engines: how far it has got, and the summary that an admin reads."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, ConfigDict, ValidationError

from sociolect.bot.wording import counted
from sociolect.engines import TrainingReport

_MOST_GROUPS = 20
_SAMPLE_CHARACTERS = 110


@dataclass(frozen=True, slots=True)
class Sample:
    """A reply of the new version. The real line that it answers is kept by key, and fetched to be shown."""

    group: str
    reply: str
    key: int | None = None
    prompt: str = ""  # from an engine that gives no keys. It may quote people, so the sample isn't stored

    def line(self, prompt: str) -> str:
        asked = f"“{_brief(prompt)}” → " if prompt else ""
        return f"{asked}{f'{self.group}: ' if self.group else ''}“{_brief(self.reply)}”"


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one engine's training ended."""

    engine: str
    verdict: str
    report: TrainingReport | None = None  # without its samples
    samples: Sequence[Sample] = ()  # of a version that was switched to
    failed: bool = False

    def details(self, prompts: Mapping[Sample, str]) -> Iterator[str]:
        """First what an owner wants to know, and then the figures."""
        if (report := self.report) is None:
            return
        largest_first = sorted(report.messages, key=lambda group: (-report.messages[group], group))
        if any(sample.group for sample in self.samples):  # an engine that ignores styles has no voices
            ready = [group for group in largest_first if group and group not in report.needs]
            yield from _listing("Voices ready", ready)
        nearest_first = sorted(report.needs, key=lambda group: (report.needs[group], group))
        waiting = [f"{group} ({report.needs[group]:,} more)" for group in nearest_first]
        yield from _listing("Need more messages", waiting)
        yield from (sample.line(prompts.get(sample, sample.prompt)) for sample in self.samples)
        yield from report.notes
        used = [f"{group or 'no group'} {report.messages[group]:,}" for group in largest_first]
        yield from _listing("Messages used", used)
        yield from (_score(name, report.before.get(name), after) for name, after in report.after.items())


class Summary(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    outcomes: list[Outcome] = []
    notes: list[str] = []

    @classmethod
    def read(cls, stored: str) -> "Summary":
        """The store may also hold plain text: an older release's summary, or why there is none."""
        try:
            return cls.model_validate_json(stored)
        except ValidationError:
            return cls(notes=[stored])

    def stored(self) -> str:
        outcomes = [
            replace(outcome, samples=[sample for sample in outcome.samples if sample.key is not None])
            for outcome in self.outcomes
        ]
        return Summary(outcomes=outcomes, notes=self.notes).model_dump_json()

    @property
    def samples(self) -> list[Sample]:
        return [sample for outcome in self.outcomes for sample in outcome.samples]

    def text(self, prompts: Mapping[Sample, str] | None = None) -> str:
        lines = []
        for outcome in self.outcomes:
            lines.append(f"{outcome.engine}: {outcome.verdict}")
            lines += [f"  {line}" for line in outcome.details(prompts or {})]
        return "\n".join([*lines, *self.notes])


@dataclass(slots=True, eq=False)
class Job:
    server: str
    engines: tuple[str, ...]
    seconds: float  # for each engine
    backbone: str | None = None
    fresh: bool = False
    stage: str = "Waiting for its turn"
    done: float = 0.0  # of the engine in training
    clock: tuple[float, float] | None = None  # when that engine's time began to count, and when it is up
    outcomes: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    memory_notes: list[str] = field(default_factory=list)
    flagged: int = 0  # messages that the guard kept from the engines
    record: int = 0  # its key in the store, once it has begun
    last_key: int = 0  # of the newest message that it reads, even if it starts over
    task: asyncio.Task[None] | None = None
    attempt: asyncio.Task[None] | None = None  # the part of `task` that starts over when messages are erased
    paused: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def ended(self) -> bool:
        return self.task is None or self.task.done()

    @property
    def result(self) -> Summary:
        flagged = f"Left out {counted(self.flagged, 'message')} that the guard flagged."
        notes = [*self.memory_notes, *([flagged] if self.flagged else []), *self.notes]
        return Summary(outcomes=self.outcomes, notes=notes)

    def summary(self) -> str:
        """Without the lines that samples answer, which `Trainer.show` fetches."""
        return self.result.text()

    async def wait(self, seconds: float | None = None) -> None:
        """Return when the job ends, however it ends, or after so long."""
        if self.task:
            await asyncio.wait([self.task], timeout=seconds)

    def advance(self, stage: str, done: float) -> None:
        self.stage, self.done = stage, done

    def set_clock(self, seconds_left: float | None) -> None:
        now = time.monotonic()
        self.clock = None if seconds_left is None else (now, now + seconds_left)

    def status(self) -> str:
        if self.attempt is None or len(self.outcomes) == len(self.engines):
            return f"Training: {self.stage.lower()}."
        engine, *later = self.engines[len(self.outcomes) :]
        minutes = max(round(self._seconds_left() / 60), 1)
        left = f"about {minutes} min left{', then ' if later else ''}{' and '.join(later)}"
        if self.clock is None:
            share = f" ({self.done:.0%})" if self.done else ""
            return f"{self.stage}{share}. Training {engine} is next: {left}."
        return f"Training {engine}: {self.done:.0%} done, {left}. {self.stage}."

    def _seconds_left(self) -> float:
        if self.clock is None:
            return self.seconds
        now, (started, deadline) = time.monotonic(), self.clock
        if self.done > 0.1:  # any earlier, the pace says little
            return min(deadline - now, (now - started) * (1 - self.done) / self.done)
        return deadline - now


def _listing(title: str, groups: Sequence[str]) -> Iterator[str]:
    if groups:
        rest = f", and {len(groups) - _MOST_GROUPS:,} more" if len(groups) > _MOST_GROUPS else ""
        yield f"{title}: {', '.join(groups[:_MOST_GROUPS])}{rest}."


def _score(name: str, before: float | None, after: float) -> str:
    if before is None:
        return f"Held-out {name}: {after:.4g}."
    if name != "perplexity" or not 0 < before < float("inf"):
        return f"Held-out {name}: {before:.4g} before, {after:.4g} after."
    change = f"{'fell' if after <= before else 'rose'} by {abs(1 - after / before):.0%}"
    return f"Held-out perplexity {change}, from {before:.4g} to {after:.4g} (lower is more like this chat)."


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SAMPLE_CHARACTERS else text[: _SAMPLE_CHARACTERS - 1] + "…"
