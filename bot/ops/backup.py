"""Copies of the data folder as it was at one instant: a backup, or some shards for another machine."""

import asyncio
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.folders import Folders, erase, move_durably
from sociolect.bot.ops.shards import Shards, running
from sociolect.bot.store import servers
from sociolect.bot.store.database import BUSY_SECONDS, Database, explained
from sociolect.bot.training.version_store import is_intact
from sociolect.engines import SociolectError

VersionKey = tuple[str, str, int]  # server, engine and number

_ACTIVE = "SELECT server, engine, number FROM versions WHERE active"
_FAILED = "No backup was made."


@dataclass(frozen=True, slots=True)
class Backup:
    messages: int
    versions: int
    damaged: list[VersionKey]  # and so left out


def back_up(data: Folders, target: Path) -> Backup:
    """`target` appears whole or not at all, and is a data folder itself. Nothing in `data` is changed."""
    if not data.database.is_file():
        raise SociolectError(f"There is no data in {data.root}. Check data_dir, or give --config.")
    if target.exists():
        raise SociolectError(f"{target} exists already. Name a new folder.")
    if target.resolve().is_relative_to(data.root.resolve()):
        raise SociolectError(f"A backup can't go inside the data folder, {data.root}.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            explained(_FAILED),
            tempfile.TemporaryDirectory(prefix=f"{target.name}.partial-", dir=target.parent) as scratch,
        ):
            copy = Folders(Path(scratch, "data"))
            while (backup := _copy(data, copy)) is None:
                erase(copy.root)
            move_durably(copy.root, target)
    except OSError as error:
        raise SociolectError(f"{_FAILED} {target} can't be written: {error.strerror or error}.") from error
    return backup


def _copy(data: Folders, copy: Folders) -> Backup | None:
    """None if an active version was replaced and deleted while it was being copied."""
    copy.root.mkdir()
    with closing(sqlite3.connect(data.database, timeout=BUSY_SECONDS)) as live:
        live.execute("VACUUM INTO ?", (str(copy.database),))  # one snapshot, with no deleted row in it
        with closing(sqlite3.connect(copy.database)) as snapshot, snapshot:
            listed = snapshot.execute("SELECT server, engine, number FROM versions").fetchall()
            failed = [key for key in listed if not _copy_version(data.version(*key), copy.version(*key))]
            if set(failed) & (set(snapshot.execute(_ACTIVE)) - set(live.execute(_ACTIVE))):
                return None
            snapshot.executemany("DELETE FROM versions WHERE (server, engine, number) = (?, ?, ?)", failed)
            [(messages,)] = snapshot.execute("SELECT count(*) FROM messages")
        kept = set(live.execute("SELECT server, engine, number FROM versions"))
    return Backup(messages, len(listed) - len(failed), [key for key in failed if key in kept])


def _copy_version(source: Path, target: Path) -> bool:
    with suppress(FileNotFoundError):  # pruned meanwhile
        for path in [path for path in source.rglob("*") if path.is_file()]:
            (target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / path.relative_to(source))
    if not (intact := is_intact(target)):
        erase(target)
    return intact


async def split(data: Folders, target: Path, shards: Shards) -> int:
    """Count the servers copied. Nothing in `data` is changed."""
    if await asyncio.to_thread(running, data.root):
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
        await db.rewrite()
        return len(await servers.listed(db))
    finally:
        await db.close()
