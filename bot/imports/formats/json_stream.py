"""JSON of any size, read one record at a time."""

import codecs
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import accumulate, islice
from typing import IO, Any

import ijson
from pydantic import BaseModel, ConfigDict

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.files import File
from sociolect.engines import SociolectError

_OUTLINE_EVENTS = 20_000  # enough to get past a long list of participants
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))


class Record(BaseModel):
    """The fields of an export that are used. Ids are numbers in one export and strings in the next."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


@lru_cache(maxsize=1)  # each format in turn asks about the same file
def outline(head: bytes) -> dict[str, Any]:
    """The first value at each path, such as `channel.id`, in the start of a file; None for a container."""
    paths: dict[str, Any] = {}
    with suppress(ijson.JSONError, UnicodeDecodeError):  # it is cut short, or no JSON at all
        events = ijson.parse(head.removeprefix(codecs.BOM_UTF8), buf_size=1024)
        for path, event, value in islice(events, _OUTLINE_EVENTS):
            if path.count(".") > limits.JSON_DEPTH:
                break
            paths.setdefault(path, None if event == "map_key" else value)
    return paths


def records(file: File, path: str) -> Iterator[Any]:
    """The values at a path, in which `item` stands for each element of a list."""
    with _guarded(file) as stream:
        for record in ijson.items(stream, path, use_float=True):
            stream.pending = 0
            yield record


def select(file: File, lists: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Each element of the named lists, and each plain value or start of an object outside them, by path."""
    with _guarded(file) as stream:
        events = ijson.parse(stream, use_float=True)
        for path, event, value in events:
            stream.pending = 0
            if event == "start_array" and path in lists:
                inside = iter(events.__next__, (path, "end_array", None))
                for record in ijson.items(inside, f"{path}.item"):
                    stream.pending = 0
                    yield path, record
            elif event in ("start_map", "string", "number"):
                yield path, value


class _Guard:
    """A stream that refuses what the parser would need unbounded memory for: deep nesting, a huge record."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.pending = 0  # bytes read since the last record was handed over
        self._stream = stream
        self._depth = 0
        self._carry = b""  # an open quotation mark or escape, from the end of the last block

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        self.pending += len(block)
        if self.pending > limits.RECORD_BYTES:
            raise SociolectError("one record is over 8 MB long, so this is not a chat. Export it again.")
        unescaped = (self._carry + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        self._carry = (b"" if len(pieces) % 2 else b'"') + (b"\\" if unescaped.endswith(b"\\") else b"")
        depths = list(accumulate(map(_STEP.__getitem__, b"".join(pieces[::2])), initial=self._depth))
        if max(depths) > limits.JSON_DEPTH:
            raise SociolectError(
                f"it nests over {limits.JSON_DEPTH} deep, so it is not a chat. Export it again."
            )
        self._depth = depths[-1]
        return block


@contextmanager
def _guarded(file: File) -> Iterator[_Guard]:
    skipped = len(codecs.BOM_UTF8) if file.head.startswith(codecs.BOM_UTF8) else 0
    with file.open() as stream:
        stream.read(skipped)
        try:
            yield _Guard(stream)
        except ijson.JSONError as error:  # whose text would quote the chat
            raise SociolectError("the JSON is damaged, cut short or not UTF-8. Export it again.") from error
