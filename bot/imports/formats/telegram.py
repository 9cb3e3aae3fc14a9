"""Telegram Desktop's JSON export, of one chat or of a whole account."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records, select

_CHATS = ("chats.list.item", "left_chats.list.item")
# An account's chats come last, after lists that may be long.
_ACCOUNT_SECTIONS = {"chats.list", "left_chats.list", "personal_information.user_id", "contacts.list"}


class _Piece(Record):
    text: str = ""


class _Message(Record):
    id: str | None = None
    type: str = "message"
    date: str | None = None
    date_unixtime: float | None = None
    sender: str | None = Field(None, alias="from")
    from_id: str | None = None
    reply_to_message_id: str | None = None
    reply_to_peer_id: str | None = None
    text: str | list[str | _Piece] | None = None


def _recognises(file: File) -> bool:
    paths = outline(file.head).keys()
    return bool(
        paths & _ACCOUNT_SECTIONS
        or (
            (paths & {"messages.item.date", "messages.item.date_unixtime"})
            and paths & {"messages.item.from", "messages.item.from_id", "messages.item.actor"}
        )
    )


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    top = outline(file.head)
    chat: str | UnnamedChat = f"telegram:{top['id']}" if top.get("id") else UnnamedChat(file.name)
    if "messages" in top:
        yield from (_entry(chat, record) for record in records(file, "messages.item"))
        return
    lists, ids = {f"{path}.messages" for path in _CHATS}, {f"{path}.id" for path in _CHATS}
    for position, (path, value) in enumerate(select(file, lists)):
        if path in lists:
            yield _entry(chat, value)
        elif path in ids:
            chat = f"telegram:{value}"
        elif path in _CHATS:
            chat = UnnamedChat(f"{file.name}#{position}")


def _entry(chat: str | UnnamedChat, record: dict[str, Any]) -> Entry | Dropped:
    message = _Message.model_validate(record)
    if message.type != "message":
        return Dropped.NOTICE
    if "forwarded_from" in record:  # null where the original account is gone
        return Dropped.FORWARDED
    if "via_bot" in record:
        return Dropped.BOT
    pieces = message.text if isinstance(message.text, list) else [message.text or ""]
    return Entry(
        chat=chat,
        author_name=tidy_name(message.sender or "") or message.from_id or "Deleted Account",
        text=tidy("".join(piece if isinstance(piece, str) else piece.text for piece in pieces)),
        moment=_moment(message),
        id=message.id,
        author=message.from_id,
        reply_to=None if message.reply_to_peer_id else message.reply_to_message_id,  # that is another chat's
    )


def _moment(message: _Message) -> times.Moment:
    if not message.date:
        return times.from_epoch(message.date_unixtime) if message.date_unixtime else times.NO_TIME
    wall = times.from_iso(message.date)
    return times.Moment(wall.time, message.date_unixtime or wall.instant)  # right when the clocks go back


FORMAT = Format("Telegram", _recognises, _read)
