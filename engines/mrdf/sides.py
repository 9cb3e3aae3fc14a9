"""Bookkeeping for comparing two texts: which characters of each are still unexplained."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import mul

from sociolect.engines.mrdf.alignment import Run
from sociolect.engines.mrdf.statistics import Weighed
from sociolect.engines.mrdf.text import Span

_FULL_SURPLUS = 3.0  # a run with less might be chance, and explains its characters only in part


class Side:
    """One of the two texts. Each character's doubt falls from 1 to 0 as it is explained."""

    def __init__(self, weighed: Weighed) -> None:
        self.weighed = weighed
        self.text = weighed.text
        self.doubt = [float(character != " ") for character in weighed.text]

    def explain(self, span: Span, credit: float = 1) -> None:
        start, end = span
        left = max(0.0, 1 - credit)
        self.doubt[start:end] = [doubt if doubt < left else left for doubt in self.doubt[start:end]]

    def weight(self, *spans: Span) -> float:
        """The unexplained weight: in all, or in these spans."""
        return self._unexplained(self.weighed.weights, spans)

    def bits(self, *spans: Span) -> float:
        """The unexplained bits: in all, or in these spans."""
        return self._unexplained(self.weighed.bits, spans)

    def _unexplained(self, amounts: Sequence[float], spans: Sequence[Span]) -> float:
        if not spans:
            return float(sum(map(mul, self.doubt, amounts)))
        return float(sum(sum(map(mul, self.doubt[start:end], amounts[start:end])) for start, end in spans))

    def bits_among(self, flags: Iterable[bool]) -> float:
        return float(sum(map(mul, map(mul, self.doubt, self.weighed.bits), flags)))

    def gaps(self) -> list[Span]:
        """The unexplained stretches, each with the spaces at its edges."""
        is_open = (doubt >= 0.5 or each == " " for each, doubt in zip(self.text, self.doubt, strict=True))
        found, start = [], 0
        for unexplained, stretch in groupby(is_open):
            end = start + len(list(stretch))
            if unexplained and self.text[start:end].strip():
                found.append((start, end))
            start = end
        return found

    def heaviest_gap(self) -> float:
        return max((self.weight(gap) for gap in self.gaps()), default=0.0)

    def inner_weight(self) -> float:
        """Of the gaps that lie between explained stretches. Fillers tend to lie at the ends."""
        return sum(self.weight((start, end)) for start, end in self.gaps() if start and end < len(self.text))

    def stuck_on(self) -> tuple[float, float]:
        """The unexplained bits that come before, and after, explained text with no space between."""
        before = after = 0.0
        for start, end in self.gaps():
            first, last = self.text.find(" ", start, end), self.text.rfind(" ", start, end)
            if first >= 0:
                before += self.bits((last, end))
                after += self.bits((start, first))
        return before, after


def aligned(left: Weighed, right: Weighed, runs: Iterable[Run]) -> tuple[Side, Side]:
    """Two sides, explained as far as the runs that they share go."""
    sides = Side(left), Side(right)
    for run in runs:
        sides[0].explain((run.left, run.left + run.size), run.surplus / _FULL_SURPLUS)
        sides[1].explain((run.right, run.right + run.size), run.surplus / _FULL_SURPLUS)
    return sides


def swaps(left: Side, right: Side, runs: Iterable[Run]) -> Iterator[tuple[Span, Span]]:
    """Pairs of gaps at the same end of one run, as "green" and "black" are before " tea"."""
    left_gaps, right_gaps = left.gaps(), right.gaps()
    for run in runs:
        for offset in (-1, run.size):
            for here in left_gaps:
                if here[0] <= run.left + offset < here[1]:
                    yield from ((here, gap) for gap in right_gaps if gap[0] <= run.right + offset < gap[1])
