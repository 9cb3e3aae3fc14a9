"""Sociolect's own format: JSON Lines, as `sociolect export` prints it. Texts are kept to the letter."""

import re
from collections.abc import Iterator

from pydantic import ValidationError, model_validator

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy_group
from sociolect.bot.imports.formats.json_stream import Record, outline
from sociolect.bot.message import Source
from sociolect.engines import SociolectError

_LATER_LINE = re.compile(r'\n\{.*"author"\s*:', re.IGNORECASE)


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
    return (
        {"author", "text"} <= set(map(str.lower, outline(file.head)))
        or _LATER_LINE.search(file.opening[:4096]) is not None
        or (file.path.suffix.lower() in (".jsonl", ".ndjson") and bool(file.opening.strip()))
    )


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    unnamed = UnnamedChat(file.name)
    for number, text in enumerate(file.lines(), start=1):
        if text.isspace():
            continue
        try:
            yield _entry(_Line.model_validate_json(text), unnamed)
        except ValidationError as error:
            raise SociolectError(f"line {number}: {_explain(error)}. Fix it or remove it.") from error
        except SociolectError as error:
            raise SociolectError(f"line {number}: {error}") from error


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


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    if not fault["loc"]:
        return "it is not a complete JSON object"
    key = fault["loc"][0]
    return f"“{key}” is missing" if fault["type"] == "missing" else f"“{key}” is wrong ({fault['msg']})"


FORMAT = Format("JSON Lines", _recognises, _read)
