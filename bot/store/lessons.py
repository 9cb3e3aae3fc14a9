"""Lessons: a server's corpus from files, and what its admins have added one at a time."""

import sqlite3
from collections.abc import Iterable

from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.engines import Lessons, SociolectError
from sociolect.engines.lessons import Lesson, Tag

MOST_ADDED = 2000

_INSERT = """
    INSERT INTO lessons (server, author, added, prompt, tag, after, replies) VALUES (?, ?, ?, ?, ?, ?, ?)
"""


async def load(db: Database, server: str) -> Lessons:
    rows = await db.all("SELECT * FROM lessons WHERE server = ? ORDER BY number", (server,))
    return Lessons(
        corpus=tuple(_lesson(row) for row in rows if not row["added"]),
        added=tuple(_lesson(row) for row in rows if row["added"]),
    )


async def replace_corpus(db: Database, server: str, corpus: Iterable[Lesson]) -> None:
    """Swap the whole corpus, leaving what was added. An empty one brings the starter back."""
    async with db.transaction() as connection:
        await connection.execute("DELETE FROM lessons WHERE server = ? AND NOT added", (server,))
        await connection.executemany(_INSERT, [(server, None, False, *_columns(each)) for each in corpus])
    await servers.revise(db, server)


async def added(db: Database, server: str) -> dict[int, Lesson]:
    """The added lessons by number, newest first."""
    rows = await db.all("SELECT * FROM lessons WHERE server = ? AND added ORDER BY number DESC", (server,))
    return {row["number"]: _lesson(row) for row in rows}


async def add(db: Database, server: str, author: str, lesson: Lesson) -> int:
    """Store a lesson, unless it is there already, and give its number."""
    known = {each: number for number, each in (await added(db, server)).items()}
    if lesson in known:
        return known[lesson]
    if len(known) >= MOST_ADDED:
        raise SociolectError(f"This server has {MOST_ADDED} lessons, the most allowed. Remove some first.")
    async with db.transaction() as connection:
        [(number,)] = await connection.execute_fetchall(
            f"{_INSERT} RETURNING number", (server, author, True, *_columns(lesson))
        )
    await servers.revise(db, server)
    return int(number)


async def remove(db: Database, server: str, number: int) -> bool:
    """Delete an added lesson. False if this server has none of that number."""
    found = await db.write("DELETE FROM lessons WHERE server = ? AND added AND number = ?", (server, number))
    if found:
        await servers.revise(db, server)
    return bool(found)


def _columns(lesson: Lesson) -> tuple[str, str | None, str, str]:
    return lesson.prompt, lesson.tag, lesson.after, "\n".join(lesson.replies)


def _lesson(row: sqlite3.Row) -> Lesson:
    tag = Tag(row["tag"]) if row["tag"] else None
    return Lesson(tuple(row["replies"].split("\n")), row["prompt"], tag, row["after"])
