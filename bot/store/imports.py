"""Imports: what each one added, and taking it back."""

from dataclasses import asdict, dataclass

from sociolect.bot.store import groups
from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError


@dataclass(frozen=True, slots=True)
class Import:
    key: int
    created_at: float
    formats: str
    people: list[tuple[str, int]]  # with how many of their messages remain, most first
    first_day: str | None
    last_day: str | None

    @property
    def messages(self) -> int:
        return sum(count for _, count in self.people)


@dataclass(frozen=True, slots=True)
class Extent:
    """Where an import's messages lie."""

    key: int
    first_key: int
    last_key: int
    discord_only: bool


@dataclass(frozen=True, slots=True)
class Undone:
    messages: int
    voices: list[str]


_OF_IMPORT = "key BETWEEN :first_key AND :last_key AND import_key = :key"


async def listed(db: Database, server: str) -> list[Import]:
    found = []
    for row in await db.all("SELECT * FROM imports WHERE server = ? ORDER BY key", (server,)):
        authors = await db.all(
            "SELECT author_name, count(*),"
            " substr(min(time), 1, 10) AS first, substr(max(time), 1, 10) AS last"
            f" FROM messages WHERE {_OF_IMPORT} GROUP BY author ORDER BY count(*) DESC",
            dict(row),
        )
        days = [author[end] for author in authors for end in ("first", "last") if author[end]]
        people = [(author[0], author[1]) for author in authors]
        span = min(days, default=None), max(days, default=None)
        found.append(Import(row["key"], row["created_at"], row["formats"], people, *span))
    return found


async def extent(db: Database, server: str, key: int) -> Extent:
    # The key goes in as text, since SQLite takes no integer beyond 64 bits.
    row = await db.one("SELECT * FROM imports WHERE server = ? AND key = ?", (server, str(key)))
    if row is None:
        raise SociolectError(
            f"This server has no import number {key}. List the imports to see their numbers."
        )
    other = await db.one(
        f"SELECT 1 FROM messages WHERE {_OF_IMPORT} AND source != 'discord' LIMIT 1", dict(row)
    )
    return Extent(key, row["first_key"], row["last_key"], discord_only=other is None)


async def delete(db: Database, server: str, extent: Extent) -> Undone:
    """Delete an import's messages, and the voices of the people who are left with none."""
    async with db.transaction() as connection:
        await connection.execute("DELETE FROM imports WHERE key = ?", (extent.key,))
        deleted = await connection.execute(f"DELETE FROM messages WHERE {_OF_IMPORT}", asdict(extent))
        silent = await connection.execute_fetchall(
            """
            SELECT name FROM groups WHERE server = ?1 AND owner NOT NULL
              AND NOT EXISTS (SELECT 1 FROM messages WHERE server = ?1 AND author = owner)
              AND NOT EXISTS (SELECT 1 FROM members WHERE server = ?1 AND id = owner AND teaches = name)
            """,
            (server,),
        )
        voices = [row["name"] for row in silent]
        for voice in voices:
            await groups.drop(connection, server, voice)
    return Undone(deleted.rowcount, voices)
