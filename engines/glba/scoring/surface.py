"""The rows that need no model: variety, and copying."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

from sociolect.engines.text.writing import UNSPACED

_WORD = re.compile(r"\w+(?:['’]\w+)*")
_BIGRAMS = 2000
_SHUFFLES = 20


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether most of the texts are in a script such as Japanese, to be measured by the character."""
    return 2 * sum(bool(UNSPACED.search(text)) for text in texts) > len(texts)


def parts(text: str, unspaced: bool) -> list[str]:
    return list(text) if unspaced else _WORD.findall(text.casefold())


def varieties(collections: Sequence[Sequence[str]], unspaced: bool) -> list[float]:
    """Each collection's distinct bigrams per bigram, over the same amount of text from each."""
    bigrams = [[list(pairwise(parts(text, unspaced))) for text in texts] for texts in collections]
    amount = min(_BIGRAMS, *(sum(map(len, texts)) for texts in bigrams))
    shuffler = random.Random(0)

    def once(texts: list[list[tuple[str, str]]]) -> float:
        drawn = [bigram for text in shuffler.sample(texts, len(texts)) for bigram in text]
        return len(set(drawn[:amount])) / max(amount, 1)

    return [fmean(once(texts) for _ in range(_SHUFFLES)) for texts in bigrams]


def commonest(texts: Sequence[str]) -> float:
    """The share of the most frequent reply, whatever its case and punctuation."""
    replies = Counter(" ".join(parts(text, unspaced=False)) or text for text in texts)
    return max(replies.values()) / len(texts)


def copied(replies: Sequence[str], training: Iterable[str], unspaced: bool) -> float:
    """The share of replies with 10 consecutive words, or 30 characters, of one training message."""
    size = 30 if unspaced else 10

    def runs(text: str) -> set[tuple[str, ...]]:
        split = parts(text, unspaced)
        return {tuple(split[start : start + size]) for start in range(len(split) - size + 1)}

    written = set().union(*map(runs, replies))
    shared = {run for text in training for run in runs(text) & written}
    return fmean(bool(runs(reply) & shared) for reply in replies)
