"""What a corpus says about characters: how surprising each is, and how much it tells sentences apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from sociolect.engines.mrdf.text import grams

# A character is judged in windows that hold this many bits: about three letters, or two ideographs.
_WINDOW_BITS = 10.0
_WIDEST_WINDOW = 4
_RARITY_POWER = 1.5
_MOST_BITS = 10.0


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
