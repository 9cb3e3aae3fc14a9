"""A server's model versions: adding one whole, going back to an older one, and deleting them."""

import asyncio
from pathlib import Path

from sociolect.bot.folders import Folders, erase, move_durably
from sociolect.bot.store import versions
from sociolect.bot.store.database import Database
from sociolect.bot.store.versions import Version
from sociolect.bot.training.checksums import is_intact, seal
from sociolect.engines import SociolectError


class VersionStore:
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
        await asyncio.to_thread(seal, unfinished)
        await asyncio.to_thread(move_durably, unfinished, self._folder(version))
        if not await versions.add(self._db, version, withdrawals_seen):
            await asyncio.to_thread(erase, self._folder(version))
            raise SociolectError("Messages were erased during training, so its result was too. Train again.")
        await self.prune(version.server, version.engine)

    async def roll_back(self, server: str) -> dict[str, str]:
        """Undo the last training that switched anything, and say what each of its engines is back to."""
        serving = [version for version in await versions.listed(self._db, server) if version.active]
        restored = {}
        for active in serving:
            if active.job == max(version.job for version in serving):
                older = await self._before(active)
                await versions.switch(self._db, server, active.engine, older)
                await self.prune(server, active.engine)
                restored[active.engine] = "the starter" if older is None else f"version {older}"
        return restored

    async def is_sound(self, version: Version) -> bool:
        """Whether it may be kept: it is undamaged, and knows no withdrawn message."""
        return not version.tainted and await asyncio.to_thread(is_intact, self._folder(version))

    async def prune(self, server: str, engine: str) -> None:
        """Keep the active version and the newest spares, but no spare that knew withdrawn messages."""
        shelved = await versions.listed(self._db, server, engine)
        spare = [version for version in shelved if not (version.active or version.tainted)][: self._keep - 1]
        for version in shelved:
            if not version.active and version not in spare:
                # Files first: should this be cut short, a tainted row brings it back to finish.
                await asyncio.to_thread(erase, self._folder(version))
                await versions.delete(self._db, version)

    async def sweep(self) -> None:
        """Delete the folders that a crash left without a row, for any server. Needs the training lock."""
        for (server,) in await self._db.all("SELECT id FROM servers"):
            known = {self._folder(version) for version in await versions.listed(self._db, server)}
            await asyncio.to_thread(self._erase_strays, server, known)

    def _erase_strays(self, server: str, known: set[Path]) -> None:
        found = {folder for folder in self._folders.server(server).glob("versions/*/*") if folder.is_dir()}
        for folder in (found - known) | {self._folders.unfinished(server)}:
            erase(folder)

    async def _before(self, active: Version) -> int | None:
        for version in await versions.listed(self._db, active.server, active.engine):
            if version.number < active.number and await self.is_sound(version):
                return version.number
        return None

    def _folder(self, version: Version) -> Path:
        return self._folders.version(version.server, version.engine, version.number)
