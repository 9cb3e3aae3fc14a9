"""The data package that Discord sends to a user: their own messages, and nobody else's."""

from collections.abc import Iterator

from pydantic import Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, tidy
from sociolect.bot.imports.formats.json_stream import Record, outline, records
from sociolect.bot.imports.formats.table import Table

_COLUMNS = {name: {name} for name in ("id", "timestamp", "contents", "attachments")}


class _Message(Record):
    id: str = Field(alias="ID")
    timestamp: str = Field(alias="Timestamp")
    contents: str | None = Field(None, alias="Contents")


def _table(file: File) -> Table | None:
    return Table.find(file, _COLUMNS, lambda found: found == _COLUMNS.keys())


def _recognises(file: File) -> bool:
    return {"item.ID", "item.Timestamp", "item.Contents"} <= outline(file.head).keys() or bool(_table(file))


def _read(file: File, order: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    # Kept apart from the bot's log of the same channel, which may not be trained on.
    chat = f"discord-package:{file.path.parent.name.removeprefix('c')}"
    accounts = (path for path in file.tree.named("user.json") if path.parent.parent in file.path.parents)
    owners = (file.tree.load(path, _owner) for path in accounts)
    author, name = next(filter(None, owners), (None, "me"))
    for id_, text, moment in _rows(file, order):
        if moment.time and not moment.time.endswith("Z") and "+" not in moment.time:
            moment = times.Moment(f"{moment.time}Z", moment.instant)
        yield Entry(chat, name, tidy(text), moment, id_ if id_.isdecimal() else None, author)


def _rows(file: File, order: times.DateOrder | None) -> Iterator[tuple[str, str, times.Moment]]:
    if table := _table(file):
        for row, moment in table.timed_rows(["timestamp"], order):
            yield row["id"].strip(), row["contents"], moment
    else:
        for message in map(_Message.model_validate, records(file, "item")):
            yield message.id, message.contents or "", times.from_iso(message.timestamp)


def _owner(file: File) -> tuple[str | None, str] | None:
    user = outline(file.head)
    if not user.get("username"):
        return None
    return str(user["id"]) if user.get("id") else None, str(user["username"])


FORMAT = Format(
    "Discord data package",
    _recognises,
    _read,
    may_run_backwards=True,
    note="A Discord data package holds only its owner's messages: good for their style, but it gives no"
    " prompt and reply pairs.",
)
