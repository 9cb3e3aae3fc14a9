"""Finding what someone once said: reading the question, and scoring stored lines against it.

A question and its answer seldom share words, and an encoder puts a question nearest to other questions.
So the question is turned into a first-person one, and widened by what answers on its topic tend to mention.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sociolect.engines.engine import Encoder
from sociolect.engines.text import writing

Vectors = NDArray[np.float32]

_LONGEST = 300  # characters of a question or a line that are read
_ENCODED = 200
_MOST_TERMS = 8
_SAME_TOPIC = 0.8
_SAME_TOPIC_UNREAD = 0.6  # where the question's small words can't be told from the rest
_SAME_QUESTION = 0.85

# The least relevance. These and the weights in the scores were chosen on the validation and tuning probes.
_FAINT = 0.05
_TELLING = 0.55  # a faint line's relevance and prior together
_RELEVANT = 0.35
_RELEVANT_TO_A_REMARK = 0.6
_PLAINLY_RELEVANT = 0.65  # any closer is no better, and would only crowd out what was said since


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These lists sharpen the search where they apply. In any other language it goes by meaning and rarity alone.
_FUNCTION_WORDS = _set("""
    a about after again all also am an and any anybody anyone anything are aren as at be been being
    best but by call called can could d did didn do does doesn doing don ever favorite favourite for
    from get go got had has have haven he her here hers hey him his how i if im in is isn it its ive
    just kind know like ll m many may me mine most much my name named no not now of oh ok okay on
    one or other our please re really remember s she should so some somebody someone something sort
    still t tell that the their them there these they think this those to too u up ur us usually ve
    very was we well were what whats when where which who whom whos whose why will with would yeah
    yes you your youre yours yourself
""")
_YOU = _set("""
    you your yours youre yourself u ur tu tus tienes eres usted toi tes votre vous du dein deine
    deinen dir voce teu tua tuo jij jouw ты твои твоя тебя тебе 你 您 あなた 君 너
""")
_ME = _set("i im ive me my mine")
_ANYONE = _set("""
    who whos whose anyone anybody someone somebody quien alguien qui wer jemand quem alguem chi kto
    кто 誰 谁 누가
""")
_EMPTY_WORDS = _FUNCTION_WORDS | _YOU | _ANYONE
_ENGLISH = _set("you your what who where when which how why the my any does did is")
_THEM = _set("he she him his her it its they them their")
_HAS_SUBJECT = _set("is was does the we our us")
_ASKING = re.compile(
    r"\b(?:(?:(?:do|can|could|would) )?(?:you|u) )?(?:know|remember|recall|tell me|remind me|explain|help)\b",
    re.I,
)
_QUESTION = re.compile(
    r"""[?？؟か吗呢] \W* $
      | ^ \W* (?: (?:what|where|when|which|why|how)
                  (?: ['’]?s | \ (?:\w+\ )? (?:is|are|was|were|do|does|did|has|have|about) )
                | (?:do|did|are|were|have|can) \ (?:you|u)
                | who | whos | does | got\ any | tell\ me ) \b""",
    re.IGNORECASE | re.VERBOSE,
)
_SUM = re.compile(r"\d ?(?:[+*×x÷]|plus|minus|times|divided by) ?\d")
_GOING_ON = re.compile(r"\W*(?:and|what about|how about)\b", re.I)
_WANTS_A_NAME = re.compile(r"\b(?:where|who|which|name|called)\b", re.I)
_PROPER_NOUN = re.compile(r"[a-z,] [A-Z][a-z]{2}")
_FIRST_PERSON = (("are you", "am I"), ("your|ur|his|her", "my"), ("you|u", "I"))
_SYMBOLS = re.compile("[$\U0001f000-\U0001faff\u2600-\u27bf\ufe0f]")  # stuck to a word, they would hide it
_HAN = re.compile("[\u3400-\u9fff]")
_PARTICLES = re.compile("[\u3040-\u309f]+|[何誰谁你您我的是了吗呢什么]+")
_SMALL_TALK = (
    "hi", "hello everyone", "good morning", "good night", "bye, see you later", "how are you?",
    "what's up?", "how's it going?", "how was your day?", "what are you doing?", "thanks", "sorry I'm late",
    "lol", "that's funny", "ok", "yes", "no", "nice", "really?", "why?", "what do you mean?",
    "what do you think?", "you're wrong", "I agree", "is anyone around today?", "can you help me?",
    "tell me a joke", "who are you?", "what's your name?", "are you a bot?", "are you a real person?",
    "I'm tired", "I'm bored", "I love you",
)  # fmt: skip


class About(Enum):
    """Whose life a question asks about, besides the people that it names."""

    YOU = auto()
    ME = auto()
    ANYONE = auto()
    UNSAID = auto()  # "got any pets?", and most questions in languages that drop their pronouns
    NAMED = auto()


@dataclass(frozen=True, slots=True)
class Question:
    text: str  # as if it were put to the person whom it is about
    terms: tuple[str, ...]
    about: About
    named: frozenset[str]  # authors
    asks: bool  # else it is a remark, which only a close match bears on


def read_question(text: str, before: str, names: Mapping[str, str], own_names: Collection[str]) -> Question:
    """`before` is the turn that a follow-up leans on, and `names` has everyone's by author."""
    question = _read(text, names, own_names)
    leans = _THEM.intersection(writing.words(text)) and question.about in (About.UNSAID, About.ANYONE)
    if not (before and question.asks and (leans or (_GOING_ON.match(text) and not question.terms))):
        return question
    earlier = _read(before, names, own_names)
    return replace(
        earlier if leans and (earlier.named or earlier.about is not About.UNSAID) else question,
        text=f"{earlier.text} {question.text}",
        terms=tuple(dict.fromkeys(question.terms + earlier.terms))[:_MOST_TERMS],
        asks=True,
    )


def _read(text: str, names: Mapping[str, str], own_names: Collection[str]) -> Question:
    text = said = text[-_LONGEST:]
    heard = set(writing.words(text))
    named, own = set(), False
    for author, name in [*(("", name) for name in own_names), *names.items()]:
        if (pattern := _name_in(said, heard, name)) is None:
            continue
        # A name at either end, set off by punctuation, only calls the one who is to answer.
        if name in own_names:
            calling = rf"^\W*(?:(?:hey|hi|so) )?{pattern}(?!['’])[,:\s]+|,\s*{pattern}(?=\W*$)"
            text = re.sub(calling, "", text, flags=re.I)
            own = own or re.search(pattern, text, re.I) is not None
        else:
            named.add(author)
        text = re.sub(rf"{pattern}['’]s\b", "your", text, flags=re.I)
        text = re.sub(pattern, "" if writing.UNSPACED.search(name) else "you", text, flags=re.I)
    asks = bool(re.search("[?？؟]", text) or _QUESTION.search(text))
    words = set(index_terms(_ASKING.sub("", said)))
    if words & _YOU or (own and not named and not words & _ANYONE):
        about = About.YOU
    elif named:
        about = About.NAMED
    elif words & _ANYONE:
        about = About.ANYONE
    elif words & _ME:
        about = About.ME
    else:
        about = About.ANYONE if words & _HAS_SUBJECT else About.UNSAID
    return Question(text, _content_terms(text)[:_MOST_TERMS], about, frozenset(named), asks)


def _name_in(text: str, heard: set[str], name: str) -> str | None:
    """A pattern for the name as the text has it: whole, or its first part."""
    parts = _name_parts(name)
    if not parts:
        return None
    if writing.UNSPACED.match(parts[0]):
        found = next((each for each in (name, parts[0]) if len(each) > 1 and each in text), None)
        return found and f"{re.escape(found)}(?:さん|ちゃん|くん)?"
    if parts[0] not in heard and f"{parts[0]}s" not in heard:
        return None
    for typed in re.findall(r"[^\W_]+", text):  # with whatever accents it was given
        plain = writing.plain(typed)
        is_a_word = plain in _FUNCTION_WORDS and (typed.islower() or text.startswith(typed))
        if plain in (parts[0], f"{parts[0]}s") and len(parts[0]) > 1 and not is_a_word:
            return rf"\b(?:{re.escape(name)}|{typed})\b"
    return None


@lru_cache(maxsize=16384)
def _name_parts(name: str) -> list[str]:
    return [part for part in writing.words(name) if part.isalnum() and part != "the"]


def name_term(name: str) -> str | None:
    """What to search for, to find what others have said about someone."""
    parts = _name_parts(name)
    return " ".join(writing.terms(parts[0])) if parts and parts[0] not in _FUNCTION_WORDS else None


def is_question(text: str) -> bool:
    return _QUESTION.search(text[:_LONGEST]) is not None


def index_terms(text: str) -> list[str]:
    """A Chinese character is often a word, so it is a term by itself too."""
    terms = (_SYMBOLS.sub("", term) for term in writing.terms(text))
    return list(dict.fromkeys([*filter(None, terms), *_HAN.findall(text)]))


def telling(terms: Iterable[str]) -> tuple[str, ...]:
    """Without the words that only hold a sentence together."""
    return tuple(term for term in terms if term not in _EMPTY_WORDS and not _PARTICLES.fullmatch(term))


def _content_terms(text: str) -> tuple[str, ...]:
    return telling(index_terms(text))


class Priors:
    """How likely a line is to tell anything about its author, from how rare its words are in their chat."""

    def __init__(self, lines: Sequence[Collection[str]]) -> None:
        self._counts = Counter(term for line in lines for term in line)
        self._scale = math.log(max(len(lines), 100))

    def __call__(self, text: str, terms: Iterable[str]) -> float:
        rarest = sorted(self._counts[term] or 1 for term in telling(terms))[:3]
        shares = zip((0.45, 0.33, 0.22), rarest, strict=False)
        rarity = sum(share * (1 - math.log(count) / self._scale) for share, count in shares)
        words = set(writing.words(text[:_LONGEST]))
        return (
            0.55 * rarity
            + 0.03 * ("my" in words)
            - (0.2 if is_question(text) else 0.07 * ("?" in text))
            - (0.05 if words & _ME else 0.18) * bool(words & _YOU)
            - 0.05 * bool(words & {"he", "she", "they"})
            - 0.3 * min(max(len(text) - 90, 0) / 150, 1)  # a long line has rare words by chance
        )


@dataclass(frozen=True, slots=True)
class Topic:
    names: tuple[str, ...]
    cues: tuple[str, ...]


@cache
def _topics() -> list[Topic]:
    lines = files(__package__).joinpath("topics.txt").read_text("utf-8").splitlines()
    return [
        Topic(*(tuple(part.split(", ")) for part in line.split(": "))) for line in lines if line[0] != "#"
    ]


def _topics_named(question: Question) -> list[Topic]:
    terms = question.terms
    said = {
        *terms,
        *(term.removesuffix("s") for term in terms),
        " ".join(terms),
        writing.plain(question.text),
    }
    return [topic for topic in _topics() if said.intersection(topic.names)]


def cue_terms(question: Question) -> list[str]:
    """What answers tend to mention, if the question names a topic outright. This needs no encoder."""
    cues = (" ".join(_content_terms(cue)) for topic in _topics_named(question) for cue in topic.cues)
    return [cue for cue in cues if cue and cue not in question.terms]


def _names_a_topic(term: str) -> bool:
    return any(term in topic.names or term.removesuffix("s") in topic.names for topic in _topics())


def is_small_talk(question: Question) -> bool:
    """Whether it is a sum, or says no more than a greeting does. This needs no encoder."""
    is_chatter = bool(question.terms) and set(question.terms) <= _small_talk_terms()
    return is_chatter or _SUM.search(question.text) is not None


@cache
def _small_talk_terms() -> set[str]:
    return {term for text in _SMALL_TALK for term in _content_terms(text)}


@dataclass(frozen=True, slots=True)
class Query:
    """A question by meaning. Vectors are compared about a centre, since all chat points much the same way."""

    centre: Vectors
    direction: Vectors
    cues: Vectors  # none, off the known topics
    is_small_talk: bool

    def relevance(self, stored: Sequence[bytes]) -> Vectors:
        lines = _unit(_unit(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1)) - self.centre)
        near: Vectors = lines @ self.direction
        return near + 0.4 * (lines @ self.cues.T).max(axis=1) if len(self.cues) else near

    def shortlist(self, blocks: Iterable[tuple[float, bytes, bytes]], count: int) -> list[int]:
        """The likeliest keys, from each block's prior, its keys, and the signs of its vectors."""
        from usearch.compiled import MetricKind  # a bot with the encoder off never needs these
        from usearch.index import search

        code = np.packbits(self.direction > 0)
        by_prior: dict[float, list[tuple[bytes, bytes]]] = {}
        for prior, some_keys, some_codes in blocks:
            by_prior.setdefault(prior, []).append((some_keys, some_codes))
        scored: list[tuple[float, int]] = []
        for prior, alike in by_prior.items():
            keys = np.frombuffer(b"".join(keys for keys, _ in alike), "<i8")
            codes = np.frombuffer(b"".join(codes for _, codes in alike), np.uint8).reshape(len(keys), -1)
            found = search(codes, code, min(count, len(keys)), MetricKind.Hamming, exact=True, threads=1)
            scores = prior + np.cos(np.pi * found.distances / len(self.direction))
            scored += zip(scores.tolist(), keys[found.keys].tolist(), strict=True)
        return [key for _, key in sorted(scored, reverse=True)[:count]]


class QueryEncoder:
    """Turns questions into queries. It keeps only the vectors of our own topics, so servers can share one."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._known: dict[tuple[str, ...], Vectors] = {}
        self._turn = asyncio.Lock()

    async def __call__(self, question: Question) -> Query | None:
        """None while there is no encoder."""
        owners = [topic for topic in _topics() for _ in topic.names]
        names = await self._fixed(tuple(name for topic in _topics() for name in topic.names))
        small_talk = await self._fixed(_SMALL_TALK)
        mine = question.text
        for pattern, word in _FIRST_PERSON:
            mine = re.sub(rf"\b(?:{pattern})\b", word, mine, flags=re.I)
        is_english = _ENGLISH.intersection(writing.words(question.text))
        gist = " ".join(question.terms) if is_english and question.terms else question.text
        asked = await self._encoder.encode([question.text, mine, gist])
        if names is None or small_talk is None or asked is None:
            return None
        whole, nearness = names @ asked[0], names @ asked[2]
        is_stock = whole.max() >= _SAME_QUESTION
        named = _topics_named(question)
        is_chatter = not named and (small_talk @ asked[0]).max() > max(0.8, whole.max())
        idle = is_chatter or not (question.terms or is_stock)
        centre = (names.mean(axis=0) + small_talk.mean(axis=0)) / 2
        direction = _unit(asked[1:] - centre).T @ np.array([0.55, 0.45], np.float32)
        fit = whole if is_stock else nearness + 0.2 * np.array([topic in named for topic in owners])
        has_topic = fit.max() >= (_SAME_TOPIC if is_english else _SAME_TOPIC_UNREAD)
        cues = await self._fixed(owners[int(fit.argmax())].cues) if has_topic else None
        if cues is None:
            return Query(centre, 0.9 * direction, np.empty((0, len(centre)), np.float32), idle)
        cues = _unit(cues - centre)
        return Query(centre, 0.4 * direction + 0.2 * _unit(cues.mean(axis=0)), cues, idle)

    async def _fixed(self, texts: tuple[str, ...]) -> Vectors | None:
        async with self._turn:
            if texts not in self._known and (vectors := await self._encoder.encode(texts)) is not None:
                self._known[texts] = vectors
        return self._known.get(texts)


class Evidence(NamedTuple):
    """What the index knows of a line, for one question."""

    prior: float
    vector: bytes | None
    terms: Collection[str]  # those that it shares with the question
    has_cue: bool


def score(
    question: Question, query: Query | None, weights: Mapping[str, float], lines: Sequence[Evidence]
) -> list[float | None]:
    """For each line, its relevance and its prior together, or None if it doesn't bear on the question."""
    vectors = [line.vector for line in lines if line.vector]
    meanings = iter(query.relevance(vectors).tolist() if query and vectors else ())
    # Asked about someone's life, even a faint match is worth showing, if the line has something to tell.
    on_a_topic = len(query.cues if query else cue_terms(question)) > 0
    personal = question.asks and (on_a_topic or question.about in (About.YOU, About.ME, About.NAMED))
    least = _RELEVANT if question.asks else _RELEVANT_TO_A_REMARK
    total = max(sum(weights.values()), 0.3)
    # A topic's name, such as "job", is in many lines that answer nothing, and meaning finds those that do.
    beside_meaning = {term: weight / (4 if _names_a_topic(term) else 1) for term, weight in weights.items()}
    scores: list[float | None] = []
    for line in lines:
        if query and line.vector:
            shared = sum(beside_meaning[term] for term in line.terms) / total
            relevance = next(meanings) + (0.1 if personal else 0.3) * shared + 0.07 * line.has_cue
            bears = relevance >= least or (personal and relevance >= max(_FAINT, _TELLING - line.prior))
        else:
            relevance = 0.9 * sum(weights[term] for term in line.terms) / total + 0.3 * line.has_cue
            bears = relevance >= least or (personal and line.has_cue)
        scores.append(min(relevance, _PLAINLY_RELEVANT) + 1.2 * line.prior if bears else None)
    return scores


def name_bonus(question: Question, text: str) -> float:
    """What a proper noun adds to a line's score, where the question calls for one."""
    return 0.07 if _WANTS_A_NAME.search(question.text) and _PROPER_NOUN.search(text) else 0


def passage(question: str, text: str) -> str:
    """What is encoded of a line."""
    return f"{question[-_ENCODED // 2 :]} {text[:_ENCODED]}".strip()


def quantise(vectors: Vectors) -> list[bytes]:
    scaled = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True)))
    return [row.tobytes() for row in scaled.astype(np.int8)]


def _unit(vectors: NDArray[np.float32 | np.int8]) -> Vectors:
    floats = vectors.astype(np.float32)
    return np.asarray(floats / np.linalg.norm(floats, axis=-1, keepdims=True).clip(1e-9), np.float32)
