"""Groups: a server's named styles, the names that they speak under, and which posts were theirs."""

import json
import string
import time
import unicodedata
from dataclasses import dataclass

import aiosqlite

from sociolect.bot.store.database import Database
from sociolect.bot.store.people import fold
from sociolect.engines import SociolectError

MAX_NAME = 100  # Discord's limit on a command's choice
PERMANENT = ("male", "female")
DEFAULT = "default"  # typed in place of a group, to have none

_PERSONAS = """
    SELECT name, owner NOT NULL,
        (SELECT author_name FROM messages WHERE server = ?1 AND author = owner ORDER BY key DESC LIMIT 1)
    FROM groups WHERE server = ?1 AND {} AND NOT EXISTS
        (SELECT 1 FROM members WHERE server = ?1 AND id IN (owner, member) AND opted_out)
    ORDER BY name
"""


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    owner: str | None  # the author whose own voice this is


@dataclass(frozen=True, slots=True)
class Persona:
    """A group as a speaker. One whose person has opted out has none."""

    group: str
    name: str
    is_person: bool


def normalise(name: str) -> str:
    """The stored form of a name, so that `Male` and ` male` are one group."""
    normal = " ".join(unicodedata.normalize("NFKC", name).lower().split())
    if not 1 <= len(normal) <= MAX_NAME:
        raise SociolectError(f"A group's name needs 1 to {MAX_NAME} characters.")
    return normal


async def listed(db: Database, server: str) -> list[Group]:
    rows = await db.all("SELECT name, owner FROM groups WHERE server = ? ORDER BY name", (server,))
    return [Group(*row) for row in rows]


async def find(db: Database, server: str, name: str) -> Group:
    """The group of that name, or an error that lists the server's groups."""
    name, known = normalise(name), await listed(db, server)
    for group in known:
        if group.name == name:
            return group
    names = ", ".join(group.name for group in known[:40]) + (", …" if len(known) > 40 else "")
    raise SociolectError(f"There is no group called “{name}”. Choose from: {names}.")


async def choose(db: Database, server: str, name: str) -> str | None:
    """The name of an existing group, or None for `default`."""
    return None if normalise(name) == DEFAULT else (await find(db, server, name)).name


async def add(db: Database, server: str, name: str, owner: str | None = None) -> bool:
    """False if the name is taken."""
    name = normalise(name)
    sql = "INSERT OR IGNORE INTO groups (server, name, owner) VALUES (?, ?, ?)"
    return name != DEFAULT and await db.write(sql, (server, name, owner)) == 1


async def remove(db: Database, server: str, name: str) -> None:
    if name in PERMANENT:
        raise SociolectError(f"“{name}” exists on every server and can't be removed.")
    async with db.transaction() as connection:
        await drop(connection, server, name)


async def drop(connection: aiosqlite.Connection, server: str, *names: str) -> None:
    """Within a transaction, delete groups and every choice of them. Their messages stay, unlabelled."""
    for sql in (
        "DELETE FROM groups WHERE server = ? AND name",
        "UPDATE channels SET style = NULL WHERE server = ? AND style",
        "UPDATE members SET style = NULL WHERE server = ? AND style",
        "UPDATE members SET teaches = NULL WHERE server = ? AND teaches",
        "UPDATE messages SET group_name = NULL WHERE server = ? AND group_name",
    ):
        await connection.execute(f"{sql} IN (SELECT value FROM json_each(?))", (server, json.dumps(names)))


async def description(db: Database, server: str, name: str) -> str:
    return (
        await db.value("SELECT description FROM groups WHERE server = ? AND name = ?", (server, name)) or ""
    )


async def describe(db: Database, server: str, name: str, text: str) -> None:
    await db.write("UPDATE groups SET description = ? WHERE server = ? AND name = ?", (text, server, name))


async def link_of(db: Database, server: str, name: str) -> tuple[str | None, str | None]:
    """The member whose imported voice this is, and the one who has yet to accept that it is."""
    row = await db.one("SELECT member, invited FROM groups WHERE server = ? AND name = ?", (server, name))
    return (row["member"], row["invited"]) if row else (None, None)


async def invite(db: Database, server: str, name: str, member: str | None) -> None:
    await db.write("UPDATE groups SET invited = ? WHERE server = ? AND name = ?", (member, server, name))


async def invitations(db: Database, server: str, member: str) -> list[str]:
    sql = "SELECT name FROM groups WHERE server = ? AND invited = ? ORDER BY name"
    return [name for (name,) in await db.all(sql, (server, member))]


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
