"""Groups: a server's named styles."""

import json
import unicodedata
from dataclasses import dataclass

import aiosqlite

from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError

MAX_NAME = 100  # Discord's limit on a command's choice
PERMANENT = ("male", "female")
DEFAULT = "default"  # typed in place of a group, to have none


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    owner: str | None  # the author whose own voice this is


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
