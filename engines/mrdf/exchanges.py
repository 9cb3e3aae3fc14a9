"""An index of exchanges from chat. It holds message keys and hashes, and never a word."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sociolect.engines import Utterance
from sociolect.engines.mrdf.text import fold
from sociolect.engines.text.masks import has_mask

Hashes = NDArray[np.uint32]

_WINDOW = 5  # bytes of UTF-8: five Latin letters, or most of two ideographs
_HASH_BITS = 22
_MOST_KEYS = 3  # messages of one burst
_MOST_POSTINGS = 300_000  # read for one input, rarest first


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
