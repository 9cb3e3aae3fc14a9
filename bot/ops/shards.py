"""Which servers a process serves. Each bot locks its shards, and keeps a note of how it is doing.

The system frees a lock however its process ends, so a crash leaves nothing to clear away.
"""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, ValidationError

from sociolect.bot.chat.scheduler import Activity
from sociolect.engines import SociolectError


@dataclass(frozen=True, slots=True)
class Shards:
    count: int = 1
    ids: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if not all(0 <= id < self.count for id in self.ids):
            raise SociolectError(
                f"With a shard count of {self.count}, the ids run from 0 to {self.count - 1}."
            )

    def __str__(self) -> str:
        return f"shard{'s' if len(self.ids) > 1 else ''} {', '.join(map(str, self.ids))} of {self.count}"

    def own(self, server: str) -> bool:
        """The terminal's servers go with shard 0."""
        return ((int(server) >> 22) % self.count if server.isdecimal() else 0) in self.ids


UNSHARDED = Shards()


_FOLDER = "processes"
_PATIENCE = 1.0  # another process may be holding a lock just to see that it is free


class Note(BaseModel):
    pid: int
    release: str
    shards: Shards
    started_at: float
    servers: int
    models: int  # loaded
    unlogged: int  # events waiting to be written
    activity: Activity


class ShardLock:
    """One process's hold on its shards. Every method blocks."""

    def __init__(self, data: Path, shards: Shards) -> None:
        self.shards = shards
        folder = data / _FOLDER
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        paths = [folder / f"{id}-of-{shards.count}.lock" for id in shards.ids]
        self._note = paths[0].with_suffix(".json")
        self._written: Note | None = None
        with ExitStack() as held:
            try:
                for path in paths:
                    held.enter_context(_lock(path).acquire(_PATIENCE))
                # Under another count, any shard may have some of the same servers.
                for path in set(folder.glob("*.lock")) - set(folder.glob(f"*-of-{shards.count}.lock")):
                    with _lock(path).acquire(_PATIENCE):
                        pass
            except Timeout:
                raise SociolectError(_occupied(data)) from None
            for path in paths:
                path.with_suffix(".json").unlink(missing_ok=True)
            self._held = held.pop_all()

    def write(self, note: Note) -> None:
        if note != self._written:
            with suppress(OSError):  # a full disk is reported by whatever matters more
                unfinished = self._note.with_suffix(".tmp")
                unfinished.touch(mode=0o600)
                unfinished.write_text(note.model_dump_json())
                unfinished.replace(self._note)
                self._written = note

    def leave(self) -> None:
        self._note.unlink(missing_ok=True)
        self._held.close()


def running(data: Path) -> list[Note]:
    notes = []
    for path in sorted((data / _FOLDER).glob("*.json")):
        with suppress(FileNotFoundError, ValidationError):  # it has just stopped, or is of another release
            if _is_held(path.with_suffix(".lock")):
                notes.append(Note.model_validate_json(path.read_bytes()))
    return notes


def _occupied(data: Path) -> str:
    others = "; ".join(f"process {note.pid}, {note.shards}" for note in running(data))
    return (
        f"Another Sociolect is already running on {data}{f' ({others})' if others else ''}. Stop it first, "
        "or give this one another data_dir, or other shard ids under the same count."
    )


def _lock(path: Path) -> BaseFileLock:
    # One for the whole process, so that a host may load the extension anew before the old one is gone.
    return FileLock(path.absolute(), mode=0o600, thread_local=False, is_singleton=True)


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(0):
            return False
    except Timeout:
        return True
