"""Lessons made ready for searching: the permitted sentences, the samples, and what they teach."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import cycle

from sociolect.engines import Lesson, Lessons, Tag
from sociolect.engines.mrdf.alignment import (
    KnownStrings,
    Run,
    Side,
    Span,
    Statistics,
    Weighed,
    aligned,
    fold,
    grams,
    shared_runs,
    swaps,
)
from sociolect.engines.mrdf.dialogues import read_corpus
from sociolect.engines.mrdf.packs import Pack, learn_packs
from sociolect.engines.text import writing

_FRAME_BITS = 9.0
_SHORTLIST = 20
_TELLING_SURPLUS = 2.0
_MOST_SAMPLES = 3000  # that packs are learnt from; every sample still answers its own prompt

_HABIT = 4.0  # in log-odds, for the language that the conversation was already in


@dataclass(slots=True)
class Entry:
    """One folded text: a sentence that may be said, a sample's prompt, or both."""

    text: str
    sentence: str = ""  # as it was written
    knowledge: bool = False  # the sentence was given on its own, and not only as a reply
    samples: list[Lesson] = field(default_factory=list)  # those that have it as their prompt
    added: bool = False  # by /teach, so it wins over what was there before
    taught: bool = False  # by this server, and not the starter's

    @property
    def written(self) -> str:
        return self.samples[0].prompt if self.samples else self.sentence

    @property
    def answer(self) -> str:
        """The first line that it leads to. Wordings of one lesson have the same."""
        return self.samples[0].replies[0] if self.samples else self.sentence


class Corpus:
    def __init__(
        self, lessons: Sequence[Lesson], added: Sequence[Lesson] = (), *, taught: bool = True
    ) -> None:
        """The `lessons` are the server's own if `taught`, or else the starter's."""
        self.by_text: dict[str, Entry] = {}
        for lesson in lessons:
            self._take(lesson, added=False, taught=taught)
        for lesson in added:
            self._take(lesson, added=True, taught=True)
        self.entries = list(self.by_text.values())
        self.fingerprint = hashlib.sha256(repr(self.entries).encode()).hexdigest()
        self.statistics = Statistics(list(self.by_text))
        samples = [(entry.text, sample) for entry in self.entries for sample in entry.samples]
        samples = samples[:: len(samples) // _MOST_SAMPLES + 1]
        self.packs = learn_packs(
            ((prompt, fold(sample.replies[0]), fold(sample.after)) for prompt, sample in samples),
            self.statistics,
        )
        # What replies say whatever the subject, as "I don't" does.
        self.frames = KnownStrings(
            product
            for pack in self.packs.values()
            if not (pack.slot or pack.ellipsis)
            for product in pack.usual
            if self.statistics.bits(product) > _FRAME_BITS
        )
        # Sleeping time adds to these three.
        self.cutting_points = KnownStrings(self.packs)
        self.relations: set[tuple[str, str]] = set()
        self.rewordings: dict[str, list[str]] = {}
        leaning = (
            prompt
            for prompt, sample in samples
            if sample.after and any(pack.ellipsis for pack in self._packs_within(prompt))
        )
        self._longest_ellipsis = 2 * max(map(len, leaning), default=0)

    def ellipsis(self, text: str) -> float:
        """How surely a folded input leans on the exchange before it. A long one has its own subject."""
        if len(text) > self._longest_ellipsis:
            return 0.0
        return max((pack.ellipsis for pack in self._packs_within(text)), default=0.0)

    def _packs_within(self, text: str) -> list[Pack]:
        known = (text[start:end] for start, end in self.cutting_points.within(text))
        return [self.packs[source] for source in known if source in self.packs]

    def _take(self, lesson: Lesson, *, added: bool, taught: bool) -> None:
        if lesson.tag:
            return
        for reply in lesson.replies:
            entry = self._entry(reply)
            entry.sentence = reply
            entry.taught |= taught and not entry.samples
            if not lesson.prompt:
                entry.knowledge = True
                entry.added |= added and not entry.samples
        if lesson.prompt:
            entry = self._entry(lesson.prompt)
            if added and not entry.added:
                entry.samples, entry.added = [], True
            entry.samples.append(lesson)
            entry.taught = taught

    def _entry(self, written: str) -> Entry:
        text = fold(written)
        return self.by_text.setdefault(text, Entry(text))


@dataclass(frozen=True, slots=True)
class Match:
    """A shortlisted text, and the runs that the input shares with it."""

    entry: Entry
    weighed: Weighed
    runs: Sequence[Run]


class Shortlist:
    """The texts of a corpus that are nearest to an input, each aligned with it."""

    def __init__(self, corpus: Corpus, weighed: Weighed) -> None:
        entries = [corpus.entries[at] for at in corpus.statistics.nearest(weighed.text, _SHORTLIST)]
        self.input = weighed
        self.sentences = "\n".join(entry.text for entry in entries if entry.sentence)
        self.matches = [
            Match(entry, corpus.statistics.weigh(entry.text), runs)
            for entry in entries
            if (runs := shared_runs(weighed, entry.text))
        ]
        # What some permitted sentence has too, so that a candidate can be faulted for lacking it.
        self.answerable = [False] * len(weighed.text)
        for run in (run for match in self.matches if match.entry.sentence for run in match.runs):
            if run.surplus > _TELLING_SURPLUS:
                self.answerable[run.left : run.left + run.size] = [True] * run.size
        self.topic, self.patterned = self._against_nearest_prompt()

    def _against_nearest_prompt(self) -> tuple[list[Span], float]:
        """Where the input names something else than that prompt does, and how closely the rest follows it."""
        prompts = [match for match in self.matches if match.entry.samples]
        if not prompts:
            return [], 0.0
        nearest = max(prompts, key=lambda match: sum(run.surplus for run in match.runs))
        asked, prompt = aligned(self.input, nearest.weighed, nearest.runs)
        topic = sorted({here for here, _ in swaps(asked, prompt, nearest.runs)})
        rest = Side(self.input)
        for span in topic:
            asked.explain(span)
            rest.explain(span)
        return topic, 1 - asked.bits() / (rest.bits() + 1)


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    """What is known in one language. Kept apart, its common strings stay common, and its cues are its own."""

    corpus: Corpus
    tagged: Mapping[Tag, Sequence[Lesson]]
    grams: Counter[str]
    words: frozenset[str]

    def could_be(self, text: str) -> bool:
        """Gibberish is always more like one language than the others, but has no word of it."""
        return bool(writing.UNSPACED.search(text)) or not self.words.isdisjoint(writing.words(text))


class Library:
    """A server's lessons: with the files that it was taught, or else with each language of the starter."""

    def __init__(self, lessons: Lessons) -> None:
        """Blocks."""
        self.has_small_talk = lessons.starter and not lessons.corpus
        sources = [lessons.corpus] if lessons.corpus else _starter()
        if self.has_small_talk:
            self.corpora = [Corpus(source, lessons.added, taught=False) for source in sources]
        else:  # a starter that is turned off still gives the words for a cue
            self.corpora = [Corpus(lessons.corpus, lessons.added)]
        self.languages = [
            Language(corpus, _tagged([*source, *lessons.added]), _count_grams(source), _words(source))
            for source, corpus in zip(sources, cycle(self.corpora))
        ]

    def language_of(self, text: str, habit: Language) -> Language:
        """The one whose wording is most like the text's."""
        if len(self.languages) == 1:
            return habit
        folded = fold(text)
        knowing = [each for each in self.languages if folded in each.corpus.by_text] or self.languages
        seen = [gram for gram in sorted(grams(folded)) if any(gram in each.grams for each in self.languages)]

        def likelihood(language: Language) -> float:
            wording = sum(math.log(language.grams[gram] + 0.5) for gram in seen) / 2
            return _HABIT * (language is habit) + wording

        return max(knowing, key=likelihood)


def _tagged(lessons: Sequence[Lesson]) -> dict[Tag, list[Lesson]]:
    return {tag: [lesson for lesson in lessons if lesson.tag is tag] for tag in Tag}


def _starter() -> list[tuple[Lesson, ...]]:
    folders = files("sociolect.engines.mrdf").joinpath("starter").iterdir()
    return [read_corpus(folder) for folder in sorted(folders, key=lambda each: each.name) if folder.is_dir()]


def _words(lessons: Sequence[Lesson]) -> frozenset[str]:
    texts = (text for lesson in lessons for text in (lesson.prompt, *lesson.replies))
    return frozenset(word for text in texts for word in writing.words(text) if len(word) > 1)


def _count_grams(lessons: Sequence[Lesson]) -> Counter[str]:
    texts = {fold(text) for lesson in lessons for text in (lesson.prompt, *lesson.replies)}
    return Counter(gram for text in texts for gram in grams(text) if gram != " ")
