"""Words and phrases that a server's admins never want the bot to post."""

from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError

MAX_PHRASES = 1000


async def phrases(db: Database, server: str) -> list[str]:
    return [row["phrase"] for row in await db.all("SELECT phrase FROM blocklist WHERE server = ?", (server,))]


async def add(db: Database, server: str, phrase: str) -> None:
    if len(await phrases(db, server)) >= MAX_PHRASES:
        raise SociolectError(f"The blocklist holds at most {MAX_PHRASES:,} phrases. Remove one first.")
    await db.write("INSERT OR IGNORE INTO blocklist VALUES (?, ?)", (server, _normalise(phrase)))


async def remove(db: Database, server: str, phrase: str) -> bool:
    sql = "DELETE FROM blocklist WHERE server = ? AND phrase = ?"
    return await db.write(sql, (server, _normalise(phrase))) == 1


def _normalise(phrase: str) -> str:
    return " ".join(phrase.lower().split())
