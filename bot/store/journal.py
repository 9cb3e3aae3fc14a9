"""Adds messages to the log, many to a commit, since each commit waits for the disk."""

import asyncio
from dataclasses import dataclass

from sociolect.bot.message import Message
from sociolect.bot.store import log
from sociolect.bot.store.database import Database

_MOST = 500  # to a commit


@dataclass(frozen=True, slots=True)
class _Entry:
    server: str
    message: Message
    added: asyncio.Future[bool]


class Journal:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._entries: list[_Entry] = []
        self._writing: asyncio.Task[None] | None = None

    async def add(self, server: str, message: Message) -> bool:
        """Return once it is committed. False if it is there already, or arrives after it was deleted."""
        entry = _Entry(server, message, asyncio.get_running_loop().create_future())
        self._entries.append(entry)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all(), name="sociolect: logging")
        return await entry.added

    async def close(self) -> None:
        if self._writing:
            await self._writing

    async def _write_all(self) -> None:
        while self._entries:
            batch, self._entries = self._entries[:_MOST], self._entries[_MOST:]
            await self._write(batch)

    async def _write(self, batch: list[_Entry]) -> None:
        try:
            async with self._db.transaction() as connection:
                # Asked only now, so that a post abandoned for a forget can't be added after the erasing.
                rows = [(entry.server, entry.message) for entry in _wanted(batch)]
                added = await log.add(connection, rows) if rows else set()
        except Exception as error:  # each caller's to handle
            for entry in _wanted(batch):
                entry.added.set_exception(error)
        else:
            for entry in _wanted(batch):
                entry.added.set_result((entry.server, entry.message.id) in added)


def _wanted(batch: list[_Entry]) -> list[_Entry]:
    return [entry for entry in batch if not entry.added.cancelled()]
