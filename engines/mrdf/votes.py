"""The treatments that make permitted sentences sayable, and give them their scores."""

from collections.abc import Sequence
from typing import ClassVar

from sociolect.engines.mrdf import evidence
from sociolect.engines.mrdf.pool import Element, Pool
from sociolect.engines.mrdf.question import LIFESPAN, Question
from sociolect.engines.mrdf.reading import Match, Reading
from sociolect.engines.mrdf.text import fold
from sociolect.engines.mrdf.trigger import score_of

# All in log-odds.
MOST_EVIDENCE = 10.0
_EXACT_PROMPT = 11.0
_EXACT_ADDED_PROMPT = 13.0
_BUILT = 0.5
_ADDED_BONUS = 2.0

_RECOUNT_TICKS = 6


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
        entry = question.corpus.by_text.get(element.text)
        if not entry or not entry.sentence:
            return
        question.built[element.text] = element
        lines: tuple[str, ...] = (entry.sentence,)
        log_odds = _BUILT
        if element.ancestors == (question.element,):
            prompt = question.corpus.by_text[question.text]
            lines, log_odds = (
                question.answer_to(prompt),
                _EXACT_ADDED_PROMPT if prompt.added else _EXACT_PROMPT,
            )
        voted = nominate(question, pool, ("exact", element.text), lines, log_odds)
        voted.ancestors, voted.step = (element,), "vote: it is a permitted sentence"


class EvidenceVote:
    """Scores the shortlist by how well each text and the input explain each other, as findings come in."""

    draws: ClassVar[int] = 2

    def __call__(self, element: Element, pool: Pool) -> None:
        question = element.question
        if question.is_context or pool.now < question.recount_at or question.counted == question.findings:
            return
        question.counted, question.recount_at = question.findings, pool.now + _RECOUNT_TICKS
        if question.reading:
            question.reading.refresh()
        else:
            question.reading = Reading(question)
        for match in question.reading.matches:
            entry = match.entry
            if entry.sentence and entry.text != question.text:  # never an echo
                found = evidence.for_sentence(question.reading, match)
                self._cast(question, pool, "sentence", match, (entry.sentence,), found)
            if entry.samples:
                found = evidence.for_prompt(question.reading, match)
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
        voted.ancestors = _support(question, match.entry.text, found.products)
        shared = ", ".join(f"“{question.text[run.left :][: run.size].strip()}”" for run in sorted(match.runs))
        subject = "it" if kind == "sentence" else f"its prompt, “{match.entry.samples[0].prompt}”,"
        voted.step = f"evidence vote: {subject} shares {shared} with the input"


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
