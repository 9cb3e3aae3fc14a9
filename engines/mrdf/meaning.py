"""Weighs whether a question means what a lesson does, however it is worded.

Nearness alone can't decline: "When is movie night?" is as near to "When is game night?" as a real rewording
is. So each of the nearest lessons gets a few signs, whose weighted sum is the log-odds that it is meant.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import add

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming, Indel, LCSseq

from sociolect.engines.logs import get_logger, logging_failure
from sociolect.engines.mrdf.corpus import Corpus, Entry
from sociolect.engines.mrdf.vectors import VectorCache
from sociolect.engines.text.encoder import Vectors
from sociolect.engines.text.writing import UNSPACED, is_question, plain, sentences, spelled_words

logger = get_logger(__name__)

# One set for every language, fitted by benchmarks/mrdf_fit.py.
WEIGHTS: Mapping[str, float] = {
    "lesson": -3.0,
    "near prompt": 3.0,
    "near answer": 1.7,
    "near both": 4.7,  # the prompt and its answer, read as one text
    "vague": -4.3,  # the lesson is near to anything
    "behind": -7.4,  # the nearest lesson
    "ahead": 4.5,  # of all the others
    "few lessons": -1.5,  # among which it is easy to be ahead
    "letters shared": 2.8,  # rare runs of letters
    "letters alike": -6.2,  # their share of the question: a near miss copies more than a rewording does
    "same words": 2.2,  # but for function words, greetings and typos
    "unmatched": -0.6,  # the question's most telling word that the lesson has nothing like
    "swapped": -2.6,  # "movie" for "game", in the same frame
    "both lack": -1.7,  # alike, but each has a telling word that the other has nothing like
    "in the answer": 1.2,  # a telling word that the prompt lacks
    "other kind": -5.0,  # it asks where, and the lesson says when
    "small talk": -1.0,  # the starter has an answer
    "patterned": -4.4,  # the lesson is one of many that differ by a word
}

# All in log-odds.
_TOO_CLOSE = 0.5  # between two lessons, to answer with either
_CLOSE = 1.2  # between two lessons that both fall short, to offer them
_WORTH_OFFERING = -2.0
_NEAR_MISS = -1.0  # at most

_SYNONYM_COSINE = 0.8  # of two sentences that differ by a word
_SMALL_TALK_COSINE = 0.66
_RIVALS = 10  # the nearest lessons, which are ranked by their words too
_WEIGHED = 4  # the best of those
_PATTERNED_SHARE = 0.1
_MOST_CLAUSES = 5
_MOST_WORDS = 40  # of one text
_GREETING_COSINE = 0.9

# The encoder puts a text beside its translations, so these stand for their like in all its languages.
_FUNCTION_WORDS = (
    "the", "a", "is", "are", "do", "does", "can", "i", "my", "you", "it", "to", "of", "in", "for", "what",
    "how", "there", "any", "this", "and", "get", "so", "we", "have", "when", "where", "who", "why",
)  # fmt: skip
_GREETINGS = ("hi", "hello", "hey", "thanks", "please", "sorry", "guys")
_KINDS_OF_QUESTION = (
    ("when is it", "what time", "what day"),
    ("where is it", "which place", "what is the address"),
    ("who is it", "which person"),
    ("how much does it cost", "what is the price"),
    ("why is that", "what is the reason"),
    ("how do i do it", "what are the steps"),
    ("is it allowed", "can i"),
)
_SPECIFIC_KINDS = 5  # the last two fit almost any answer

_SPACE_IN_UNSPACED = re.compile(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})")


@dataclass(frozen=True, slots=True)
class Guess:
    """A lesson that a question may mean."""

    entry: Entry
    signs: Mapping[str, float]
    unmatched: str  # the word of the question that the lesson most lacks, if any
    narrower: bool  # its prompt has all of the question's telling words, and more
    near_miss: bool  # it is the prompt but for one word, and that word changes the meaning

    @property
    def log_odds(self) -> float:
        log_odds = sum(weight * self.signs[name] for name, weight in WEIGHTS.items())
        return min(log_odds, _NEAR_MISS) if self.near_miss else log_odds

    def __str__(self) -> str:
        chance = 1 / (1 + math.exp(-self.log_odds))
        lacking = f", though it has nothing like “{self.unmatched}”" if self.unmatched else ""
        return f"{chance:.0%} that “{self.entry.written}” is meant{lacking}"


@dataclass(frozen=True, slots=True)
class Verdict:
    guesses: Sequence[Guess] = ()  # best first, one for each answer
    small_talk: frozenset[str] = frozenset()  # the starter's texts that it bears out
    patterned: bool = False  # the files teach patterns, so the other votes stand

    @property
    def choices(self) -> Sequence[Guess]:
        """Two lessons that it can't decide between, or none."""
        if len(self.guesses) < 2:
            return ()
        best, second = self.guesses[:2]
        close = best.log_odds - second.log_odds < (_TOO_CLOSE if best.log_odds > 0 else _CLOSE)
        if close and second.log_odds > _WORTH_OFFERING:
            return best, second
        # "What's the IP?" fits two servers equally, whichever name the encoder happens to put nearer.
        return (best, second) if best.narrower and second.narrower and best.log_odds > _WORTH_OFFERING else ()

    @property
    def answer(self) -> Guess | None:
        return self.guesses[0] if self.guesses and self.guesses[0].log_odds > 0 and not self.choices else None


@dataclass(frozen=True, slots=True)
class _Words:
    spelled: Sequence[str]
    plain: Sequence[str]
    vectors: Vectors  # without what all words have in common
    weights: Vectors  # from 0 for a function word, or one that all lessons use, to 1


class LessonIndex:
    """What has been taught, by its vectors and its words."""

    def __init__(self, entries: Sequence[Entry], patterned: bool) -> None:
        """Blocks. Once a cache holds the `texts`, `take_vectors` makes it ready."""
        self.entries = entries
        self.patterned = patterned
        self._answers = [entry.answer for entry in entries]
        self._prompt_words = [_words(entry.written) for entry in entries]
        self._answer_words = [_words(entry.answer) for entry in entries]
        both = list(map(add, self._prompt_words, self._answer_words))
        self._vocabulary = dict.fromkeys(chain.from_iterable(both))
        self._spellings = list(self._vocabulary)
        # Several wordings of one lesson must not make its words look common.
        by_answer: dict[str, set[str]] = {}
        for answer, words in zip(self._answers, both, strict=True):
            by_answer.setdefault(answer, set()).update(map(plain, words))
        self._size = len(by_answer)
        self._word_counts = Counter(chain.from_iterable(by_answer.values()))
        self._gram_counts = Counter(chain.from_iterable(map(_grams, by_answer.values())))
        self._prompt_texts = list(map(_joined, self._prompt_words))
        self._known_prompts = set(self._prompt_texts)
        self._whole_texts = [
            f"{entry.written} {entry.answer}" if entry.samples else entry.written for entry in entries
        ]

    def texts(self) -> Iterator[str]:
        yield from chain(_FUNCTION_WORDS, _GREETINGS, *_KINDS_OF_QUESTION)
        yield from chain(self._prompt_texts, self._whole_texts, map(_joined, self._answer_words))
        yield from self._vocabulary

    def take_vectors(self, cache: VectorCache) -> None:
        self._cache = cache
        self._prompts, self._wholes = cache[self._prompt_texts], cache[self._whole_texts]
        self._function_words, self._greetings = cache[_FUNCTION_WORDS], cache[_GREETINGS]
        self._generic = _unit(self._function_words.mean(axis=0))
        kinds = np.array([cache[wordings].mean(axis=0) for wordings in _KINDS_OF_QUESTION])
        self._kinds = _unit(kinds - kinds.mean(axis=0))[:_SPECIFIC_KINDS]

    async def guesses(self, text: str, small_talk: float) -> list[Guess] | None:
        """The nearest lessons to the text and to each of its clauses. None if the encoder can't be had.

        `small_talk` is the other votes' best log-odds for a line of the starter.
        """
        clauses = [[self._respelled(word) for word in words] for words in _clauses(text)]
        every = list(dict.fromkeys(chain.from_iterable(clauses)))
        if (word_vectors := await self._cache.encode(every)) is None:
            return None
        vectors = dict(zip(every, word_vectors, strict=True))
        greetings = {word for word in every if (self._greetings @ vectors[word]).max() > _GREETING_COSINE}
        clauses += self._ending_in_a_prompt(clauses)
        cores = (tuple(word for word in words if word not in greetings) for words in clauses)
        readings = list(dict.fromkeys(filter(None, cores))) or [tuple(words) for words in clauses[:1]]
        if (sentence_vectors := await self._cache.encode(list(map(_joined, readings)))) is None:
            return None
        found: list[Guess] = []
        common = {
            "lesson": 1.0,
            "small talk": math.log1p(max(0.0, small_talk)),
            "few lessons": math.log(12 / min(12, max(3, self._size))),
        }
        for words, vector in zip(readings, sentence_vectors, strict=True):
            asked = self._weighed(words, np.array([vectors[word] for word in words]))
            found += self._weigh(asked, vector, common)
            await asyncio.sleep(0)
        return found

    def _weigh(self, asked: _Words, vector: Vectors, common: Mapping[str, float]) -> Iterator[Guess]:
        to_prompts, to_wholes = self._prompts @ vector, self._wholes @ vector
        rivals = self._nearest_wordings(to_prompts + 2 * to_wholes)
        lessons = [(self._held(self._prompt_words[at]), self._held(self._answer_words[at])) for at in rivals]
        grams = {gram: self._rarity(self._gram_counts[gram]) ** 2 for gram in sorted(_grams(asked.plain))}
        held = (_grams([*prompt.plain, *answer.plain]) for prompt, answer in lessons)
        shared = np.array([sum(rarity for gram, rarity in grams.items() if gram in each) for each in held])
        alike = shared / (sum(grams.values()) + 3)
        bags = _unit(np.array([p.weights @ p.vectors + 0.7 * a.weights @ a.vectors for p, a in lessons]))
        to_bags = bags @ _unit((asked.weights + 0.05) @ asked.vectors)
        ranks = (to_prompts[rivals] + 2 * to_wholes[rivals] + to_bags + 0.8 * alike) / 4
        by_prompt = int(to_prompts[rivals].argmax())  # its answer may be far from the very same question
        for place in dict.fromkeys([*np.argsort(-ranks, kind="stable")[:_WEIGHED].tolist(), by_prompt]):
            at, (prompt, answer) = rivals[place], lessons[place]
            (to_prompt, like_prompt), (to_answer, like_answer) = _align(asked, prompt), _align(asked, answer)
            unmatched = asked.weights * (1 - np.hstack([to_prompt, to_answer]).max(axis=1))
            unspelled = asked.weights * (1 - np.hstack([like_prompt, like_answer]).max(axis=1))
            unasked = prompt.weights * (1 - to_prompt.max(axis=0))
            frame = LCSseq.normalized_similarity(asked.plain, prompt.plain)
            offered = np.maximum(self._kinds @ self._prompts[at], self._kinds @ self._wholes[at]).clip(0)
            lacks = (asked.weights * (1 - like_prompt.max(axis=1))).max()
            adds = (prompt.weights * (1 - like_prompt.max(axis=0))).max()
            signs = {
                "near prompt": to_prompts[at],
                "near answer": self._cache[[_joined(answer.spelled)]][0] @ vector,
                "near both": to_wholes[at],
                "vague": self._wholes[at] @ self._generic,
                "behind": ranks.max() - ranks[place],
                "ahead": np.clip(ranks[place] - np.delete(ranks, place).max(initial=0.2), 0, 0.3),
                "letters shared": math.log1p(shared[place] / 3),
                "letters alike": alike[place],
                "same words": _ramp(to_prompts[at], 0.85, 1) * max(0, 1 - 2 * max(lacks, adds)),
                "unmatched": unmatched.max(),
                "swapped": frame * unspelled.max(),
                "both lack": alike[place] * min(unmatched.max(), unasked.max()),
                "in the answer": max(
                    0, (asked.weights * (to_answer.max(axis=1) - to_prompt.max(axis=1))).max()
                ),
                "other kind": max(0, (self._kinds @ vector - offered).max()),
                "patterned": self.patterned and not self.entries[at].added,
            }
            lacking = asked.spelled[int(unmatched.argmax())] if unmatched.max() > 0.5 else ""
            narrower = bool(lacks < 0.2 < asked.weights.max() and adds > 0.5)
            one_swap = (
                len(asked.plain) == len(prompt.plain) and Hamming.distance(asked.plain, prompt.plain) == 1
            )
            near_miss = bool(one_swap and unmatched.max() > 0.2 and to_prompts[at] < _SYNONYM_COSINE)
            amounts = {**common, **{name: float(amount) for name, amount in signs.items()}}
            yield Guess(self.entries[at], amounts, lacking, narrower, near_miss)

    def _ending_in_a_prompt(self, clauses: Sequence[list[str]]) -> list[list[str]]:
        """The longest prompt that a clause ends with, word for word, as if a comma had set it apart."""
        endings = (words[start:] for words in clauses for start in range(1, len(words) - 2))
        return sorted((words for words in endings if _joined(words) in self._known_prompts), key=len)[-1:]

    def _nearest_wordings(self, nearness: Vectors) -> list[int]:
        """The nearest wording of each of the nearest answers."""
        best: dict[str, int] = {}
        for at in np.argsort(-nearness, kind="stable"):
            best.setdefault(self._answers[at], int(at))
            if len(best) == _RIVALS:
                break
        return list(best.values())

    def _respelled(self, word: str) -> str:
        """The lessons' word that this is a slip for. One other letter in a short word makes another word."""
        if word in self._vocabulary or len(word) < 3 or not word.isalpha() or UNSPACED.match(word):
            return word
        near = process.extract(word, self._spellings, scorer=OSA.distance, score_cutoff=1 + (len(word) > 8))
        for known, _, _ in near:
            slip = sorted(known) == sorted(word) or len(known) >= (7 if len(known) == len(word) else 5)
            if slip and known[0] == word[0]:
                return str(known)
        return word

    def _held(self, words: Sequence[str]) -> _Words:
        return self._weighed(words, self._cache[words])

    def _weighed(self, words: Sequence[str], vectors: Vectors) -> _Words:
        plains = list(map(plain, words))
        content = _ramp(1 - (vectors @ self._function_words.T).max(axis=1), 0.12, 0.36)
        # A name that the encoder doesn't know looks like a function word to it, but those are short.
        content = np.maximum(content, 0.8 * _ramp(np.array([len(word) for word in words]), 5, 8))
        rarity = np.array([self._rarity(self._word_counts[word]) for word in plains], np.float32)
        own = _unit(vectors - np.outer(vectors @ self._generic, self._generic))
        return _Words(words, plains, own, content * rarity)

    def _rarity(self, count: int) -> float:
        return 1 - math.log(max(1, count)) / math.log(self._size + 2)


class Meaning:
    """A server's lesson index, which is made ready in the background."""

    def __init__(self, index: LessonIndex, cache: VectorCache) -> None:
        self.index = index
        self.ready = False
        self._cache = cache
        self._preparing: asyncio.Task[None] | None = None
        self._closed = False

    async def prepare(self, seconds: float | None) -> bool:
        """Whether it is ready within this long. After a failure, each call tries again."""
        if not (self.ready or self._closed):
            if self._preparing is None or self._preparing.done():
                self._preparing = asyncio.create_task(self._prepare(), name="sociolect: encoding lessons")
            await asyncio.wait([self._preparing], timeout=seconds)
        return self.ready

    async def judge(self, text: str, small_talk: Mapping[str, float]) -> Verdict | None:
        """`small_talk` has the other votes' log-odds for the starter's texts. None without the encoder."""
        guesses = await self.index.guesses(text, max(small_talk.values(), default=0))
        if guesses is None:
            return None
        verdict = Verdict(best_of_each(guesses), patterned=self.index.patterned)
        if verdict.answer or not small_talk:
            return verdict
        if (vectors := await self._cache.encode([_joined(_words(t)) for t in (text, *small_talk)])) is None:
            return None
        near = zip(small_talk, vectors[1:] @ vectors[0], strict=True)
        return replace(verdict, small_talk=frozenset(each for each, cos in near if cos > _SMALL_TALK_COSINE))

    async def close(self) -> None:
        self._closed = True
        if self._preparing:
            self._preparing.cancel()
            await asyncio.wait([self._preparing])

    async def _prepare(self) -> None:
        with logging_failure(logger, "MRDF could not encode its lessons"):
            # An encoder that has nothing new to encode is asked anyway, so that no question waits for it.
            available = await self._cache.encode(_GREETINGS[:1]) is not None
            if available and await self._cache.fill(self.index.texts()):
                await asyncio.to_thread(self.index.take_vectors, self._cache)
                self.ready = True


def index_of(corpus: Corpus) -> LessonIndex | None:
    """Of the taught prompts and sentences that stand on their own. Blocks."""
    taught = [entry for entry in corpus.entries if entry.taught and (entry.samples or entry.knowledge)]
    entries = [
        entry
        for entry in taught
        if not (entry.samples and all(each.after for each in entry.samples) and corpus.ellipsis(entry.text))
    ]
    if not entries:
        return None
    # Samples can teach a pattern, such as "Do you sell…", for knowledge to fill in. The other votes are made
    # for those, and to the encoder they are all alike.
    filled = (each for each in entries if each.knowledge and not each.added)
    share = sum(any(corpus.frames.within(each.text)) for each in filled) / len(entries)
    return LessonIndex(entries, patterned=share > _PATTERNED_SHARE)


def best_of_each(guesses: Sequence[Guess]) -> list[Guess]:
    best: dict[str, Guess] = {}
    for guess in sorted(guesses, key=lambda guess: -guess.log_odds):
        best.setdefault(guess.entry.answer, guess)
    return list(best.values())


def _clauses(text: str) -> list[list[str]]:
    """The words of the whole text, and then of its likeliest clauses: those that ask, and the last."""
    parts = [part for each in sentences(text) for part in re.split("[,、，]", each) if part.strip()]
    likeliest = sorted(parts, key=is_question)[-_MOST_CLAUSES:]
    return [_words(text), *map(_words, likeliest if len(parts) > 1 else ())]


def _words(text: str) -> list[str]:
    return spelled_words(text)[:_MOST_WORDS] or [text.strip()[:20] or "?"]


def _joined(words: Sequence[str]) -> str:
    return _SPACE_IN_UNSPACED.sub("", " ".join(words))


def _grams(words: Sequence[str] | set[str]) -> set[str]:
    return {
        f" {word} "[at : at + (2 if UNSPACED.match(word) else 4)]
        for word in words
        for at in range(max(1, len(word) - 1))
    }


def _align(left: _Words, right: _Words) -> tuple[Vectors, Vectors]:
    """How alike each pair of words is, from 0 to 1: in meaning or spelling, and in spelling alone."""
    spelling = _ramp(process.cdist(left.plain, right.plain, scorer=Indel.normalized_similarity), 0.6, 0.9)
    nested = [[0.8 * _is_nested(one, other) for other in right.plain] for one in left.plain]
    spelling = np.maximum(spelling, nested)
    return np.maximum(_ramp(left.vectors @ right.vectors.T, 0.1, 0.8), spelling), spelling


def _is_nested(one: str, other: str) -> bool:
    """As "nick" is in "nickname"."""
    return (one in other or other in one) and min(len(one), len(other)) >= (2 if UNSPACED.match(one) else 4)


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6), np.float32)


def _ramp(amounts: Vectors, low: float, high: float) -> Vectors:
    return np.asarray(((amounts - low) / (high - low)).clip(0, 1), np.float32)
