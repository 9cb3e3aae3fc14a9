"""A server's model versions on disk: adding one whole, checking it, going back to an older one, pruning."""

import asyncio
import hashlib
from pathlib import Path

from sociolect.bot.folders import Folders, erase, move_durably
from sociolect.bot.store import versions
from sociolect.bot.store.database import Database
from sociolect.bot.store.versions import Version
from sociolect.engines import SociolectError

_CHECKSUMS = "SHA256SUMS"  # as `sha256sum --check` reads it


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
        await self._drop_rolled_back(version.server, version.engine)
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
                await self._delete(version)

    async def sweep(self) -> None:
        """Delete the folders that a crash left without a row, for any server. Needs the training lock."""
        for (server,) in await self._db.all("SELECT id FROM servers"):
            known = {self._folder(version) for version in await versions.listed(self._db, server)}
            await asyncio.to_thread(self._erase_strays, server, known)

    def _erase_strays(self, server: str, known: set[Path]) -> None:
        found = {folder for folder in self._folders.server(server).glob("versions/*/*") if folder.is_dir()}
        for folder in (found - known) | {self._folders.unfinished(server)}:
            erase(folder)

    async def _drop_rolled_back(self, server: str, engine: str) -> None:
        """Or undoing the next version would return to one that the admin had rejected."""
        for version in await versions.listed(self._db, server, engine):
            if version.active:
                break
            await self._delete(version)

    async def _delete(self, version: Version) -> None:
        # Files first: should this be cut short, a tainted row brings it back to finish.
        await asyncio.to_thread(erase, self._folder(version))
        await versions.delete(self._db, version)

    async def _before(self, active: Version) -> int | None:
        for version in await versions.listed(self._db, active.server, active.engine):
            if version.number < active.number and await self.is_sound(version):
                return version.number
        return None

    def _folder(self, version: Version) -> Path:
        return self._folders.version(version.server, version.engine, version.number)


def seal(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = [f"{_digest(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    (folder / _CHECKSUMS).write_text("".join(lines), "utf-8")


def is_intact(folder: Path) -> bool:
    """Whether a version is as it was trained, undamaged by the disk, a copy or a crash."""
    try:
        sums = [line.split("  ", 1) for line in (folder / _CHECKSUMS).read_text("utf-8").splitlines()]
        return bool(sums) and all(_digest(folder / name) == digest for digest, name in sums)
    except (OSError, ValueError):
        return False


def verify(folder: Path) -> None:
    if not is_intact(folder):
        raise SociolectError(
            f"Version {folder.name} of {folder.parent.name} is damaged: its files are not as they were "
            "trained. No messages are lost. Train again to replace it, or roll back."
        )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
