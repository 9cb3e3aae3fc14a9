"""File objects for what can't simply be opened: a file without a name, and a zip of any size."""

import io
import os
from typing import IO, Any

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.files import Content
from sociolect.bot.imports.formats.limits import TooBig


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


class ZipStream(io.BufferedReader):
    """zipfile takes in the whole list of files with one read, before they can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > limits.ZIP_LISTING_BYTES:
            raise TooBig("The zip lists too many files. Unpack it, and import only the folders with chats.")
        return super().read(size)


def nameless(stream: IO[bytes]) -> Content:
    """What was just written to a temporary file."""
    return Content(stream.tell(), lambda: io.BufferedReader(_Cursor(stream)))
