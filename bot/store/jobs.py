"""The record of training jobs."""

from dataclasses import dataclass

from sociolect.bot.store.database import Database

_SELECT = "SELECT key, server, admin, channel, started_at, last_key, summary FROM jobs"


@dataclass(frozen=True, slots=True)
class JobRecord:
    key: int
    server: str
    admin: str | None
    channel: str | None
    started_at: float
    last_key: int
    summary: str | None


async def begin(db: Database, server: str, admin: str | None, channel: str | None, now: float) -> int:
    async with db.transaction() as connection:
        await connection.execute(
            "DELETE FROM jobs WHERE server = ? AND (summary IS NOT NULL OR admin IS NULL)", (server,)
        )
        [(key,)] = await connection.execute_fetchall(
            "INSERT INTO jobs (server, admin, channel, started_at, last_key)"
            " SELECT ?, ?, ?, ?, coalesce(max(key), 0) FROM messages RETURNING key",
            (server, admin, channel, now),
        )
    return int(key)


async def end(db: Database, key: int, summary: str) -> None:
    await db.write("UPDATE jobs SET summary = ? WHERE key = ?", (summary, key))


async def latest(db: Database, server: str) -> JobRecord | None:
    row = await db.one(f"{_SELECT} WHERE server = ? ORDER BY key DESC LIMIT 1", (server,))
    return JobRecord(*row) if row else None


async def awaited(db: Database) -> list[JobRecord]:
    """Unfinished jobs that an admin is waiting to hear of."""
    return [JobRecord(*row) for row in await db.all(f"{_SELECT} WHERE summary IS NULL AND admin IS NOT NULL")]
