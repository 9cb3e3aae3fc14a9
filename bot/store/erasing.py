"""Erasing a person or an import, and the hashes that keep a forgotten person out of later imports."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from aiosqlite import Connection

from sociolect.bot.store import groups, servers
from sociolect.bot.store.database import Database, Parameters
from sociolect.bot.store.imports import OF_IMPORT, Extent, Undone
from sociolect.bot.store.people import AUTHORS, fold, whose

ZONE_STEP = 15  # minutes: any two time zones differ by a multiple of this

_HIDDEN = "hidden:"
_MADE_BY_US = re.compile(r"(?:chat|pair|hidden):[0-9a-f-]+")
_ERASED_REPORT = "Its report was erased, along with messages that it described."
_THEIRS = f"server = :server AND author IN {AUTHORS}"


def digest(author: str) -> str:
    return hashlib.sha256(author.encode()).hexdigest()


def fingerprint(server: str, instant: float | None, text: str) -> int:
    """The same in any time zone, and so short that many texts share it."""
    minute = None if instant is None else int(instant // 60) % ZONE_STEP
    return int.from_bytes(hashlib.blake2b(f"{server} {minute} {text}".encode(), digest_size=4).digest())


def hidden(conversation: str) -> str:
    """The id that a conversation takes when its own names a forgotten person."""
    return conversation if conversation.startswith(_HIDDEN) else _HIDDEN + digest(conversation)[:16]


def mentions(label: str, names: Iterable[str]) -> bool:
    """Whether the name of a group or a conversation is made from one of these, as `anasmith_12` is."""
    if _MADE_BY_US.fullmatch(label):
        return False
    letters = re.sub(r"[\W_]", "", fold(label))
    for name in names:
        words = re.findall(r"[^\W_]+", fold(name)) or [name]
        if "".join(words) in letters or any(len(word) > 2 and word in letters for word in words):
            return True
    return False


async def erase_person(db: Database, server: str, authors: list[str], now: float) -> None:
    """A member's opt-out stays, or forgetting them would start logging them again."""
    them = whose(server, authors) | {"now": now}
    async with db.transaction() as connection:
        aliases = await _column(connection, f"SELECT alias FROM aliases WHERE {_THEIRS}", them)
        names = await _column(connection, f"SELECT DISTINCT author_name FROM messages WHERE {_THEIRS}", them)
        await _keep_out(connection, them, [*authors, *aliases])
        await _hide_conversations(connection, them, [*names, *aliases])
        named = await _groups_named_after_authors(connection, _THEIRS, them)
        voices = await _column(
            connection, f"SELECT name FROM groups WHERE server = :server AND owner IN {AUTHORS}", them
        )
        for sql in (
            # Any later post of the bot's may repeat their words.
            f"""DELETE FROM messages INDEXED BY messages_own WHERE server = :server AND own AND (
                    key > (SELECT min(key) FROM messages WHERE {_THEIRS})
                    OR EXISTS (SELECT 1 FROM lessons WHERE {_THEIRS}))""",
            f"""INSERT OR IGNORE INTO deletions (server, id, at)
                SELECT server, id, :now FROM messages WHERE {_THEIRS} AND import_key IS NULL""",
            f"""DELETE FROM members WHERE server = :server AND id IN {AUTHORS} AND (NOT opted_out
                OR id IN (SELECT author FROM messages WHERE {_THEIRS} AND source = 'import')
                AND id GLOB '*[^0-9]*')""",
            f"DELETE FROM messages WHERE {_THEIRS}",
            f"DELETE FROM lessons WHERE {_THEIRS}",
            f"DELETE FROM aliases WHERE {_THEIRS}",
            f"UPDATE members SET style = NULL, teaches = NULL WHERE server = :server AND id IN {AUTHORS}",
            f"UPDATE groups SET invited = NULL WHERE server = :server AND invited IN {AUTHORS}",
            f"UPDATE jobs SET admin = NULL WHERE server = :server AND admin IN {AUTHORS}",
        ):
            await connection.execute(sql, them)
        await groups.drop(connection, server, *voices, *await _unused(connection, server, named))


async def erase_import(db: Database, server: str, extent: Extent) -> Undone:
    """Delete an import's messages, and the voices and other names of the people who are left with none."""
    span = asdict(extent) | {"server": server}
    silent = "NOT EXISTS (SELECT 1 FROM messages WHERE server = :server AND author = {})".format
    async with db.transaction() as connection:
        named = await _groups_named_after_authors(connection, OF_IMPORT, span)
        deleted = await connection.execute(f"DELETE FROM messages WHERE {OF_IMPORT}", span)
        for sql in (
            "DELETE FROM imports WHERE key = :key",
            # Any later post of the bot's may quote it.
            "DELETE FROM messages INDEXED BY messages_own"
            " WHERE server = :server AND own AND key > :first_key",
            f"DELETE FROM aliases WHERE server = :server AND {silent('aliases.author')}",
        ):
            await connection.execute(sql, span)
        voices = await _column(
            connection,
            f"""SELECT name FROM groups WHERE server = :server AND owner NOT NULL AND {silent("owner")}
                AND NOT EXISTS (
                    SELECT 1 FROM members WHERE server = :server AND id = owner AND teaches = name)
                ORDER BY name""",
            span,
        )
        voices = list(dict.fromkeys([*voices, *await _unused(connection, server, named)]))
        await groups.drop(connection, server, *voices)
    return Undone(deleted.rowcount, voices)


async def erase_reports(db: Database, server: str) -> None:
    """Stored reports of training name groups, and an engine's notes may name anyone."""
    await db.write(
        "UPDATE jobs SET summary = ? WHERE server = ? AND summary NOT NULL", (_ERASED_REPORT, server)
    )


async def _keep_out(connection: Connection, them: dict[str, Any], authors: list[str]) -> None:
    await connection.executemany(
        "INSERT OR REPLACE INTO forgotten VALUES (:server, :digest, :now, 1)",
        [them | {"digest": digest(form)} for author in authors for form in (author, fold(author))],
    )
    await connection.create_function("fingerprint", 3, fingerprint)
    await connection.create_function("hidden", 1, hidden)
    await connection.execute(
        f"""INSERT OR IGNORE INTO forgotten_messages
            SELECT server, fingerprint(server, instant, text), coalesce(CAST(instant / 60 AS INTEGER), 0),
                   hidden(conversation), :now
            FROM messages WHERE {_THEIRS} AND source = 'import'""",
        them,
    )


async def _hide_conversations(connection: Connection, them: dict[str, Any], names: list[str]) -> None:
    sql = f"""SELECT DISTINCT conversation FROM messages INDEXED BY messages_by_author
              WHERE {_THEIRS} AND source = 'import'"""
    await connection.executemany(
        "UPDATE messages SET conversation = :hidden WHERE server = :server AND conversation = :conversation",
        [
            them | {"conversation": conversation, "hidden": hidden(conversation)}
            for conversation in await _column(connection, sql, them)
            if mentions(conversation, names)
        ],
    )


async def _groups_named_after_authors(connection: Connection, rows: str, names: dict[str, Any]) -> list[str]:
    """Of these messages' imported authors: exactly, under any of their names, or loosely if it is theirs."""
    imported = f"FROM messages WHERE {rows} AND import_key NOT NULL"
    found = list(
        await connection.execute_fetchall(f"SELECT DISTINCT group_name, author_name {imported}", names)
    )
    sql = f"""SELECT alias FROM aliases WHERE server = :server AND author IN (SELECT author {imported})
              UNION SELECT author {imported} UNION SELECT author_name {imported}"""
    called = set(map(fold, await _column(connection, sql, names)))
    sql = "SELECT name FROM groups WHERE server = :server AND owner IS NULL"
    named = {group for group in await _column(connection, sql, names) if fold(group) in called}
    named |= {group for group, name in found if group and mentions(group, [name])}
    return sorted(named - set(servers.STARTER_GROUPS))


async def _unused(connection: Connection, server: str, names: list[str]) -> list[str]:
    sql = """SELECT group_name FROM messages WHERE server = ?1 AND group_name NOT NULL
             UNION SELECT teaches FROM members WHERE server = ?1"""
    return sorted(set(names) - set(await _column(connection, sql, (server,)))) if names else []


async def _column(connection: Connection, sql: str, parameters: Parameters) -> list[str]:
    return [value for (value,) in await connection.execute_fetchall(sql, parameters)]
