"""Lessons: a server's corpus from files, and what its admins have added, and the questions that lack one."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.engines import Lessons, SociolectError
from sociolect.engines.lessons import Lesson, Tag

MOST_ADDED = 2000
_MOST_MISSES = 1000  # of a server, the newest

_INSERT = """
    INSERT INTO lessons (server, author, added, prompt, tag, after, replies) VALUES (?, ?, ?, ?, ?, ?, ?)
"""


@dataclass(frozen=True, slots=True)
class Miss:
    """A question that got no answer, as the log has it now."""

    turn: int
    conversation: str
    author: str
    text: str


async def load(db: Database, server: str) -> Lessons:
    rows = await db.all("SELECT * FROM lessons WHERE server = ? ORDER BY number", (server,))
    small_talk = await db.value("SELECT small_talk FROM servers WHERE id = ?", (server,))
    return Lessons(
        corpus=tuple(_lesson(row) for row in rows if not row["added"]),
        added=tuple(_lesson(row) for row in rows if row["added"]),
        starter=small_talk != 0,
    )


async def set_starter(db: Database, server: str, enabled: bool) -> None:
    await db.write("UPDATE servers SET small_talk = ? WHERE id = ?", (enabled, server))
    await servers.revise(db, server)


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


async def add_many(
    db: Database, server: str, author: str | None, taught: Sequence[Lesson]
) -> tuple[int, int]:
    """Store all the lessons or none. Each replaces what was added for its prompt before.

    Gives how many were stored, and how many replaced. The rest were there already.
    """
    wanted = dict.fromkeys(taught)
    prompts = {lesson.prompt.casefold() for lesson in wanted if lesson.prompt}
    async with db.transaction() as connection:
        rows = await connection.execute_fetchall(
            "SELECT * FROM lessons WHERE server = ? AND added", (server,)
        )
        known = {_lesson(row): row["number"] for row in rows}
        outdated = [(known[old],) for old in known if old.prompt.casefold() in prompts and old not in wanted]
        new = [(server, author, True, *_columns(lesson)) for lesson in wanted if lesson not in known]
        if (total := len(known) - len(outdated) + len(new)) > MOST_ADDED:
            raise SociolectError(
                f"That would make {total:,} lessons, and a server can have {MOST_ADDED:,}. "
                "Nothing was changed. Leave some out, or remove some first."
            )
        await connection.executemany("DELETE FROM lessons WHERE number = ?", outdated)
        await connection.executemany(_INSERT, new)
    if new or outdated:
        await servers.revise(db, server)
    return len(new), len(outdated)


async def remove(db: Database, server: str, number: int) -> bool:
    """Delete an added lesson. False if this server has none of that number."""
    found = await db.write("DELETE FROM lessons WHERE server = ? AND added AND number = ?", (server, number))
    if found:
        await servers.revise(db, server)
    return bool(found)


async def note_miss(db: Database, server: str, conversation: str, ids: Sequence[str], engine: str) -> None:
    """Mark the logged messages of a turn that was put to the bot, and that the engine apologised for."""
    async with db.transaction() as connection:
        await connection.execute(
            "INSERT OR IGNORE INTO misses SELECT key, min(key) OVER (), server, :engine FROM messages"
            " WHERE server = :server AND conversation = :conversation"
            " AND id IN (SELECT value FROM json_each(:ids))",
            {"server": server, "conversation": conversation, "ids": json.dumps(ids), "engine": engine},
        )
        await connection.execute(
            "DELETE FROM misses WHERE server = ?1 AND message <="
            " (SELECT message FROM misses WHERE server = ?1 ORDER BY message DESC LIMIT 1 OFFSET ?2)",
            (server, _MOST_MISSES),
        )


async def misses(db: Database, server: str, engine: str) -> list[Miss]:
    """The engine's misses, newest first, without those of people who have opted out since."""
    rows = await db.all(
        "SELECT turn, conversation, author, text FROM misses JOIN messages AS m ON m.key = message"
        " LEFT JOIN members ON members.server = m.server AND members.id = m.author"
        " WHERE misses.server = ? AND engine = ? AND NOT coalesce(opted_out, 0) ORDER BY turn DESC, message",
        (server, engine),
    )
    turns = groupby(rows, key=lambda row: (row["turn"], row["conversation"], row["author"]))
    return [Miss(*turn, "\n".join(row["text"] for row in burst)) for turn, burst in turns]


async def dismiss(db: Database, server: str, turns: Collection[int]) -> None:
    """Take these turns off the list of misses."""
    sql = "DELETE FROM misses WHERE server = ? AND turn IN (SELECT value FROM json_each(?))"
    await db.write(sql, (server, json.dumps(list(turns))))


def _columns(lesson: Lesson) -> tuple[str, str | None, str, str]:
    return lesson.prompt, lesson.tag, lesson.after, "\n".join(lesson.replies)


def _lesson(row: sqlite3.Row) -> Lesson:
    tag = Tag(row["tag"]) if row["tag"] else None
    return Lesson(tuple(row["replies"].split("\n")), row["prompt"], tag, row["after"])
