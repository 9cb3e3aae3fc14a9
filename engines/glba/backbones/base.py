"""What the rest of the engine asks of a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, slots=True, eq=False)
class Past:
    """Tokens that a backbone has read. It never changes, so any number of continuations can share it."""

    parent: "Past | None"
    length: int  # the parents' tokens included
    states: Tensor  # (tokens, width), of the tokens that follow the parent's
    memory: Any  # the backbone's own business


Reading = tuple[Past | None, Sequence[int]]


class Backbone(ABC):
    """A frozen language model. One thread uses it at a time."""

    device = torch.device("cpu")

    @abstractmethod
    def read(self, readings: Sequence[Reading]) -> list[Past]:
        """Continue each past with its tokens, all in one batch."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor:
        """(rows, width) -> (rows, vocabulary)"""

    @abstractmethod
    def embed(self, tokens: Tensor) -> Tensor:
        """(rows,) -> (rows, embedding width)"""

    def aptness(self, prompt: Past, replies: Sequence[Sequence[int]]) -> list[float]:
        """How many nats likelier the prompt makes each reply, if that is cheap to find. Otherwise zeros."""
        return [0.0] * len(replies)
