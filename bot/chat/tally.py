"""How answering has gone since the process started, in each server and in all."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Literal

Fate = Literal["answered", "shed", "limited", "failed"]

RECENT = 200  # the replies that times are taken over


@dataclass(frozen=True, slots=True)
class Activity:
    waiting: int
    turns: dict[Fate, int]
    median_seconds: float | None  # from the end of a turn to its first answer
    slow_seconds: float | None  # the 95th percentile


@dataclass(slots=True)
class _Record:
    turns: Counter[Fate] = field(default_factory=Counter)
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT))


class Tally:
    def __init__(self) -> None:
        self._records: defaultdict[str | None, _Record] = defaultdict(_Record)  # None is all servers

    def count(self, server: str, fate: Fate, seconds: float | None = None) -> None:
        for record in (self._records[server], self._records[None]):
            record.turns[fate] += 1
            if seconds is not None:
                record.seconds.append(seconds)

    def activity(self, server: str | None, waiting: int) -> Activity:
        record = self._records[server]
        ordered = sorted(record.seconds)
        median, slow = (ordered[int(len(ordered) * share)] if ordered else None for share in (0.5, 0.95))
        return Activity(waiting, dict(record.turns), median, slow)
