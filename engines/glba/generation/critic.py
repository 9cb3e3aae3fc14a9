"""Tells a reply that makes sense from one that is only fluent, by the backbone's states as it wrote it.

Likelihood hardly can: "I passed!" -> "oof, what happened" is likely enough word by word. But the states
differ, by enough for a linear probe to see, and they have been computed already.
"""

from functools import cache
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from sociolect.engines.glba import shipped


def impression(states: Tensor) -> Tensor:
    """A reply's states (tokens, width) -> (2 * width,): the last, and their mean."""
    return torch.cat([states[-1], states.mean(0)]).cpu()


def save_critic(weights: Tensor, path: Path, fingerprint: str) -> None:
    save_file({"weights": weights}, path, {"suits": fingerprint})


@cache
def shipped_critic(fingerprint: str) -> Tensor | None:
    """Weights on an `impression`, or None if they were fitted for another backbone."""
    with safe_open(shipped.critic_file(), "pt") as file:
        return file.get_tensor("weights") if file.metadata()["suits"] == fingerprint else None
