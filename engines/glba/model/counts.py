"""What counting alone teaches: which unit follows which, and which way each group leans.

Counting is instant and needs no pairs, so it covers every message, while the backbone has time to read only
some. The head learns how far to trust it.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from sociolect.engines.glba.model.lexicon import END

_DISCOUNT = 0.9
# Imagined uses that pull a leaning towards none: three real ones are the least that count for much.
_WORD_DOUBT = 3.0
_PAIR_DOUBT = 6.0
_TRIPLES_FROM = 100_000  # tokens: in a smaller chat, a repeated triple is less a habit than a quotation


@dataclass(frozen=True, slots=True)
class Counts:
    single: Tensor  # (units,) probability of each unit
    pairs: Tensor  # (pairs,) sorted `previous * units + next`, of those seen more than once
    pair_chance: Tensor  # (pairs,) discounted probability of next, given previous
    word_lean: Tensor  # (groups, units) log of how much likelier the group is than everyone to use it
    pair_lean: Tensor  # (groups, pairs) the same for a pair, beyond its second word's lean
    triples: Tensor  # (triples,) like `pairs`
    triple_chance: Tensor

    @classmethod
    def of(cls, stream: Tensor, speakers: Tensor, units: int, groups: int) -> "Counts":
        """Count messages laid end to end, each closed by END. `speakers` is each unit's group, or -1."""
        previous = stream.roll(1)
        pairs, cell, uses = torch.unique(previous * units + stream, return_inverse=True, return_counts=True)
        labelled = speakers >= 0

        def by_group(values: Tensor, size: int) -> Tensor:
            cells = speakers[labelled] * size + values[labelled]
            return torch.bincount(cells, minlength=groups * size).view(groups, size).float()

        everyone = torch.bincount(stream, minlength=units).float()
        single = (everyone + 0.1) / (everyone + 0.1).sum()
        words = by_group(stream, units)
        word_lean = _lean(words, words.sum(1, keepdim=True) * single, _WORD_DOUBT)

        repeated = uses > 1
        observed = by_group(cell, len(pairs))[:, repeated]
        pairs, uses = pairs[repeated], uses[repeated]
        first, second = pairs // units, pairs % units
        expected = words[:, first] * uses / everyone[first] * word_lean[:, second].exp()
        chance = (uses - _DISCOUNT) / everyone[first]
        pair_lean = _lean(observed, expected, _PAIR_DOUBT)
        return cls(single, pairs, chance, word_lean, pair_lean, *_triples(stream, units))

    def following(self, earlier: Tensor, previous: Tensor) -> Tensor:
        """Each row's last two units -> (rows, units): log-probabilities of what comes next."""
        chances, size = self.single, len(self.single)
        orders = (
            (self.pairs, self.pair_chance, previous),
            (self.triples, self.triple_chance, earlier * size + previous),
        )
        for keys, known, history in orders:
            rows, cells, units = self._after(keys, history)
            seen = self.single.new_zeros(len(previous), size)
            seen[rows, units] = known[cells]
            chances = torch.addcmul(seen, 1 - seen.sum(1, keepdim=True), chances)
        return chances.log_()

    def leaning(self, previous: Tensor, groups: Tensor) -> Tensor:
        """(rows,) -> (rows, units): each row's group's lean towards what comes next."""
        rows, cells, units = self._after(self.pairs, previous)
        lean = self.word_lean[groups]
        lean[rows, units] += self.pair_lean[groups[rows], cells]
        return lean

    def evidence(self, message: Tensor) -> Tensor:
        """(groups,): how far a message's distinct words and pairs point to each group."""
        previous = torch.cat([message.new_tensor([END]), message[:-1]])
        wanted = (previous * len(self.single) + message).unique()
        cells = torch.searchsorted(self.pairs, wanted)
        cells = cells[cells < torch.searchsorted(self.pairs, wanted, right=True)]
        return self.word_lean[:, message.unique()].sum(1) + self.pair_lean[:, cells].sum(1)

    def _after(self, keys: Tensor, history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every key that continues a row's history: the row, the key's place, and its last unit."""
        units = len(self.single)
        starts = torch.searchsorted(keys, history * units)
        sizes = torch.searchsorted(keys, (history + 1) * units) - starts
        rows = torch.repeat_interleave(sizes)
        cells = torch.arange(len(rows), device=rows.device) + (starts - sizes.cumsum(0) + sizes)[rows]
        return rows, cells, keys[cells] % units


def _triples(stream: Tensor, units: int) -> tuple[Tensor, Tensor]:
    if len(stream) < _TRIPLES_FROM:
        stream = stream[:0]
    previous = stream.roll(1)
    history = stream.roll(2).masked_fill(previous == END, END) * units + previous
    histories, totals = torch.unique(history, return_counts=True)
    triples, uses = torch.unique(history * units + stream, return_counts=True)
    triples, uses = triples[uses > 1], uses[uses > 1]
    return triples, (uses - _DISCOUNT) / (totals[torch.searchsorted(histories, triples // units)] + 1)


def _lean(observed: Tensor, expected: Tensor, doubt: float) -> Tensor:
    return ((observed + doubt) / (expected + doubt)).log()
