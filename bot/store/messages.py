"""Reading stored messages, logged and imported alike."""

import json
from collections.abc import AsyncIterator, Collection

from sociolect.bot.message import Message
from sociolect.bot.store.database import Database, Parameters

_FROM = "FROM messages AS m LEFT JOIN members ON members.server = m.server AND members.id = m.author"
SELECT = f"""
    SELECT m.conversation, m.id, m.author, m.author_name, m.text, m.time, m.instant, m.reply_to,
           coalesce(members.teaches, m.group_name), m.source, m.own, m.key
    {_FROM}"""

_WILLING = "m.server = :server AND NOT coalesce(members.opted_out, 0)"
_LEARNABLE = f"{_WILLING} AND (m.source = 'import' OR :use_logs)"
# A chat with any untimed message is in the order that it was stored in.
_IN_ORDER = """
    CASE WHEN m.conversation NOT IN (SELECT conversation FROM messages WHERE server = :server AND instant IS NULL)
    THEN m.instant END, m.key"""


def stored(db: Database, server: str, author: str | None = None) -> AsyncIterator[Message]:
    """Every message, or every one of an author's, in time order."""
    return _stream(
        db,
        f"{SELECT} WHERE m.server = :server AND (:author IS NULL OR m.author = :author) ORDER BY {_IN_ORDER}",
        {"server": server, "author": author},
    )


def learnable(db: Database, server: str, use_logs: bool) -> AsyncIterator[Message]:
    """What may be learnt from, a conversation at a time. The bot's posts are there for pairing's sake."""
    return _stream(
        db,
        f"{SELECT} WHERE {_LEARNABLE} ORDER BY m.conversation, {_IN_ORDER}",
        {"server": server, "use_logs": use_logs},
    )


async def logged_after(db: Database, server: str, key: int, limit: int) -> list[Message]:
    """The newest of the bot's own log after a key, a conversation at a time."""
    rows = await db.all(
        f"""
        SELECT * FROM ({SELECT} WHERE {_WILLING} AND m.import_key IS NULL AND m.key > :key
                       ORDER BY m.key DESC LIMIT :limit)
        ORDER BY conversation, instant, key
        """,
        {"server": server, "key": key, "limit": limit},
    )
    return [Message(*row) for row in rows]


async def repeatable(
    db: Database, server: str, keys: Collection[int], conversation: str, use_logs: bool
) -> list[Message]:
    """Those of these messages that were imported, or else written in this very conversation."""
    rows = await db.all(
        f"""
        {SELECT.replace("messages AS m", "messages AS m NOT INDEXED")}
        WHERE m.key IN (SELECT value FROM json_each(:keys)) AND {_LEARNABLE} AND NOT m.own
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


async def author_names(db: Database, server: str, conversation: str) -> list[str]:
    sql = "SELECT DISTINCT author_name FROM messages WHERE server = ? AND conversation = ?"
    return [row[0] for row in await db.all(sql, (server, conversation))]


async def count_learnable(db: Database, server: str, use_logs: bool, after: int = 0) -> dict[str, int]:
    """By group; "" counts the unlabelled."""
    rows = await db.all(
        f"SELECT coalesce(members.teaches, m.group_name, ''), count(*) {_FROM}"
        f" WHERE {_LEARNABLE} AND NOT m.own AND m.key > :after GROUP BY 1",
        {"server": server, "use_logs": use_logs, "after": after},
    )
    return {group: count for group, count in rows}


async def count_from_discord(db: Database, server: str) -> int:
    sql = f"SELECT count(*) {_FROM} WHERE {_WILLING} AND m.source = 'discord' AND NOT m.own"
    return int(await db.value(sql, {"server": server}))


async def last_key(db: Database) -> int:
    return int(await db.value("SELECT coalesce(max(key), 0) FROM messages"))


async def _stream(db: Database, sql: str, parameters: Parameters) -> AsyncIterator[Message]:
    async for rows in db.batches(sql, parameters):
        for row in rows:
            yield Message(*row)
