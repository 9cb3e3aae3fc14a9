"""Who speaks: the name that a voice goes by, and which of the bot's posts were in which voice."""

import json
import string
import time
from collections.abc import Collection
from dataclasses import dataclass

from sociolect.bot.message import Message
from sociolect.bot.store.database import Database
from sociolect.bot.store.messages import SELECT
from sociolect.bot.store.people import fold

_PERSONAS = """
    SELECT name, owner NOT NULL,
        (SELECT author_name FROM messages WHERE server = ?1 AND author = owner ORDER BY key DESC LIMIT 1)
    FROM groups WHERE server = ?1 AND {} AND NOT EXISTS
        (SELECT 1 FROM members WHERE server = ?1 AND id IN (owner, member) AND opted_out)
    ORDER BY name
"""


@dataclass(frozen=True, slots=True)
class Persona:
    """A group as a speaker. One whose person has opted out has none."""

    group: str
    name: str
    is_person: bool


async def persona(db: Database, server: str, group: str) -> Persona | None:
    row = await db.one(_PERSONAS.format("name = ?2"), (server, group))
    return _persona(*row) if row else None


async def personas(db: Database, server: str) -> list[Persona]:
    return [_persona(*row) for row in await db.all(_PERSONAS.format("TRUE"), (server,))]


def _persona(group: str, is_person: int, written: str | None) -> Persona:
    """Groups are named in lower case, so the person's own spelling is preferred."""
    name = written if written and fold(written) == fold(group) else string.capwords(group)
    return Persona(group, name, bool(is_person))


async def note_post(db: Database, server: str, id: str, group: str) -> None:
    await db.write(
        "INSERT OR IGNORE INTO voice_posts SELECT server, ?, name, ?"
        " FROM groups WHERE server = ? AND name = ?",
        (id, time.time(), server, group),
    )


async def of_post(db: Database, server: str, id: str) -> str | None:
    sql = "SELECT group_name FROM voice_posts WHERE server = ? AND id = ?"
    group: str | None = await db.value(sql, (server, id))
    return group


async def expire_posts(db: Database, before: float) -> None:
    if await db.one("SELECT 1 FROM voice_posts WHERE at < ? LIMIT 1", (before,)):
        await db.write("DELETE FROM voice_posts WHERE at < ?", (before,))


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
