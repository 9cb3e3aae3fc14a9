"""JSON of any size, read one record at a time."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import accumulate, islice
from typing import IO, Any, TypeVar

import ijson
from pydantic import BaseModel, ConfigDict, ValidationError

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.files import File
from sociolect.engines import SociolectError

_OUTLINE_EVENTS = 20_000  # enough to get past a long list of participants
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
# Telegram Desktop long wrote control characters as \x01, and two stray bytes after a line separator.
# Half a surrogate pair, which apps leave when they shorten a text, can't be stored.
_FLAWED = (b"\\x", b"\\u202", b"\\ud", b"\\uD")
_ESCAPE = re.compile(
    rb"\\(?:\\|x(?P<control>[01][\dA-Fa-f])|(?P<separator>u202[89])\x80[\xa8\xa9]"
    rb"|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F]\w\w))"
)
_OPEN_ESCAPE = re.compile(rb"(?:\\u[dD][89abAB]\w\w)?\\[^\\]{0,7}\Z|\\u[dD][89abAB]\w\w\Z")


class Record(BaseModel):
    """The fields of an export that are used. Ids are numbers in one export and strings in the next."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


R = TypeVar("R", bound=Record)


@lru_cache(maxsize=1)  # each format in turn asks about the same file
def outline(head: bytes) -> dict[str, Any]:
    """The first value at each path, such as `channel.id`, in the start of a file; None for a container."""
    paths: dict[str, Any] = {}
    with suppress(ijson.JSONError, UnicodeDecodeError):  # it is cut short, or no JSON at all
        # Without `use_float`, ijson crashes the process on a number too long for Python.
        stream = io.BytesIO(_repaired(head.removeprefix(codecs.BOM_UTF8)))
        events = ijson.parse(stream, buf_size=1024, use_float=True)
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


def line_records(file: File, model: type[R]) -> Iterator[tuple[int, R]]:
    """Each line of a JSON Lines file, with its number."""
    for number, text in enumerate(file.lines(), start=1):
        if text.isspace():
            continue
        try:
            yield number, model.model_validate_json(text)
        except ValidationError as error:
            raise SociolectError(f"line {number}: {_explain(error)}. Fix it or remove it.") from error


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    if not fault["loc"]:
        return "it is not a complete JSON object"
    key = fault["loc"][0]
    return f"“{key}” is missing" if fault["type"] == "missing" else f"“{key}” is wrong ({fault['msg']})"


def _repaired(block: bytes) -> bytes:
    def repair(escape: re.Match[bytes]) -> bytes:
        if escape["control"]:
            return b"\\u00" + escape["control"]
        return b"\\n" if escape["separator"] else b"" if escape["half"] else escape[0]

    return _ESCAPE.sub(repair, block) if any(flaw in block for flaw in _FLAWED) else block


class _Guard:
    """A stream that repairs bad escapes, and refuses what the parser would need unbounded memory for."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.pending = 0  # bytes read since the last record was handed over
        self._stream = stream
        self._depth = 0
        self._quote = b""  # if the last block ended within a string
        self._escape = b""  # held back from the last block, which may have cut it in two

    def read(self, size: int) -> bytes:
        fresh = self._stream.read(size)
        self.pending += len(fresh)
        if self.pending > limits.RECORD_BYTES:
            raise SociolectError("one record is over 8 MB long, so this is not a chat. Export it again.")
        block, self._escape = self._escape + fresh, b""
        # With escaped backslashes out of the way, each one left starts an escape.
        if len(fresh) == size and (cut := _OPEN_ESCAPE.search(block.replace(b"\\\\", b"__"), size - 16)):
            block, self._escape = block[: cut.start()], block[cut.start() :]
        unescaped = (self._quote + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        self._quote = b"" if len(pieces) % 2 else b'"'
        depths = list(accumulate(map(_STEP.__getitem__, b"".join(pieces[::2])), initial=self._depth))
        if max(depths) > limits.JSON_DEPTH:
            raise SociolectError(
                f"it nests over {limits.JSON_DEPTH} deep, so it is not a chat. Export it again."
            )
        self._depth = depths[-1]
        return _repaired(block)


@contextmanager
def _guarded(file: File) -> Iterator[_Guard]:
    skipped = len(codecs.BOM_UTF8) if file.head.startswith(codecs.BOM_UTF8) else 0
    with file.open() as stream:
        stream.read(skipped)
        try:
            yield _Guard(stream)
        except ijson.JSONError as error:  # whose text would quote the chat
            raise SociolectError("the JSON is damaged, cut short or not UTF-8. Export it again.") from error
