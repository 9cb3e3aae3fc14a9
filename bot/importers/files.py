"""The files in a path, a folder or an archive, each read in place."""

import gzip
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar, cast

from sociolect.bot.importers import limits
from sociolect.bot.importers.limits import TooBig
from sociolect.engines import SociolectError

T = TypeVar("T")

_USUAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_HEAD_BYTES = 256 * 1024
# Not worth opening. Anything else is judged by its content.
_MEDIA = frozenset(
    f".{suffix}"
    for kind in (
        "jpg jpeg png gif webp heic svg tgs",
        "mp4 mov m4v webm mkv 3gp",
        "mp3 m4a aac ogg opus wav",
        "pdf docx pptx apk vcf css js",
    )
    for suffix in kind.split()
)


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


class _ZipStream(io.BufferedReader):
    """zipfile takes in the whole list of files with one read, before they can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > limits.ZIP_LISTING_BYTES:
            raise TooBig("The zip lists too many files. Unpack it, and import only the folders with chats.")
        return super().read(size)


class Finder:
    """Opens folders and archives, keeping count of how much one import unpacks and reads."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes = 0

    def on_disk(self, path: Path) -> File | Tree:
        if path.is_dir():
            return Tree(str(path), dict(self._walk(path)))
        if not path.exists():
            raise SociolectError(f"There is no file or folder at {path}.")
        if not path.is_file():
            raise SociolectError(f"{path} is a pipe or a device. Save the export as a file, and import that.")
        whole = PurePosixPath(path.absolute().as_posix())
        return File(str(path), whole, *_on_disk(path), Tree(str(path.parent), {}))

    @contextmanager
    def unpacked(self, file: File, depth: int) -> Iterator[File | Tree]:
        """What is in the file if it is a zip or gzip, or else the file itself."""
        is_zip, is_gzip = file.head.startswith(b"PK\x03\x04"), file.head.startswith(b"\x1f\x8b")
        if (is_zip or is_gzip) and depth >= limits.ARCHIVE_DEPTH:
            raise SociolectError("archives are nested too deeply. Unpack it, and import what is inside.")
        with ExitStack() as stack:
            if is_zip:
                yield self._unzip(file, stack)
            elif is_gzip:
                yield self._gunzip(file, stack)
            else:
                yield file

    def _walk(self, root: Path) -> Iterator[tuple[PurePosixPath, Content]]:
        for folder, _, names in os.walk(root):
            self.spend(str(root), files=len(names))
            for name in names:
                path = Path(folder, name)
                member = PurePosixPath(path.relative_to(root).as_posix())
                if _may_be_chat(member) and path.is_file():
                    yield member, _on_disk(path)

    def _unzip(self, file: File, stack: ExitStack) -> Tree:
        stream = stack.enter_context(file.open())
        if isinstance(stream, zipfile.ZipExtFile):  # which unpacks from its start to seek backwards
            self.spend(file.name, size=file.size)
            copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, copy)
            stream = copy
        archive = stack.enter_context(zipfile.ZipFile(_ZipStream(cast(io.RawIOBase, stream))))
        members = {PurePosixPath(info.filename.replace("\\", "/")): info for info in archive.infolist()}
        wanted = {path: info for path, info in members.items() if _may_be_chat(path) and not info.is_dir()}
        # Python unpacks the rarer methods without a bound on memory, if at all.
        if any(info.flag_bits & 1 or info.compress_type not in _USUAL_METHODS for info in wanted.values()):
            raise SociolectError("the zip has a password or unusual compression. Unpack it, and import that.")
        size = sum(info.file_size for info in wanted.values())  # zipfile never reads past these sizes
        _check_expansion(file.name, file.size, size)
        self.spend(file.name, files=len(members))
        contents = {
            path: Content(info.file_size, partial(archive.open, info)) for path, info in wanted.items()
        }
        return Tree(file.name, contents)

    def _gunzip(self, file: File, stack: ExitStack) -> File:
        """A gzip doesn't state its size, so it is unpacked under watch, to a file without a name."""
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with file.open() as packed, gzip.open(packed) as stream:
            while block := stream.read(limits.MEGABYTE):
                copy.write(block)
                _check_expansion(file.name, packed.tell(), copy.tell())
                self.spend(file.name, size=len(block))
        return File(file.name, file.path.with_suffix(""), *nameless(copy), file.tree)

    def spend(self, name: str, files: int = 0, size: int = 0) -> None:
        self._files += files
        self._bytes += size
        if self._files > limits.FILES:
            raise TooBig(f"{name} holds over {limits.FILES:,} files. Import only the folders with chats.")
        if self._bytes > limits.BYTES:
            raise TooBig(f"{name} takes this import past {limits.BYTES >> 30} GB. Import it in parts.")


def nameless(stream: IO[bytes]) -> Content:
    """What was just written to a temporary file, for one reader at a time."""
    stream.flush()

    def reopen() -> IO[bytes]:
        os.lseek(stream.fileno(), 0, os.SEEK_SET)
        return open(stream.fileno(), "rb", closefd=False)

    return Content(stream.tell(), reopen)


def _on_disk(path: Path) -> Content:
    return Content(path.stat().st_size, lambda: path.open("rb"))


def _may_be_chat(path: PurePosixPath) -> bool:
    return not (path.suffix.lower() in _MEDIA or path.name.startswith("._") or "__MACOSX" in path.parts)


def _check_expansion(name: str, packed: int, size: int) -> None:
    if size > max(limits.EXPANSION_ALLOWANCE, packed * limits.EXPANSION):
        raise TooBig(
            f"{name} unpacks to over {limits.EXPANSION} times its size, which no chat does."
            " If you trust it, unpack it and import what is inside."
        )
