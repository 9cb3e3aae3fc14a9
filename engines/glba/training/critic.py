"""Fits a profile's critic to the engine's own drafts, each model-labelled good, flat or unsuitable."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor

from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.ranking import impression
from sociolect.engines.glba.training.chats import Entry

_RIDGE = 1e4  # chosen by cross-validation over chats


class Graded(NamedTuple):
    """The drafts for one message."""

    impressions: Tensor  # (drafts, features)
    grades: Tensor


def read_drafts(lm: LanguageModel, chat: Sequence[Entry]) -> Iterator[Graded]:
    """Wherever the drafts differ in grade."""
    for at, (asked, answer) in enumerate(pairwise(chat)):
        if len(set(answer.drafts.values())) > 1:
            [log] = lm.run([lm.prefill(lm.format.log([entry.line for entry in chat[:at]]))])
            last = lm.format.aside(asked.notes) + lm.format.turn(asked.line) + lm.format.header(answer.line)
            [prompt] = lm.backbone.forward([(log, last)])
            pasts = lm.backbone.forward([(prompt, tokens) for tokens in lm.format.encode(answer.drafts)])
            seen = torch.stack([impression(past.states) for past in pasts])
            yield Graded(seen, torch.tensor([*answer.drafts.values()]))


def fit_critic(graded: Sequence[Graded]) -> Tensor:
    """Ridge regression among each message's drafts, since only their order matters."""
    features = torch.cat([seen - seen.mean(0) for seen, _ in graded])
    grades = torch.cat([own - own.mean() for _, own in graded])
    spread = features.std(0)
    features /= spread
    squares = features.T @ features + _RIDGE * torch.eye(len(spread))
    weights: Tensor = torch.linalg.solve(squares, features.T @ grades)
    return weights / spread


def save_critic(weights: Tensor, path: Path, fingerprint: str) -> None:
    save_file({"weights": weights}, path, {"suits": fingerprint})
