"""Beam search: the likeliest replies, best first. Greedy decoding is a beam of one."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from sociolect.engines.glba.backbones.base import KVCache
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps
from sociolect.engines.glba.generation.sampling import MOST_PUSH, Draft, Sampler, Shortlist
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.head import CONTEXT_STATES

WIDTH = LONGEST = 30  # as published


class Hypothesis(NamedTuple):
    score: float  # log-probability, the ending included
    picks: tuple[tuple[int, int], ...]  # the row and column chosen at each step
    tokens: tuple[int, ...]  # without the ending
    ended: bool


class Beam:
    """The search's bookkeeping. The caller runs the model, on all the `live` hypotheses at once."""

    def __init__(self, width: int = WIDTH, longest: int = LONGEST, margin: float = np.inf) -> None:
        """A hypothesis is given up once it is `margin` nats behind a finished one."""
        self._width, self._longest, self._margin = width, longest, margin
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
        if self.best:
            floor = max(floor, self.best[0].score - self._margin)
        self.live = [it for it in live if it.score > floor]
        return [it.picks[-1][0] for it in self.live]


def search(lm: LanguageModel, sampler: Sampler, prompt: KVCache, beam: Beam) -> Steps[list[Draft]]:
    """The N-best list. A draft's `voiced` is its score: log-probability, exaggerated, less habits."""
    context, ending = lm.newest_states(prompt, CONTEXT_STATES), lm.format.ending[:1] * 2
    pasts = [prompt]
    steps: list[list[Shortlist]] = []
    while beam.live:
        states = torch.stack([past.states[-1] for past in pasts])
        last_two = [[*ending, *it.tokens][-2:] for it in beam.live]
        steps.append(shortlists := sampler.shortlists(states, last_two, len(steps), context))
        tokens, units, voiced, push = (
            np.stack([getattr(it, name) for it in shortlists])
            for name in ("tokens", "units", "voiced", "push")
        )
        used = np.array([it.tokens for it in beam.live], np.int64)
        repeated = (tokens[:, :, None] == used[:, None]).any(2)
        costs = [sampler.habit_costs(it.tokens, own) for it, own in zip(beam.live, shortlists, strict=True)]
        rows = beam.advance(tokens, _exaggerated(voiced, push, repeated) - costs, units == lexicon.END)
        if rows:
            pasts = yield [(pasts[row], it.tokens[-1:]) for row, it in zip(rows, beam.live, strict=True)]
    return [_draft(sampler, hypothesis, steps) for hypothesis in beam.best]


def _exaggerated(
    voiced: NDArray[np.float32], push: NDArray[np.float32], repeated: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Still log-probabilities. As in sampling, a group's favourite word is pushed only once."""
    push = np.clip(push, -MOST_PUSH, MOST_PUSH * ~repeated).astype(np.float32)
    scores: NDArray[np.float32] = (
        voiced + push - np.log1p((np.exp(voiced) * np.expm1(push)).sum(1, keepdims=True))
    )
    return scores


def _draft(sampler: Sampler, hypothesis: Hypothesis, steps: list[list[Shortlist]]) -> Draft:
    picks = [(step[row], column) for step, (row, column) in zip(steps, hypothesis.picks, strict=False)]
    tokens = [int(shortlist.tokens[column]) for shortlist, column in picks]
    if hypothesis.ended and not sampler.is_spoken(tokens[-1]):
        tokens.pop()
    gates = [float(shortlist.gate) for shortlist, _ in picks[: len(tokens)]]
    return Draft(tokens, gates, voiced=hypothesis.score, ended=hypothesis.ended)
