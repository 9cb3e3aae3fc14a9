"""How unlikely a network finds real replies: exactly, and by a quicker estimate for training."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from sociolect.engines.glba.lstm.network import Network
from sociolect.engines.glba.lstm.pairs import IGNORED, Batch, inputs_for

_DRAWN = 512


class Sample(NamedTuple):
    """A part of the vocabulary that stands for all of it in the softmax."""

    tokens: Tensor  # sorted
    weights: Tensor  # log of how many tokens each stands for


def sample_vocabulary(batch: Batch, vocabulary: int, rng: np.random.Generator) -> Sample:
    """The batch's own tokens and a random few of the rest, which leaves the softmax's sum unbiased."""
    weights = np.full(vocabulary, -np.inf, np.float32)
    weights[batch.queries.numpy()] = weights[batch.replies.clamp(min=0).numpy()] = 0
    rest = np.flatnonzero(weights)
    if drawn := min(max(_DRAWN, vocabulary // 25), len(rest)):
        weights[rng.choice(rest, drawn, replace=False)] = math.log(len(rest) / drawn)
    tokens = np.flatnonzero(weights > -np.inf)
    return Sample(torch.from_numpy(tokens), torch.from_numpy(weights[tokens]))


def outputs_for(network: Network, batch: Batch) -> Tensor:
    query, state = network.encode(batch.queries, batch.lengths)
    return network.decode(query, state, inputs_for(batch.replies), batch.groups).outputs


class SampledLoss(nn.Module):
    """The sum over a batch's tokens. A module, because that is what DistributedDataParallel wraps."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, sample: Sample) -> Tensor:
        network, real = self.network, batch.replies != IGNORED
        table, bias = (it.index_select(0, sample.tokens) for it in (network.table, network.bias))
        logits = linear(outputs_for(network, batch)[real], table, bias + sample.weights)
        return cross_entropy(logits, torch.searchsorted(sample.tokens, batch.replies[real]), reduction="sum")


@torch.no_grad()
def reply_losses(network: Network, batch: Batch) -> Tensor:
    """(rows,): each reply's nats, under the whole softmax."""
    return decoded_losses(network, outputs_for(network, batch), batch.replies)


def decoded_losses(network: Network, outputs: Tensor, replies: Tensor) -> Tensor:
    real = replies != IGNORED
    losses = cross_entropy(network.logits(outputs[real]), replies[real], reduction="none")
    return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)
