"""The pool: the input and all that is derived from it, scored, decaying, and only ever drawn at random.

An element is said when its score beats the trigger, which falls with time, so the best tends to come first.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from random import Random
from statistics import fmean

from sociolect.engines.lessons import Lesson
from sociolect.engines.mrdf.alignment import Span, fold
from sociolect.engines.mrdf.corpus import Corpus, Entry, Shortlist
from sociolect.engines.mrdf.meaning import Verdict
from sociolect.engines.mrdf.packs import Pack

CAPACITY = 1000

FLOOR = 10.0  # what never beats this is not worth saying
_START = 220.0  # above any score for long enough that the treatments get their work done
_FALL = 0.96  # a tick
_PATIENCE = 6  # ticks at the floor before giving up
_LOG_ODDS_SCALE = 5.0


LIFESPAN = 4096  # in ticks. A product of a part of a part must still outlast the trigger's fall
_SCORE = 16.0
_MOST_CUTS = 60
_MOST_ELEMENTS = 200

Choose = Callable[[Sequence[Lesson]], Lesson]


@dataclass(eq=False, slots=True)
class Element:
    text: str
    score: float
    lifespan: int  # in ticks
    question: Question  # the input that it descends from
    ancestors: tuple[Element, ...] = ()  # its parents, who have their own
    step: str = ""  # how it was made from them, for /why
    span: Span | None = None  # where it lies in the input, if it is a part of it
    covers: int = 0  # a bit for each character of the input that it accounts for
    lines: tuple[str, ...] = ()  # what selecting it says; only a vote makes an element sayable
    entry: Entry | None = None  # the text of the corpus that was voted for; none for a line from chat
    expires: int = 0

    def lineage(self) -> Iterator[Element]:
        """Its ancestors, each after its own, and then itself. A shared ancestor comes twice."""
        for ancestor in self.ancestors:
            yield from ancestor.lineage()
        yield self


class Pool:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.now = 0  # the simulated clock
        self._elements: list[Element] = []
        self._odds: dict[bool, tuple[list[Element], list[float]]] = {}

    def __len__(self) -> int:
        return len(self._elements)

    def add(self, element: Element) -> Element:
        """It can be drawn from the next tick on. A full pool loses its lowest score."""
        if len(self._elements) >= CAPACITY:
            self.remove(min(self._elements, key=lambda other: other.score))
        element.expires = self.now + element.lifespan
        self._elements.append(element)
        return element

    def remove(self, element: Element) -> None:
        self._keep(other for other in self._elements if other is not element)

    def discard(self, question: Question) -> None:
        self._keep(element for element in self._elements if element.question is not question)

    def draw(self, count: int, sayable: bool = False) -> list[Element]:
        """With replacement, higher scores more often, and never a score below 1.

        Sayable elements are drawn apart from the others, which their scores would drown.
        """
        if sayable not in self._odds:
            drawable = [each for each in self._elements if each.score >= 1 and bool(each.lines) == sayable]
            self._odds[sayable] = drawable, list(accumulate(each.score for each in drawable))
        drawable, totals = self._odds[sayable]
        return self.random.choices(drawable, cum_weights=totals, k=count) if drawable else []

    def tick(self) -> None:
        """Advance the clock. When a lifespan runs out the score decays, and the element may be deleted."""
        self.now += 1
        self._odds.clear()
        for element in [element for element in self._elements if element.expires <= self.now]:
            element.score = element.score // 2 if element.score else 1
            element.expires = self.now + element.lifespan
            if self.random.random() < 0.5:
                self._elements.remove(element)

    def _keep(self, elements: Iterable[Element]) -> None:
        self._elements = list(elements)
        self._odds.clear()


class Question:
    def __init__(self, written: str, corpus: Corpus, choose: Choose, context: Question | None = None) -> None:
        """`choose` picks among the samples of one prompt. `context` is what an ellipsis leans on."""
        self.corpus = corpus
        self.context = context
        self.written = written
        self.text = fold(written)
        self.weighed = corpus.statistics.weigh(self.text)
        whole = (0, len(self.text))
        self.element = Element(self.text, _SCORE, LIFESPAN, self, span=whole, covers=self.cover(whole))
        known = corpus.cutting_points.within(self.text)
        sources_first = sorted(known, key=lambda span: self.text[span[0] : span[1]] not in corpus.packs)
        self.uncut = sources_first[:_MOST_CUTS]
        self.known: dict[Span, Element] = {}  # the known strings that have been cut out
        self.parts = {whole: self.element}  # those, and what the cuts left
        self.undrawn: dict[Element, dict[str, float]] = {}  # what is left of each pack
        self.products: dict[Element, list[Element]] = {}  # by their source
        self.merged: dict[str, Element] = {}
        self.merges_tried: set[tuple[Element, int]] = set()  # each with how many partners there were
        self.built: dict[str, Element] = {}  # permitted sentences that derive from all of the input
        self.candidates: dict[tuple[str, str], Element] = {}  # by the vote and the text it was cast for
        self.said: list[Element] = []
        self.substitutions = 0
        self.chat_searched = False
        self.is_context = False  # it is in the pool only to be leant on
        self.doubtful = False  # until the meaning vote is cast, only a confident answer may be said
        self.verdict: Verdict | None = None  # what that vote goes by
        self.counted = -1  # the findings at the last evidence vote
        self.recount_at = 0
        self._choose = choose
        self._chosen: dict[str, Lesson] = {}

    @cached_property
    def shortlist(self) -> Shortlist:
        return Shortlist(self.corpus, self.weighed)

    @property
    def slot(self) -> float:
        """How surely it asks for something that it doesn't hold. The "what" of "what about" doesn't."""
        leaning = [part.covers for _, part, pack in self.packs() if pack.ellipsis > pack.slot]
        free = (pack for _, part, pack in self.packs() if not any(part.covers & each for each in leaning))
        inherited = self.context.slot * self.corpus.ellipsis(self.text) if self.context else 0.0
        return max([inherited, *(pack.slot for pack in free)])

    @property
    def findings(self) -> int:
        """Grows whenever there is more for the evidence vote to go on."""
        own = len(self.known) + self.substitutions + len(self.built)
        return own + (self.context.findings if self.context else 0)

    @property
    def crowded(self) -> bool:
        return len(self.parts) + self.substitutions + len(self.merged) >= _MOST_ELEMENTS

    def packs(self) -> Iterator[tuple[Span, Element, Pack]]:
        """Each known string that has been cut out and has a pack."""
        for span, part in self.known.items():
            if pack := self.corpus.packs.get(part.text):
                yield span, part, pack

    def cover(self, span: Span) -> int:
        """The characters of the span that aren't spaces, as a set of bits."""
        return sum(1 << at for at in range(*span) if self.text[at] != " ")

    def answer_to(self, prompt: Entry) -> tuple[str, ...]:
        """The replies of one of the prompt's samples, and always of the same one."""
        if prompt.text not in self._chosen:
            self._chosen[prompt.text] = self._choose(prompt.samples)
        return self._chosen[prompt.text].replies


def score_of(log_odds: float) -> float:
    """Even odds are the floor, and each tick of the trigger's fall is an equal step in log-odds."""
    return FLOOR * math.exp(log_odds / _LOG_ODDS_SCALE)


def log_odds_of(score: float) -> float:
    return _LOG_ODDS_SCALE * math.log(score / FLOOR)


class Trigger:
    def __init__(self) -> None:
        self._at_outputs: deque[float] = deque(maxlen=5)
        self.restart()

    @property
    def spent(self) -> bool:
        return self._ticks_at_floor > _PATIENCE

    def restart(self, value: float = _START) -> None:
        self.value = value
        self._ticks_at_floor = 0

    def tick(self) -> None:
        self.value = max(FLOOR, self.value * _FALL)
        self._ticks_at_floor += self.value == FLOOR

    def reset(self) -> None:
        """After an output: twice the mean of its values at the last five."""
        self._at_outputs.append(self.value)
        self.restart(2 * fmean(self._at_outputs))
