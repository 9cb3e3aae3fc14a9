"""Weighs how well an input and a candidate explain each other's characters.

A candidate is a permitted sentence, or a sample's prompt standing for its replies. Each gets a few signs,
whose weighted sum is the log-odds that it beats saying nothing.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sociolect.engines.mrdf.alignment import Side, Span, aligned, shared_runs, swaps
from sociolect.engines.mrdf.corpus import Match
from sociolect.engines.mrdf.pool import Element, Question

_KNOWN_BITS = 18.0
_CASUAL_BITS = 20.0
_REWORDED_SHARE = 0.2

# One set for every language, fitted by benchmarks/mrdf_fit.py.
WEIGHTS: Mapping[str, float] = {
    "sentence": -0.9,
    "shared": 3.4,  # the input's weight that the sentence has too
    "on subject": 5.2,  # the share of the sentence that is such
    "built": 0.1,  # split, substitute and merge made exactly this sentence
    "borrowed": 3.8,  # explained by the exchange that an ellipsis leans on
    "casual": 1.7,  # in unfamiliar wording, less can be expected to match
    "patterned": -2.9,  # and in a sample's wording, more
    "only a reply": -3.9,  # it was never given as knowledge
    "answerable": -1.5,  # another sentence has what this one lacks
    "rarest lacking": -1.9,
    "lacking inside": -0.9,
    "swapped": -1.5,  # "black tea" for "green tea"
    "input runs on": -3.0,  # "violon" for "violoncelle"
    "starts midway": -1.3,  # "Tischtennis" for "Tennis"
    "product missed": -1.0,  # no "I" for "do you"
    "extra": -1.5,
    "unasked news": -2.1,  # "my father likes golf" for "do you like golf"
    "slot": -6.0,
    "slot gap": 1.3,  # the unexplained stretch that fills the slot
    "slot news": 2.6,
    "slot extra": -1.5,  # further unexplained stretches
    "slot topic lost": -5.0,  # "my favourite colour" for "your favourite song"
    "prompt": -0.4,
    "prompt shared": 4.5,
    "prompt extra": -7.1,
    "prompt lacking": -3.4,
    "prompt lacking inside": -3.4,
    "prompt lacking answerable": -0.8,
    "prompt stuck": -1.5,
    "prompt starts midway": -0.1,  # "hello" for "cello"
}


@dataclass(frozen=True, slots=True)
class Source:
    """A part of an input, with the products drawn from it and the share of samples behind each."""

    span: Span
    expects: float
    products: Sequence[tuple[Element, float]]


class Analysis:
    """An input as the evidence vote sees it at one moment: its shortlist, and its substitutions so far."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.input = question.weighed
        self.shortlist = question.shortlist
        self.slot = question.slot
        context = question.context
        self.sources = list(_sources(question))
        self.rewordings = list(_rewordings(question))
        self.context_sources = list(_sources(context)) if context else []
        self.unknown = [True] * len(question.text)
        for start, end in question.known:
            if self.input.bits_before[end] - self.input.bits_before[start] >= _KNOWN_BITS:
                self.unknown[start:end] = [False] * (end - start)

    def casual(self, asked: Side) -> float:
        """How much of what is unexplained is wording that the corpus has never seen, from 0 to 1."""
        return min(1.0, asked.bits_among(self.unknown) / _CASUAL_BITS)


def _sources(question: Question) -> Iterator[Source]:
    """Leaves out a source that lies within a longer one which several samples show."""
    trusted = [part.covers for _, part, pack in question.packs() if pack.samples > 1]
    for span, part, pack in question.packs():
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


@dataclass(frozen=True, slots=True)
class Evidence:
    signs: Mapping[str, float]
    products: tuple[Element, ...]  # those that the candidate holds

    @property
    def log_odds(self) -> float:
        return sum(WEIGHTS[name] * amount for name, amount in self.signs.items())


def for_sentence(analysis: Analysis, match: Match) -> Evidence:
    question, slot = analysis.question, analysis.slot
    whole = Side(analysis.input)
    asked, offered = aligned(analysis.input, match.weighed, match.runs)
    shared = whole.weight() - asked.weight()
    products, missed = _explain_by_products(analysis.sources, asked, offered)
    products += _explain_by_products(analysis.rewordings, asked, offered)[0]
    before_context = offered.bits()
    if context := question.context:
        earlier = Side(context.weighed)
        for run in shared_runs(context.weighed, offered.text):
            earlier.explain((run.left, run.left + run.size))
            offered.explain((run.right, run.right + run.size))
        products += _explain_by_products(analysis.context_sources, earlier, offered)[0]
    gap, news, casual = offered.heaviest_gap(), _news(analysis, match), analysis.casual(asked)
    strict = (1 - slot) * (1 - casual)
    spaced = question.corpus.statistics.spaced
    swapped = (min(asked.weight(a), offered.weight(b)) for a, b in swaps(asked, offered, match.runs))
    topic = analysis.shortlist.topic
    topic_lost = asked.weight(*topic) / (whole.weight(*topic) + 1) if topic else 0
    signs = {
        "sentence": 1,
        "shared": _soft(shared),
        "on subject": shared / (shared + offered.weight() - slot * gap + 1),
        "built": offered.text in question.built,
        "borrowed": _soft(before_context - offered.bits()),
        "casual": casual,
        "patterned": analysis.shortlist.patterned,
        "only a reply": not match.entry.knowledge,
        "answerable": _soft(asked.bits_among(analysis.shortlist.answerable)),
        "rarest lacking": _rarest(asked),
        "lacking inside": _soft(asked.inner_weight()),
        "swapped": _soft(max(swapped, default=0)),
        "input runs on": spaced * _ramp(asked.stuck_on()[1], 8, 20),
        "starts midway": spaced * _ramp(offered.stuck_on()[0] + asked.stuck_on()[0], 0, 4),
        "product missed": 0 if context else missed * (1 - casual),
        "extra": strict * _soft(offered.bits()),
        "unasked news": (1 - slot) * _ramp(news, 0, 5),
        "slot": slot,
        "slot gap": slot * _soft(gap),
        "slot news": slot * _soft(news),
        "slot extra": slot * _soft(offered.weight() - gap),
        "slot topic lost": slot * topic_lost,
    }
    return Evidence(signs, tuple(products))


def for_prompt(analysis: Analysis, match: Match) -> Evidence:
    whole = Side(analysis.input)
    asked, prompt = aligned(analysis.input, match.weighed, match.runs)
    products, _ = _explain_by_products(analysis.rewordings, asked, prompt)
    spaced = analysis.question.corpus.statistics.spaced
    signs = {
        "prompt": 1,
        "prompt shared": _soft(whole.weight() - asked.weight()),
        "prompt extra": _soft(prompt.weight()),
        "prompt lacking": asked.bits() / 60,
        "prompt lacking inside": _soft(asked.inner_weight()),
        "prompt lacking answerable": analysis.slot * _soft(asked.bits_among(analysis.shortlist.answerable)),
        "prompt stuck": spaced * _soft(sum(asked.stuck_on())),
        "prompt starts midway": spaced * _ramp(prompt.stuck_on()[0] + asked.stuck_on()[0], 0, 4),
    }
    return Evidence(signs, tuple(products))


def _explain_by_products(
    sources: Iterable[Source], asked: Side, offered: Side
) -> tuple[list[Element], float]:
    """Gives the products that explained something, and how surely one was expected where none was found."""
    used, missed = [], 0.0
    open_asked, open_offered = asked.doubt.copy(), offered.doubt.copy()
    for source in sources:
        if not any(open_asked[source.span[0] : source.span[1]]):
            continue
        best = 0.0
        for product, share in source.products:
            size, at = len(product.text), offered.text.find(product.text)
            while at >= 0 and not any(open_offered[at : at + size]):
                at = offered.text.find(product.text, at + 1)
            if at >= 0:
                offered.explain((at, at + size), 4 * share)  # a product of one sample in four counts in full
                best = max(best, share)
                used.append(product)
        # A source that leads to nothing in particular needs no explaining.
        asked.explain(source.span, max(4 * best, 1 - source.expects))
        if not best:
            missed = max(missed, source.expects)
    return used, missed


def _news(analysis: Analysis, match: Match) -> float:
    """The weight of the sentence's heaviest stretch that is neither in the input nor usual in replies."""
    _, offered = aligned(analysis.input, match.weighed, match.runs)
    for span in analysis.question.corpus.frames.within(offered.text):
        offered.explain(span)
    return offered.heaviest_gap()


def _rarest(side: Side) -> float:
    each = zip(side.doubt, side.weighed.weights, side.weighed.bits, strict=True)
    return max(doubt * weight / bits for doubt, weight, bits in each)


def _soft(amount: float) -> float:
    """Grows ever more slowly, so that a long word counts for little more than a short one."""
    return math.log1p(max(0.0, amount) / 6)


def _ramp(amount: float, low: float, high: float) -> float:
    return min(1.0, max(0.0, (amount - low) / (high - low)))
