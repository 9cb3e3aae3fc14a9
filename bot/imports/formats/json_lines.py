"""Sociolect's own format: JSON Lines, as `sociolect export` prints it. Texts are kept to the letter."""

import re
from array import array
from collections.abc import Iterator

import numpy as np
from pydantic import model_validator

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy_group
from sociolect.bot.imports.formats.json_stream import Record, line_records, outline
from sociolect.bot.message import Source
from sociolect.engines import SociolectError

_A_LINE = re.compile(r'^\{.*"author"\s*:', re.IGNORECASE | re.MULTILINE)


class _Line(Record):
    author: str
    text: str
    conversation: str | None = None
    id: str | None = None
    author_id: str | None = None
    time: str | None = None
    reply_to: str | None = None
    group: str | None = None
    source: Source | None = None
    own: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, line: object) -> object:
        return {key.lower(): value for key, value in line.items()} | line if isinstance(line, dict) else line


def _recognises(file: File) -> bool:
    """By a later line or the name too, so that a broken first line is reported as one."""
    first = 1 if file.is_json else 0  # where the outline has not ruled it out
    return (
        {"author", "text"} <= set(map(str.lower, outline(file.head)))
        or _A_LINE.search(file.opening[:4096], first) is not None
        or (file.path.suffix.lower() in (".jsonl", ".ndjson") and bool(file.opening.strip()))
    )


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    unnamed = UnnamedChat(file.name)
    hashes = array("q")  # three numbers for each line with an id, where a dict would take gigabytes
    for number, line in line_records(file, _Line):
        try:
            yield _entry(line, unnamed)
        except SociolectError as error:
            raise SociolectError(f"line {number}: {error}") from error
        if line.id:
            hashes.extend((hash((line.conversation or "", line.id)), hash((line.author, line.text)), number))
    _check_ids(hashes)


def _check_ids(hashes: "array[int]") -> None:
    """A message may be repeated, but a different one under its id would be lost."""
    rows = np.frombuffer(hashes, np.int64).reshape(-1, 3)
    ids, contents, numbers = rows[np.argsort(rows[:, 0], kind="stable")].T
    if len(clashes := np.flatnonzero((ids[1:] == ids[:-1]) & (contents[1:] != contents[:-1]))):
        first = clashes[numbers[clashes + 1].argmin()]
        raise SociolectError(
            f"line {numbers[first + 1]}: its id is that of a different message, on line {numbers[first]}."
            " Give each its own id, or leave the ids out."
        )


def _entry(line: _Line, unnamed: UnnamedChat) -> Entry | Dropped:
    if line.own:
        return Dropped.BOT
    if not line.author.strip():
        raise SociolectError("“author” is empty. Name who wrote it.")
    return Entry(
        chat=line.conversation or unnamed,
        author_name=line.author,
        text=line.text,
        moment=_moment(line.time),
        id=line.id or None,
        author=line.author_id or None,
        reply_to=line.reply_to or None,
        group=tidy_group(line.group),
        source=line.source or "import",
    )


def _moment(time: str | None) -> times.Moment:
    if not time:
        return times.NO_TIME
    try:
        if re.fullmatch(r"\d{9,}(?:\.\d+)?", time):
            return times.from_epoch(float(time))
        moment = times.from_iso(time.strip().upper())
    except ValueError:
        raise SociolectError(
            f"“{time[:40]}” is not an ISO 8601 time. Write it as 2024-05-01T18:02:00Z."
        ) from None
    return times.Moment(time, moment.instant) if time[10:11] == "T" and time[-1] in "Z0123456789" else moment


FORMAT = Format("JSON Lines", _recognises, _read)
