"""Trains a network in the two published stages, in one process or several, from wherever it last stopped."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from time import monotonic
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.functional import cross_entropy, linear

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.network import (
    END,
    IGNORED,
    NO_GROUP,
    Blueprint,
    Network,
    decoded_losses,
    inputs_for,
)
from sociolect.engines.glba.profiles import total_memory
from sociolect.engines.glba.training.lstm.pairs import Batch, Pairs, Rows
from sociolect.engines.glba.training.lstm.run import Plan, Run

CHECKPOINT_SECONDS = 60.0
STAGES = ("Pre-training the network", "Teaching the network its groups")

_SAVING_SECONDS = 3.0  # a checkpoint that takes longer to write is written less often
_CHECKS = 16  # on the validation pairs, in a whole run
_PATIENCE = 3
_WARM_UP = 0.02
_UNPROMPTED = 20  # one batch in this many loses its queries, which teaches p(reply) for reranking
_HOPELESS = 3.0  # times the loss of guessing blindly


class Diverged(SociolectError):
    """The run's checkpoint is of no use, as it would only diverge again."""


@dataclass(slots=True)
class Position:
    stage: int = 0
    step: int = 0  # within the stage
    done: float = 0.0  # of the whole run, by steps or by time, whichever is ahead
    pairs: int = 0  # learnt from so far, repeats included
    best_loss: float = math.inf  # within the stage
    stale: int = 0  # checks since then


class LstmTrainer:
    def __init__(self, run: Run, plan: Plan, device: torch.device) -> None:
        self._run, self._plan, self._recipe, self._device = run, plan, plan.recipe, device
        self._pairs, self._validation = Pairs(run.training), Pairs(run.validation)
        self.network = self._new_network().to(device)
        self._optimiser = torch.optim.Adam(self.network.parameters(), plan.recipe.learning_rate, fused=True)
        self.position = Position()
        self._best: dict[str, Tensor] = {}
        if run.has_checkpoint:
            saved = run.checkpoint()
            self.network.load_state_dict(saved["network"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self.position, self._best = Position(**saved["position"]), saved["best"]
        self._loss: nn.Module = SampledLoss(self.network)
        self._rank, self._ranks = 0, 1
        if distributed.is_initialized():
            self._rank, self._ranks = distributed.get_rank(), distributed.get_world_size()
            self._loss = nn.parallel.DistributedDataParallel(self._loss)

    @property
    def epochs(self) -> float:
        return self.position.pairs / len(self._pairs.rows())

    def finish(self, seconds: float, report: Callable[[str, float], object]) -> Network:
        """Fit what is left of the run into this time, and return the weights that did best."""
        recipe, at = self._recipe, self.position
        rows = self._pairs.rows(), self._pairs.rows(labelled=True)
        epochs = recipe.pretraining_epochs, recipe.labelled_epochs
        steps = [math.ceil(n * math.ceil(len(it) / recipe.batch)) for n, it in zip(epochs, rows, strict=True)]
        if not any(steps):
            raise SociolectError("These settings leave nothing to train on. Raise `pretraining_epochs`.")
        started, resumed_at, due = monotonic(), at.done, monotonic() + CHECKPOINT_SECONDS
        while at.stage < len(STAGES):
            end = sum(steps[: at.stage + 1]) / sum(steps)
            batches = self._pairs.shuffled(rows[at.stage], recipe.batch, (self._plan.seed, at.stage), at.step)
            while at.step < steps[at.stage] and (at.done < end or not at.step) and at.stale < _PATIENCE:
                self.step(next(batches))
                spent = self._agreed((monotonic() - started) / seconds)
                before = at.done
                at.done = min(max(before + 1 / sum(steps), resumed_at + (1 - resumed_at) * spent), end)
                if int(at.done * _CHECKS) > int(before * _CHECKS) and at.done < end:
                    self._check()
                if (now := monotonic()) >= due:
                    self.save()
                    due = monotonic() + CHECKPOINT_SECONDS * max((monotonic() - now) / _SAVING_SECONDS, 1)
                report(STAGES[at.stage], at.done)
            if at.step:
                self._check()
                self.network.load_state_dict(self._best)
            at = self.position = Position(at.stage + 1, done=end, pairs=at.pairs)
        self._best = {}
        self.save()
        return self.network.eval()

    @torch.enable_grad()
    def step(self, rows: Rows) -> None:
        recipe, at = self._recipe, self.position
        rng = np.random.default_rng([self._plan.seed, at.stage, at.step])
        sample = sample_vocabulary(self._pairs.batch(rows), self._plan.vocabulary, rng)
        torch.manual_seed(int(rng.integers(2**32)) + self._rank)
        own = rows[self._rank :: self._ranks]
        batch = self._batch(self._pairs, own if len(own) else rows[:1])  # every process must take the step
        if recipe.decoding == "sample" and at.step % _UNPROMPTED == _UNPROMPTED - 1:
            batch = batch._replace(
                queries=torch.full_like(batch.queries[:, :1], END), lengths=torch.ones_like(batch.lengths)
            )
        if recipe.annealed:
            pace = min((at.done + 1e-3) / _WARM_UP, 1, 1.5 * (1 - at.done))
            self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * pace

        self.network.train()
        self._optimiser.zero_grad()
        loss = self._loss(batch, Sample(*(it.to(self._device) for it in sample)))
        # Divided by a constant, or a batch of short replies would count for more than its tokens.
        (loss * bool(len(own)) * self._ranks / (recipe.batch * self._pairs.mean_reply)).backward()
        if not nn.utils.clip_grad_norm_(self.network.parameters(), recipe.clip).isfinite():
            raise self._diverged()
        self._optimiser.step()
        at.step += 1
        at.pairs += len(rows)

    def validation_loss(self) -> float:
        """In nats a token."""
        self.network.eval()
        pairs, loss, tokens = self._validation, 0.0, 0
        for rows in pairs.alike(pairs.rows(), 32):
            batch = self._batch(pairs, rows)
            loss += float(reply_losses(self.network, batch).sum())
            tokens += int((batch.replies != IGNORED).sum())
        return loss / tokens

    def save(self) -> None:
        if self._rank == 0:
            self._run.write_checkpoint(
                {
                    "network": self.network.state_dict(),
                    "optimiser": self._optimiser.state_dict(),
                    "position": asdict(self.position),
                    "best": self._best,
                }
            )

    def _new_network(self) -> Network:
        plan = self._plan
        torch.manual_seed(plan.seed)
        network = Network(plan.recipe, plan.vocabulary, len(plan.groups))
        network.start(self._pairs.uses(plan.vocabulary))
        if given := self._run.vectors():
            network.embeddings.data[given["tokens"]] = given["vectors"]
            network.frozen[given["tokens"]] = True
        return network

    def _batch(self, pairs: Pairs, rows: Rows) -> Batch:
        batch = Batch(*(it.to(self._device) for it in pairs.batch(rows)))
        return (
            batch if self.position.stage else batch._replace(groups=torch.full_like(batch.groups, NO_GROUP))
        )

    def _check(self) -> None:
        at, loss = self.position, self._agreed(self.validation_loss())
        if not loss < _HOPELESS * math.log(self._plan.vocabulary):
            raise self._diverged()
        at.stale += 1
        if loss < at.best_loss:
            at.best_loss, at.stale = loss, 0
            self._best = {name: it.to("cpu", copy=True) for name, it in self.network.state_dict().items()}

    def _agreed(self, figure: float) -> float:
        """The first process's, so that all decide alike."""
        if self._ranks == 1:
            return figure
        shared = torch.tensor(figure, dtype=torch.float64, device=self._device)
        distributed.broadcast(shared, 0)
        return float(shared)

    def _diverged(self) -> Diverged:
        return Diverged(
            f"The network's loss diverged at a learning rate of {self._recipe.learning_rate:g}. "
            "Lower `learning_rate` under [engines.glba.lstm], and train again."
        )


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


_COPIES = 6  # the weights, their gradients, Adam's two averages, the best so far, and room to load or save
_KEPT_A_CELL = 16  # numbers that a token leaves in each cell for the backward pass


def check_memory(blueprint: Blueprint, device: torch.device) -> None:
    recipe = blueprint.recipe
    with torch.device("meta"):
        network = Network(recipe, blueprint.vocabulary, len(blueprint.groups))
    weights = sum(parameter.numel() for parameter in network.parameters())
    cells = network.encoder.width * recipe.encoder_layers + recipe.decoder_cells
    a_token = _KEPT_A_CELL * cells + blueprint.vocabulary // 2
    needed, limit = 4 * (_COPIES * weights + recipe.batch * recipe.longest * a_token), _memory(device)
    if needed > limit:
        raise SociolectError(
            f"Training this network of {weights / 1e6:,.0f} million weights needs about "
            f"{needed / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB. Lower the cells, "
            "vocabulary or batch under [engines.glba.lstm], or leave plain `lstm` to size itself."
        )


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return total_memory()
