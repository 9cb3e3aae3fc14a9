"""Compares two texts character by character: what they share beyond chance, and what is left over.

Nothing here knows a word, or a language.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import mul
from typing import NamedTuple

import numpy as np

from sociolect.engines.text.writing import plain

LONGEST = 160  # characters compared, which bounds the work on any one text
LONGEST_FRAGMENT = 32

Span = tuple[int, int]

# A character is judged in windows that hold this many bits: about three letters, or two ideographs.
_WINDOW_BITS = 10.0
_WIDEST_WINDOW = 4
_RARITY_POWER = 1.5
_MOST_BITS = 10.0

_LEAST_SURPLUS = 1.0
_LEAST_BITS = 5.0
_SLIP = 2  # characters that a typo or an ending may put between two runs
_MOST_MATCHES = 60

_FULL_SURPLUS = 3.0  # a run with less might be chance, and explains its characters only in part


def fold(text: str, most: int = LONGEST) -> str:
    """The plain text, between two spaces that mark its ends."""
    return f" {plain(text.strip()[: 2 * most])[:most].rstrip()} "


def grams(text: str, longest: int = 3) -> set[str]:
    return {text[at : at + size] for size in range(1, longest + 1) for at in range(len(text) - size + 1)}


class KnownStrings:
    """A set of fragments that can be looked for all at once."""

    def __init__(self, fragments: Iterable[str] = ()) -> None:
        self._prefixes: dict[str, bool] = {}  # True where the prefix is a whole fragment
        for fragment in fragments:
            self.add(fragment)

    def add(self, fragment: str) -> None:
        if len(fragment) <= LONGEST_FRAGMENT and fragment.strip() and not self._prefixes.get(fragment):
            for end in range(1, len(fragment)):
                self._prefixes.setdefault(fragment[:end], False)
            self._prefixes[fragment] = True

    def within(self, text: str) -> Iterator[Span]:
        for start in range(len(text)):
            for end in range(start + 1, len(text) + 1):
                whole = self._prefixes.get(text[start:end])
                if whole is None:
                    break
                if whole:
                    yield start, end


def cut(text: str, span: Span) -> list[Span]:
    """The two or three parts that a cut around the span leaves. Neighbours share the space between them."""
    start, end = span
    parts = [(0, start + (text[start] == " ")), span, (end - (text[end - 1] == " "), len(text))]
    return [(first, last) for first, last in parts if text[first:last].strip()]


def join(left: str, right: str) -> str:
    return left + right[1:] if left[-1] == right[0] == " " else left + right


@dataclass(frozen=True, slots=True)
class Weighed:
    """A folded text, with figures for each of its characters."""

    text: str
    bits: Sequence[float]
    weights: Sequence[float]  # the bits, less what the corpus repeats all the time; none for a space
    bits_before: Sequence[float]  # running total, one longer than the text


class Statistics:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = Counter("".join(texts))
        total = counts.total() + 100  # a corpus of a few lines has not seen the whole alphabet
        self._bits = {each: min(_MOST_BITS, math.log2(total / count)) for each, count in counts.items()}
        self._unseen_bits = min(_MOST_BITS, math.log2(total))
        postings = defaultdict(list)
        for number, text in enumerate(texts):
            for gram in grams(text, _WIDEST_WINDOW):
                postings[gram].append(number)
        self._postings = dict(postings)
        self._size = len(texts) + 1
        # Where the corpus writes no spaces, the lack of one between two characters means nothing.
        self.spaced = sum(" " in text.strip() for text in texts) / self._size
        self._lengths = np.sqrt([len(text) + 10 for text in texts])

    def bits(self, text: str) -> float:
        return sum(self._bits.get(character, self._unseen_bits) for character in text)

    def rarity(self, gram: str) -> float:
        """From 0 for what every text holds to 1 for what at most one does."""
        return 1 - math.log(len(self._postings.get(gram, "1"))) / math.log(self._size + 1)

    def weigh(self, text: str) -> Weighed:
        bits = [self._bits.get(character, self._unseen_bits) for character in text]
        before = [0.0, *accumulate(bits)]
        rarities = [1.0] * len(text)
        for start in range(len(text)):
            for end in range(start + 2, min(start + _WIDEST_WINDOW, len(text)) + 1):
                if before[end] - before[start] >= _WINDOW_BITS or end - start == _WIDEST_WINDOW:
                    rarity = self.rarity(text[start:end])
                    rarities[start:end] = [min(rarity, other) for other in rarities[start:end]]
                    break
        weights = [
            0.0 if character == " " else size * rarity**_RARITY_POWER
            for character, size, rarity in zip(text, bits, rarities, strict=True)
        ]
        return Weighed(text, bits, weights, before)

    def nearest(self, text: str, count: int) -> list[int]:
        """The positions of the texts that share the most rare material with this one, best first."""
        shared = np.zeros(len(self._lengths))
        known = [gram for gram in grams(text) if gram in self._postings and gram != " "]
        budget = 30_000  # postings read, rarest first
        for gram in sorted(known, key=lambda gram: (len(self._postings[gram]), gram)):
            shared[self._postings[gram]] += self.rarity(gram) ** 2
            if (budget := budget - len(self._postings[gram])) < 0:
                break
        best = np.argsort(-shared / self._lengths, kind="stable")[:count]
        return [int(number) for number in best if shared[number]]


class Run(NamedTuple):
    """A stretch found in both texts."""

    left: int
    right: int
    size: int
    surplus: float  # its bits, less those it takes to say where it lies


def shared_runs(left: Weighed, right: str) -> list[Run]:
    """Align greedily, most telling run first. Only a space can be in two runs."""
    chance = math.log2(len(left.text) * len(right))
    taken_left, taken_right = [False] * len(left.text), [False] * len(right)
    runs: list[Run] = []
    for i, j, size in _matches(left, right):
        while size and (taken_left[i] or taken_right[j]):
            i, j, size = i + 1, j + 1, size - 1
        size = next((k for k in range(size) if taken_left[i + k] or taken_right[j + k]), size)
        bits = left.bits_before[i + size] - left.bits_before[i]
        # Right beside a run there are few places to be, so less is needed to rule out chance.
        surplus = bits - (_LEAST_BITS if _continues(runs, i, j, size) else chance)
        if surplus > _LEAST_SURPLUS and left.text[i : i + size].strip():
            runs.append(Run(i, j, size, surplus))
            for k in range(size):
                taken_left[i + k] = taken_right[j + k] = right[j + k] != " "
    return runs


def _matches(left: Weighed, right: str) -> list[tuple[int, int, int]]:
    """The common substrings that can't be extended, by falling bits."""
    text, before = left.text, left.bits_before
    places = defaultdict(list)
    for j, character in enumerate(right):
        places[character].append(j)
    found = []
    for i, character in enumerate(text):
        for j in places.get(character, ()):
            if i and j and text[i - 1] == right[j - 1]:
                continue
            size, most = 1, min(len(text) - i, len(right) - j)
            while size < most and text[i + size] == right[j + size]:
                size += 1
            if (bits := before[i + size] - before[i]) > _LEAST_BITS + _LEAST_SURPLUS:
                found.append((-bits, i, j, size))
    return [match[1:] for match in sorted(found)[:_MOST_MATCHES]]


def _continues(runs: Sequence[Run], i: int, j: int, size: int) -> bool:
    for run in runs:
        for skipped in (
            (i - run.left - run.size, j - run.right - run.size),
            (run.left - i - size, run.right - j - size),
        ):
            if min(skipped) >= 0 and sum(skipped) <= _SLIP:
                return True
    return False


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
