"""An engine's view of one server's stored words, and the rules on what it may repeat."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from sociolect.bot.guard import Guard
from sociolect.bot.guard.classifier import Level
from sociolect.bot.message import Message
from sociolect.bot.store import lessons, messages
from sociolect.bot.store.database import Database
from sociolect.bot.transcripts.building import build_transcripts
from sociolect.bot.transcripts.cleaning import is_quotable
from sociolect.bot.transcripts.pairing import Roster
from sociolect.engines import Lessons, Transcript

_MAX_FRESH = 5000  # older chat waits for the next training
_LEAD_IN = 50


class StoredArchive:
    def __init__(self, db: Database, server: str, use_logs: bool, guard: Guard) -> None:
        self._db = db
        self._server = server
        self._use_logs = use_logs
        self._guard = guard
        self._rosters: dict[str, Roster] = {}

    async def quotable(self, keys: Collection[int], channel: str) -> Mapping[int, str]:
        found = await messages.repeatable(self._db, self._server, keys, channel, self._use_logs)
        for conversation in {message.conversation for message in found} - self._rosters.keys():
            authors = await messages.authors(self._db, self._server, conversation)
            self._rosters[conversation] = await asyncio.to_thread(Roster, authors)
        quotes = await asyncio.to_thread(self._quotes, found)
        # A search asks for hundreds, so the encoder sees only those whose words give cause.
        judged = {key: await self._guard.judge(text, if_suspect=True) for key, text in quotes.items()}
        return {key: text for key, text in quotes.items() if judged[key].harm is not Level.FLAGGED}

    def _quotes(self, found: list[Message]) -> dict[int, str]:
        quotes = {}
        for message in found:
            text = self._rosters[message.conversation].strip_address(message.text)
            # Both, since "bob: !ban" is a command only without its address.
            if text and all(map(is_quotable, {message.text, text})):
                quotes[message.key] = text
        return quotes

    async def logged_after(self, key: int) -> Sequence[Transcript]:
        if not self._use_logs:
            return []
        recent = await messages.logged_after(self._db, self._server, key, _LEAD_IN, _MAX_FRESH)
        return await asyncio.to_thread(lambda: list(build_transcripts(recent)))

    async def lessons(self) -> Lessons:
        return await lessons.load(self._db, self._server)
