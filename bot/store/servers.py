"""Servers, each one Discord guild or the terminal's `local`, and their blocklists."""

from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError

STARTER_GROUPS = ("male", "female", "pirate", "bard")


async def ensure(db: Database, server: str) -> None:
    """Create the server, with the starter's groups, unless it exists."""
    if await db.one("SELECT 1 FROM servers WHERE id = ?", (server,)):
        return
    async with db.transaction() as connection:
        await connection.execute("INSERT OR IGNORE INTO servers (id) VALUES (?)", (server,))
        await connection.executemany(
            "INSERT OR IGNORE INTO groups (server, name) VALUES (?, ?)",
            [(server, name) for name in STARTER_GROUPS],
        )


async def revision(db: Database, server: str) -> int:
    return int(await db.value("SELECT revision FROM servers WHERE id = ?", (server,)) or 0)


async def revise(db: Database, server: str) -> None:
    """Have every process reload this server's models and conversations before it next answers."""
    await db.write("UPDATE servers SET revision = revision + 1 WHERE id = ?", (server,))


async def mark_left(db: Database, server: str, now: float) -> None:
    await db.write("UPDATE servers SET left_at = ? WHERE id = ? AND left_at IS NULL", (now, server))


async def mark_present(db: Database, server: str) -> None:
    if await db.one("SELECT 1 FROM servers WHERE id = ? AND (left_at NOT NULL OR NOT on_discord)", (server,)):
        await db.write("UPDATE servers SET left_at = NULL, on_discord = 1 WHERE id = ?", (server,))


async def on_discord(db: Database) -> list[str]:
    """Those that the bot has been in. Any other may be the terminal's alone."""
    return [row["id"] for row in await db.all("SELECT id FROM servers WHERE on_discord")]


async def alert_channel(db: Database, server: str) -> str | None:
    channel: str | None = await db.value("SELECT alert_channel FROM servers WHERE id = ?", (server,))
    return channel


async def set_alert_channel(db: Database, server: str, channel: str | None) -> None:
    await db.write("UPDATE servers SET alert_channel = ? WHERE id = ?", (channel, server))


async def listed(db: Database) -> list[str]:
    return [row["id"] for row in await db.all("SELECT id FROM servers")]


async def present(db: Database) -> list[str]:
    return [row["id"] for row in await db.all("SELECT id FROM servers WHERE left_at IS NULL")]


async def left_before(db: Database, instant: float) -> list[str]:
    return [row["id"] for row in await db.all("SELECT id FROM servers WHERE left_at <= ?", (instant,))]


async def erase(db: Database, server: str) -> None:
    await db.write("DELETE FROM servers WHERE id = ?", (server,))


MAX_PHRASES = 1000


async def blocklist(db: Database, server: str) -> list[str]:
    return [row["phrase"] for row in await db.all("SELECT phrase FROM blocklist WHERE server = ?", (server,))]


async def block(db: Database, server: str, phrase: str) -> None:
    if len(await blocklist(db, server)) >= MAX_PHRASES:
        raise SociolectError(f"The blocklist holds at most {MAX_PHRASES:,} phrases. Remove one first.")
    await db.write("INSERT OR IGNORE INTO blocklist VALUES (?, ?)", (server, _normalise(phrase)))


async def unblock(db: Database, server: str, phrase: str) -> bool:
    sql = "DELETE FROM blocklist WHERE server = ? AND phrase = ?"
    return await db.write(sql, (server, _normalise(phrase))) == 1


def _normalise(phrase: str) -> str:
    return " ".join(phrase.lower().split())
