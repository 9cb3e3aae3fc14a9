"""Lessons made ready for searching: the permitted sentences, the samples, and what they teach."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from sociolect.engines.lessons import Lesson, Tag
from sociolect.engines.mrdf.packs import Pack, learn_packs
from sociolect.engines.mrdf.statistics import Statistics
from sociolect.engines.mrdf.text import KnownStrings, fold

_FRAME_BITS = 9.0
_MOST_SAMPLES = 3000  # that packs are learnt from; every sample still answers its own prompt


@dataclass(slots=True)
class Entry:
    """One folded text: a sentence that may be said, a sample's prompt, or both."""

    text: str
    sentence: str = ""  # as it was written
    knowledge: bool = False  # the sentence was given on its own, and not only as a reply
    samples: list[Lesson] = field(default_factory=list)  # those that have it as their prompt
    added: bool = False  # by /teach, so it wins over what was there before


class Corpus:
    def __init__(self, lessons: Sequence[Lesson], added: Sequence[Lesson] = ()) -> None:
        self.by_text: dict[str, Entry] = {}
        self.tagged: dict[Tag, list[Lesson]] = {}
        for lesson in lessons:
            self._take(lesson, added=False)
        for lesson in added:
            self._take(lesson, added=True)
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
        work = (sum(len(pack.products) for pack in self._packs_within(prompt)) for prompt, _ in samples)
        counts = sorted(count for count in work if count) or [0]
        self.usual_substitutions = counts[len(counts) * 3 // 4]  # three prompts in four lead to no more

    def ellipsis(self, text: str) -> float:
        """How surely a folded input leans on the exchange before it. A long one has its own subject."""
        if len(text) > self._longest_ellipsis:
            return 0.0
        return max((pack.ellipsis for pack in self._packs_within(text)), default=0.0)

    def _packs_within(self, text: str) -> list[Pack]:
        known = (text[start:end] for start, end in self.cutting_points.within(text))
        return [self.packs[source] for source in known if source in self.packs]

    def _take(self, lesson: Lesson, added: bool) -> None:
        if lesson.tag:
            self.tagged.setdefault(lesson.tag, []).append(lesson)
            return
        for reply in lesson.replies:
            entry = self._entry(reply)
            entry.sentence = reply
            if not lesson.prompt:
                entry.knowledge = True
                entry.added |= added and not entry.samples
        if lesson.prompt:
            entry = self._entry(lesson.prompt)
            if added and not entry.added:
                entry.samples, entry.added = [], True
            entry.samples.append(lesson)

    def _entry(self, written: str) -> Entry:
        text = fold(written)
        return self.by_text.setdefault(text, Entry(text))
