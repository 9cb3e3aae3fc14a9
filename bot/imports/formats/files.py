"""A file as a format sees it, whether it lies on disk or in an archive."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar, cast

from sociolect.bot.imports.formats import limits
from sociolect.engines import SociolectError

T = TypeVar("T")

_HEAD_BYTES = 256 * 1024


class Content(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]


@dataclass
class Tree:
    """A folder or a zip, in which a format can look for a file's companions."""

    name: str
    members: Mapping[PurePosixPath, Content]
    _loaded: dict[tuple[PurePosixPath, object], Any] = field(default_factory=dict)

    def file(self, path: PurePosixPath) -> "File":
        return File(f"{self.name}/{path}", path, *self.members[path], self)

    def load(self, path: PurePosixPath, parse: "Callable[[File], T]") -> T | None:
        """Parse a companion once, however many files ask for it."""
        if path not in self.members:
            return None
        if (path, parse) not in self._loaded:
            try:
                self._loaded[path, parse] = parse(self.file(path))
            except SociolectError as error:
                raise SociolectError(f"it needs {path}, but {error}") from error
        return cast(T, self._loaded[path, parse])

    def named(self, name: str) -> list[PurePosixPath]:
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[PurePosixPath]]:
        paths: dict[str, list[PurePosixPath]] = {}
        for path in self.members:
            paths.setdefault(path.name, []).append(path)
        return paths


@dataclass(eq=False)
class File:
    name: str  # for messages to the user
    path: PurePosixPath  # within the tree
    size: int
    open: Callable[[], IO[bytes]]
    tree: Tree

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def opening(self) -> str:
        """The first stretch of text, to recognise a format by."""
        return self.head.decode("utf-8-sig", "replace")

    @property
    def is_named_as_table(self) -> bool:
        """Counts only where the content leaves doubt."""
        return self.path.suffix.lower() in (".csv", ".tsv")

    def lines(self) -> Iterator[str]:
        """Every line, ending in a line feed whichever ending it was saved with."""
        with io.TextIOWrapper(self.open(), encoding="utf-8-sig") as text:
            for line in iter(partial(text.readline, limits.RECORD_BYTES), ""):
                if len(line) == limits.RECORD_BYTES:
                    raise SociolectError("a line is over 8 MB long, so this is not a chat. Export it again.")
                yield line
