"""Two ways to a faster step that were tried and left out: 4-bit weights, and drafting with a small model.

python benchmarks/glba_trials.py

It compares next-token distributions over 384 tokens of chat, and times nothing.
"""

import json
import math

import torch
from tokenizers import Tokenizer
from torch import Tensor

from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones import weights
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.int8 import Int8Backbone
from sociolect.engines.glba.training.chats import group_chats
from sociolect.engines.text import hub

LARGE, DRAFTERS = "1.7B", {"135M": 135 / 1711, "360M": 362 / 1711}  # with their share of its weights


class FourBits(Adapter):
    """Rounds the layers' weights to 16 levels between the least and greatest of each 32, as q4_1 does."""

    def applied(self, name: str, matrix: Tensor) -> Tensor:
        if not name.endswith("_proj"):
            return matrix
        groups = matrix.float().view(-1, 32)
        least = groups.amin(1, keepdim=True)
        step = (groups.amax(1, keepdim=True) - least).clamp(min=1e-12) / 15
        return groups.sub_(least).div_(step).round_().mul_(step).add_(least).view(matrix.shape)


def predictions(size: str, adapter: Adapter | None = None) -> Tensor:
    profile = profiles.named(f"HuggingFaceTB/SmolLM2-{size}-Instruct")
    folder = hub.fetch(profile.model, profile.revision)
    text = "".join(f"{it.line.name}: {it.line.text}\n" for chat in group_chats("banter") for it in chat)[
        :4000
    ]
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids[:384]
    backbone = Int8Backbone(folder, json.loads((folder / "config.json").read_bytes()), adapter)
    return backbone.logits(backbone.forward([(None, tokens)])[0].states).log_softmax(1)


def main() -> None:
    large = predictions(LARGE)
    for size, cost in DRAFTERS.items():
        # The acceptance rate and the speed-up are those of Leviathan et al. 2023, with checking free.
        rate = float(torch.minimum(large, predictions(size)).exp().sum(1).mean())
        best = max((1 - rate ** (ahead + 1)) / (1 - rate) / (1 + ahead * cost) for ahead in range(1, 9))
        print(f"drafting with {size}: {rate:.0%} of tokens accepted, steps at best {best:.2f} times as fast")
    weights._WORTH_SAVING = math.inf  # or the rounded copy would be saved
    rounded = predictions(LARGE, FourBits({}))
    print(f"4-bit weights: KL {(large.exp() * (large - rounded)).sum(1).mean():.3f} nats a token from 8-bit")


if __name__ == "__main__":
    main()
