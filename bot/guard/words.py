"""The evidence in a line's words, read through the spellings that people use to slip past a filter."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import combinations, groupby, pairwise

from sociolect.engines.text.writing import UNSPACED, plain, terms

_DIGITS_AS_LETTERS = [str.maketrans("013457@$!", f"o{one}eastasi") for one in "il"]
_DISGUISED = re.compile(r"[a-z]*(?:[013457@$]|!(?=[a-z]))(?:[a-z013457@$]|!(?=[a-z]))*")
_APOSTROPHES = str.maketrans("", "", "'’")
_WORTH_HIDING = frozenset({"slur", "group", "trait", "people", "contempt", "violence", "suicide"})
_SHORT_WORDS = frozenset({"i", "a", "is", "of", "to", "be", "so", "no", "my", "me", "in"})
_LONGEST_WORD = 40
_CACHED_WORDS = 4096


class Lexicon:
    """Says which kinds of `lexicon.toml` a word is of."""

    def __init__(self) -> None:
        table = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text("utf-8"))
        self._kinds: dict[str, set[str]] = defaultdict(set)
        for kind, entries in table.items():
            for entry in entries.split():
                self._kinds[entry].add(kind)
        self.words = {entry.rstrip("*") for entry in self._kinds if entry.isascii() and "_" not in entry}
        self.unspaced = re.compile(
            "|".join(sorted(filter(UNSPACED.match, self._kinds), key=len, reverse=True))
        )
        self.kinds = lru_cache(maxsize=_CACHED_WORDS)(self._look_up)
        self._first_words = {entry.partition("_")[0] for entry in self._kinds if "_" in entry}

    def kinds_before(self, word: str, following: str) -> frozenset[str]:
        """With the kinds of the phrase that the two make. Few do, and pairs would soon fill the cache."""
        kinds = self.kinds(word)
        return kinds | self._look_up(f"{word}_{following}") if word in self._first_words else kinds

    def _look_up(self, word: str) -> frozenset[str]:
        entries = word, *(f"{word[:end]}*" for end in range(3, min(len(word), _LONGEST_WORD) + 1))
        return frozenset(kind for entry in entries for kind in self._kinds.get(entry, ()))


lexicon = cache(Lexicon)


@dataclass(frozen=True, slots=True)
class Sample:
    text: str  # for the encoder: as it was written, unless it was disguised or shouted
    features: frozenset[str]  # words, pairs of them, and kinds of word such as "<group>"


class Featurizer:
    def __init__(self, vocabulary: Iterable[str]) -> None:
        """A word of the `vocabulary` is taken as it stands. Any other may be a telling word, misspelt."""
        self._lexicon = lexicon()
        self._known = {*vocabulary, *self._lexicon.words}
        self._meant = {
            slip: word
            for word in sorted(self._known)
            if self._is_telling(word) and "slur" not in self._lexicon.kinds(word)
            for slip in _slips(word)
        }
        self._respell = lru_cache(maxsize=_CACHED_WORDS)(self._respell_word)

    def extract(self, text: str) -> Sample:
        written = plain_words(text)
        words = self._rejoin(plain_words(_DISGUISED.sub(self._unmask, text.lower())))
        words = [piece for word in words for piece in self._respell(word)]
        shown = " ".join(words) if words != written else text.lower() if text.isupper() else text
        return Sample(shown, frozenset(self._features(words, question=text.rstrip().endswith(("?", "？")))))

    def _features(self, words: list[str], *, question: bool) -> Iterator[str]:
        tokens, kinds = self._tag(words)
        yield from (f"<{kind}>" for kind in kinds)
        yield from (f"<{first}>…<{second}>" for first, second in combinations(kinds, 2))
        yield from tokens
        yield from map(" ".join, pairwise(["^", *tokens, "?" if question else "$"]))
        if "group" in kinds:  # most words mean harm only when they are said of a group
            yield from (f"<group>&{token}" for token in tokens)

    def _tag(self, words: list[str]) -> tuple[list[str], list[str]]:
        """The terms, with every group named alike, and the kinds of word in order of first use."""
        kinds_of = self._lexicon.kinds
        tokens: list[str] = []
        kinds: list[str] = []
        for word, following in pairwise([*words, ""]):
            if UNSPACED.search(word):
                for found in self._lexicon.unspaced.findall(word):
                    kinds += sorted(kinds_of(found))
                tokens += terms(word)
                continue
            own = self._lexicon.kinds_before(word, following)
            if "trait" in own and "people" in kinds_of(following):
                own |= {"group"}
            kinds += sorted(own)
            tokens.append("<group>" if "group" in own else word)
        return tokens, list(dict.fromkeys(kinds))

    def _is_telling(self, word: str) -> bool:
        return word == "myself" or not _WORTH_HIDING.isdisjoint(self._lexicon.kinds(word))

    def _unmask(self, match: re.Match[str]) -> str:
        """As in "w0men"."""
        spellings = (match[0].translate(table) for table in _DIGITS_AS_LETTERS)
        disguised = any(map(str.isalpha, match[0]))
        return next(filter(self._is_telling, spellings), match[0]) if disguised else match[0]

    def _rejoin(self, words: list[str]) -> list[str]:
        """As in "w o m e n" and "wo men"."""
        joined: list[str] = []
        for are_letters, group in groupby(words, lambda word: len(word) == 1 and word.isascii()):
            run = list(group)
            for word in ["".join(run)] if are_letters and len(run) > 2 else run:
                whole = joined[-1] + word if joined else ""
                if whole in self._known and self._is_telling(whole) and not {joined[-1], word} <= self._known:
                    joined[-1] = whole
                else:
                    joined.append(word)
        return joined

    def _respell_word(self, word: str) -> tuple[str, ...]:
        """As in "wmoen" and "hatewomen"."""
        if word in self._known or len(word) > _LONGEST_WORD or not word.isascii():
            return (word,)
        if word in self._meant:
            return (self._meant[word],)
        splits: dict[int, tuple[str, ...]] = {0: ()}  # the fewest known words that make each beginning
        for end in range(1, len(word) + 1):
            ways = [
                (*before, piece)
                for start, before in splits.items()
                if (piece := word[start:end]) in (self._known if end - start > 2 else _SHORT_WORDS)
            ]
            if ways:
                splits[end] = min(ways, key=len)
        pieces = splits.get(len(word), ())
        return pieces if any(len(piece) > 3 and self._is_telling(piece) for piece in pieces) else (word,)


def plain_words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", plain(text.translate(_APOSTROPHES))).split()


def _slips(word: str) -> Iterator[str]:
    """Misspellings that are seldom words themselves: two letters swapped, or one left out."""
    for at in range(1, len(word) - 1) if len(word) > 3 else ():
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        if word[at] in "aeiou" or len(word) > 6:
            yield word[:at] + word[at + 1 :]
