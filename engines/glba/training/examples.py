"""Readings in one version's units, batched for the head, and the likelihood that a version gives them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from sociolect.engines.glba.backbones.base import Backbone
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.head import Head, Moments
from sociolect.engines.glba.model.version import Version
from sociolect.engines.glba.training.states import Reading

_BATCH_TOKENS = 256


class _HasTokens(Protocol):
    @property
    def tokens(self) -> Tensor: ...


T = TypeVar("T", bound=_HasTokens)


@dataclass(frozen=True, slots=True)
class Example:
    reading: Reading
    group: int  # the head's number for it, or -1
    units: Tensor  # (tokens,)
    expected: Tensor  # (tokens, units): the backbone's log-probabilities, in 16 bits
    backbone_loss: float  # the bare backbone's, over all the tokens

    @property
    def tokens(self) -> Tensor:
        return self.reading.tokens


class Batch(NamedTuple):
    moments: Moments
    groups: Tensor  # (rows,)
    targets: Tensor  # (rows,)


def in_batches(items: Sequence[T], tokens: int = _BATCH_TOKENS) -> Iterator[list[T]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len(item.tokens)
        if size >= tokens:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def examples_of(
    backbone: Backbone,
    readings: Sequence[Reading],
    unit_of: Tensor,
    index: Callable[[str | None], int | None],
) -> list[Example]:
    examples, units = [], int(unit_of.max()) + 1
    for batch in in_batches(readings, 64):
        tokens, sizes = (
            torch.cat([it.tokens for it in batch]).to(backbone.device),
            [len(it.tokens) for it in batch],
        )
        chances = backbone.logits(torch.cat([it.states for it in batch])).softmax(1)
        losses = -chances.gather(1, tokens[:, None]).clamp(min=1e-30).log()
        expected = lexicon.pool(chances, unit_of, max(units, lexicon.POOLS)).half()
        for reading, *parts, loss in zip(
            batch, unit_of[tokens].split(sizes), expected.split(sizes), losses.split(sizes), strict=True
        ):
            group = index(reading.message.group)
            examples.append(
                Example(reading, -1 if group is None else group, parts[0], parts[1], float(loss.sum()))
            )
    return examples


def collate(examples: Sequence[Example]) -> Batch:
    device = examples[0].units.device
    sizes = torch.tensor([len(it.units) for it in examples], device=device)
    owners = torch.repeat_interleave(sizes)
    context_owners = torch.repeat_interleave(torch.tensor([len(it.reading.context) for it in examples]))
    targets = torch.cat([it.units for it in examples])
    length = torch.arange(len(targets), device=device) - (sizes.cumsum(0) - sizes)[owners]
    moments = Moments(
        states=torch.cat([it.reading.states for it in examples]).to(device, torch.float32),
        expected=torch.cat([it.expected for it in examples]).float(),
        earlier=targets.roll(2).masked_fill(length < 2, lexicon.END),
        previous=targets.roll(1).masked_fill(length == 0, lexicon.END),
        length=length,
        context=torch.cat([it.reading.context for it in examples]).to(device, torch.float32),
        visible=owners[:, None] == context_owners.to(device),
    )
    return Batch(moments, torch.tensor([it.group for it in examples], device=device)[owners], targets)


def common_voice(head: Head, counts: Counts, moments: Moments) -> tuple[Tensor, Tensor]:
    """The head's features, and its log-probabilities with no group."""
    features = head.common.features(moments)
    return features, head.common(
        features, moments.expected, counts.following(moments.earlier, moments.previous)
    )


@torch.no_grad()
def _total_loss(version: Version, examples: Sequence[Example]) -> float:
    """In nats over all their tokens, each message in its own group's voice."""
    total = sum(example.backbone_loss for example in examples)
    for moments, groups, targets in map(collate, in_batches(examples)):
        features, logits = common_voice(version.head, version.counts, moments)
        if (known := groups >= 0).any():
            lean = version.counts.leaning(moments.previous[known], groups[known])
            logits[known] += version.head.steer(features[known], groups[known], lean).pull
        # The head replaces the backbone's choice of unit, and keeps its choice within the unit.
        total += float((moments.expected - logits.log_softmax(1)).gather(1, targets[:, None]).sum())
    return total


def perplexity(
    backbone: Backbone, readings: Sequence[Reading], version_for: Callable[[str | None], Version]
) -> float:
    """Per token, each message under the version that would answer for its group."""
    versions = [version_for(reading.message.group) for reading in readings]
    loss = 0.0
    for version in dict.fromkeys(versions):
        own = [reading for reading, its in zip(readings, versions, strict=True) if its is version]
        loss += _total_loss(version, examples_of(backbone, own, version.unit_of, version.index))
    return math.exp(loss / sum(len(reading.tokens) for reading in readings))


def bits_per_character(prompt_format: PromptFormat, readings: Sequence[Reading], perplexity: float) -> float:
    """The perplexity of these readings, in a unit that does not depend on the vocabulary."""
    characters = sum(len(prompt_format.decode(it.tokens.tolist()).strip()) + 1 for it in readings)
    return math.log2(perplexity) * sum(len(it.tokens) for it in readings) / characters


def bare_perplexity(backbone: Backbone, readings: Sequence[Reading]) -> float:
    loss = sum(
        float(cross_entropy(backbone.logits(it.states).cpu(), it.tokens, reduction="sum")) for it in readings
    )
    return math.exp(loss / sum(len(reading.tokens) for reading in readings))
