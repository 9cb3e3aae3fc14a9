"""Shares a time budget among the stages of a job, and reports progress through them."""

import math
from time import monotonic

from sociolect.engines.learning import Progress


class Clock:
    def __init__(self, progress: Progress, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._progress = progress
        self._started = monotonic()
        self._stage, self._from, self._until, self._shown = "", 0.0, 0.0, 0.0

    def begin(self, stage: str, until: float) -> None:
        """Start a stage that must end by this share of the budget."""
        self._stage, self._from, self._until = stage, self._shown, until
        self.tick(0)

    def tick(self, done: float) -> bool:
        """Report the share of the stage's work that is done, and say whether it has time for more."""
        spent = (monotonic() - self._started) / self.seconds
        by_work = self._from + min(done, 1) * (self._until - self._from)
        self._shown = max(self._shown, by_work, min(spent, self._until))
        self._progress(self._stage, self._shown)
        return spent < self._until

    def show(self, stage: str, done: float) -> None:
        """For work that keeps its own time."""
        self._shown = max(self._shown, done)
        self._progress(stage, self._shown)

    def part(self, until: float) -> "Clock":
        """A clock for a job within this one, which has from now until this share of the budget."""
        start, seconds = self._shown, until * self.seconds - (monotonic() - self._started)
        least = max(until - start, 0.01) * self.seconds / 2  # even if the work before it overran
        return Clock(
            lambda stage, done: self.show(stage, start + done * (until - start)), max(seconds, least)
        )
