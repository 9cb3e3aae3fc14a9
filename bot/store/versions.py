"""A server's model versions, and the jobs that trained them. Their files are `training`'s business."""

from dataclasses import astuple, dataclass

from aiosqlite import Connection

from sociolect.bot.store.database import Database

_COLUMNS = "server, engine, number, job, backbone, last_key, used_logs, active, tainted"
_SELECT = f"SELECT {_COLUMNS} FROM versions"


@dataclass(frozen=True, slots=True)
class Version:
    server: str
    engine: str
    number: int
    job: int
    backbone: str | None
    last_key: int
    used_logs: bool
    active: bool = False
    tainted: bool = False


async def listed(db: Database, server: str, engine: str | None = None) -> list[Version]:
    """Of one engine or of all, newest first."""
    sql = f"{_SELECT} WHERE server = ? AND engine = coalesce(?, engine) ORDER BY number DESC"
    rows = await db.all(sql, (server, engine))
    return [Version(*row) for row in rows]


async def active(db: Database, server: str, engine: str) -> Version | None:
    row = await db.one(f"{_SELECT} WHERE server = ? AND engine = ? AND active", (server, engine))
    return Version(*row) if row else None


async def tainted(db: Database) -> list[Version]:
    return [Version(*row) for row in await db.all(f"{_SELECT} WHERE tainted")]


async def withdrawals(db: Database, server: str) -> int:
    return int(await db.value("SELECT withdrawals FROM servers WHERE id = ?", (server,)) or 0)


async def add(db: Database, version: Version, withdrawals_seen: int) -> bool:
    """Record a version and switch to it, unless messages were taken back while it was being trained."""
    async with db.transaction() as connection:
        added = await connection.execute(
            f"INSERT INTO versions ({_COLUMNS})"
            " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9 FROM servers WHERE id = ?1 AND withdrawals = ?10",
            (*astuple(version), withdrawals_seen),
        )
        if added.rowcount:
            await _switch(connection, version.server, version.engine, version.number)
    return added.rowcount == 1


async def switch(db: Database, server: str, engine: str, number: int | None) -> None:
    """Make one version answer, or the starter for None, in a single step that every process sees."""
    async with db.transaction() as connection:
        await _switch(connection, server, engine, number)


async def _switch(connection: Connection, server: str, engine: str, number: int | None) -> None:
    await connection.execute(
        "UPDATE versions SET active = 0 WHERE server = ? AND engine = ?", (server, engine)
    )
    await connection.execute(
        "UPDATE versions SET active = 1 WHERE server = ? AND engine = ? AND number = ?",
        (server, engine, number),
    )
    await connection.execute("UPDATE servers SET revision = revision + 1 WHERE id = ?", (server,))


async def begin_reading(db: Database, server: str, use_logs: bool) -> int:
    """The key of the newest message, which a job is about to read up to."""
    async with db.transaction() as connection:
        [(key,)] = await connection.execute_fetchall("SELECT coalesce(max(key), 0) FROM messages")
        await connection.execute(
            "UPDATE servers SET read_key = max(read_key, ?1), logs_read_key = max(logs_read_key, ?1 * ?2)"
            " WHERE id = ?3",
            (key, use_logs, server),
        )
    return int(key)


async def taint(db: Database, server: str, first_key: int | None, discord_only: bool) -> bool:
    """Mark the versions that may have learnt from withdrawn messages, the oldest of which had this key.

    False if no training, finished or not, has read any of them.
    """
    async with db.transaction() as connection:
        tainted = await connection.execute(
            "UPDATE versions SET tainted = 1 WHERE server = ? AND last_key >= ? AND (used_logs OR NOT ?)",
            (server, first_key, discord_only),
        )
        read = await connection.execute(
            "UPDATE servers SET withdrawals = withdrawals + 1"
            " WHERE id = ? AND iif(?, logs_read_key, read_key) >= ?",
            (server, discord_only, first_key),
        )
    return bool(read.rowcount or tainted.rowcount)


async def delete(db: Database, version: Version) -> None:
    await db.write(
        "DELETE FROM versions WHERE server = ? AND engine = ? AND number = ? AND NOT active",
        (version.server, version.engine, version.number),
    )


_JOBS = "SELECT key, server, admin, channel, started_at, last_key, summary FROM jobs"


@dataclass(frozen=True, slots=True)
class JobRecord:
    key: int
    server: str
    admin: str | None
    channel: str | None
    started_at: float
    last_key: int
    summary: str | None


async def begin_job(db: Database, server: str, admin: str | None, channel: str | None, now: float) -> int:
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


async def end_job(db: Database, key: int, summary: str) -> None:
    await db.write("UPDATE jobs SET summary = ? WHERE key = ?", (summary, key))


async def latest_job(db: Database, server: str) -> JobRecord | None:
    row = await db.one(f"{_JOBS} WHERE server = ? ORDER BY key DESC LIMIT 1", (server,))
    return JobRecord(*row) if row else None


async def awaited_jobs(db: Database) -> list[JobRecord]:
    """Unfinished jobs that an admin is waiting to hear of."""
    return [JobRecord(*row) for row in await db.all(f"{_JOBS} WHERE summary IS NULL AND admin IS NOT NULL")]
