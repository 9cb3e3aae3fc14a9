"""What the LSTM's benchmarks share: training a bare network on chosen pairs, and confidence intervals."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from sociolect.engines.glba.backbones.network import IGNORED, Network
from sociolect.engines.glba.training.lstm.descent import LstmTrainer, reply_losses
from sociolect.engines.glba.training.lstm.pairs import Pair, Pairs, write_pairs
from sociolect.engines.glba.training.lstm.run import Plan, Run

_RESAMPLES = 1000


def descent_on(folder: Path, plan: Plan, training: Sequence[Pair], validation: Sequence[Pair], vectors=None):
    run = Run(folder)
    run.discard()
    folder.mkdir(parents=True)
    write_pairs(run.training, training, plan.recipe.longest)
    write_pairs(run.validation, validation, plan.recipe.longest)
    if vectors:
        run.write_vectors(vectors)
    return LstmTrainer(run, plan, torch.device("cpu"))


def losses(network: Network, pairs: Pairs, group: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each reply's nats and tokens, as its own group or as the one given."""
    nats, tokens = np.zeros((2, len(pairs.rows())))
    for rows in pairs.alike(pairs.rows(), 48):
        batch = pairs.batch(rows)
        if group is not None:
            batch.groups.fill_(group)
        nats[rows], tokens[rows] = reply_losses(network, batch), (batch.replies != IGNORED).sum(1)
    return nats, tokens


def interval(figure: Callable[[np.ndarray], float], clusters: Sequence[object], form: str = ".2f") -> str:
    """A figure of weighted items with its 95% interval, from resampling whole clusters."""
    names, cluster = np.unique(clusters, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.ones(len(names)) / len(names), _RESAMPLES)
    low, high = np.percentile([figure(draw[cluster]) for draw in draws], [2.5, 97.5])
    return f"{figure(np.ones(len(cluster))):{form}} ({low:{form}} to {high:{form}})"
