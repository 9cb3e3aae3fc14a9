"""A server's model versions: adding one whole, going back to an older one, and deleting them."""

import asyncio
import os
from pathlib import Path

from sociolect.bot.folders import Folders, erase
from sociolect.bot.store import versions
from sociolect.bot.store.database import Database
from sociolect.bot.store.versions import Version
from sociolect.engines import SociolectError


class Shelf:
    """The database says which versions exist. A folder is complete before its row, and outlives it."""

    def __init__(self, db: Database, folders: Folders, keep: int) -> None:
        self._db = db
        self._folders = folders
        self._keep = keep

    async def next_number(self, server: str, engine: str) -> int:
        return 1 + max(
            (version.number for version in await versions.listed(self._db, server, engine)), default=0
        )

    async def publish(self, version: Version, unfinished: Path, withdrawals_seen: int) -> None:
        """Move a newly trained version into place and switch to it."""
        await asyncio.to_thread(_move_durably, unfinished, self._folder(version))
        if not await versions.add(self._db, version, withdrawals_seen):
            await asyncio.to_thread(erase, self._folder(version))
            raise SociolectError("Messages were erased during training, so its result was too. Train again.")
        await versions.switch(self._db, version.server, version.engine, version.number)
        await self.prune(version.server, version.engine)

    async def roll_back(self, server: str) -> dict[str, str]:
        """Undo the last training that switched anything, and say what each of its engines is back to."""
        serving = [version for version in await versions.listed(self._db, server) if version.active]
        restored = {}
        for active in serving:
            if active.job == max(version.job for version in serving):
                shelved = await versions.listed(self._db, server, active.engine)
                older = next((v.number for v in shelved if v.number < active.number and not v.tainted), None)
                await versions.switch(self._db, server, active.engine, older)
                await self.prune(server, active.engine)
                restored[active.engine] = "the starter" if older is None else f"version {older}"
        return restored

    async def prune(self, server: str, engine: str) -> None:
        """Keep the active version and the newest spares, but no spare that knew withdrawn messages."""
        shelved = await versions.listed(self._db, server, engine)
        spare = [version for version in shelved if not (version.active or version.tainted)][: self._keep - 1]
        for version in shelved:
            if not version.active and version not in spare:
                # Files first: should this be cut short, a tainted row brings it back to finish.
                await asyncio.to_thread(erase, self._folder(version))
                await versions.delete(self._db, version)

    async def sweep(self, server: str, engine: str) -> None:
        """Delete folders that a crash left without a row. Only while no version is being published."""
        known = {self._folder(version) for version in await versions.listed(self._db, server, engine)}
        found = await asyncio.to_thread(lambda: set(self._folders.versions(server, engine).glob("*")))
        for folder in (found - known) | {self._folders.unfinished(server)}:
            await asyncio.to_thread(erase, folder)

    def _folder(self, version: Version) -> Path:
        return self._folders.version(version.server, version.engine, version.number)


def _move_durably(source: Path, target: Path) -> None:
    for path in (*source.rglob("*"), source):
        path.chmod(0o700 if path.is_dir() else 0o600)
        _sync(path)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    source.rename(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
