"""A channel's engine and settings."""

from dataclasses import dataclass, fields
from typing import TypedDict, Unpack

from sociolect.bot.store.database import Database

_IN_DISCORD = "id NOT GLOB '*[^0-9]*'"  # the terminal's channel is not a number


@dataclass(frozen=True, slots=True)
class Channel:
    engine: str | None = None  # None is off: nothing is logged or answered
    style: str | None = None  # for members who have chosen none
    strength: float = 1.0
    chime_in: float = 0.0  # the chance of answering a message not meant for the bot
    cues: bool = True
    speak_first: bool = False
    muted_until: float = 0.0


class Changes(TypedDict, total=False):
    engine: str | None
    style: str | None
    strength: float
    chime_in: float
    cues: bool
    speak_first: bool
    muted_until: float


async def get(db: Database, server: str, channel: str) -> Channel:
    columns = ", ".join(field.name for field in fields(Channel))
    row = await db.one(f"SELECT {columns} FROM channels WHERE server = ? AND id = ?", (server, channel))
    return Channel(*row) if row else Channel()


async def update(db: Database, server: str, channel: str, **changes: Unpack[Changes]) -> None:
    async with db.transaction() as connection:
        await connection.execute(
            "INSERT OR IGNORE INTO channels (server, id) VALUES (?, ?)", (server, channel)
        )
        for column, value in changes.items():
            sql = f"UPDATE channels SET {column} = ? WHERE server = ? AND id = ?"
            await connection.execute(sql, (value, server, channel))


async def speaking_first(db: Database, server: str) -> list[str]:
    sql = "SELECT id FROM channels WHERE server = ? AND speak_first AND engine IS NOT NULL"
    return [row["id"] for row in await db.all(sql, (server,))]


async def engines_in_use(db: Database) -> list[tuple[str, str]]:
    """Each Discord server with each engine that it uses."""
    sql = f"SELECT DISTINCT server, engine FROM channels WHERE engine IS NOT NULL AND {_IN_DISCORD}"
    return [(server, engine) for server, engine in await db.all(sql)]


async def engines_of(db: Database, server: str) -> set[str]:
    sql = "SELECT engine FROM channels WHERE server = ? AND engine IS NOT NULL"
    return {row["engine"] for row in await db.all(sql, (server,))}
