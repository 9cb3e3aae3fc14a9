"""The bot's own log of its channels, with edits and deletions applied. `journal` adds to it."""

from collections.abc import Collection

from sociolect.bot.message import Message
from sociolect.bot.store.database import Database
from sociolect.bot.store.messages import SELECT


async def text_of(db: Database, server: str, message: Message) -> str | None:
    sql = "SELECT text FROM messages WHERE server = ? AND conversation = ? AND id = ?"
    text: str | None = await db.value(sql, (server, message.conversation, message.id))
    return text


async def edit(db: Database, server: str, message: Message, edited_at: float) -> bool:
    """Store a message's new text, unless a later edit got here first."""
    changed = await db.write(
        "UPDATE messages SET text = ?1, edited_at = ?2"
        " WHERE server = ?3 AND conversation = ?4 AND id = ?5 AND coalesce(edited_at, 0) <= ?2",
        (message.text, edited_at, server, message.conversation, message.id),
    )
    return changed == 1


async def delete(db: Database, server: str, conversation: str, ids: Collection[str]) -> None:
    async with db.transaction() as connection:
        await connection.executemany(
            "INSERT OR IGNORE INTO deletions (server, id) VALUES (?, ?)", [(server, id) for id in ids]
        )
        await connection.executemany(
            "DELETE FROM messages WHERE server = ? AND conversation = ? AND id = ?",
            [(server, conversation, id) for id in ids],
        )


async def holds(db: Database, server: str, conversation: str) -> bool:
    sql = "SELECT 1 FROM messages WHERE server = ? AND conversation = ? LIMIT 1"
    return await db.one(sql, (server, conversation)) is not None


async def delete_conversation(db: Database, server: str, conversation: str) -> None:
    await db.write("DELETE FROM messages WHERE server = ? AND conversation = ?", (server, conversation))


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


async def clear_context(db: Database, server: str, conversation: str) -> None:
    await db.write(
        "INSERT OR REPLACE INTO context_clears SELECT ?, ?, coalesce(max(key), 0) FROM messages",
        (server, conversation),
    )


async def expire(db: Database, server: str, before: float) -> None:
    """Delete what was logged before an instant. Imports stay."""
    sql = "DELETE FROM messages WHERE server = ? AND import_key IS NULL AND instant < ?"
    await db.write(sql, (server, before))
