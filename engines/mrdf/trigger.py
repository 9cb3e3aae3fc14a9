"""The trigger: the score that a reply must beat. It falls with time, so the best tends to be said first."""

import math
from collections import deque
from statistics import fmean

FLOOR = 10.0  # what never beats this is not worth saying
_START = 220.0  # above any score for long enough that the treatments get their work done
_FALL = 0.96  # a tick
_PATIENCE = 6  # ticks at the floor before giving up
_LOG_ODDS_SCALE = 5.0


def score_of(log_odds: float) -> float:
    """Even odds are the floor, and each tick of the trigger's fall is an equal step in log-odds."""
    return FLOOR * math.exp(log_odds / _LOG_ODDS_SCALE)


class Trigger:
    def __init__(self) -> None:
        self._at_outputs: deque[float] = deque(maxlen=5)
        self.restart()

    @property
    def spent(self) -> bool:
        return self._ticks_at_floor > _PATIENCE

    def restart(self, value: float = _START) -> None:
        self.value = value
        self._ticks_at_floor = 0

    def tick(self) -> None:
        self.value = max(FLOOR, self.value * _FALL)
        self._ticks_at_floor += self.value == FLOOR

    def reset(self) -> None:
        """After an output: twice the mean of its values at the last five."""
        self._at_outputs.append(self.value)
        self.restart(2 * fmean(self._at_outputs))
