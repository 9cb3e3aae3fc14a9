"""The GLBA head: attention over the conversation, a common voice, and a gate that lets a group steer it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from sociolect.engines.glba.model.lexicon import VECTOR_WIDTH

CONTEXT_STATES = 48  # the head attends to this many of the newest states; the backbone has seen them all

_NARROW = 96
_HIDDEN = 256
_LENGTHS = 12
_FEATURES = 2 * _NARROW + 2 * VECTOR_WIDTH + _LENGTHS


class Moments(NamedTuple):
    """Places in replies at which the next unit is to be chosen, one a row."""

    states: Tensor  # (rows, width): h_t
    expected: Tensor  # (rows, units): the backbone's log-probabilities
    earlier: Tensor  # (rows,): the unit before last
    previous: Tensor  # (rows,): the last unit
    length: Tensor  # (rows,): tokens of the reply so far
    context: Tensor  # (states, width): H
    visible: Tensor | None = None  # (rows, states), where the rows belong to several conversations


class Steering(NamedTuple):
    gate: Tensor  # (rows, 1): g_t
    pull: Tensor  # (rows, units): the group's change to the logits, gate included


class CommonVoice(nn.Module):
    """Everyone's way of talking: a mixture of two experts.

    The first starts near the backbone. The second starts near the community's word pairs, and so can
    offer slang that the backbone would never think of.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.vectors = nn.Parameter(torch.zeros(units, VECTOR_WIDTH))
        self.narrow = nn.Linear(width, _NARROW)
        self.query = nn.Linear(_NARROW, _NARROW)
        self.hidden = nn.Linear(_FEATURES, _HIDDEN)
        self.correction = nn.Linear(_HIDDEN, 2 * VECTOR_WIDTH)
        self.trust = nn.Linear(_HIDDEN, 2 * 3)  # per expert: in the backbone, in the pairs, and its share
        self.bias = nn.Parameter(torch.zeros(2, units))

    def features(self, at: Moments) -> Tensor:
        now, context = (self.narrow((states - self.mean) / self.spread) for states in (at.states, at.context))
        attended = scaled_dot_product_attention(self.query(now), context, context, at.visible)  # a_t
        steps = torch.arange(_LENGTHS, device=now.device) ** 1.6
        return torch.cat(
            [
                now / 2,
                attended / 2,
                8 * at.expected.exp() @ self.vectors,
                4 * self.vectors[at.previous],
                (at.length[:, None] > steps).float(),
            ],
            dim=1,
        )

    def forward(self, features: Tensor, expected: Tensor, following: Tensor) -> Tensor:
        """(rows, units) log-probabilities."""
        hidden = gelu(self.hidden(features))
        backbone, pairs, share = self.trust(hidden / 8).view(-1, 2, 3, 1).unbind(2)  # (rows, 2, 1) each
        logits = self.correction(hidden).view(-1, 2, VECTOR_WIDTH) @ self.vectors.T + 4 * self.bias
        logits = logits.addcmul(backbone, expected[:, None]).addcmul(pairs, following[:, None])
        mixed: Tensor = (logits.softmax(2) * share.softmax(1)).sum(1)
        return (mixed + 1e-20).log()


class GroupVoices(nn.Module):
    """The gated group term. e_g scales features of the moment, so it can swap one word for another."""

    def __init__(self, groups: int, gated: bool) -> None:
        super().__init__()
        self.gated = gated
        self.vectors = nn.Parameter(torch.zeros(groups, _HIDDEN))
        self.hidden = nn.Linear(_FEATURES, _HIDDEN)
        self.gate = nn.Linear(_HIDDEN, 1)
        self.correction = nn.Linear(_HIDDEN, VECTOR_WIDTH, bias=False)
        self.trust = nn.Parameter(torch.ones(groups, 1))  # in the counted lean

    def forward(self, features: Tensor, groups: Tensor, lean: Tensor, unit_vectors: Tensor) -> Steering:
        hidden = gelu(self.hidden(features))
        gate = self.gate(hidden).sigmoid() if self.gated else hidden.new_ones(len(hidden), 1)
        learnt = self.correction(hidden * self.vectors[groups]) @ unit_vectors.T
        return Steering(gate, gate * learnt.addcmul(self.trust[groups], lean))


class Head(nn.Module):
    """It sees only states and log-probabilities, so it can sit on any backbone."""

    def __init__(self, width: int, units: int, groups: int, gated: bool = True) -> None:
        # Made without values, because torch would draw them from the process's own random generator.
        super().__init__()
        with torch.device("meta"):
            self.common = CommonVoice(width, units)
            self.groups = GroupVoices(groups, gated)

    def steer(self, features: Tensor, groups: Tensor, lean: Tensor) -> Steering:
        return self.groups.forward(features, groups, lean, self.common.vectors)

    @torch.no_grad()
    def start(
        self, unit_vectors: Tensor, states: Tensor, surplus: Tensor, generator: torch.Generator
    ) -> None:
        """Begin as the backbone, corrected by `surplus`: the log of how far it underrates each unit."""
        self.to_empty(device="cpu")
        common, groups = self.common, self.groups
        for parameter in self.parameters():
            parameter.zero_()
        for layer in (common.narrow, common.query, common.hidden, groups.hidden):
            layer.weight.normal_(std=(2 * layer.in_features) ** -0.5, generator=generator)
        common.mean.copy_(states.mean(0))
        common.spread.copy_(states.std(0) + 1e-3)
        common.vectors.copy_(unit_vectors)
        common.trust.bias.copy_(torch.tensor([0.88, 0.12, 1.0, 0.37, 0.63, -0.5]))
        common.bias.copy_(torch.tensor([[0.7], [0.4]]) * surplus / 4)
        groups.vectors.normal_(generator=generator)
        groups.trust.fill_(1.5)
