"""The two published stages of gradient descent: everyone's messages, then the labelled ones."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.head import Head
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import Batch, Example, collate, common_voice, in_batches

Fold = tuple[Counts, Sequence[Example]]
"""Examples, with counts made without them: otherwise the head would learn to trust counts too much."""

_RATE = 2e-3
_DECAY = 0.1
_DROPOUT = 0.25
_GATE_COST = 0.004  # nats for a fully open gate, so that it opens only where the group matters
_AVERAGING = 0.97
_STEPS_A_CHECK = 40
_MOST_CHECKS = 60
_PATIENCE = 2
_WORTHWHILE = 0.012  # of all that a stage has gained so far

_STYLE_NATS = 0.05  # a token, for each bit that it takes to name the group
_MOST_BOOST = 12.0


class Fitter:
    def __init__(self, head: Head, folds: Sequence[Fold], held_out: Fold, seed: int) -> None:
        self._head, self._folds, self._held_out = head, folds, held_out
        self._shuffler = random.Random(seed)
        self._generator = torch.Generator(head.common.mean.device).manual_seed(seed)

    def fit_common_voice(self, clock: Clock) -> None:
        def loss(counts: Counts, batch: Batch, noise: Callable[[Tensor], Tensor]) -> Tensor:
            at, common = batch.moments, self._head.common
            features = noise(
                common.features(at._replace(states=common.mean + noise(at.states - common.mean)))
            )
            return cross_entropy(
                common(features, at.expected, counts.following(at.earlier, at.previous)), batch.targets
            )

        self._descend(self._head.common, loss, lambda example: True, clock)

    def fit_groups(self, clock: Clock) -> None:
        """The common voice stays as it is, so no group's habits leak into another's."""

        def loss(counts: Counts, batch: Batch, noise: Callable[[Tensor], Tensor]) -> Tensor:
            features, common = common_voice(self._head, counts, batch.moments)
            lean = counts.leaning(batch.moments.previous, batch.groups)
            gate, pull = self._head.steer(noise(features), batch.groups, lean)
            return cross_entropy(common + pull, batch.targets) + _GATE_COST * gate.mean()

        self._descend(self._head.groups, loss, lambda example: example.group >= 0, clock)

    def boost(self, group: int) -> float:
        """How far to exaggerate a group's lean so that it differs from the common voice by a set amount.

        Real groups differ too little to be told from one message. One that is already distinct gets none.
        """
        counts, examples = self._held_out
        moments = collate(next(in_batches(examples))).moments
        features, common = common_voice(self._head, counts, moments)
        groups = torch.full_like(moments.previous, group)
        lean = counts.leaning(moments.previous, groups)
        gate, pull = self._head.steer(features, groups, lean)
        wanted = _STYLE_NATS * math.log2(max(len(counts.word_lean), 2))
        low, high = 0.0, _MOST_BOOST
        for _ in range(10):
            middle = (low + high) / 2
            styled = (common + pull + middle * gate * lean).log_softmax(1)
            distance = (styled.exp() * (styled - common)).sum(1).mean()
            low, high = (middle, high) if distance < wanted else (low, middle)
        return round(low, 2)

    @torch.enable_grad()
    def _descend(
        self,
        part: nn.Module,
        loss: Callable[[Counts, Batch, Callable[[Tensor], Tensor]], Tensor],
        wanted: Callable[[Example], bool],
        clock: Clock,
    ) -> None:
        """Leave `part` with the running average of its weights that did best on the held-out messages."""
        folds = [(counts, [it for it in examples if wanted(it)]) for counts, examples in self._folds]
        counts, examples = self._held_out
        checks = [collate(batch) for batch in islice(in_batches([it for it in examples if wanted(it)]), 16)]
        if not checks or not any(examples for _, examples in folds):
            return

        @torch.no_grad()
        def check(weights: dict[str, Tensor]) -> float:
            current = deepcopy(part.state_dict())
            part.load_state_dict(weights)
            total = sum(float(loss(counts, batch, lambda it: it)) * len(batch.targets) for batch in checks)
            part.load_state_dict(current)
            return total / sum(len(batch.targets) for batch in checks)

        part.requires_grad_(True)
        parameters = list(part.parameters())
        optimiser = torch.optim.AdamW(parameters, _RATE, weight_decay=_DECAY, fused=True)
        average = deepcopy(part.state_dict())
        best, best_loss, stale = deepcopy(average), check(average), 0
        first_loss = best_loss
        # A small chat is learnt by heart within a few dozen steps, so it is checked more often.
        epoch = sum(len(list(in_batches(examples))) for _, examples in folds)
        interval = min(_STEPS_A_CHECK, epoch)
        for step, (fold_counts, batch) in enumerate(self._batches(folds), 1):
            optimiser.zero_grad()
            loss(fold_counts, batch, self._dropout).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            for name, weights in part.state_dict().items():
                average[name].lerp_(weights, max(1 - _AVERAGING, 4 / (step + 3)))
            in_time = clock.tick(1 - math.exp(-step / (4 * epoch)))
            if step % interval == 0 or not in_time:
                score = check(average)
                stale = 0 if best_loss - score > _WORTHWHILE * (first_loss - best_loss) else stale + 1
                if score < best_loss:
                    best, best_loss = deepcopy(average), score
                if stale >= _PATIENCE or step >= _MOST_CHECKS * interval or not in_time:
                    break
        part.load_state_dict(best)
        part.requires_grad_(False)

    def _batches(self, folds: Sequence[Fold]) -> Iterator[tuple[Counts, Batch]]:
        while True:
            epoch = [
                (counts, batch)
                for counts, examples in folds
                for batch in in_batches(self._shuffler.sample(examples, len(examples)))
            ]
            self._shuffler.shuffle(epoch)
            yield from ((counts, collate(batch)) for counts, batch in epoch)

    def _dropout(self, values: Tensor) -> Tensor:
        kept = torch.rand(values.shape, generator=self._generator, device=values.device) > _DROPOUT
        return values * kept / (1 - _DROPOUT)
