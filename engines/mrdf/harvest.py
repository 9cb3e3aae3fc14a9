"""The harvested tier: what people answered to something like the input, kept apart from the lessons.

Mixed into a corpus, a big chat would make every filler a known string and every scrap a candidate.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from sociolect.engines import Archive, Transcript
from sociolect.engines.mrdf.exchanges import Exchange, ExchangeIndex, Hashes, exchange_of, hashes_of

_MOST_RECENT = 5000  # exchanges since the last training; older ones wait for the next
# Lines logged in other channels may fill a shortlist, so it is widened until something can be quoted.
_SHORTLISTS = (12, 120, 1200)
_AS_NEAR = 0.97


@dataclass(frozen=True, slots=True)
class Recalled:
    prompt: str
    reply: str
    similarity: float
    margin: float  # from 0 for just near enough to 1 for the same words


def needed_similarity(hashes: Hashes) -> float:
    """Two short texts can be alike by sharing one word, so the shorter the input, the nearer it must be."""
    return max(_LONG, min(_SHORT, _SHORT - (len(hashes) - _FROM) * _SLOPE))


_LONG, _SHORT, _FROM, _SLOPE = 0.35, 0.7, 15, 0.01


def best_exchanges(
    index: ExchangeIndex, hashes: Hashes, numbers: Sequence[int], texts: Mapping[int, str]
) -> list[Recalled]:
    """Score shortlisted exchanges by their texts as they are now: some may be edited, or gone."""
    needed, found = needed_similarity(hashes), list[Recalled]()
    for number in numbers:
        prompt_keys, reply_keys = index.messages(number)
        if len(found) < _SHORTLISTS[0] and all(key in texts for key in prompt_keys + reply_keys):
            prompt, reply = ("\n".join(texts[key] for key in keys) for keys in (prompt_keys, reply_keys))
            if (similarity := index.similarity(hashes, hashes_of(prompt))) >= needed:
                found.append(Recalled(prompt, reply, similarity, (similarity - needed) / (1 - needed)))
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
        best = max((recalled.similarity for recalled in found), default=0)
        return (
            random.choice([each for each in found if each.similarity >= _AS_NEAR * best]) if found else None
        )

    async def _recall_from(self, index: ExchangeIndex, hashes: Hashes, channel: str) -> list[Recalled]:
        if not len(index):
            return []
        numbers = await asyncio.to_thread(index.nearest, hashes, needed_similarity(hashes), _SHORTLISTS[-1])
        start = 0
        for end in _SHORTLISTS:
            if shortlist := numbers[start:end]:
                keys = {key for number in shortlist for side in index.messages(number) for key in side}
                texts = await self._archive.quotable(keys, channel)
                if found := best_exchanges(index, hashes, shortlist, texts):
                    return found
            start = end
        return []


def last_key_of(transcripts: Sequence[Transcript]) -> int:
    return max((max(utterance.keys) for each in transcripts for utterance in each.utterances), default=0)
