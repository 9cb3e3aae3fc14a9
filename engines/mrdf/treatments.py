"""The treatments that derive new elements: split, substitute and merge. None knows of the others."""

from typing import ClassVar, Protocol

from sociolect.engines.mrdf.pool import Element, Pool
from sociolect.engines.mrdf.text import cut, fold, join

_MOST_MERGES = 24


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
        sentences, relations = question.shortlisted_sentences, question.corpus.relations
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
