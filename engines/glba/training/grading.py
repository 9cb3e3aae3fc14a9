"""Fits the shipped critic to the engine's own drafts, each model-labelled unsuitable, passable or best."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sociolect.engines.glba import shipped
from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.critic import impression
from sociolect.engines.glba.training.starter import alternating

_GRADES = {"unsuitable": 0.0, "passable": 1.0, "best": 1.5}
_RIDGE = 1e4  # chosen by cross-validation over prompts


class Graded(NamedTuple):
    lines: tuple[Line, ...]
    drafts: dict[str, float]


def graded_drafts() -> list[Graded]:
    return [
        Graded(
            alternating(it["context"]), {text: grade for key, grade in _GRADES.items() for text in it[key]}
        )
        for it in map(json.loads, shipped.graded_file().read_bytes().splitlines())
    ]


def impressions(lm: LanguageModel, graded: Graded) -> Tensor:
    [prompt] = lm.run([lm.prompt(lm.format.prompt(graded.lines))])
    pasts = lm.backbone.forward([(prompt, tokens) for tokens in lm.format.encode(graded.drafts)])
    return torch.stack([impression(past.states) for past in pasts])


def fit_critic(graded: Sequence[Graded], seen: Sequence[Tensor]) -> Tensor:
    """Ridge regression within each prompt, since only the order of its drafts matters."""
    features = torch.cat([it - it.mean(0) for it in seen])
    grades = torch.cat([(own := torch.tensor([*it.drafts.values()])) - own.mean() for it in graded])
    spread = features.std(0)
    features /= spread
    squares = features.T @ features + _RIDGE * torch.eye(len(spread))
    weights: Tensor = torch.linalg.solve(squares, features.T @ grades)
    return weights / spread
