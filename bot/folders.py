"""Where things are in the data folder, and how its folders come and go."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from sociolect.engines import SociolectError


def check_server_id(server: str) -> str:
    """Server ids name folders, so they hold nothing that a path would read."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", server):
        raise SociolectError(f"{server!r} is not a server id. Use a Discord server's number, or `local`.")
    return server


def erase(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def move_durably(source: Path, target: Path) -> None:
    """Whatever happens meanwhile, `target` is then either absent or whole, and is its owner's alone."""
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


@dataclass(frozen=True, slots=True)
class Folders:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "sociolect.db"

    @property
    def training_lock(self) -> Path:
        return self.root / "training.lock"

    @property
    def withdrawals(self) -> Path:
        """Holds an empty file for each server whose deleted messages may have left traces."""
        return self.root / "withdrawals"

    @property
    def rewrite_due(self) -> Path:
        """An empty file, there from an erasure until the database has been rewritten."""
        return self.root / "rewrite-due"

    def shared(self, engine: str) -> Path:
        return self.root / "engines" / engine

    def server(self, server: str) -> Path:
        return self.root / "servers" / check_server_id(server)

    def caches(self, server: str) -> Path:
        return self.server(server) / "cache"

    def cache(self, server: str, engine: str) -> Path:
        return self.caches(server) / engine

    def versions(self, server: str, engine: str) -> Path:
        return self.server(server) / "versions" / engine

    def version(self, server: str, engine: str, number: int) -> Path:
        return self.versions(server, engine) / str(number)

    def unfinished(self, server: str) -> Path:
        """Where a version is written. Only one is trained at a time."""
        return self.server(server) / "unfinished"
