"""People: a member's choices, and erasing all that one person left."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from sociolect.bot.store import groups
from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError


@dataclass(frozen=True, slots=True)
class Member:
    style: str | None = None
    teaches: str | None = None
    opted_out: bool = False


@dataclass(frozen=True, slots=True)
class Holdings:
    """What is stored of one author."""

    messages: int
    imported: int  # of those messages, with source `import`
    lessons: int
    first_key: int | None


def digest(author: str) -> str:
    return hashlib.sha256(author.encode()).hexdigest()


async def member(db: Database, server: str, author: str) -> Member:
    sql = "SELECT style, teaches, opted_out FROM members WHERE server = ? AND id = ?"
    row = await db.one(sql, (server, author))
    return Member(row["style"], row["teaches"], bool(row["opted_out"])) if row else Member()


async def set_style(db: Database, server: str, author: str, group: str | None) -> None:
    await _set(db, server, author, "style", group)


async def set_teaches(db: Database, server: str, author: str, group: str | None) -> None:
    await _set(db, server, author, "teaches", group)


async def set_opted_out(db: Database, server: str, author: str, opted_out: bool) -> None:
    await _set(db, server, author, "opted_out", opted_out)


async def _set(db: Database, server: str, author: str, column: str, value: str | bool | None) -> None:
    await db.write(
        f"INSERT INTO members (server, id, {column}) VALUES (?, ?, ?)"
        f" ON CONFLICT DO UPDATE SET {column} = excluded.{column}",
        (server, author, value),
    )


async def identify(db: Database, server: str, who: str) -> list[str]:
    """The author ids of the one person with this id or name; each chat app gives them another."""
    rows = await db.all(
        "SELECT DISTINCT author, author_name, conversation, source FROM messages"
        " WHERE server = ? AND NOT own",
        (server,),
    )
    wanted = who.strip().casefold()
    matches = [row for row in rows if who in (row["author"], row["author_name"])] or [
        row for row in rows if wanted in (row["author"].casefold(), row["author_name"].casefold())
    ]
    if not matches:
        if await db.one(
            "SELECT 1 FROM members WHERE server = ?1 AND id = ?2"
            " UNION SELECT 1 FROM lessons WHERE server = ?1 AND author = ?2",
            (server, who),
        ):
            return [who]
        raise SociolectError(f"Nothing is stored from “{who}”. `sociolect export` shows the authors.")
    authors = sorted({row["author"] for row in matches})
    # Two ids in one chat, or two Discord accounts, are two people who share a name.
    meetings = {(row["author"], "" if row["source"] == "discord" else row["conversation"]) for row in matches}
    if len({place for _, place in meetings}) == len(meetings):
        return authors
    if who in authors:
        return [who]
    raise SociolectError(f"Several people are called “{who}”. Give one of their ids: {', '.join(authors)}.")


async def holdings(db: Database, server: str, authors: Sequence[str]) -> Holdings:
    theirs = f"server = ? AND author IN ({', '.join('?' * len(authors))})"
    [(messages, imported, first_key)] = await db.all(
        f"SELECT count(*), count(*) FILTER (WHERE source = 'import'), min(key) FROM messages WHERE {theirs}",
        (server, *authors),
    )
    lessons = await db.value(f"SELECT count(*) FROM lessons WHERE {theirs}", (server, *authors))
    return Holdings(messages, imported, lessons, first_key)


async def lessons(db: Database, server: str, author: str) -> list[dict[str, str]]:
    sql = "SELECT prompt, replies FROM lessons WHERE server = ? AND author = ? ORDER BY number"
    return [dict(row) for row in await db.all(sql, (server, author))]


async def erase(db: Database, server: str, author: str, now: float) -> None:
    """Delete one author's rows. An opt-out stays, or forgetting them would start logging them again."""
    async with db.transaction() as connection:
        voices = "SELECT name FROM groups WHERE server = ? AND owner = ?"
        for (voice,) in await connection.execute_fetchall(voices, (server, author)):
            await groups.drop(connection, server, voice)
        for sql in (
            # Any later post of the bot's may repeat their words.
            "DELETE FROM messages WHERE server = ?1 AND own AND"
            " (key > (SELECT min(key) FROM messages WHERE server = ?1 AND author = ?2)"
            "  OR EXISTS (SELECT 1 FROM lessons WHERE server = ?1 AND author = ?2))",
            "INSERT OR IGNORE INTO deletions (server, id)"
            " SELECT server, id FROM messages WHERE server = ? AND author = ? AND import_key IS NULL",
            "DELETE FROM messages WHERE server = ? AND author = ?",
            "DELETE FROM lessons WHERE server = ? AND author = ?",
            "DELETE FROM members WHERE server = ? AND id = ? AND NOT opted_out",
            "UPDATE members SET style = NULL, teaches = NULL WHERE server = ? AND id = ?",
            "UPDATE jobs SET admin = NULL WHERE server = ? AND admin = ?",
        ):
            await connection.execute(sql, (server, author))
        await connection.execute(
            "INSERT OR REPLACE INTO forgotten (server, digest, at) VALUES (?, ?, ?)",
            (server, digest(author), now),
        )
