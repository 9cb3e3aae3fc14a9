"""DiscordChatExporter's JSON and CSV. It reads through Discord's API, so its messages count as logs."""

import re
from collections.abc import Iterator

from pydantic import Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records
from sociolect.bot.imports.formats.table import Table

_COLUMNS = {name: {name} for name in ("authorid", "author", "date", "content")}
_FILE_NAME = re.compile(r"(?P<whole>.*?(?:\[(?P<channel>\d{17,20})\][^\[/]*?)?)(?: \[part \d+\])?\.\w+")
_NOTICE = re.compile(
    r"Joined the server\.|Pinned a message\.|Started a thread\.|Started a call that lasted [\d,.]+ minutes\."
    r"|Added .+ to the group\.|Removed .+ from the group\.|(?:Added|Removed) a recipient\.|Left the group\."
    r"|Changed the channel (?:icon\.|name\.|name: .+)"
)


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


def _table(file: File) -> Table | None:
    return Table.find(file, _COLUMNS, lambda found: found == _COLUMNS.keys())


def _read_csv(file: File, order: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    if (table := _table(file)) is None:
        return
    named = _FILE_NAME.fullmatch(file.name)  # which is the only place that the channel is given
    chat = (named["channel"] or UnnamedChat(named["whole"])) if named else UnnamedChat(file.name)
    for row, moment in table.timed_rows(["date"], order):
        text, name = tidy(row["content"]), tidy_name(row["author"])
        # A spreadsheet rounds ids to 4.00545E+17, which two members may share.
        author = row["authorid"].strip() if row["authorid"].strip().isdecimal() else None
        yield (
            Dropped.NOTICE
            if _NOTICE.fullmatch(text)
            else Entry(chat, name, text, moment, author=author, source="discord")
        )


JSON = Format(
    "DiscordChatExporter", lambda file: {"channel.id", "messages"} <= outline(file.head).keys(), _read_json
)
CSV = Format("DiscordChatExporter", lambda file: _table(file) is not None, _read_csv)
