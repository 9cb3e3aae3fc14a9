"""Recalling: whose lines a question calls for, which few bear on it, and whether they may be shown."""

import asyncio
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sociolect.bot.guard import Guard
from sociolect.bot.memory.indexing import catch_up
from sociolect.bot.message import Message
from sociolect.bot.store import groups, memories, people
from sociolect.bot.store.database import Database, StorageError
from sociolect.bot.store.memories import Scope, Speaker
from sociolect.bot.transcripts.cleaning import is_quotable
from sociolect.bot.transcripts.pairing import Roster
from sociolect.engines import Recalled, Style, Turn
from sociolect.engines.logs import get_logger
from sociolect.engines.text import retrieval, writing
from sociolect.engines.text.retrieval import About, Evidence, QueryEncoder, Question

logger = get_logger(__name__)

# Every line shown is read by the backbone, and one that is beside the point gets repeated all the same.
_MOST_LINES = 5
_MOST_CHARACTERS = 400
_LONGEST_LINE = 130
_MARGIN = 0.25  # behind the best line

_SCANNED = 100_000  # lines compared by meaning; words reach the rest
_SHORTLIST = 600
_COMMON = 200  # lines that hold a word
_FETCHED = 16
_CATCH_UP_SECONDS = 5  # an import may be holding the database

_Line = tuple[Message, Message | None]  # with the question that it answers


@dataclass(frozen=True, slots=True)
class _Cast:
    """Everyone with a line in the index, as one voice sees them."""

    speakers: list[Speaker]
    own: set[str]  # the voice's person, who has another id in each app; nobody, for a group of many
    silenced: set[str]


class StoredMemory:
    """One server's `Memory`. It keeps no text: every line is read from the store when it is asked for."""

    def __init__(
        self, db: Database, server: str, use_logs: bool, guard: Guard, queries: QueryEncoder | None
    ) -> None:
        self._db = db
        self._server = server
        self._use_logs = use_logs
        self._guard = guard
        self._queries = queries
        self._catching_up: asyncio.Task[None] | None = None

    async def recall(self, turns: Sequence[Turn], channel: str) -> Sequence[Recalled]:
        if not turns or not await self._ready():
            return []
        turn, style = turns[-1], turns[-1].answer_in or Style()
        if style.group in await memories.groups_off(self._db, self._server):
            return []
        cast = await self._cast(style.group)
        question = await asyncio.to_thread(_read, turns, style, cast)
        authors = await self._whose_lines(question, turn, cast)
        if authors == set() or retrieval.is_small_talk(question):
            return []
        scope = Scope(self._server, channel, self._use_logs, authors, cast.silenced)
        scores, answers = await self._search(question, scope, cast)
        best = sorted(scores, key=lambda key: (-scores[key], -key))[:_FETCHED]
        found = await self._fetch(scope, {*best, *filter(None, map(answers.get, best))})

        # The engine has the running conversation already.
        seen = {writing.plain(line) for each in turns for line in each.text.splitlines()}
        lines: dict[object, _Line] = {}
        for message in (found[key] for key in best if key in found):
            asked = answers.get(message.key)
            said = (message.author, asked, plain := writing.plain(message.text))
            if (asked is None or asked in found) and plain not in seen:
                lines.setdefault(said, (message, found[asked] if asked else None))
                scores[message.key] += retrieval.name_bonus(question, message.text)
        ranked = sorted(lines.values(), key=lambda line: -scores[line[0].key])
        chosen = await self._choose(ranked, scores, question)
        return [
            replace(_shown(message, question, cast), answers=_shown(asked, question, cast) if asked else None)
            for message, asked in sorted(chosen, key=lambda line: _age(line[0]))
        ]

    async def examples(self, group: str | None, channel: str, count: int) -> Sequence[Recalled]:
        if count < 1 or not await self._ready():
            return []
        cast = await self._cast(group)
        authors = [each.author for each in cast.speakers if group in (None, each.group)][:20]
        scope = Scope(self._server, channel, self._use_logs, authors, cast.silenced)
        found = await self._fetch(scope, await memories.earliest(self._db, scope, 200 // (len(authors) or 1)))
        fitting = [each for each in found.values() if len(each.text) <= _LONGEST_LINE]
        fitting.sort(key=lambda message: zlib.crc32(message.text.encode()))  # a fair sample, and a stable one
        unique = list({message.text: message for message in fitting}.values())
        return [
            Recalled(each.key, each.author_name, " ".join(each.text.split()), each.author in cast.own)
            for each in (await self._unflagged(unique[: 2 * count]))[:count]
        ]

    async def description(self, group: str | None) -> str:
        return await groups.description(self._db, self._server, group) if group else ""

    async def lines(self, keys: Collection[int], channel: str) -> list[Recalled]:
        """Those of the lines once recalled that could still be, as they stand now. For `/why`."""
        found = await self._fetch(Scope(self._server, channel, self._use_logs), keys)
        return [
            Recalled(message.key, message.author_name, _clipped(message.text, ()))
            for message in await self._unflagged(sorted(found.values(), key=_age))
        ]

    async def _ready(self) -> bool:
        if not await memories.is_on(self._db, self._server):
            return False
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._catch_up(), name="sociolect: indexing")
            await asyncio.wait([self._catching_up], timeout=_CATCH_UP_SECONDS)
        return True

    async def _catch_up(self) -> None:
        try:
            await catch_up(self._db, self._server, self._use_logs)
        except StorageError as error:
            logger.warning("Memory could not index the newest messages. %s", error)

    async def close(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()
            await asyncio.wait([self._catching_up])

    async def _cast(self, group: str | None) -> _Cast:
        speakers = await memories.speakers(self._db, self._server)
        owners = {each.name: each.owner for each in await groups.listed(self._db, self._server)}
        off = await memories.groups_off(self._db, self._server)
        members = [each for each in speakers if group and each.group == group]
        own = {each.author for each in members}
        if group and (owner := owners.get(group)):
            own.update(await people.authors_of(self._db, self._server, [owner]))
        elif len({each.name.casefold() for each in members}) > 1:
            own = set()
        silenced = {each.author for each in speakers if each.group in off}
        return _Cast(speakers, own, silenced)

    async def _whose_lines(self, question: Question, turn: Turn, cast: _Cast) -> set[str] | None:
        """None is everyone's. Asked about itself, a voice sees only its own, so it can't claim another's."""
        if question.about is About.YOU:
            return cast.own | question.named
        if question.about is About.NAMED:
            return set(question.named)
        if question.about is About.ME and question.asks:
            asker = await people.authors_of(self._db, self._server, [turn.speaker])
            namesakes = [
                each.author for each in cast.speakers if each.name.casefold() == turn.name.casefold()
            ]
            return {*asker, *namesakes}
        return None if question.about is About.ANYONE and question.asks else cast.own or None

    async def _search(
        self, question: Question, scope: Scope, cast: _Cast
    ) -> tuple[dict[int, float], dict[int, int | None]]:
        """The score of each line that is relevant enough, and the question that it answers."""
        blocks = await memories.blocks(self._db, scope, _SCANNED) if self._queries else []
        query = await self._queries(question) if self._queries and blocks else None
        if query and query.is_small_talk:
            return {}, {}
        weights, shared = await self._by_words(question, scope, cast)
        cues = retrieval.cue_terms(question)
        cued = set(await memories.holding(self._db, scope, cues, _COMMON) if cues else ())
        keys = {*shared, *cued}
        if query:
            coded = [(block.tier / memories.TIERS, block.keys, block.codes) for block in blocks]
            keys.update(await asyncio.to_thread(query.shortlist, coded, _SHORTLIST))
        lines = await memories.candidates(self._db, keys)
        evidence = [
            Evidence(line.prior, line.vector, shared.get(line.key, ()), line.key in cued) for line in lines
        ]
        scores = await asyncio.to_thread(retrieval.score, question, query, weights, evidence)
        return (
            {line.key: score for line, score in zip(lines, scores, strict=True) if score is not None},
            {line.key: line.answers for line in lines},
        )

    async def _by_words(
        self, question: Question, scope: Scope, cast: _Cast
    ) -> tuple[dict[str, float], dict[int, set[str]]]:
        """The weight of each of the question's terms, more for the rare; and which of them each line has."""
        names = [each.name for each in cast.speakers if each.author in question.named]
        mentions = list(filter(None, map(retrieval.name_term, names[:4])))
        weights, shared = {}, defaultdict(set)
        for term in question.terms:
            keys = await memories.holding(self._db, scope, [term], _COMMON)
            weights[term] = 1 - 0.9 * math.log(len(keys), _COMMON) if keys else 0.4
            if mentions:  # what others have said about them
                about = [f"{name} {term}" for name in mentions]
                keys += await memories.holding(self._db, replace(scope, authors=None), about, _FETCHED)
            for key in keys:
                shared[key].add(term)
        if len(question.terms) > 1:  # an old line may be behind too many newer ones with each word alone
            for key in await memories.holding(self._db, scope, [" ".join(question.terms)], _FETCHED):
                shared[key].update(question.terms)
        return weights, shared

    async def _fetch(self, scope: Scope, keys: Collection[int]) -> dict[int, Message]:
        found = await memories.recallable(self._db, scope, keys) if keys else []
        return {each.key: each for each in await asyncio.to_thread(_quotable, found)}

    async def _unflagged(self, messages: list[Message]) -> list[Message]:
        flagged = await self._guard.screen([message.text for message in messages])
        return [message for message, flag in zip(messages, flagged, strict=True) if not flag]

    async def _choose(self, lines: list[_Line], scores: dict[int, float], question: Question) -> list[_Line]:
        """The best few that fit. The newest close rival comes second, in case it says that things changed."""
        if not lines:
            return []
        best = scores[lines[0][0].key]
        lines = [line for line in lines if scores[line[0].key] >= best - _MARGIN]
        rivals = [line for line in lines if scores[line[0].key] >= best - _MARGIN / 2]
        newest = max(rivals, key=lambda line: _age(line[0]))
        chosen: list[_Line] = []
        room = _MOST_CHARACTERS
        for line in sorted(lines, key=lambda line: line is not lines[0] and line is not newest):
            parts = [part for part in line if part]
            size = sum(len(_clipped(part.text, question.terms)) for part in parts)
            if len(chosen) == _MOST_LINES or size > room:
                continue
            # A harmless "yes" may agree to something that isn't.
            texts = {*(part.text for part in parts), " ".join(part.text for part in reversed(parts))}
            if not any(await self._guard.screen(list(texts))):
                chosen.append(line)
                room -= size
        return chosen


def _read(turns: Sequence[Turn], style: Style, cast: _Cast) -> Question:
    turn = turns[-1]
    earlier = [each for each in turns[-4:-1] if not each.own]
    before = turn.reply_to if turn.reply_to and not turn.reply_to.own else earlier[-1] if earlier else None
    names = {each.author: each.name for each in cast.speakers if each.author not in cast.own}
    own_names = {style.name, *(each.name for each in cast.speakers if each.author in cast.own)} - {""}
    return retrieval.read_question(turn.text, before.text if before else "", names, own_names)


def _quotable(messages: list[Message]) -> list[Message]:
    """Without Discord's raw mentions, which mean nothing to a reader."""
    cleaned = [(message, Roster().strip_address(message.text)) for message in messages]
    return [
        replace(message, text=text)
        for message, text in cleaned
        if all(map(is_quotable, {message.text, text}))
    ]


def _age(message: Message) -> tuple[float, int]:
    return message.instant or 0, message.key


def _shown(message: Message, question: Question, cast: _Cast) -> Recalled:
    text = _clipped(message.text, question.terms)
    return Recalled(message.key, message.author_name, text, message.author in cast.own)


def _clipped(text: str, terms: Collection[str]) -> str:
    """A long message from the first sentence that has most of the terms."""
    if len(text) > _LONGEST_LINE and (parts := writing.sentences(text)):
        stems = [term[:5] for term in terms]
        start = max(parts, key=lambda part: sum(stem in writing.plain(part) for stem in stems))
        text = text[max(text.find(start), 0) :]
    text = " ".join(text.split())
    if len(text) <= _LONGEST_LINE:
        return text
    cut = text[: _LONGEST_LINE - 1]
    return f"{cut.rpartition(' ')[0] if ' ' in cut[-20:] else cut}…"
