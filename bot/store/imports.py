"""Imports: what each one added."""

from dataclasses import dataclass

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


OF_IMPORT = "key BETWEEN :first_key AND :last_key AND import_key = :key"


async def listed(db: Database, server: str) -> list[Import]:
    found = []
    for row in await db.all("SELECT * FROM imports WHERE server = ? ORDER BY key", (server,)):
        authors = await db.all(
            "SELECT author_name, count(*),"
            " substr(min(time), 1, 10) AS first, substr(max(time), 1, 10) AS last"
            f" FROM messages WHERE {OF_IMPORT} GROUP BY author ORDER BY count(*) DESC",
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
        f"SELECT 1 FROM messages WHERE {OF_IMPORT} AND source != 'discord' LIMIT 1", dict(row)
    )
    return Extent(key, row["first_key"], row["last_key"], discord_only=other is None)


async def latest_texts(db: Database, server: str, key: int, limit: int) -> list[str]:
    """Those that an import stored last."""
    row = await db.one("SELECT * FROM imports WHERE server = ? AND key = ?", (server, key))
    query = f"SELECT text FROM messages WHERE {OF_IMPORT} ORDER BY key DESC LIMIT :limit"
    return [text for (text,) in await db.all(query, dict(row) | {"limit": limit})] if row else []
