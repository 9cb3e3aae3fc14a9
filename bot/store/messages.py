"""Reading stored messages, logged and imported alike."""

import json
from collections.abc import AsyncIterator, Collection

from sociolect.bot.message import Message
from sociolect.bot.store.database import Database, Parameters

_TABLES = "messages AS m LEFT JOIN members ON members.server = m.server AND members.id = m.author"
_COLUMNS = """m.conversation, m.id, m.author, m.author_name, m.text, m.time, m.instant, m.reply_to,
              coalesce(members.teaches, m.group_name), m.source, m.own, m.key"""
SELECT = f"SELECT {_COLUMNS} FROM {_TABLES}"

_WILLING = "m.server = :server AND NOT coalesce(members.opted_out, 0)"
_LEARNABLE = f"{_WILLING} AND (m.source = 'import' OR :use_logs)"
# A chat with any untimed message is in the order that it was stored in.
_IN_ORDER = """
    CASE WHEN m.conversation NOT IN
        (SELECT conversation FROM messages WHERE server = :server AND instant IS NULL)
    THEN m.instant END, m.key"""


def stored(db: Database, server: str, *authors: str) -> AsyncIterator[Message]:
    """Every message, or every one by these authors, in time order."""
    theirs = "AND m.author IN (SELECT value FROM json_each(:authors))" if authors else ""
    return _stream(
        db,
        f"{SELECT} WHERE m.server = :server {theirs} ORDER BY {_IN_ORDER}",
        {"server": server, "authors": json.dumps(authors)},
    )


def learnable(
    db: Database, server: str, use_logs: bool, last_key: int | None = None
) -> AsyncIterator[Message]:
    """What may be learnt from, a conversation at a time. The bot's posts are there for pairing's sake."""
    return _stream(
        db,
        f"{SELECT} WHERE {_LEARNABLE} AND m.key <= coalesce(:last_key, m.key)"
        f" ORDER BY m.conversation, {_IN_ORDER}",
        {"server": server, "use_logs": use_logs, "last_key": last_key},
    )


async def logged_after(db: Database, server: str, key: int, lead_in: int, limit: int) -> list[Message]:
    """The newest of the bot's own log after a key, and a few messages before, a conversation at a time."""
    newest = f"{SELECT} WHERE {_WILLING} AND m.import_key IS NULL AND {{}} ORDER BY m.key DESC LIMIT :limit"
    rows = await db.all(newest.format("m.key > :key"), {"server": server, "key": key, "limit": limit})
    if rows:
        rows += await db.all(newest.format("m.key <= :key"), {"server": server, "key": key, "limit": lead_in})
    return sorted((Message(*row) for row in rows), key=lambda m: (m.conversation, m.instant, m.key))


async def repeatable(
    db: Database, server: str, keys: Collection[int], conversation: str, use_logs: bool
) -> list[Message]:
    """Those of these messages that were imported, or else written in this very conversation."""
    # CROSS JOIN makes SQLite look up each key, rather than scan the server's messages.
    rows = await db.all(
        f"""
        SELECT {_COLUMNS} FROM json_each(:keys) AS wanted CROSS JOIN {_TABLES}
        WHERE m.key = wanted.value AND {_LEARNABLE} AND NOT m.own
          AND (m.source = 'import' OR m.conversation = :conversation)
        """,
        {
            "server": server,
            "keys": json.dumps([int(key) for key in keys]),
            "conversation": conversation,
            "use_logs": use_logs,
        },
    )
    return [Message(*row) for row in rows]


async def authors(db: Database, server: str, conversation: str) -> list[tuple[str, str]]:
    """The id and name of everyone who has written in a conversation."""
    sql = (  # left to itself, SQLite would scan the whole server in order of author
        "SELECT DISTINCT author, author_name FROM messages INDEXED BY messages_in_order"
        " WHERE server = ? AND conversation = ?"
    )
    return [(author, name) for author, name in await db.all(sql, (server, conversation))]


async def count_learnable(db: Database, server: str, use_logs: bool, after: int = 0) -> dict[str, int]:
    """By group; "" counts the unlabelled."""
    rows = await db.all(
        f"SELECT coalesce(members.teaches, m.group_name, ''), count(*) FROM {_TABLES}"
        f" WHERE {_LEARNABLE} AND NOT m.own AND m.key > :after GROUP BY 1",
        {"server": server, "use_logs": use_logs, "after": after},
    )
    return {row[0]: row[1] for row in rows}


async def count_from_discord(db: Database, server: str) -> int:
    sql = f"SELECT count(*) FROM {_TABLES} WHERE {_WILLING} AND m.source = 'discord' AND NOT m.own"
    return int(await db.value(sql, {"server": server}))


async def extent(db: Database, server: str) -> tuple[int, int]:
    """How many messages a server has, and their bytes of text. A long read, so it has its own connection."""
    sql = "SELECT count(*), total(length(CAST(text AS BLOB))) FROM messages WHERE server = ?"
    [(count, size)] = [row async for rows in db.batches(sql, (server,)) for row in rows]
    return count, int(size)


async def _stream(db: Database, sql: str, parameters: Parameters) -> AsyncIterator[Message]:
    async for rows in db.batches(sql, parameters):
        for row in rows:
            yield Message(*row)
