"""Makes a version from messages, for a server and for the starter alike."""

import heapq
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model import copies, lexicon
from sociolect.engines.glba.model.casing import usual_case
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.description import Description, Group
from sociolect.engines.glba.model.head import Head
from sociolect.engines.glba.model.version import Version
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import Example, examples_of
from sociolect.engines.glba.training.fitting import Fitter
from sociolect.engines.glba.training.passages import Message, Passage
from sociolect.engines.glba.training.states import Reading, StateCache, read_passages
from sociolect.engines.glba.training.telling import telling_words

HELD_OUT_SHARE = 0.1
_FEWEST_HELD_OUT = 5
_FOLDS = 6
_HELD_OUT = -1
_MOST_TOKENS = 50_000  # of messages read: beyond this, memory grows and the head gains little


@dataclass(frozen=True, slots=True)
class Dataset:
    messages: Sequence[Message]  # all are counted
    passages: Sequence[Passage]  # read in this order, for as long as there is time
    groups: Sequence[str]  # messages of any other teach only the common voice
    exaggerated: bool = True  # whether faint styles get a boost
    held_out: float = HELD_OUT_SHARE  # messages with a lot up to this are only for judging


@dataclass(frozen=True, slots=True)
class Outcome:
    version: Version
    held_out: Sequence[Reading]
    messages_read: int


class _Tally:
    """The messages as one stream of units, ready to be counted with any fold left out."""

    def __init__(self, lm: LanguageModel, dataset: Dataset) -> None:
        messages = dataset.messages
        fewest = heapq.nsmallest(_FEWEST_HELD_OUT, (message.lot for message in messages))
        self._last_held_out = max(dataset.held_out, *fewest)
        self._numbers: dict[str | None, int] = {name: number for number, name in enumerate(dataset.groups)}
        folds = [self.fold(message) for message in messages]
        encoded = lm.format.encode(message.text for message in messages)
        taught = [tokens for tokens, fold in zip(encoded, folds, strict=True) if fold != _HELD_OUT]
        self.unit_of = lexicon.choose_units(lm.format, taught, lm.vocabulary).to(lm.backbone.device)
        self.units = max(int(self.unit_of.max()) + 1, lexicon.POOLS)
        self.lengths = [len(tokens) for tokens in encoded]

        ended = chain.from_iterable((*tokens, lm.format.ending[0]) for tokens in encoded)
        self._stream = self.unit_of[torch.from_numpy(np.fromiter(ended, np.int64))]
        labels = torch.tensor([folds, [self._numbers.get(message.group, -1) for message in messages]])
        spread = labels.repeat_interleave(torch.tensor(self.lengths) + 1, dim=1)
        self._folds, self._speakers = spread.to(self._stream.device)

    def fold(self, message: Message) -> int:
        return _HELD_OUT if message.lot <= self._last_held_out else int(message.lot * 1e6) % _FOLDS

    def index(self, group: str | None) -> int | None:
        return self._numbers.get(group)

    def counts_without(self, fold: int) -> Counts:
        kept = (self._folds != fold) & (self._folds != _HELD_OUT)
        return Counts.of(self._stream[kept], self._speakers[kept], self.units, len(self._numbers))


@torch.no_grad()
def teach(
    lm: LanguageModel,
    dataset: Dataset,
    clock: Clock,
    cache: StateCache | None,
    seed: int,
    *,
    gated: bool = True,
) -> Outcome:
    """Leaves a little of the clock's time."""
    clock.begin("Counting words", until=0.05)
    tally = _Tally(lm, dataset)
    counts = {fold: tally.counts_without(fold) for fold in range(_HELD_OUT, _FOLDS)}
    runs = copies.remember(message.text for message in dataset.messages)
    telling = telling_words(dataset.messages)
    vectors = lexicon.unit_vectors(lm.format, lm.backbone, tally.unit_of.cpu())

    clock.begin("Reading the chat", until=0.76)
    folds = _read(lm, dataset.passages, tally, clock, cache)
    held_out = folds.pop(_HELD_OUT)
    taught = [example for examples in folds.values() for example in examples]
    head = _new_head(taught, counts[_HELD_OUT], vectors, gated, seed)
    head.to(lm.backbone.device).requires_grad_(False)

    fitter = Fitter(head, [(counts[it], folds[it]) for it in folds], (counts[_HELD_OUT], held_out), seed)
    clock.begin("Learning the common voice", until=0.88)
    fitter.fit_common_voice(clock)
    clock.begin("Learning each group's style", until=0.93)
    fitter.fit_groups(clock)

    description = Description(
        backbone=lm.name,
        fingerprint=lm.fingerprint,
        gated=gated,
        everyone=_habits(dataset.messages, tally.lengths),
        groups={
            name: _habits(dataset.messages, tally.lengths, name).model_copy(
                update={
                    "boost": fitter.boost(number) if dataset.exaggerated else 0.0,
                    "telling_words": telling[name],
                }
            )
            for number, name in enumerate(dataset.groups)
        },
    )
    version = Version(description, tally.unit_of, counts[_HELD_OUT], head, runs)
    return Outcome(version, [it.reading for it in held_out], len(held_out) + sum(map(len, folds.values())))


def _new_head(examples: Sequence[Example], counts: Counts, vectors: Tensor, gated: bool, seed: int) -> Head:
    """Descent alone would overfit long before it had found each word's bias, so that comes from counting."""
    states = torch.cat([example.reading.states for example in examples[:600]]).float()
    expected = torch.stack([example.expected.float().exp().sum(0) for example in examples]).sum(0)
    surplus = ((counts.single * expected.sum() + 0.5) / (expected + 0.5)).log().cpu()
    head = Head(states.shape[1], len(counts.single), len(counts.word_lean), gated)
    head.start(vectors, states, surplus, torch.Generator().manual_seed(seed))
    return head


def _habits(messages: Sequence[Message], lengths: Sequence[int], group: str | None = None) -> Group:
    """Of one group, or of everyone."""
    own = [at for at, message in enumerate(messages) if group is None or message.group == group]
    return Group(
        messages=len(own),
        length=statistics.median(lengths[at] for at in own),
        case=usual_case(messages[at].text for at in own),
    )


def _read(
    lm: LanguageModel, passages: Sequence[Passage], tally: _Tally, clock: Clock, cache: StateCache | None
) -> dict[int, list[Example]]:
    folds: dict[int, list[Example]] = {fold: [] for fold in range(_HELD_OUT, _FOLDS)}
    wanted = sum(len(passage.targets) for passage in passages)
    messages = tokens = 0
    for readings in read_passages(lm, passages, cache):
        for example in examples_of(lm.backbone, readings, tally.unit_of, tally.index):
            folds[tally.fold(example.reading.message)].append(example)
        messages += len(readings)
        tokens += sum(len(reading.tokens) for reading in readings)
        if not clock.tick(max(messages / wanted, tokens / _MOST_TOKENS)) or tokens >= _MOST_TOKENS:
            break
    if len(folds[_HELD_OUT]) in (0, messages):
        raise SociolectError(
            "The time ran out before enough of the chat was read. Allow training more minutes."
        )
    return folds
