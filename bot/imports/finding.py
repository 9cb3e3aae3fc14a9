"""The files in a path, a folder or an archive, each read in place."""

import gzip
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.files import WORKBOOK, Content, File, Tree
from sociolect.bot.imports.formats.limits import TooBig
from sociolect.engines import SociolectError

_USUAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml", "Index/Document.iwa")
# Not worth opening. Anything else is judged by its content.
_MEDIA = frozenset(
    f".{suffix}"
    for kind in (
        "jpg jpeg png gif webp heic svg tgs",
        "mp4 mov m4v webm mkv 3gp",
        "mp3 m4a aac ogg opus wav",
        "pdf doc docx odt ppt pptx odp pages key apk vcf css js",
    )
    for suffix in kind.split()
)


class Finder:
    """Opens folders and archives, keeping count of how much one import unpacks and reads."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes = 0
        self._beside: dict[Path, Tree] = {}  # for files named one by one, such as the pages of a chat

    def on_disk(self, path: Path) -> File | Tree:
        if path.is_dir():
            return Tree(str(path), dict(self._walk(path)))
        if not path.exists():
            raise SociolectError(f"There is no file or folder at {path}.")
        if not path.is_file():
            raise SociolectError(f"{path} is a pipe or a device. Save the export as a file, and import that.")
        whole = PurePosixPath(path.absolute().as_posix())
        tree = self._beside.setdefault(path.parent, Tree(str(path.parent), {}))
        return File(str(path), whole, *_on_disk(path), tree)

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
        if _is_workbook(members):
            raise SociolectError(WORKBOOK)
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


def _on_disk(path: Path) -> Content:
    return Content(path.stat().st_size, lambda: path.open("rb"))


def _is_workbook(members: Container[PurePosixPath]) -> bool:
    """Those of Excel, LibreOffice and Numbers are zips."""
    return any(PurePosixPath(name) in members for name in _WORKBOOK_PARTS)


def _may_be_chat(path: PurePosixPath) -> bool:
    return not (path.suffix.lower() in _MEDIA or path.name.startswith("._") or "__MACOSX" in path.parts)


def _check_expansion(name: str, packed: int, size: int) -> None:
    if size > max(limits.EXPANSION_ALLOWANCE, packed * limits.EXPANSION):
        raise TooBig(
            f"{name} unpacks to over {limits.EXPANSION} times its size, which no chat does."
            " If you trust it, unpack it and import what is inside."
        )


class _Cursor(io.RawIOBase):
    """A reading position of its own, in a file that can't be opened twice."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._stream.seek(self._position)
        self._position = self._stream.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._position)
        block = self._stream.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)


class _ZipStream(io.BufferedReader):
    """zipfile takes in the whole list of files with one read, before they can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > limits.ZIP_LISTING_BYTES:
            raise TooBig("The zip lists too many files. Unpack it, and import only the folders with chats.")
        return super().read(size)


def nameless(stream: IO[bytes]) -> Content:
    """What was just written to a temporary file."""
    return Content(stream.tell(), lambda: io.BufferedReader(_Cursor(stream)))
