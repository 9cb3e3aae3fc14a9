"""One request to train a server's engines: how far it has got, and how it ended."""

import asyncio
import time
from dataclasses import dataclass, field

from sociolect.engines import TrainingReport

_MAX_GROUPS = 12
_MAX_SAMPLE = 110


@dataclass(frozen=True, slots=True)
class Outcome:
    engine: str
    verdict: str
    report: TrainingReport | None = None
    failed: bool = False

    def lines(self, samples: bool) -> list[str]:
        lines = [f"{self.engine}: {self.verdict}"]
        if report := self.report:
            counts = sorted(report.messages.items(), key=lambda item: -item[1])
            used = [f"{group or 'no group'} {count:,}" for group, count in counts[:_MAX_GROUPS]]
            if len(counts) > _MAX_GROUPS:
                used.append(f"and {len(counts) - _MAX_GROUPS} more groups")
            lines.append(f"  Messages used: {', '.join(used)}")
            for name, after in report.after.items():
                before = f"{report.before[name]:.4g} before, " if name in report.before else ""
                lines.append(f"  Held-out {name}: {before}{after:.4g} after")
            lines += [f"  {note}" for note in report.notes]
            for prompt, group, reply in report.samples if samples else ():
                lines.append(f"  “{_brief(prompt)}” → {f'({group}) ' if group else ''}“{_brief(reply)}”")
        return lines


@dataclass(slots=True, eq=False)
class Job:
    server: str
    engines: tuple[str, ...]
    seconds: float  # for each engine
    backbone: str | None = None
    fresh: bool = False
    stage: str = "Waiting for its turn"
    done: float = 0.0  # of the engine in training
    started: float | None = None  # on that engine
    outcomes: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    record: int = 0  # its key in the store, once it has begun
    last_key: int = 0  # of the newest message that it reads, even if it starts over
    task: asyncio.Task[None] | None = None
    attempt: asyncio.Task[None] | None = None  # the part of `task` that starts over when messages are erased
    paused: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def ended(self) -> bool:
        return self.task is None or self.task.done()

    async def wait(self, seconds: float | None = None) -> None:
        """Return when the job ends, however it ends, or after so long."""
        if self.task:
            await asyncio.wait([self.task], timeout=seconds)

    def advance(self, stage: str, done: float) -> None:
        self.stage, self.done = stage, done

    def status(self) -> str:
        if self.started is None or len(self.outcomes) == len(self.engines):
            return f"Training: {self.stage.lower()}."
        elapsed = time.monotonic() - self.started
        left = max(self.seconds - elapsed, 0)
        if self.done > 0.1:  # any earlier, the pace says little
            left = min(left, elapsed * (1 - self.done) / self.done)
        engine, *later = self.engines[len(self.outcomes) :]
        minutes, then = max(round(left / 60), 1), f", then {' and '.join(later)}" if later else ""
        return f"Training {engine}: {self.done:.0%} done, about {minutes} min left{then}. {self.stage}."

    def summary(self, samples: bool = True) -> str:
        """Samples quote people, so they are shown to the admin and never stored."""
        return "\n".join(
            [*(line for outcome in self.outcomes for line in outcome.lines(samples)), *self.notes]
        )


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_SAMPLE else text[: _MAX_SAMPLE - 1] + "…"
