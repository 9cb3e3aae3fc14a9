"""An input as the evidence vote sees it: aligned with its shortlist, and with its substitutions so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sociolect.engines.mrdf.alignment import Run, shared_runs
from sociolect.engines.mrdf.corpus import Entry
from sociolect.engines.mrdf.packs import Pack
from sociolect.engines.mrdf.pool import Element
from sociolect.engines.mrdf.question import Question
from sociolect.engines.mrdf.sides import Side, aligned, swaps
from sociolect.engines.mrdf.statistics import Weighed
from sociolect.engines.mrdf.text import Span

_TELLING_SURPLUS = 2.0
_KNOWN_BITS = 18.0
_CASUAL_BITS = 20.0
_REWORDED_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class Match:
    """A shortlisted text, and the runs that the input shares with it."""

    entry: Entry
    weighed: Weighed
    runs: Sequence[Run]


@dataclass(frozen=True, slots=True)
class Source:
    """A part of an input, with the products drawn from it and the share of samples behind each."""

    span: Span
    expects: float
    products: Sequence[tuple[Element, float]]


class Reading:
    def __init__(self, question: Question) -> None:
        self.question = question
        self.input = question.weighed
        self.matches = [
            Match(entry, question.corpus.statistics.weigh(entry.text), runs)
            for entry in question.shortlist
            if (runs := shared_runs(self.input, entry.text))
        ]
        # What some permitted sentence has too, so that a candidate can be faulted for lacking it.
        self.answerable = [False] * len(question.text)
        for run in (run for match in self.matches if match.entry.sentence for run in match.runs):
            if run.surplus > _TELLING_SURPLUS:
                self.answerable[run.left : run.left + run.size] = [True] * run.size
        self.topic, self.patterned = self._against_nearest_prompt()
        self.refresh()

    def refresh(self) -> None:
        """Take in what the treatments have found since."""
        question, context = self.question, self.question.context
        self.sources = list(_sources(question))
        self.rewordings = list(_rewordings(question))
        self.context_sources = list(_sources(context)) if context else []
        self.slot = _slot(question)
        if context:
            self.slot = max(self.slot, _slot(context) * question.corpus.ellipsis(question.text))
        self.unknown = [True] * len(question.text)
        for start, end in question.known:
            if self.input.bits_before[end] - self.input.bits_before[start] >= _KNOWN_BITS:
                self.unknown[start:end] = [False] * (end - start)

    def casual(self, asked: Side) -> float:
        """How much of what is unexplained is wording that the corpus has never seen, from 0 to 1."""
        return min(1.0, asked.bits_among(self.unknown) / _CASUAL_BITS)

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


def _packs(question: Question) -> Iterator[tuple[Span, Element, Pack]]:
    for span, part in question.known.items():
        if pack := question.corpus.packs.get(part.text):
            yield span, part, pack


def _slot(question: Question) -> float:
    """The "what" of "what about" asks for nothing."""
    leaning = [part.covers for _, part, pack in _packs(question) if pack.ellipsis > pack.slot]
    free = (pack for _, part, pack in _packs(question) if not any(part.covers & each for each in leaning))
    return max((pack.slot for pack in free), default=0.0)


def _sources(question: Question) -> Iterator[Source]:
    """Leaves out a source that lies within a longer one which several samples show."""
    trusted = [part.covers for _, part, pack in _packs(question) if pack.samples > 1]
    for span, part, pack in _packs(question):
        if pack.ellipsis and (question.context or not question.corpus.ellipsis(question.text)):
            yield Source(span, 0.0, [])  # the samples' exchanges are not the one that it leans on
        elif not any(other != part.covers and other & part.covers == part.covers for other in trusted):
            drawn = [product for product in question.products.get(part, ()) if product.text in pack.products]
            products = [(product, pack.products[product.text]) for product in drawn]
            products += [
                (variant, _REWORDED_SHARE * pack.products[product.text])
                for product in drawn
                for variant in question.products.get(product, ())
            ]
            yield Source(span, pack.expects, products)


def _rewordings(question: Question) -> Iterator[Source]:
    for span, part in question.known.items():
        wordings = question.corpus.rewordings.get(part.text, ())
        if drawn := [product for product in question.products.get(part, ()) if product.text in wordings]:
            yield Source(span, 1.0, [(product, _REWORDED_SHARE) for product in drawn])
