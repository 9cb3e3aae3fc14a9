"""One input, and what the treatments have made of it so far."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sociolect.engines.lessons import Lesson
from sociolect.engines.mrdf.corpus import Corpus, Entry
from sociolect.engines.mrdf.pool import Element
from sociolect.engines.mrdf.text import Span, fold

if TYPE_CHECKING:
    from sociolect.engines.mrdf.reading import Reading

LIFESPAN = 4096  # in ticks. A product of a part of a part must still outlast the trigger's fall
_SCORE = 16.0
_SHORTLIST = 20
_MOST_CUTS = 60
_MOST_ELEMENTS = 200

Choose = Callable[[Sequence[Lesson]], Lesson]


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
        self.reading: Reading | None = None
        self.counted = -1  # the findings at the last evidence vote
        self.recount_at = 0
        self._choose = choose
        self._chosen: dict[str, Lesson] = {}

    @cached_property
    def shortlist(self) -> list[Entry]:
        return [self.corpus.entries[at] for at in self.corpus.statistics.nearest(self.text, _SHORTLIST)]

    @cached_property
    def shortlisted_sentences(self) -> str:
        return "\n".join(entry.text for entry in self.shortlist if entry.sentence)

    @property
    def findings(self) -> int:
        """Grows whenever there is more for the evidence vote to go on."""
        own = len(self.known) + self.substitutions + len(self.built)
        return own + (self.context.findings if self.context else 0)

    @property
    def crowded(self) -> bool:
        return len(self.parts) + self.substitutions + len(self.merged) >= _MOST_ELEMENTS

    def cover(self, span: Span) -> int:
        """The characters of the span that aren't spaces, as a set of bits."""
        return sum(1 << at for at in range(*span) if self.text[at] != " ")

    def answer_to(self, prompt: Entry) -> tuple[str, ...]:
        """The replies of one of the prompt's samples, and always of the same one."""
        if prompt.text not in self._chosen:
            self._chosen[prompt.text] = self._choose(prompt.samples)
        return self._chosen[prompt.text].replies
