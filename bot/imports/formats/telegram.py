"""Telegram Desktop's exports, of one chat or of a whole account: JSON, and pages of HTML."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from pydantic import Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records, select
from sociolect.bot.imports.formats.limits import RECORD_BYTES
from sociolect.engines import SociolectError


class _Topics:
    """In a forum each topic is a conversation, and a message that answers nobody "replies" to the topic."""

    def __init__(self) -> None:
        self._topic_of: dict[str, str] = {}  # by the id of a message, or of the topic itself

    def add(self, topic: str) -> None:
        self._topic_of[topic] = topic

    def place(self, id_: str | None, link: str | None) -> tuple[str | None, str | None]:
        """The message's topic, and the message that it really answers."""
        topic = self._topic_of.get(link) if link else None
        if topic and id_:
            self._topic_of[id_] = topic
        return topic, None if link == topic else link


# JSON

_CHATS = ("chats.list.item", "left_chats.list.item")
# An account's chats come last, after lists that may be long.
_ACCOUNT_SECTIONS = {"chats.list", "left_chats.list", "personal_information.user_id", "contacts.list"}
_NOT_PEOPLE = ("verification_codes", "replies")  # kinds of chat
_TELEGRAM_ITSELF = "user777000"
_SURVEYED_MESSAGES = 1000
# What holds text in a rich message, in reading order, and what stands between its parts.
_RICH_PARTS = {
    "title": "",
    "text": "",
    "texts": "",
    "blocks": "\n",
    "items": "\n",
    "rows": "\n",
    "cells": " ",
}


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


@dataclass(eq=False)
class _Chat:
    place: str  # in the import, for a chat without an id
    id: object = None
    type: object = None

    def conversation(self, topic: str | None) -> str | UnnamedChat:
        if self.id:
            return f"telegram:{self.id}/{topic}" if topic else f"telegram:{self.id}"
        return UnnamedChat(self.place, topic or "")


def _is_json(file: File) -> bool:
    paths = outline(file.head).keys()
    return bool(
        paths & _ACCOUNT_SECTIONS
        or (
            (paths & {"messages.item.date", "messages.item.date_unixtime"})
            and paths & {"messages.item.from", "messages.item.from_id", "messages.item.actor"}
        )
    )


def _read_json(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    top, bots = outline(file.head), {_TELEGRAM_ITSELF}
    if "messages" in top:
        chat = _Chat(file.name, top.get("id"), top.get("type"))
        yield from _entries(chat, records(file, "messages.item"), bots)
        return
    for chat, pairs in groupby(_account(file), key=itemgetter(0)):
        yield from _entries(chat, map(itemgetter(1), pairs), bots)


def _account(file: File) -> Iterator[tuple[_Chat, Any]]:
    lists = {f"{path}.messages" for path in _CHATS}
    chat = _Chat(file.name)
    for position, (path, value) in enumerate(select(file, lists)):
        if path in lists:
            yield chat, value
        elif path in _CHATS:
            chat = _Chat(f"{file.name}#{position}")
        elif path.removesuffix(".id") in _CHATS:
            chat.id = value
        elif path.removesuffix(".type") in _CHATS:
            chat.type = value


def _entries(chat: _Chat, found: Iterator[Any], bots: set[str]) -> Iterator[Entry | Dropped]:
    if chat.type == "bot_chat":
        bots.add(f"user{chat.id}")
    messages = ((_Message.model_validate(record), record) for record in found)
    topics, opening = _Topics(), []
    if str(chat.type).endswith("supergroup"):
        opening = list(islice(messages, _SURVEYED_MESSAGES))
        for older in _older_topics([(message.id, message.reply_to_message_id) for message, _ in opening]):
            topics.add(older)
    for message, record in chain(opening, messages):
        link = None if message.reply_to_peer_id else message.reply_to_message_id  # that is another chat's
        topic, reply_to = topics.place(message.id, link)
        if message.type != "message":
            if record.get("action") == "topic_created" and message.id:
                topics.add(message.id)
            yield Dropped.NOTICE
        elif "forwarded_from" in record:  # null where the original account is gone
            yield Dropped.FORWARDED
        elif message.from_id in bots or chat.type in _NOT_PEOPLE or "via_bot" in record:
            yield Dropped.BOT
        else:
            pieces = message.text if isinstance(message.text, list) else [message.text or ""]
            text = "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)
            yield Entry(
                chat=chat.conversation(topic),
                author_name=tidy_name(message.sender or "") or message.from_id or "Deleted Account",
                text=tidy(text or _rich_text(record.get("rich_message"))),
                moment=_moment(message),
                id=message.id,
                author=message.from_id,
                reply_to=reply_to,
            )


def _older_topics(links: Iterable[tuple[str | None, str | None]]) -> list[str]:
    """An export of a range of dates lacks their notices, but many messages point to the same earlier id."""
    numbers = [(int(id_), int(link or 0)) for id_, link in links if id_ and f"{id_}{link or ''}".isdecimal()]
    earlier = Counter(link for _, link in numbers if 0 < link < numbers[0][0])
    return [str(link) for link, count in earlier.items() if count >= 3]


def _rich_text(node: object, between: str = "") -> str:
    """The words in a tree of blocks, such as lists and tables, and of styles, such as bold."""
    if isinstance(node, list):
        return between.join(filter(None, map(_rich_text, node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    is_inline = node.get("type") == "concat"
    parts = (_rich_text(node.get(key), "" if is_inline else gap) for key, gap in _RICH_PARTS.items())
    return "\n".join(filter(None, parts))


def _moment(message: _Message) -> times.Moment:
    if not message.date:
        return times.from_epoch(message.date_unixtime) if message.date_unixtime else times.NO_TIME
    wall = times.from_iso(message.date)
    return times.Moment(wall.time, message.date_unixtime or wall.instant)  # right when the clocks go back


# HTML. The app escapes every "<" in a text and nests no <div> in one, so patterns read it exactly.

_MESSAGE = re.compile(r'<div class="message (?=default|service)')
_START = re.compile(r'([\w ]*)"\s+id="message(-?\d+)"')
_DATE = re.compile(r'class="pull_right date details"\s+title="(\d\d)\.(\d\d)\.(\d{4}) (\d\d:\d\d(?::\d\d)?)')
_REPLY = re.compile(r'class="reply_to details">[^<]*<a href="[^"<]*#go_to_message(\d+)"')
_TAG = re.compile(r"<(br\b)?[^<>]*>")
_VIA = re.compile(r" via @\w+$")


@dataclass
class _Pages:
    """What one page of a chat has to know of those before it."""

    topics: _Topics = field(default_factory=_Topics)
    sender: str = "Unknown"  # a "joined" message is by whoever wrote the one above


def _is_html(file: File) -> bool:
    opening = file.opening[:16_384]
    return (
        opening.lstrip().startswith("<") and 'class="history"' in opening and bool(_MESSAGE.search(opening))
    )


def _read_html(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    if any(folder / "result.json" in file.tree.members for folder in file.path.parents):
        return  # the same messages, exported both ways
    blocks = _blocks(file)
    place = f"{file.name.removesuffix(file.path.name)}#{_div(next(blocks), 'text bold')}"
    pages = file.tree.state.setdefault(place, _Pages())
    for block in blocks:
        if not (start := _START.match(block)):
            raise SociolectError("a message has no id. Export it again.")
        kind, id_ = start.groups()
        if kind.startswith("service"):
            if " created topic «" in _div(block, "body details"):
                pages.topics.add(id_)
            if not id_.startswith("-"):  # those only head a new day
                yield Dropped.NOTICE
            continue
        own, forwarded, __ = block.partition('class="forwarded body"')
        if "joined" not in kind:
            pages.sender = tidy_name(_div(own, "from_name")) or "Deleted Account"
        link, sent = _REPLY.search(block), _DATE.search(own)
        topic, reply_to = pages.topics.place(id_, link and link[1])
        if forwarded:
            yield Dropped.FORWARDED
        elif _VIA.search(pages.sender) or 'class="bot_buttons_table"' in own:
            yield Dropped.BOT
        else:
            # The offset beside the time is the zone's standard one, even in summer.
            moment = times.from_iso(f"{sent[3]}-{sent[2]}-{sent[1]}T{sent[4]}") if sent else times.NO_TIME
            chat = UnnamedChat(place, topic or "")
            yield Entry(chat, pages.sender, tidy(_div(own, "text")), moment, id_, reply_to=reply_to)


def _blocks(file: File) -> Iterator[str]:
    """The top of the page, and then each message."""
    parts: list[str] = []
    size = 0
    # The app leaves stray bytes after a line separator, here as in its JSON.
    for line in file.lines("utf-8", errors="ignore"):
        first, *starts = _MESSAGE.split(line)
        parts.append(first)
        if (size := size + len(line)) > RECORD_BYTES:
            raise SociolectError("one message is over 8 MB long, so this is not a chat. Export it again.")
        for start in starts:
            yield "".join(parts)
            parts, size = [start], 0
    last = "".join(parts)
    if "</body>" not in last:
        raise SociolectError("the page is cut short. Export it again.")
    yield last


def _div(block: str, name: str) -> str:
    """The text in the first <div> of a class."""
    inner = block.partition(f'<div class="{name}">')[2].partition("</div>")[0].strip()
    return html.unescape(_TAG.sub(lambda tag: "\n" if tag[1] else "", inner))


JSON = Format("Telegram", _is_json, _read_json)
HTML = Format(
    "Telegram",
    _is_html,
    _read_html,
    note="Telegram's HTML comes in pages (messages.html, messages2.html, …): import their folder or a zip of"
    " it to get them all. Unlike its JSON, it doesn't mark bots or tell two people of one name apart.",
    in_any_encoding=True,  # or so its stray bytes make it seem
)
