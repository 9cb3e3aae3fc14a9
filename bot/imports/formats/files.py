"""A file as a format sees it, whether it lies on disk or in an archive."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar, cast

import chardet

from sociolect.bot.imports.formats import limits
from sociolect.engines import SociolectError

T = TypeVar("T")

NOT_UTF8 = "it is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as “CSV UTF-8”)."
WORKBOOK = "it is a spreadsheet's workbook. Save the sheet as “CSV UTF-8”, and give me that."

_HEAD_BYTES = 256 * 1024
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\["\]])')
# Excel's plain “CSV” is in the computer's Windows code page, and its “Unicode Text” in UTF-16.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (874, 932, 949, 950, *range(1250, 1259))),
    "gb18030",
]


class Content(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]


@dataclass
class Tree:
    """A folder or a zip, in which a format can look for a file's companions."""

    name: str
    members: Mapping[PurePosixPath, Content]
    state: dict[object, Any] = field(default_factory=dict)  # what a format carries from page to page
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
    def encoding(self) -> str:
        found = chardet.detect(self.head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
        return "utf-8" if found in (None, "ascii") else str(found)  # the rest may hold more than ASCII

    @property
    def is_unicode(self) -> bool:
        return self.encoding.lower().startswith("utf")

    @cached_property
    def opening(self) -> str:
        """The first stretch of text, to recognise a format by."""
        return self.head.decode(self.encoding, "replace")

    @property
    def is_json(self) -> bool:
        """In UTF-8, as JSON must be. An iPhone's WhatsApp export starts with a bracket too."""
        return _JSON_START.match(self.head) is not None

    @property
    def is_named_as_table(self) -> bool:
        """Counts only where the content leaves doubt."""
        return self.path.suffix.lower() in (".csv", ".tsv")

    def lines(self, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
        """Every line, ending in a line feed whichever ending it was saved with."""
        with io.TextIOWrapper(self.open(), encoding or self.encoding, errors) as text:
            try:
                for line in iter(partial(text.readline, limits.RECORD_BYTES), ""):
                    if len(line) == limits.RECORD_BYTES:
                        raise SociolectError("a line is over 8 MB long, so this is no chat. Export it again.")
                    yield line
            except UnicodeError as error:
                raise SociolectError(NOT_UTF8) from error


class Lookahead:
    """Lines, for a format that must see the next few to know what this one is."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._seen: deque[str] = deque()

    def __iter__(self) -> Iterator[str]:
        while line := self._seen.popleft() if self._seen else next(self._lines, None):
            yield line

    def peek(self, most: int) -> Iterator[str]:
        """The coming lines, which are not used up."""
        size = 0
        for number in range(most):
            if number == len(self._seen):
                if size > limits.RECORD_BYTES or (line := next(self._lines, None)) is None:
                    return
                self._seen.append(line)
            size += len(self._seen[number])
            yield self._seen[number]
