"""Fits a profile's critic to the engine's own drafts, each model-labelled unsuitable, passable or best."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor

from sociolect.engines.conversation import Style
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.ranking import impression
from sociolect.engines.glba.training.chats import FOLDER, alternating
from sociolect.engines.text.prompt import Line

_GRADES = {"unsuitable": 0.0, "passable": 1.0, "best": 1.5}
_RIDGE = 1e4  # chosen by cross-validation over prompts


class Graded(NamedTuple):
    lines: tuple[Line, ...]
    drafts: dict[str, float]


def graded_drafts() -> list[Graded]:
    """Those prompts whose drafts differ in grade, from the best draft down."""
    rows = map(json.loads, (FOLDER / "graded.jsonl").read_bytes().splitlines())
    graded = (
        Graded(
            alternating(it["context"]), {text: _GRADES[key] for key in reversed(_GRADES) for text in it[key]}
        )
        for it in rows
    )
    return [it for it in graded if len(set(it.drafts.values())) > 1]


def impressions(lm: LanguageModel, graded: Graded) -> Tensor:
    [prompt] = lm.run([lm.prefill(lm.format.prompt(graded.lines, Style()))])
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


def save_critic(weights: Tensor, path: Path, fingerprint: str) -> None:
    save_file({"weights": weights}, path, {"suits": fingerprint})
