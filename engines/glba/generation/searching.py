"""Writes drafts by beam search, from the same voice as sampling."""

import numpy as np
import torch
from numpy.typing import NDArray

from sociolect.engines.glba.backbones.base import KVCache
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps
from sociolect.engines.glba.generation.beam import Beam, Hypothesis
from sociolect.engines.glba.generation.sampling import Draft, Sampler, Shortlist
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.head import CONTEXT_STATES

_MOST_PUSH = 2.5


def search(lm: LanguageModel, sampler: Sampler, prompt: KVCache, beam: Beam) -> Steps[list[Draft]]:
    """The N-best list. A draft's `voiced` is its log-probability, the style's exaggeration included."""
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
        rows = beam.advance(tokens, _exaggerated(voiced, push, repeated), units == lexicon.END)
        if rows:
            pasts = yield [(pasts[row], it.tokens[-1:]) for row, it in zip(rows, beam.live, strict=True)]
    return [_draft(hypothesis, steps) for hypothesis in beam.best]


def _exaggerated(
    voiced: NDArray[np.float32], push: NDArray[np.float32], repeated: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Still log-probabilities. As in sampling, a group's favourite word is pushed only once."""
    push = np.clip(push, -_MOST_PUSH, _MOST_PUSH * ~repeated).astype(np.float32)
    scores: NDArray[np.float32] = (
        voiced + push - np.log1p((np.exp(voiced) * np.expm1(push)).sum(1, keepdims=True))
    )
    return scores


def _draft(hypothesis: Hypothesis, steps: list[list[Shortlist]]) -> Draft:
    picks = [(step[row], column) for step, (row, column) in zip(steps, hypothesis.picks, strict=False)]
    gates = [float(shortlist.gate) for shortlist, _ in picks[: len(hypothesis.tokens)]]
    return Draft(list(hypothesis.tokens), gates, voiced=hypothesis.score, ended=hypothesis.ended)
