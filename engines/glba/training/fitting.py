"""Makes a version from messages: counts them all, reads those there is time for, and fits the head."""

import heapq
import math
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model import copies, lexicon
from sociolect.engines.glba.model.casing import usual_case
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.description import Description, Group
from sociolect.engines.glba.model.head import Head
from sociolect.engines.glba.model.version import Version
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import (
    Batch,
    EncodedMessage,
    Example,
    StateCache,
    collate,
    common_voice,
    encode_passages,
    examples_of,
    in_batches,
)
from sociolect.engines.glba.training.passages import Message, Passage

HELD_OUT_SHARE = 0.1
_FEWEST_HELD_OUT = 5
_FOLDS = 6
_HELD_OUT = -1
_MOST_TOKENS = 50_000  # of messages read: beyond this, memory grows and the head gains little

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

_WORD = re.compile(r"<a?:\w+:\d+>|[^\W\d_]+(?:['’][^\W\d_]+)*|[\u2600-\u27bf\U0001f300-\U0001faff]")
_LONGEST_WORD = 12  # in a script without spaces, a longer "word" would be a quotation
_FEWEST_USES = 4
_LEAST_SCORE = 2.0
_TELLING_WORDS = 8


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
    held_out: Sequence[EncodedMessage]
    messages_read: int


class _Corpus:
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
def fit_version(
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
    corpus = _Corpus(lm, dataset)
    counts = {fold: corpus.counts_without(fold) for fold in range(_HELD_OUT, _FOLDS)}
    runs = copies.remember(message.text for message in dataset.messages)
    telling = _telling_words(dataset.messages)
    vectors = lexicon.unit_vectors(lm.format, lm.backbone, corpus.unit_of.cpu())

    clock.begin("Reading the chat", until=0.76)
    folds = _read(lm, dataset.passages, corpus, clock, cache)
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
        backbone=lm.profile.model,
        profile=lm.profile.id,
        fingerprint=lm.fingerprint,
        gated=gated,
        everyone=_habits(dataset.messages, corpus.lengths),
        groups={
            name: _habits(dataset.messages, corpus.lengths, name).model_copy(
                update={
                    "boost": fitter.boost(number) if dataset.exaggerated else 0.0,
                    "telling_words": telling[name],
                }
            )
            for number, name in enumerate(dataset.groups)
        },
    )
    version = Version(description, corpus.unit_of, counts[_HELD_OUT], head, runs)
    return Outcome(version, [it.said for it in held_out], len(held_out) + sum(map(len, folds.values())))


def _new_head(examples: Sequence[Example], counts: Counts, vectors: Tensor, gated: bool, seed: int) -> Head:
    """Descent alone would overfit long before it had found each word's bias, so that comes from counting."""
    states = torch.cat([example.said.states for example in examples[:600]]).float()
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
        bursts=round(statistics.fmean("\n" in messages[at].text for at in own), 3),
    )


def _read(
    lm: LanguageModel, passages: Sequence[Passage], corpus: _Corpus, clock: Clock, cache: StateCache | None
) -> dict[int, list[Example]]:
    folds: dict[int, list[Example]] = {fold: [] for fold in range(_HELD_OUT, _FOLDS)}
    wanted = sum(len(passage.targets) for passage in passages)
    messages = tokens = 0
    for encoded in encode_passages(lm, passages, cache):
        for example in examples_of(lm.backbone, encoded, corpus.unit_of, corpus.index):
            folds[corpus.fold(example.said.message)].append(example)
        messages += len(encoded)
        tokens += sum(len(said.tokens) for said in encoded)
        if not clock.tick(max(messages / wanted, tokens / _MOST_TOKENS)) or tokens >= _MOST_TOKENS:
            break
    if len(folds[_HELD_OUT]) in (0, messages):
        raise SociolectError(
            "The time ran out before enough of the chat was read. Allow training more minutes."
        )
    return folds


class Fitter:
    """The two published stages of gradient descent: everyone's messages, then the labelled ones."""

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


def _telling_words(messages: Iterable[Message]) -> dict[str | None, tuple[str, ...]]:
    """Those that mark each group out: by the log of its rate over the rest's, in standard errors."""
    uses: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for message in messages:
        words = (word for word in _WORD.findall(message.text) if len(word) <= _LONGEST_WORD or word[0] == "<")
        uses[message.group].update({word if word[0] == "<" else word.lower() for word in words})
    everyone: Counter[str] = Counter()
    for words_used in uses.values():
        everyone.update(words_used)
    total = everyone.total()

    def ranked(own: Counter[str]) -> tuple[str, ...]:
        size = own.total()
        if size in (0, total):
            return ()
        scores = {}
        for word, count in own.items():
            if count >= _FEWEST_USES:
                # Both sides get a few imagined uses at the overall rate, for words that the rest never use.
                ours, theirs = count + 8 * size / total, everyone[word] - count + 8 * (1 - size / total)
                scores[word] = math.log(ours / theirs * (total - size) / size) / math.sqrt(
                    1 / ours + 1 / theirs
                )
        best = sorted(scores, key=lambda word: (-scores[word], word))[:_TELLING_WORDS]
        return tuple(word for word in best if scores[word] >= _LEAST_SCORE)

    return {group: ranked(own) for group, own in uses.items()}
