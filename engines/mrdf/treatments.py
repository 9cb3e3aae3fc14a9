"""The treatments. Split, substitute and merge derive new elements; the votes make some of them sayable.

None calls another, so any can be taken out or added alone.
"""

from collections.abc import Sequence
from typing import ClassVar, Protocol

from sociolect.engines.mrdf import evidence
from sociolect.engines.mrdf.alignment import cut, fold, join
from sociolect.engines.mrdf.corpus import Match
from sociolect.engines.mrdf.meaning import Verdict
from sociolect.engines.mrdf.pool import LIFESPAN, Element, Pool, Question, score_of

_MOST_MERGES = 24

# All in log-odds.
MOST_EVIDENCE = 10.0
_EXACT_PROMPT = 11.0
_EXACT_ADDED_PROMPT = 13.0
_BUILT = 0.5
_ADDED_BONUS = 2.0

CONFIDENT = score_of(8.5)  # a taught answer above this does not wait for the meaning vote
_RECOUNT_TICKS = 6


class Treatment(Protocol):
    draws: ClassVar[int]  # elements that it is given each tick

    def __call__(self, element: Element, pool: Pool, /) -> None: ...


class Split:
    """Cuts an element in two or three around a known string. Parts keep the score, for half the lifespan."""

    draws: ClassVar[int] = 16

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if not question.uncut or not element.span or question.crowded:
            return
        first, last = element.span
        inside = [span for span in question.uncut if first <= span[0] and span[1] <= last]
        if not inside:
            return
        known = pool.random.choice(inside)
        question.uncut.remove(known)
        for start, end in cut(element.text, (known[0] - first, known[1] - first)):
            span = (first + start, first + end)
            if span not in question.parts:
                part = Element(element.text[start:end], element.score, element.lifespan // 2, question)
                part.ancestors, part.step, part.span = (element,), "split", span
                part.covers = question.cover(span)
                question.parts[span] = pool.add(part)
        question.known[known] = question.parts[known]


class Substitute:
    """Adds one product from an element's pack, with half the score and half the lifespan.

    A pack is drawn as often as a single element, so a string with many products gives each little weight.
    """

    draws: ClassVar[int] = 56

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if element not in question.undrawn:
            question.undrawn[element] = self._pack(element)
        if not (undrawn := question.undrawn[element]) or question.crowded:
            return
        [text] = pool.random.choices(list(undrawn), list(undrawn.values()))
        del undrawn[text]
        product = Element(text, element.score / 2, element.lifespan // 2, question, (element,), "substitute")
        pack = question.corpus.packs.get(element.text)
        # What fills a slot or an ellipsis in one sample is no translation of it.
        if element is question.element or not (pack and (pack.slot or pack.ellipsis)):
            product.covers = element.covers
        question.products.setdefault(element, []).append(pool.add(product))
        question.substitutions += 1

    def _pack(self, element: Element) -> dict[str, float]:
        question, corpus = element.question, element.question.corpus
        if element is question.element:
            entry = corpus.by_text.get(element.text)
            return {fold(question.answer_to(entry)[0]): 1} if entry and entry.samples else {}
        if not element.span and not (element.step == "substitute" and element.ancestors[0].span):
            return {}  # a product is reworded once at most
        products = dict.fromkeys(corpus.rewordings.get(element.text, ()), 0.2)
        if element.span and element.text in corpus.packs:
            products |= corpus.packs[element.text].products
        return products


class Merge:
    """Joins a product to another element, if a relation links them or a shortlisted sentence holds both.

    The result averages its parents in score and in lifespan.
    """

    draws: ClassVar[int] = 16

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if element.span or not element.covers or len(question.merged) >= _MOST_MERGES or question.crowded:
            return
        sentences, relations = question.shortlist.sentences, question.corpus.relations
        tried = element, len(question.parts) + question.substitutions
        if element.text not in sentences or tried in question.merges_tried:
            return
        question.merges_tried.add(tried)
        best: tuple[str, Element, Element] | None = None
        products = (product for drawn in question.products.values() for product in drawn if product.covers)
        for other in (*question.parts.values(), *products):
            if other.covers & element.covers:
                continue  # each part of the input is used once, so no ancestor is ever made again
            for left, right in ((element, other), (other, element)):
                text = join(left.text, right.text)
                linked = text in sentences or (left.text, right.text) in relations
                if linked and (not best or len(text) > len(best[0])):
                    best = text, left, right
        if best and best[0] not in question.merged and best[0] not in question.text:
            text, left, right = best
            score, lifespan = (left.score + right.score) / 2, (left.lifespan + right.lifespan) // 2
            merged = Element(text, score, lifespan, question, (left, right), "merge")
            merged.covers = left.covers | right.covers
            question.merged[text] = pool.add(merged)


def nominate(
    question: Question, pool: Pool, key: tuple[str, str], lines: tuple[str, ...], log_odds: float
) -> Element:
    """The sayable element for a candidate, made if it is new, with its score set."""
    if key not in question.candidates:
        question.candidates[key] = pool.add(Element(fold(lines[0]), 0, LIFESPAN // 4, question, lines=lines))
    question.candidates[key].score = score_of(log_odds)
    return question.candidates[key]


class Vote:
    """Votes for an element that is exactly a permitted sentence, and derives from all of the input."""

    draws: ClassVar[int] = 32

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if element.span or element.covers != question.element.covers or element.text in question.built:
            return
        if question.verdict and not question.doubtful:
            return  # the meaning vote has had the last word
        entry = question.corpus.by_text.get(element.text)
        if not entry or not entry.sentence:
            return
        question.built[element.text] = element
        lines: tuple[str, ...] = (entry.sentence,)
        log_odds = _BUILT
        if element.ancestors == (question.element,):
            entry = question.corpus.by_text[question.text]
            lines, log_odds = (
                question.answer_to(entry),
                _EXACT_ADDED_PROMPT if entry.added else _EXACT_PROMPT,
            )
        voted = nominate(question, pool, ("exact", element.text), lines, log_odds)
        voted.ancestors, voted.step = (element,), "vote: it is a permitted sentence"
        voted.entry = entry


class EvidenceVote:
    """Scores the shortlist by how well each text and the input explain each other, as findings come in."""

    draws: ClassVar[int] = 2

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if question.is_context or pool.now < question.recount_at or question.counted == question.findings:
            return
        if question.verdict and not question.doubtful:
            return
        question.counted, question.recount_at = question.findings, pool.now + _RECOUNT_TICKS
        analysis = evidence.Analysis(question)
        for match in question.shortlist.matches:
            entry = match.entry
            if entry.sentence and entry.text != question.text:  # never an echo
                found = evidence.for_sentence(analysis, match)
                self._cast(question, pool, "sentence", match, (entry.sentence,), found)
            if entry.samples:
                found = evidence.for_prompt(analysis, match)
                self._cast(question, pool, "prompt", match, question.answer_to(entry), found)

    def _cast(
        self,
        question: Question,
        pool: Pool,
        kind: str,
        match: Match,
        lines: tuple[str, ...],
        found: evidence.Evidence,
    ) -> None:
        log_odds, key = found.log_odds, (kind, match.entry.text)
        if log_odds <= 0 and key not in question.candidates:
            return
        # Squeezed under the ceiling rather than cut off at it, so that the best stays the best.
        if log_odds > 0:
            log_odds = _squeeze(log_odds + _ADDED_BONUS * match.entry.added)
        voted = nominate(question, pool, key, lines, log_odds)
        voted.entry = match.entry
        voted.ancestors = _support(question, match.entry.text, found.products)
        shared = ", ".join(f"“{question.text[run.left :][: run.size].strip()}”" for run in sorted(match.runs))
        subject = "it" if kind == "sentence" else f"its prompt, “{match.entry.samples[0].prompt}”,"
        voted.step = f"evidence vote: {subject} shares {shared} with the input"


class MeaningVote:
    """Votes for the lesson that a doubtful input means, and against guesses that only share its letters.

    The encoder takes its time, so the conversation fetches the verdict and leaves it on the question.
    """

    draws: ClassVar[int] = 2

    def __call__(self, element: Element, pool: Pool) -> None:
        question, verdict = element.question, element.question.verdict
        if not (verdict and question.doubtful):
            return
        question.doubtful = False
        for key, candidate in list(question.candidates.items()):
            if not self._stands(candidate, verdict):
                pool.remove(question.candidates.pop(key))
        if guess := verdict.answer:
            entry = guess.entry
            lines = question.answer_to(entry) if entry.samples else (entry.sentence,)
            voted = nominate(question, pool, ("meaning", entry.text), lines, _squeeze(guess.log_odds))
            voted.entry, voted.ancestors, voted.step = entry, (question.element,), f"meaning vote: {guess}"

    def _stands(self, candidate: Element, verdict: Verdict) -> bool:
        entry, confident = candidate.entry, candidate.score > CONFIDENT
        leans = candidate.question.context is not None  # on the exchange before, which the encoder can't see
        if entry and entry.taught:
            return confident or leans or entry.knowledge or (verdict.patterned and not entry.added)
        if verdict.answer or (verdict.choices and not confident):
            return False
        return confident or leans or entry is None or entry.written in verdict.small_talk


def _squeeze(log_odds: float) -> float:
    knee = MOST_EVIDENCE - 3
    return log_odds if log_odds < knee else MOST_EVIDENCE - 3 / (1 + (log_odds - knee) / 3)


def _support(question: Question, text: str, products: Sequence[Element]) -> tuple[Element, ...]:
    """The elements that a vote rests on: the sentence itself if it was built, or else its main products."""
    if text in question.built:
        return (question.built[text],)
    longest: list[Element] = []
    for product in sorted(products, key=lambda product: -len(product.text)):
        if not any(product.text in other.text for other in longest):
            longest.append(product)
    inputs = (question.context.element, question.element) if question.context else (question.element,)
    return (*inputs, *longest[:3])
