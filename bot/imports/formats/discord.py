"""Discord's chats: from DiscordChatExporter, and from the data package that Discord sends to a user."""

import re
from collections.abc import Iterator

from pydantic import Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records
from sociolect.bot.imports.formats.table import Table

_EXPORTER_COLUMNS = ("authorid", "author", "date", "content")
_PACKAGE_COLUMNS = ("id", "timestamp", "contents", "attachments")
_FILE_NAME = re.compile(r"(?P<whole>.*?(?:\[(?P<channel>\d{17,20})\][^\[/]*?)?)(?: \[part \d+\])?\.\w+")
_NOTICE = re.compile(
    r"Joined the server\.|Pinned a message\.|Started a thread\.|Started a call that lasted [\d,.]+ minutes\."
    r"|Added .+ to the group\.|Removed .+ from the group\.|(?:Added|Removed) a recipient\.|Left the group\."
    r"|Changed the channel (?:icon\.|name\.|name: .+)"
)


def _table(file: File, columns: tuple[str, ...]) -> Table | None:
    return Table.find(file, {name: [name] for name in columns}, lambda found: len(found) == len(columns))


# DiscordChatExporter reads through Discord's API, so its messages count as logs.


class _Author(Record):
    id: str
    name: str
    nickname: str | None = None
    is_bot: bool = Field(False, alias="isBot")


class _Reference(Record):
    message: str | None = Field(None, alias="messageId")


class _Message(Record):
    id: str
    type: str = "Default"
    timestamp: str
    content: str | None = None
    author: _Author
    reference: _Reference | None = None


def _read_json(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    channel = str(outline(file.head)["channel.id"])
    for message in map(_Message.model_validate, records(file, "messages.item")):
        if message.author.is_bot:
            yield Dropped.BOT
        elif message.type not in ("Default", "Reply"):
            yield Dropped.NOTICE
        else:
            yield Entry(
                chat=channel,
                author_name=tidy_name(message.author.nickname or "") or message.author.name,
                text=tidy(message.content or ""),
                moment=times.from_iso(message.timestamp),
                id=message.id,
                author=message.author.id,
                reply_to=message.reference.message if message.reference and message.type == "Reply" else None,
                source="discord",
            )


def _read_csv(file: File, order: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    if (table := _table(file, _EXPORTER_COLUMNS)) is None:
        return
    named = _FILE_NAME.fullmatch(file.name)  # which is the only place that the channel is given
    chat = (named["channel"] or UnnamedChat(named["whole"])) if named else UnnamedChat(file.name)
    for row, moment in table.timed_rows(order):
        text, name = tidy(row["content"]), tidy_name(row["author"])
        # A spreadsheet rounds ids to 4.00545E+17, which two members may share.
        author = row["authorid"].strip() if row["authorid"].strip().isdecimal() else None
        yield (
            Dropped.NOTICE
            if _NOTICE.fullmatch(text)
            else Entry(chat, name, text, moment, author=author, source="discord")
        )


# The data package holds its owner's messages, and nobody else's.


class _OwnMessage(Record):
    id: str = Field(alias="ID")
    timestamp: str = Field(alias="Timestamp")
    contents: str | None = Field(None, alias="Contents")


def _is_package(file: File) -> bool:
    return {"item.ID", "item.Timestamp", "item.Contents"} <= outline(file.head).keys() or bool(
        _table(file, _PACKAGE_COLUMNS)
    )


def _read_package(file: File, order: times.DateOrder | None) -> Iterator[Entry | Dropped]:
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
    if table := _table(file, _PACKAGE_COLUMNS):
        for row, moment in table.timed_rows(order, stamp="timestamp"):
            yield row["id"].strip(), row["contents"], moment
    else:
        for message in map(_OwnMessage.model_validate, records(file, "item")):
            yield message.id, message.contents or "", times.from_iso(message.timestamp)


def _owner(file: File) -> tuple[str | None, str] | None:
    user = outline(file.head)
    if not user.get("username"):
        return None
    return str(user["id"]) if user.get("id") else None, str(user["username"])


EXPORTER_JSON = Format(
    "DiscordChatExporter", lambda file: {"channel.id", "messages"} <= outline(file.head).keys(), _read_json
)
EXPORTER_CSV = Format(
    "DiscordChatExporter", lambda file: bool(_table(file, _EXPORTER_COLUMNS)), _read_csv, in_any_encoding=True
)
PACKAGE = Format(
    "Discord data package",
    _is_package,
    _read_package,
    may_run_backwards=True,
    in_any_encoding=True,
    note="A Discord data package holds only its owner's messages: good for their style, but it gives no"
    " prompt and reply pairs.",
)
