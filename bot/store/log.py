"""The bot's own log of its channels, with edits and deletions applied."""

import asyncio
import json
import re
import time
from collections.abc import Collection
from operator import attrgetter

from sociolect.bot.message import Message
from sociolect.bot.store.channels import Channel
from sociolect.bot.store.database import Batcher, Database
from sociolect.bot.store.messages import SELECT
from sociolect.bot.store.people import Member, member

_SETTINGS = """
    SELECT json_group_object(asked.key, json_array(
        c.engine, c.style, c.strength, c.chime_in, c.cues, c.speak_first, c.muted_until,
        m.style, m.teaches, coalesce(m.opted_out, 0)))
    FROM json_each(?) AS asked
    CROSS JOIN channels AS c
        ON c.server = json_extract(asked.value, '$[0]') AND c.id = json_extract(asked.value, '$[1]')
    LEFT JOIN members AS m ON m.server = c.server AND m.id = json_extract(asked.value, '$[2]')
"""
_FIELDS = "server, conversation, id, author, author_name, text, time, instant, reply_to, source, own"
_INSERT = f"""
    INSERT OR IGNORE INTO messages ({_FIELDS})
    WITH new ({_FIELDS}) AS (VALUES {{}}) SELECT * FROM new
    WHERE server IN (SELECT id FROM servers)
      AND NOT EXISTS (SELECT 1 FROM deletions WHERE server = new.server AND id = new.id)
"""
_JUST_ADDED = """
    SELECT json_group_array(server || ' ' || id)
    FROM (SELECT server, id FROM messages WHERE key <= ? ORDER BY key DESC LIMIT ?)
"""
_NOTE_THREADS = """
    INSERT OR IGNORE INTO threads SELECT servers.id, json_extract(value, '$[1]'), json_extract(value, '$[2]')
    FROM json_each(?) CROSS JOIN servers ON servers.id = json_extract(value, '$[0]')
"""
_SHORTEST_QUOTE = 12  # letters; a shorter text may be part of another by chance
_values = attrgetter(*_FIELDS.split(", ")[1:])


class BatchedLog:
    """The two things done for every message: reading the settings that bear on it, and logging it.

    A batch is one trip to the database's thread and at most one row back, since each waits for the GIL.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._reading = Batcher(self._read_all)
        self._adding = Batcher(self._add_all)

    async def settings(self, server: str, channel: str, author: str) -> tuple[Channel, Member]:
        return await self._reading.ask((server, channel, author))

    async def add(self, server: str, message: Message, channel: str | None = None) -> bool:
        """Return once it is committed. False if it is there already, or arrives after it was deleted.

        `channel` is the parent, for a message in a thread.
        """
        return await self._adding.ask((server, message, channel or message.conversation))

    async def flush(self) -> None:
        await self._reading.flush()
        await self._adding.flush()

    async def _read_all(self, asked: list[tuple[str, str, str]]) -> list[tuple[Channel, Member]]:
        found = json.loads(await self._db.value(_SETTINGS, (json.dumps(asked),)))
        rows = (found.get(str(position)) for position in range(len(asked)))
        return [(Channel(*row[:7]), Member(*row[7:])) if row else (Channel(), Member()) for row in rows]

    async def _add_all(self, new: list[tuple[str, Message, str]]) -> list[bool]:
        if threads := {(server, to, m.conversation) for server, m, to in new if to != m.conversation}:
            await self._db.write(_NOTE_THREADS, (json.dumps(list(threads)),))
        rows = [(server, *_values(message)) for server, message, _ in new]
        # SQLite keeps a compiled statement for each size of batch, so they are padded to a few sizes.
        size, width = 1 << (len(rows) - 1).bit_length(), len(rows[0])
        values = [value for row in rows for value in row] + [None] * width * (size - len(rows))
        placeholders = ", ".join([f"({', '.join('?' * width)})"] * size)
        count, last_key = await self._db.insert(_INSERT.format(placeholders), values)
        if count == len(new):
            return [True] * count
        added = set(json.loads(await self._db.value(_JUST_ADDED, (last_key, count))))
        return [f"{server} {message.id}" in added for server, message, _ in new]


async def text_of(db: Database, server: str, message: Message) -> str | None:
    sql = "SELECT text FROM messages WHERE server = ? AND conversation = ? AND id = ?"
    text: str | None = await db.value(sql, (server, message.conversation, message.id))
    return text


async def edit(db: Database, server: str, message: Message, edited_at: float) -> bool:
    """Store the new text, unless a later edit got here first. After an opt-out, only delete the old."""
    before = await text_of(db, server, message)
    if before is not None and before != message.text and (await member(db, server, message.author)).opted_out:
        await delete(db, server, message.conversation, [message.id])
        return True
    quotes = [] if before == message.text else await _quotes(db, server, message.conversation, [message.id])
    async with db.transaction() as connection:
        changed = await connection.execute(
            "UPDATE messages SET text = ?1, edited_at = ?2"
            " WHERE server = ?3 AND conversation = ?4 AND id = ?5 AND coalesce(edited_at, 0) <= ?2",
            (message.text, edited_at, server, message.conversation, message.id),
        )
        if changed.rowcount:
            await connection.executemany("DELETE FROM messages WHERE key = ?", [(key,) for key in quotes])
    return changed.rowcount == 1


async def delete(db: Database, server: str, conversation: str, ids: Collection[str]) -> None:
    """The bot's logged posts that repeat these messages go too."""
    quotes = await _quotes(db, server, conversation, ids)
    async with db.transaction() as connection:
        await connection.executemany(
            "INSERT OR IGNORE INTO deletions (server, id, at) VALUES (?, ?, ?)",
            [(server, id, time.time()) for id in ids],
        )
        await connection.executemany(
            "DELETE FROM messages WHERE server = ? AND conversation = ? AND id = ?",
            [(server, conversation, id) for id in ids],
        )
        await connection.executemany("DELETE FROM messages WHERE key = ?", [(key,) for key in quotes])


async def _quotes(db: Database, server: str, conversation: str, ids: Collection[str]) -> list[int]:
    """The keys of the bot's posts that repeat any of these, as it may only in their own conversation."""
    originals = await db.all(
        "SELECT key, text FROM messages"
        " WHERE server = ? AND conversation = ? AND id IN (SELECT value FROM json_each(?)) AND NOT own",
        (server, conversation, json.dumps(list(ids))),
    )
    if not originals:
        return []
    posts = await db.value(
        "SELECT json_group_object(key, text) FROM messages INDEXED BY messages_own"
        " WHERE server = ? AND conversation = ? AND own AND key > ?",
        (server, conversation, min(key for key, _ in originals)),
    )
    return await asyncio.to_thread(_repeating, posts, [text for _, text in originals])


def _repeating(posts: str, originals: list[str]) -> list[int]:
    """A quote may have lost whom it addressed or its end, and gained escapes or a preface."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold() or text

    def repeats(post: str, original: str) -> bool:
        short, long = sorted((post, original), key=len)
        return original.endswith(post) or (len(short) >= _SHORTEST_QUOTE and short in long)

    said = [letters(text) for text in originals]
    posted = {int(key): letters(text) for key, text in json.loads(posts).items()}
    return [key for key, post in posted.items() if any(repeats(post, original) for original in said)]


async def holds(db: Database, server: str, conversation: str) -> bool:
    sql = "SELECT 1 FROM messages WHERE server = ? AND conversation = ? LIMIT 1"
    return await db.one(sql, (server, conversation)) is not None


async def delete_conversation(db: Database, server: str, conversation: str) -> None:
    """A channel's threads go with it."""
    async with db.transaction() as connection:
        for sql in (
            "DELETE FROM messages WHERE server = ?1 AND conversation IN"
            " (SELECT ?2 UNION SELECT id FROM threads WHERE server = ?1 AND channel = ?2)",
            "DELETE FROM threads WHERE server = ?1 AND ?2 IN (channel, id)",
        ):
            await connection.execute(sql, (server, conversation))


async def recent(db: Database, server: str, conversation: str, since: float, limit: int) -> list[Message]:
    """The last messages since an instant and since the context was cleared, oldest first."""
    rows = await db.all(
        f"""
        {SELECT} WHERE m.server = ?1 AND m.conversation = ?2 AND m.instant >= ?3
          AND NOT coalesce(members.opted_out, 0)
          AND m.key > coalesce(
              (SELECT last_key FROM context_clears WHERE server = ?1 AND conversation = ?2), 0)
        ORDER BY m.instant DESC, m.key DESC LIMIT ?4
        """,
        (server, conversation, since, limit),
    )
    return [Message(*row) for row in reversed(rows)]


async def said(db: Database, server: str, conversation: str, ids: Collection[str]) -> dict[str, Message]:
    """Those of these messages that are in the log, unless their authors have opted out."""
    if not ids:
        return {}
    rows = await db.all(
        f"{SELECT} WHERE m.server = ? AND m.conversation = ? AND m.id IN ({', '.join('?' * len(ids))})"
        " AND NOT coalesce(members.opted_out, 0)",
        (server, conversation, *ids),
    )
    return {row["id"]: Message(*row) for row in rows}


async def names(db: Database, server: str, authors: Collection[str]) -> dict[str, str]:
    """What these people were called when they last wrote."""
    if not authors:
        return {}
    rows = await db.all(
        "SELECT value, (SELECT author_name FROM messages WHERE server = ? AND author = wanted.value"
        " ORDER BY key DESC LIMIT 1) FROM json_each(?) AS wanted",
        (server, json.dumps(list(authors))),
    )
    return {author: name for author, name in rows if name}


async def clear_context(db: Database, server: str, conversation: str) -> None:
    await db.write(
        "INSERT OR REPLACE INTO context_clears SELECT ?, ?, coalesce(max(key), 0) FROM messages",
        (server, conversation),
    )


async def expire(db: Database, server: str, before: float) -> None:
    """Delete what was logged before an instant. Imports stay."""
    sql = "DELETE FROM messages WHERE server = ? AND import_key IS NULL AND instant < ?"
    await db.write(sql, (server, before))


async def expire_deletions(db: Database, before: float) -> None:
    await db.write("DELETE FROM deletions WHERE at < ?", (before,))
