"""The harvested tier: what people answered to something like the input, kept apart from the lessons.

Mixed into a corpus, a big chat would make every filler a known string and every scrap a candidate.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from random import Random

from sociolect.engines import Archive, Transcript
from sociolect.engines.mrdf.exchanges import Exchange, ExchangeIndex, Hashes, exchange_of, hashes_of

_MOST_RECENT = 5000  # exchanges since the last training; older ones wait for the next
# Lines logged in other channels may fill a shortlist, so it is widened while most of it can't be quoted.
_SHORTLISTS = (24, 200, 1200)
_AS_GOOD = 0.98
_FULL_SUPPORT = 0.15  # a reply's similarity to the input
_ECHO = 0.6
_MOST_SUPPORT = 0.5


@dataclass(frozen=True, slots=True)
class Recalled:
    prompt: str
    reply: str
    margin: float  # from 0 for just enough evidence to 1 for the same words
    rank: float


def shortlist(index: ExchangeIndex, hashes: Hashes, most: int = _SHORTLISTS[0]) -> list[int]:
    return index.nearest(hashes, _needed(hashes) / 2, most)


def _needed(hashes: Hashes) -> float:
    """Two short texts can be alike by sharing one word, so a short input needs more evidence."""
    return max(0.55, min(0.8, 0.95 - len(hashes) / 100))


def weigh_exchanges(
    index: ExchangeIndex, hashes: Hashes, numbers: Sequence[int], texts: Mapping[int, str]
) -> list[Recalled]:
    """Those with enough evidence, going by their texts as they are now: some may be edited, or gone.

    The evidence is how near the prompt is. A reply that takes up the input's words makes up part of the rest.
    """
    needed, found = _needed(hashes), []
    sides = map(index.messages, numbers)
    present = (each for each in sides if all(key in texts for keys in each for key in keys))
    for each in islice(present, _SHORTLISTS[0]):
        prompt, reply = ("\n".join(texts[key] for key in keys) for keys in each)
        said = hashes_of(reply)
        near, taken_up = index.similarity(hashes, hashes_of(prompt)), index.similarity(hashes, said)
        support = _MOST_SUPPORT * min(1, taken_up / _FULL_SUPPORT) if taken_up < _ECHO else 0
        if (evidence := near + (1 - near) * support) >= needed and near >= needed / 2:
            substance = min(len(said), 60) / 1000  # among equals, "ok" is the least use
            found.append(Recalled(prompt, reply, (evidence - needed) / (1 - needed), evidence + substance))
    return found


class Harvest:
    def __init__(self, archive: Archive, trained: ExchangeIndex, last_key: int) -> None:
        self._archive = archive
        self._trained = trained
        self._last_key = last_key
        self._recent_exchanges: deque[Exchange] = deque(maxlen=_MOST_RECENT)
        self._recent = ExchangeIndex.build([])

    async def catch_up(self) -> None:
        """Learn the exchanges logged since the last time."""
        if transcripts := await self._archive.logged_after(self._last_key):
            await asyncio.to_thread(self._learn, transcripts)

    def _learn(self, transcripts: Sequence[Transcript]) -> None:
        pairs = [pair for each in transcripts for pair in each.pairs() if min(pair[1].keys) > self._last_key]
        if new := [exchange for pair in pairs if (exchange := exchange_of(*pair))]:
            self._recent_exchanges.extend(sorted(new, key=lambda exchange: exchange.reply))
            self._recent = ExchangeIndex.build(list(self._recent_exchanges))
        self._last_key = max(self._last_key, last_key_of(transcripts))

    async def recall(self, text: str, channel: str, random: Random) -> Recalled | None:
        """One of the nearest exchanges that may be quoted in this channel, if any is near enough."""
        hashes = hashes_of(text)
        found = [
            recalled
            for index in (self._recent, self._trained)
            for recalled in await self._recall_from(index, hashes, channel)
        ]
        best = max((recalled.rank for recalled in found), default=0)
        return random.choice([each for each in found if each.rank >= _AS_GOOD * best]) if found else None

    async def _recall_from(self, index: ExchangeIndex, hashes: Hashes, channel: str) -> list[Recalled]:
        if not len(index):
            return []
        numbers = await asyncio.to_thread(shortlist, index, hashes, _SHORTLISTS[-1])
        for start, end in pairwise((0, *_SHORTLISTS)):
            if not (batch := numbers[start:end]):
                break
            keys = {key for number in batch for side in index.messages(number) for key in side}
            texts = await self._archive.quotable(keys, channel)
            found = weigh_exchanges(index, hashes, batch, texts)
            if found or 2 * len(texts) > len(keys):
                return found
        return []


def last_key_of(transcripts: Sequence[Transcript]) -> int:
    return max((max(utterance.keys) for each in transcripts for utterance in each.utterances), default=0)
