"""What people asked and got no answer to, with rewordings grouped. Nothing here is stored."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sociolect.bot.store.lessons import Miss
from sociolect.engines import Encoder, Model, Style, Turn
from sociolect.engines.conversation import first_reply
from sociolect.engines.text.writing import plain, spelled_words

_SAME_MEANING = 0.72  # the cosine of two sentences
_SAME_SPELLING = 0.75  # the cosine of their letter triples
_MOST_TRIPLES = 4096
_MOST_CHECKS = 60
_MENTION = re.compile(r"<(?:@[!&]?|#)\d+>[,:]? ?")


@dataclass(slots=True)
class Topic:
    """One question, in all the ways that it was asked."""

    wordings: list[list[Miss]]  # each with every time that it was asked; the commonest first

    @property
    def misses(self) -> list[Miss]:
        return [miss for wording in self.wordings for miss in wording]

    @property
    def texts(self) -> list[str]:
        return [" ".join(wording[0].text.split()) for wording in self.wordings]


async def unanswered(misses: Sequence[Miss], model: Model, encoder: Encoder | None, most: int) -> list[Topic]:
    """The most frequent topics, leaving out wordings that the model has since learnt to answer."""
    by_wording: dict[str, list[Miss]] = {}
    for miss in misses:
        text = _MENTION.sub("", miss.text).strip()
        by_wording.setdefault(plain(text), []).append(replace(miss, text=text))
    wordings = sorted((each for text, each in by_wording.items() if text), key=len, reverse=True)
    texts = [" ".join(spelled_words(wording[0].text)) for wording in wordings]
    vectors = await encoder.encode(texts) if encoder and texts else None
    groups = await asyncio.to_thread(_group, texts, vectors)
    topics = _by_frequency([Topic([wordings[at] for at in group]) for group in groups])
    found, checks = list[Topic](), 0
    for topic in topics:
        while topic.wordings and (checks := checks + 1) <= _MOST_CHECKS:
            if not await _is_answered(model, topic.wordings[0][0]):
                break
            del topic.wordings[0]
        found += [topic] if topic.wordings else []
        if len(found) == most:
            break
    return _by_frequency(found)


def _by_frequency(topics: Sequence[Topic]) -> list[Topic]:
    return sorted(topics, key=lambda each: (-len(each.misses), -max(miss.turn for miss in each.misses)))


def _group(texts: Sequence[str], vectors: NDArray[np.float32] | None) -> list[list[int]]:
    """Each text joins the group whose first text is nearest, so that no chain leads off the subject."""
    spellings = _spellings(texts)
    nearness = spellings @ spellings.T / _SAME_SPELLING
    if vectors is not None:
        nearness = np.maximum(nearness, vectors @ vectors.T / _SAME_MEANING)
    groups: dict[int, list[int]] = {}
    for at, row in enumerate(nearness):
        first = max(groups, key=row.__getitem__, default=at)
        groups.setdefault(first if row[first] >= 1 else at, []).append(at)
    return list(groups.values())


def _spellings(texts: Sequence[str]) -> NDArray[np.float32]:
    triples = [{padded[at : at + 3] for at in range(len(padded) - 2)} for padded in map(" {} ".format, texts)]
    commonest = Counter(triple for each in triples for triple in each).most_common(_MOST_TRIPLES)
    columns = {triple: column for column, (triple, _) in enumerate(commonest)}
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for row, each in zip(vectors, triples, strict=True):
        row[[columns[triple] for triple in each if triple in columns]] = max(1, len(each)) ** -0.5
    return vectors


async def _is_answered(model: Model, miss: Miss) -> bool:
    conversation = model.converse(miss.conversation)
    conversation.hear(Turn(miss.author, miss.text, answer_in=Style()))
    return await first_reply(conversation) is not None
