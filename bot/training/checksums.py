"""Tells a version that is as it was trained from one that the disk, a copy or a crash has damaged."""

import hashlib
from pathlib import Path

from sociolect.engines import SociolectError

_FILE = "SHA256SUMS"  # as `sha256sum --check` reads it


def seal(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = [f"{_digest(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    (folder / _FILE).write_text("".join(lines), "utf-8")


def is_intact(folder: Path) -> bool:
    try:
        sums = [line.split("  ", 1) for line in (folder / _FILE).read_text("utf-8").splitlines()]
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
