"""What an export format has to provide, and what it may say about each thing that it finds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.times import NO_TIME, DateOrder, Moment
from sociolect.bot.message import Source
from sociolect.bot.store import groups

_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


class Dropped(StrEnum):
    """Why something in an export is not imported. The value is how the report names it."""

    NOTICE = "notices from the app"
    MEDIA = "media, polls, calls and locations"
    DELETED = "deleted"
    BOT = "from bots"
    FORWARDED = "forwarded"
    EMPTY = "without text"
    TOO_LONG = "too long for a chat message"
    OPTED_OUT = "from members who opted out"
    FORGOTTEN = "from people who asked to be forgotten"
    ID_TAKEN = "with the id of someone else's message"


class UnnamedChat(NamedTuple):
    """A chat without a lasting id, which is recognised next time by its messages."""

    place: str  # tells it from the other chats of this import
    label: str = ""  # what a file of several chats calls it


class Entry(NamedTuple):
    """Something that a person typed."""

    chat: str | UnnamedChat
    author_name: str
    text: str
    moment: Moment = NO_TIME
    id: str | None = None  # made from the time and the text where the export has none
    author: str | None = None  # an id that outlasts the name
    reply_to: str | None = None
    group: str | None = None
    source: Source = "import"


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    recognises: Callable[[File], bool]
    read: Callable[[File, DateOrder | None], Iterator[Entry | Dropped]]
    may_run_backwards: bool = False  # so that messages sent in the same minute are newest first too
    in_any_encoding: bool = False  # spreadsheets save in many, while the apps write UTF-8
    note: str | None = None  # what whoever imports it should know


def tidy(text: str) -> str:
    """A text as it was typed, without what the app wrapped around it."""
    if not text.isascii():
        text = _DIRECTION_MARKS.sub("", text)
    return text.replace("\r\n", "\n").strip()


def tidy_name(name: str) -> str:
    return name.strip() if name.isascii() else tidy(name.replace("\u00a0", " ").replace("\u202f", " "))


def tidy_group(name: str | None) -> str | None:
    group = groups.normalise(name) if name and name.strip() else None
    return None if group == groups.DEFAULT else group
