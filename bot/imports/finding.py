"""The files in a path, a folder or an archive, each read in place."""

import gzip
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import cast

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.files import Content, File, Tree
from sociolect.bot.imports.formats.limits import TooBig
from sociolect.bot.imports.streams import ZipStream, nameless
from sociolect.engines import SociolectError

_USUAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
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
        archive = stack.enter_context(zipfile.ZipFile(ZipStream(cast(io.RawIOBase, stream))))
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
