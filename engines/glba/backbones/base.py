"""What the rest of the engine asks of a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, slots=True, eq=False)
class KVCache:
    """Tokens that a backbone has read. It never changes, so any number of continuations can share it."""

    parent: "KVCache | None"
    length: int  # the parents' tokens included
    states: Tensor  # (tokens, width), of the tokens that follow the parent's
    memory: Any  # the backbone's own business


Segment = tuple[KVCache | None, Sequence[int]]


class Backbone(ABC):
    """A frozen language model. One thread uses it at a time."""

    device = torch.device("cpu")
    token_bytes = 0  # what a `KVCache` holds for each of its tokens, states included

    @abstractmethod
    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        """Continue each past with its tokens, all in one batch."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor:
        """(rows, width) -> (rows, vocabulary)"""

    @abstractmethod
    def embed(self, tokens: Tensor) -> Tensor:
        """(rows,) -> (rows, embedding width)"""

    def aptness(self, prompt: KVCache, replies: Sequence[Sequence[int]]) -> list[float]:
        """How many nats likelier the prompt makes each reply, if that is cheap to find. Otherwise zeros."""
        return [0.0] * len(replies)
