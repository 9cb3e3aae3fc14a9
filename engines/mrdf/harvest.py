"""What people answered to something like the input: an index of exchanges from chat, its files, and recall.

The index holds message keys and hashes, and never a word. It is kept apart from the lessons: mixed into a
corpus, a big chat would make every filler a known string and every scrap a candidate.
"""

import asyncio
import math
import unicodedata
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice, pairwise
from pathlib import Path
from random import Random
from typing import Final, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from sociolect.engines import Archive, SociolectError, Transcript, Utterance
from sociolect.engines.mrdf.alignment import fold
from sociolect.engines.text.masks import has_mask

Hashes = NDArray[np.uint32]

_WINDOW = 5  # bytes of UTF-8: five Latin letters, or most of two ideographs
_HASH_BITS = 22
_MOST_KEYS = 3  # messages of one burst
_MOST_POSTINGS = 300_000  # read for one input, rarest first

FORMAT: Final = 1
_DESCRIPTION = "mrdf.json"

_MOST_RECENT = 5000  # exchanges since the last training; older ones wait for the next
# Lines logged in other channels may fill a shortlist, so it is widened while most of it can't be quoted.
_SHORTLISTS = (24, 200, 1200)
_AS_GOOD = 0.98
_FULL_SUPPORT = 0.15  # a reply's similarity to the input
_ECHO = 0.6
_MOST_SUPPORT = 0.5


def hashes_of(text: str) -> Hashes:
    """The distinct hashes of a text's windows, sorted."""
    encoded = unicodedata.normalize("NFC", fold(text)).encode(errors="replace").ljust(_WINDOW)
    octets = np.frombuffer(encoded, np.uint8).astype(np.uint64)
    count = len(octets) - _WINDOW + 1
    packed = octets[:count].copy()
    for shift in range(1, _WINDOW):
        packed = packed << np.uint64(8) | octets[shift : shift + count]
    mixed = packed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HASH_BITS)  # Fibonacci hashing
    return np.array(sorted(set(mixed.tolist())), np.uint32)


class Exchange(NamedTuple):
    prompt: tuple[int, ...]
    reply: tuple[int, ...]
    hashes: Hashes  # of the prompt


def exchange_of(prompt: Utterance, reply: Utterance) -> Exchange | None:
    """None for a pair that could never be quoted, or that only says the same again."""
    if has_mask(prompt.text) or has_mask(reply.text) or len(reply.keys) > _MOST_KEYS:
        return None
    if fold(prompt.text) == fold(reply.text):
        return None
    asked = "\n".join(prompt.text.split("\n")[:_MOST_KEYS]) if prompt.keys[_MOST_KEYS:] else prompt.text
    return Exchange(prompt.keys[:_MOST_KEYS], reply.keys, hashes_of(asked))


@dataclass(frozen=True, slots=True)
class ExchangeIndex:
    """Finds the prompts most like an input, by the cosine of their hashes weighted by rarity."""

    keys: NDArray[np.int64]  # (exchange, prompt or reply, message), padded with -1
    norms: NDArray[np.float32]
    hashes: Hashes  # distinct and sorted
    starts: NDArray[np.int64]  # of each hash's stretch of the postings, and then their end
    postings: NDArray[np.int32]

    @classmethod
    def build(cls, exchanges: Sequence[Exchange]) -> Self:
        keys = np.full((len(exchanges), 2, _MOST_KEYS), -1, np.int64)
        for row, exchange in zip(keys, exchanges, strict=True):
            row[0, : len(exchange.prompt)], row[1, : len(exchange.reply)] = exchange.prompt, exchange.reply
        every = np.concatenate([np.empty(0, np.uint32), *(exchange.hashes for exchange in exchanges)])
        sizes = np.array([len(exchange.hashes) for exchange in exchanges], np.int64)
        postings = np.repeat(np.arange(len(exchanges), dtype=np.int32), sizes)[every.argsort(kind="stable")]
        hashes, counts = np.unique(every, return_counts=True)
        squares = np.repeat(_rarity(counts, len(exchanges)) ** 2, counts)
        norms = np.sqrt(np.bincount(postings, squares, len(exchanges))).astype(np.float32)
        return cls(keys, norms, hashes, np.concatenate([[0], counts.cumsum()]), postings)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(*(np.load(folder / f"{field.name}.npy", mmap_mode="r") for field in fields(cls)))

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name), allow_pickle=False)

    def __len__(self) -> int:
        return len(self.norms)

    def messages(self, number: int) -> tuple[list[int], list[int]]:
        """The keys of an exchange's prompt, and of its reply."""
        prompt, reply = ([key for key in keys if key >= 0] for keys in self.keys[number].tolist())
        return prompt, reply

    def nearest(self, hashes: Hashes, least: float, most: int) -> list[int]:
        """The exchanges at least this similar, best first, and the newest first among equals."""
        if not len(self):
            return []
        starts, counts = self._find(hashes)
        squares = _rarity(counts, len(self)) ** 2
        rarest = counts.argsort(kind="stable")
        rarest = rarest[counts[rarest].cumsum() <= _MOST_POSTINGS]
        shared = np.zeros(len(self), np.float32)
        postings = np.asarray(self.postings)
        for at in rarest[counts[rarest] > 0]:
            shared[postings[starts[at] : starts[at] + counts[at]]] += squares[at]
        cosines = shared / self.norms / math.sqrt(squares.sum())
        found = np.flatnonzero(cosines >= least)[::-1]
        return [int(number) for number in found[np.argsort(-cosines[found], kind="stable")[:most]]]

    def similarity(self, left: Hashes, right: Hashes) -> float:
        shared, whole_left, whole_right = (
            float((_rarity(self._find(hashes)[1], len(self)) ** 2).sum())
            for hashes in (np.intersect1d(left, right, assume_unique=True), left, right)
        )
        return shared / math.sqrt(whole_left * whole_right)

    def _find(self, hashes: Hashes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each hash's postings start, and how many there are."""
        starts = self.starts[np.searchsorted(self.hashes, hashes)]
        return starts, self.starts[np.searchsorted(self.hashes, hashes, side="right")] - starts


def _rarity(counts: NDArray[np.int64], total: int) -> NDArray[np.float32]:
    return np.log((total + 10) / (counts + 1)).astype(np.float32)


class _Description(BaseModel):
    format: Literal[1]
    exchanges: int
    last_key: int  # chat logged after this message is learnt as it comes


def write_version(folder: Path, index: ExchangeIndex, last_key: int) -> None:
    index.save(folder)
    description = _Description(format=FORMAT, exchanges=len(index), last_key=last_key)
    (folder / _DESCRIPTION).write_text(description.model_dump_json())


def read_version(folder: Path | None) -> tuple[ExchangeIndex, int]:
    """The index, mapped into memory, and the last key. No folder gives an empty index."""
    if folder is None:
        return ExchangeIndex.build([]), 0
    problem = SociolectError("This MRDF version is damaged, or of another release. Train MRDF again.")
    try:
        description = _Description.model_validate_json((folder / _DESCRIPTION).read_bytes())
        index = ExchangeIndex.open(folder)
    except (OSError, ValueError, EOFError) as error:
        raise problem from error
    if (
        not len(index) == len(index.keys) == description.exchanges
        or len(index.starts) != len(index.hashes) + 1
    ):
        raise problem
    return index, description.last_key


@dataclass(frozen=True, slots=True)
class Recalled:
    prompt: str
    reply: str
    margin: float  # from 0 for just enough evidence to 1 for the same words
    rank: float


def shortlist(index: ExchangeIndex, hashes: Hashes, most: int = _SHORTLISTS[0]) -> list[int]:
    return index.nearest(hashes, _needed(hashes) / 2, most)


def _needed(hashes: Hashes) -> float:
    """Two short texts can be alike by sharing one word, so a short input needs more evidence."""
    return max(0.55, min(0.8, 0.95 - len(hashes) / 100))


def weigh_exchanges(
    index: ExchangeIndex, hashes: Hashes, numbers: Sequence[int], texts: Mapping[int, str]
) -> list[Recalled]:
    """Those with enough evidence, going by their texts as they are now: some may be edited, or gone.

    The evidence is how near the prompt is. A reply that takes up the input's words makes up part of the rest.
    """
    needed, found = _needed(hashes), []
    sides = map(index.messages, numbers)
    present = (each for each in sides if all(key in texts for keys in each for key in keys))
    for each in islice(present, _SHORTLISTS[0]):
        prompt, reply = ("\n".join(texts[key] for key in keys) for keys in each)
        said = hashes_of(reply)
        near, taken_up = index.similarity(hashes, hashes_of(prompt)), index.similarity(hashes, said)
        support = _MOST_SUPPORT * min(1, taken_up / _FULL_SUPPORT) if taken_up < _ECHO else 0
        if (evidence := near + (1 - near) * support) >= needed and near >= needed / 2:
            substance = min(len(said), 60) / 1000  # among equals, "ok" is the least use
            found.append(Recalled(prompt, reply, (evidence - needed) / (1 - needed), evidence + substance))
    return found


class Harvest:
    def __init__(self, archive: Archive, trained: ExchangeIndex, last_key: int) -> None:
        self._archive = archive
        self._trained = trained
        self._last_key = last_key
        self._recent_exchanges: deque[Exchange] = deque(maxlen=_MOST_RECENT)
        self._recent = ExchangeIndex.build([])

    async def catch_up(self) -> int:
        """Learn the exchanges logged since the last time. Gives how many turns and exchanges that handled."""
        if not (transcripts := await self._archive.logged_after(self._last_key)):
            return 0
        await asyncio.to_thread(self._learn, transcripts)
        return sum(len(each.utterances) for each in transcripts) + len(self._recent)

    def _learn(self, transcripts: Sequence[Transcript]) -> None:
        pairs = [pair for each in transcripts for pair in each.pairs() if min(pair[1].keys) > self._last_key]
        if new := [exchange for pair in pairs if (exchange := exchange_of(*pair))]:
            self._recent_exchanges.extend(sorted(new, key=lambda exchange: exchange.reply))
            self._recent = ExchangeIndex.build(list(self._recent_exchanges))
        self._last_key = max(self._last_key, last_key_of(transcripts))

    async def recall(self, text: str, channel: str, random: Random) -> Recalled | None:
        """One of the nearest exchanges that may be quoted in this channel, if any is near enough."""
        hashes = hashes_of(text)
        found = [
            recalled
            for index in (self._recent, self._trained)
            for recalled in await self._recall_from(index, hashes, channel)
        ]
        best = max((recalled.rank for recalled in found), default=0)
        return random.choice([each for each in found if each.rank >= _AS_GOOD * best]) if found else None

    async def _recall_from(self, index: ExchangeIndex, hashes: Hashes, channel: str) -> list[Recalled]:
        if not len(index):
            return []
        numbers = await asyncio.to_thread(shortlist, index, hashes, _SHORTLISTS[-1])
        for start, end in pairwise((0, *_SHORTLISTS)):
            if not (batch := numbers[start:end]):
                break
            keys = {key for number in batch for side in index.messages(number) for key in side}
            texts = await self._archive.quotable(keys, channel)
            found = weigh_exchanges(index, hashes, batch, texts)
            if found or 2 * len(texts) > len(keys):
                return found
        return []


def last_key_of(transcripts: Sequence[Transcript]) -> int:
    return max((max(utterance.keys) for each in transcripts for utterance in each.utterances), default=0)
