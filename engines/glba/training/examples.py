"""Messages as the backbone read them, batched for the head, and their likelihood under a version.

Reading is the slow part of training, so the states are kept, and a later run goes on from there.
"""

import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import cross_entropy

from sociolect.engines.conversation import Style
from sociolect.engines.glba.backbones.base import Backbone
from sociolect.engines.glba.backbones.formats import TURN_TOKENS, PromptFormat
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.head import CONTEXT_STATES, Head, Moments
from sociolect.engines.glba.model.version import Version
from sociolect.engines.glba.training.passages import Message, Passage

CACHE_BYTES = 512 << 20
_BATCH_TOKENS = 256


@dataclass(frozen=True, slots=True)
class EncodedMessage:
    """A message as the backbone read it."""

    message: Message
    prompted: bool  # whether it answers anything
    context: Tensor  # (at most CONTEXT_STATES, width)
    states: Tensor  # (tokens, width): the state from which each token was to be predicted
    tokens: Tensor  # its ending included, unless the message was too long to read to its end


class StateCache:
    """A file of 16-bit states for each passage, named by a hash of the backbone and the tokens."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder / "states", fingerprint
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, tokens: Sequence[int]) -> Tensor | None:
        path = self._path(tokens)
        try:
            states = load(path.read_bytes())["states"]
            os.utime(path)
        except (OSError, SafetensorError):  # absent, or cut short by a crash
            return None
        return states

    def put(self, tokens: Sequence[int], states: Tensor) -> None:
        with suppress(
            OSError
        ):  # a full disk should cost the next run its head start, not this one its result
            self._path(tokens).write_bytes(save({"states": states}))

    def trim(self, most_bytes: int = CACHE_BYTES) -> None:
        """Delete what has gone longest unused."""
        for path in sorted(self._folder.glob("*"), key=lambda it: -it.stat().st_mtime_ns):
            most_bytes -= path.stat().st_size
            if most_bytes < 0:
                path.unlink()

    def _path(self, tokens: Sequence[int]) -> Path:
        return self._folder / hashlib.sha256(f"{self._fingerprint}{list(tokens)}".encode()).hexdigest()[:32]


class _Layout:
    """A passage as tokens, and where its targets are among them."""

    def __init__(self, prompt_format: PromptFormat, passage: Passage) -> None:
        self.passage = passage
        self.tokens: list[int] = []
        self.spans: dict[int, tuple[int, int]] = {}
        for at, line in enumerate(passage.lines):
            if at not in passage.targets:
                self.tokens += prompt_format.turn(line)
                continue
            [words] = prompt_format.encode([line.text])
            cue = prompt_format.cue(Style(passage.targets[at].group, name=line.name))
            start = len(self.tokens) + len(cue)
            self.spans[at] = start, start + min(len(words) + 1, TURN_TOKENS)
            self.tokens += cue + words[:TURN_TOKENS] + prompt_format.ending
        self.key = (*prompt_format.opening, *self.tokens)
        self.lead = tuple(self.tokens[: min(self.spans.values())[0] - 1])
        self.body = self.tokens[len(self.lead) : max(self.spans.values())[1] - 1]

    def encoded(self, states: Tensor) -> Iterator[EncodedMessage]:
        for at, (start, end) in self.spans.items():
            context, tokens = states[:start][-CONTEXT_STATES:], torch.tensor(self.tokens[start:end])
            yield EncodedMessage(
                self.passage.targets[at], at > 0, context, states[start - 1 : end - 1], tokens
            )


def encode_passages(
    lm: LanguageModel, passages: Iterable[Passage], cache: StateCache | None = None
) -> Iterator[list[EncodedMessage]]:
    """Yield a second or so of work at a time, so that the caller can stop when it must."""
    batch: list[_Layout] = []
    for passage in passages:
        batch.append(_Layout(lm.format, passage))
        if sum(len(layout.tokens) for layout in batch) >= _BATCH_TOKENS:
            yield _read(lm, batch, cache)
            batch = []
    if batch:
        yield _read(lm, batch, cache)


def _read(lm: LanguageModel, layouts: Sequence[_Layout], cache: StateCache | None) -> list[EncodedMessage]:
    distinct = {layout.key: layout for layout in layouts}
    states = {key: found for key in distinct if cache and (found := cache.get(key)) is not None}
    if unread := [layout for key, layout in distinct.items() if key not in states]:
        # Several answers to one prompt share its reading.
        leads = list(dict.fromkeys(layout.lead for layout in unread))
        pasts = dict(zip(leads, lm.backbone.forward([(lm.opening, lead) for lead in leads]), strict=True))
        bodies = lm.backbone.forward([(pasts[layout.lead], layout.body) for layout in unread])
        for layout, body in zip(unread, bodies, strict=True):
            states[layout.key] = torch.cat([pasts[layout.lead].states, body.states]).to("cpu", torch.float16)
            if cache:
                cache.put(layout.key, states[layout.key])
    return [said for layout in layouts for said in layout.encoded(states[layout.key])]


class _HasTokens(Protocol):
    @property
    def tokens(self) -> Tensor: ...


T = TypeVar("T", bound=_HasTokens)


@dataclass(frozen=True, slots=True)
class Example:
    said: EncodedMessage
    group: int  # the head's number for it, or -1
    units: Tensor  # (tokens,)
    expected: Tensor  # (tokens, units): the backbone's log-probabilities, in 16 bits
    backbone_loss: float  # the bare backbone's, over all the tokens

    @property
    def tokens(self) -> Tensor:
        return self.said.tokens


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
    encoded: Sequence[EncodedMessage],
    unit_of: Tensor,
    index: Callable[[str | None], int | None],
) -> list[Example]:
    examples, units = [], int(unit_of.max()) + 1
    for batch in in_batches(encoded, 64):
        tokens, sizes = (
            torch.cat([it.tokens for it in batch]).to(backbone.device),
            [len(it.tokens) for it in batch],
        )
        chances = backbone.logits(torch.cat([it.states for it in batch])).softmax(1)
        losses = -chances.gather(1, tokens[:, None]).clamp(min=1e-30).log()
        expected = lexicon.pool(chances, unit_of, max(units, lexicon.POOLS)).half()
        for said, *parts, loss in zip(
            batch, unit_of[tokens].split(sizes), expected.split(sizes), losses.split(sizes), strict=True
        ):
            group = index(said.message.group)
            examples.append(
                Example(said, -1 if group is None else group, parts[0], parts[1], float(loss.sum()))
            )
    return examples


def collate(examples: Sequence[Example]) -> Batch:
    device = examples[0].units.device
    sizes = torch.tensor([len(it.units) for it in examples], device=device)
    owners = torch.repeat_interleave(sizes)
    context_owners = torch.repeat_interleave(torch.tensor([len(it.said.context) for it in examples]))
    targets = torch.cat([it.units for it in examples])
    length = torch.arange(len(targets), device=device) - (sizes.cumsum(0) - sizes)[owners]
    moments = Moments(
        states=torch.cat([it.said.states for it in examples]).to(device, torch.float32),
        expected=torch.cat([it.expected for it in examples]).float(),
        earlier=targets.roll(2).masked_fill(length < 2, lexicon.END),
        previous=targets.roll(1).masked_fill(length == 0, lexicon.END),
        length=length,
        context=torch.cat([it.said.context for it in examples]).to(device, torch.float32),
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
    backbone: Backbone, encoded: Sequence[EncodedMessage], version_for: Callable[[str | None], Version]
) -> float:
    """Per token, each message under the version that would answer for its group."""
    versions = [version_for(said.message.group) for said in encoded]
    loss = 0.0
    for version in dict.fromkeys(versions):
        own = [said for said, its in zip(encoded, versions, strict=True) if its is version]
        loss += _total_loss(version, examples_of(backbone, own, version.unit_of, version.index))
    return math.exp(loss / sum(len(said.tokens) for said in encoded))


def bits_per_character(
    prompt_format: PromptFormat, encoded: Sequence[EncodedMessage], perplexity: float
) -> float:
    """The perplexity of these messages, in a unit that does not depend on the vocabulary."""
    characters = sum(len(prompt_format.decode(it.tokens.tolist()).strip()) + 1 for it in encoded)
    return math.log2(perplexity) * sum(len(it.tokens) for it in encoded) / characters


def bare_perplexity(backbone: Backbone, encoded: Sequence[EncodedMessage]) -> float:
    loss = sum(
        float(cross_entropy(backbone.logits(it.states).cpu(), it.tokens, reduction="sum")) for it in encoded
    )
    return math.exp(loss / sum(len(said.tokens) for said in encoded))
