"""Beam search: the likeliest replies, best first. Greedy decoding is a beam of one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WIDTH = LONGEST = 30  # as published


class Hypothesis(NamedTuple):
    score: float  # log-probability, the ending included
    picks: tuple[tuple[int, int], ...]  # the row and column chosen at each step
    tokens: tuple[int, ...]  # without the ending
    ended: bool


class Beam:
    """The search's bookkeeping. The caller runs the model, on all the `live` hypotheses at once."""

    def __init__(self, width: int = WIDTH, longest: int = LONGEST) -> None:
        self._width, self._longest = width, longest
        self.live = [Hypothesis(0.0, (), (), False)]
        self.best: list[Hypothesis] = []

    def advance(
        self, tokens: NDArray[np.int64], scores: NDArray[np.float32], ends: NDArray[np.bool_]
    ) -> list[int]:
        """Take each live hypothesis's (rows, choices) next tokens, and return each new one's old row."""
        totals = np.array([it.score for it in self.live])[:, None] + scores
        order = np.argsort(-totals, axis=None, kind="stable")
        live: list[Hypothesis] = []
        for row, column in zip(
            *np.unravel_index(order[: self._width + ends.sum()], totals.shape), strict=True
        ):
            old, score = self.live[row], float(totals[row, column])
            if len(live) == self._width or score == -np.inf:
                break
            picks = (*old.picks, (int(row), int(column)))
            if ends[row, column]:
                self.best.append(Hypothesis(score, picks, old.tokens, True))
            else:
                live.append(Hypothesis(score, picks, (*old.tokens, int(tokens[row, column])), False))
        if live and len(live[0].tokens) == self._longest:
            self.best, live = self.best + live, []
        self.best = sorted(self.best, key=lambda it: -it.score)[: self._width]
        # A score only falls, so what is already behind a full list can never enter it.
        floor = self.best[-1].score if len(self.best) == self._width else -np.inf
        self.live = [it for it in live if it.score > floor]
        return [it.picks[-1][0] for it in self.live]
