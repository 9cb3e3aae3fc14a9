"""From staged messages to stored ones: leaving out who asked not to be here, and what is here already."""

import sqlite3
import time
from collections import Counter

from sociolect.bot.imports import chats
from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.store import erasing

_WIDEST_ZONE = 14 * 3600  # a time without an offset may read this much later than it was
_DISCORD_EPOCH_MS = 1_420_070_400_000

# A Discord message without its id is known by its millisecond, which the id also holds.
_UNWANTED = {
    Dropped.OPTED_OUT: "author IN (SELECT id FROM members WHERE server = :server AND opted_out)",
    Dropped.FORGOTTEN: f"""
        EXISTS (SELECT 1 FROM forgotten WHERE server = :server) AND EXISTS (
            SELECT 1 FROM forgotten WHERE server = :server AND digest = digest_of(author) AND (
                time IS NULL OR instant < at + iif(time GLOB '*T*[Z+-]*', 0, {_WIDEST_ZONE})))""",
    Dropped.DELETED: f"""
        id IN (SELECT id FROM deletions WHERE server = :server)
        OR source = 'discord' AND id_is_made AND CAST(round(instant * 1000) AS INTEGER) IN (
            SELECT (CAST(id AS INTEGER) >> 22) + {_DISCORD_EPOCH_MS}
            FROM deletions WHERE server = :server)""",
    Dropped.BOT: """
        source = 'discord' AND author IN (SELECT author FROM messages WHERE server = :server AND own)""",
}
_LOGGED = """
    source = 'discord' AND id_is_made AND author || ' ' || round(instant * 1000) IN (
        SELECT author || ' ' || round(instant * 1000) FROM messages
        WHERE server = :server AND source = 'discord')
"""
_INSERT = """
    INSERT OR IGNORE INTO messages (key, server, conversation, id, author, author_name, text, time, instant,
                                    reply_to, group_name, source, import_key)
    SELECT :base + position, :server, coalesce(conversation, :conversation), id, author, author_name, text,
           time, instant, reply_to,
           coalesce(group_name, (SELECT name FROM carried WHERE author = staged.author)), source, :import_key
    FROM staged WHERE chat IS :chat ORDER BY position
"""
_ID_TAKEN = """
    SELECT count(*) FROM staged AS s CROSS JOIN messages AS m USING (conversation, id)
    WHERE m.server = ? AND m.author != s.author AND m.text != s.text
"""


def leave_out_unwanted(connection: sqlite3.Connection, server: str) -> Counter[Dropped]:
    connection.create_function("digest_of", 1, erasing.digest, deterministic=True)
    return +Counter(
        {
            reason: connection.execute(f"DELETE FROM staged WHERE {condition}", {"server": server}).rowcount
            for reason, condition in _UNWANTED.items()
        }
    )


def store(connection: sqlite3.Connection, server: str, formats: str) -> tuple[int | None, int]:
    """Within a transaction, add what is new. Returns the import's key, and their number."""
    _carry_groups(connection, server)
    [(base,)] = connection.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'messages'")
    base = int(base)
    connection.execute("SAVEPOINT adding")
    key = connection.execute(
        "INSERT INTO imports (server, created_at, formats, first_key, last_key) VALUES (?, ?, ?, 0, 0)",
        (server, time.time(), formats),
    ).lastrowid
    shared = {"server": server, "base": base, "import_key": key}
    connection.execute(f"DELETE FROM staged WHERE {_LOGGED}", shared)
    added = connection.execute(_INSERT, shared | {"chat": None, "conversation": None}).rowcount
    for (chat,) in connection.execute("SELECT DISTINCT chat FROM staged WHERE chat NOT NULL").fetchall():
        conversation = chats.settle(connection, server, chat)
        added += connection.execute(_INSERT, shared | {"chat": chat, "conversation": conversation}).rowcount
    if not added:
        connection.execute("ROLLBACK TO adding")
        return None, 0
    connection.execute(
        "UPDATE imports SET first_key = (SELECT min(key) FROM messages WHERE key > :base),"
        " last_key = (SELECT max(key) FROM messages) WHERE key = :import_key",
        shared,
    )
    connection.execute(
        "INSERT OR IGNORE INTO groups (server, name)"
        " SELECT DISTINCT server, group_name FROM messages WHERE key > ? AND group_name NOT NULL",
        (base,),
    )
    return key, added


def count_ids_taken(connection: sqlite3.Connection, server: str) -> int:
    """Staged messages that were passed over for a different message, and not for an earlier copy."""
    return int(connection.execute(_ID_TAKEN, (server,)).fetchone()[0])


def _carry_groups(connection: sqlite3.Connection, server: str) -> None:
    """Someone whose imported messages are all in one group stays in it."""
    connection.execute(
        "CREATE TEMP TABLE carried (author TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID"
    )
    connection.execute(
        """
        INSERT INTO carried
        SELECT author, min(group_name) FROM messages INDEXED BY messages_by_author
        WHERE server = ? AND import_key NOT NULL AND author IN (SELECT author FROM staged)
        GROUP BY author HAVING min(group_name) = max(group_name) AND count(group_name) = count(*)
        """,
        (server,),
    )
