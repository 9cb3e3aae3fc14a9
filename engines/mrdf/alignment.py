"""Finds what two texts have in common beyond chance."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sociolect.engines.mrdf.statistics import Weighed

_LEAST_SURPLUS = 1.0
_LEAST_BITS = 5.0
_SLIP = 2  # characters that a typo or an ending may put between two runs
_MOST_MATCHES = 60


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
