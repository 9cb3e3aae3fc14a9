"""Copying some shards' servers to a data folder of their own, to be served from another machine."""

import asyncio
from pathlib import Path

from sociolect.bot.folders import Folders, erase
from sociolect.bot.ops import processes
from sociolect.bot.ops.backup import back_up
from sociolect.bot.ops.shards import Shards
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError


async def split(data: Folders, target: Path, shards: Shards) -> int:
    """Count the servers copied. Nothing in `data` is changed."""
    if await asyncio.to_thread(processes.running, data.root):
        raise SociolectError(
            "Stop the bot first, or the copy would lack what it logs and erases from now on."
        )
    await asyncio.to_thread(back_up, data, target)
    try:
        return await _keep_only(Folders(target), shards)
    except BaseException:
        erase(target)
        raise


async def _keep_only(copy: Folders, shards: Shards) -> int:
    db = await Database.open(copy.database)
    try:
        for server in await servers.listed(db):
            if not shards.own(server):
                await asyncio.to_thread(erase, copy.server(server))
                await servers.erase(db, server)
        await db.scrub()
        return len(await servers.listed(db))
    finally:
        await db.close()
