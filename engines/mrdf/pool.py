"""The pool: the input and all that is derived from it, scored, decaying, and only ever drawn at random."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import TYPE_CHECKING

from sociolect.engines.mrdf.text import Span

if TYPE_CHECKING:
    from sociolect.engines.mrdf.question import Question

CAPACITY = 1000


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
