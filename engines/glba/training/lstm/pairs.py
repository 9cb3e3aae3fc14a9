"""Queries and replies as tokens on disk, read a batch at a time, so that memory sets no limit on them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sociolect.engines.glba.backbones.network import END, IGNORED, NO_GROUP, query_tokens

Rows = NDArray[np.int64]

_ENTRY = np.dtype([("start", "<i8"), ("query", "<i2"), ("reply", "<i2"), ("group", "<i2")])
_TOKEN = np.dtype("<i4")
_SORTED_TOGETHER = 256  # batches


class Pair(NamedTuple):
    query: Sequence[int]
    reply: Sequence[int]
    group: int = NO_GROUP


class Batch(NamedTuple):
    queries: Tensor  # (rows, tokens), each closed by END
    lengths: Tensor  # (rows,), of the queries
    replies: Tensor  # (rows, tokens), padded with IGNORED
    groups: Tensor  # (rows,)


def write_pairs(stem: Path, pairs: Iterable[Pair], longest: int) -> None:
    with stem.with_suffix(".tokens").open("wb") as tokens, stem.with_suffix(".index").open("wb") as index:
        start = 0
        for pair in pairs:
            query, reply = query_tokens(pair.query, longest), [*pair.reply, END][: longest + 1]
            tokens.write(np.array(query + reply, _TOKEN).tobytes())
            index.write(np.array((start, len(query), len(reply), pair.group), _ENTRY).tobytes())
            start += len(query) + len(reply)


class Pairs:
    def __init__(self, stem: Path) -> None:
        self._tokens = np.memmap(stem.with_suffix(".tokens"), _TOKEN, "r")
        self._index = np.memmap(stem.with_suffix(".index"), _ENTRY, "r")
        self.mean_reply = float(self._index["reply"].mean())

    def rows(self, labelled: bool = False) -> Rows:
        return np.flatnonzero((self._index["group"] != NO_GROUP) | (not labelled))

    def uses(self, vocabulary: int) -> Tensor:
        """How often each token occurs."""
        blocks = np.array_split(self._tokens, len(self._tokens) // 2**22 + 1)
        return torch.as_tensor(sum(np.bincount(block, minlength=vocabulary) for block in blocks))

    def batch(self, rows: Rows) -> Batch:
        entries = self._index[rows]
        start, query, reply, group = (entries[name].astype(np.int64) for name in _ENTRY.names or ())

        def padded(starts: Rows, lengths: Rows, filler: int) -> Rows:
            columns = np.arange(lengths.max())
            found = self._tokens.take(starts[:, None] + columns, mode="clip").astype(np.int64)
            return np.where(columns < lengths[:, None], found, filler)

        parts = padded(start, query, END), query, padded(start + query, reply, IGNORED), group
        return Batch(*map(torch.from_numpy, parts))

    def alike(self, rows: Rows, size: int) -> list[Rows]:
        """Cut into batches whose queries are of like length and whose replies are too, to spare padding."""
        strip = size * math.ceil(math.sqrt(len(rows) / size))
        rows = rows[self._index["query"][rows].argsort(kind="stable")]
        strips = np.split(rows, range(strip, len(rows), strip))
        rows = np.concatenate([it[self._index["reply"][it].argsort(kind="stable")] for it in strips])
        return np.split(rows, range(size, len(rows), size))

    def shuffled(self, rows: Rows, size: int, seed: Sequence[int], skip: int = 0) -> Iterator[Rows]:
        """Batches without end, the same for the same seed, from the one after the first `skip`."""
        first, skip = divmod(skip, math.ceil(len(rows) / size))
        for epoch in count(first):
            rng = np.random.default_rng([*seed, epoch])
            window = size * _SORTED_TOGETHER
            for some in np.split(rng.permutation(rows), range(window, len(rows), window)):
                batches = self.alike(some, size)
                yield from (batches[at] for at in rng.permutation(len(batches))[skip:])
                skip = max(skip - len(batches), 0)
