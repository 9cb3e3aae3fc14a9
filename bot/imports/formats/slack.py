"""Slack's workspace export: a folder for each channel, and in it a file for each day."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records

_TYPED = (None, "thread_broadcast", "me_message", "file_share")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")


class _Profile(Record):
    display_name: str | None = None
    real_name: str | None = None
    name: str | None = None


class _Listed(_Profile):
    """A user or a channel."""

    id: str
    profile: _Profile | None = None
    is_bot: bool = False


class _Message(Record):
    ts: str
    thread_ts: str | None = None
    user: str | None = None
    user_profile: _Profile | None = None
    subtype: str | None = None
    bot_id: str | None = None
    text: str | None = None


class _Directory:
    """The users or the channels of a workspace."""

    def __init__(self, file: File) -> None:
        self.names: dict[str, str] = {}
        self.bots: set[str] = set()
        for listed in map(_Listed.model_validate, records(file, "item")):
            self.names[listed.id] = _name(listed.profile) or _name(listed) or listed.id
            if listed.is_bot:
                self.bots.add(listed.id)
        self.ids = {name: id_ for id_, name in self.names.items()}


def _recognises(file: File) -> bool:
    paths = outline(file.head)
    return "item.ts" in paths and (paths.get("item.type") == "message" or "item.text" in paths)


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    top = file.path.parent.parent
    lists = ("users", "org_users", "channels", "groups", "mpims")
    directories = [found for name in lists if (found := file.tree.load(top / f"{name}.json", _Directory))]
    names = ChainMap(*(directory.names for directory in directories))
    folder = file.path.parent.name or PurePath(file.tree.name).name
    chat = "slack:" + ChainMap(*(directory.ids for directory in reversed(directories))).get(folder, folder)
    for message in map(_Message.model_validate, records(file, "item")):
        user = message.user
        if message.bot_id or user == "USLACKBOT" or any(user in directory.bots for directory in directories):
            yield Dropped.BOT
        elif message.subtype not in _TYPED or not user:
            yield Dropped.NOTICE
        else:
            yield Entry(
                chat=chat,
                author_name=names.get(user) or _name(message.user_profile) or user,
                text=tidy(_plain(message.text or "", names)),
                moment=times.from_epoch(float(message.ts)),
                id=message.ts,
                author=user,
                reply_to=message.thread_ts if message.thread_ts != message.ts else None,
            )


def _name(profile: _Profile | None) -> str | None:
    return tidy_name(profile.display_name or profile.real_name or profile.name or "") if profile else None


def _plain(text: str, names: Mapping[str, str]) -> str:
    def rewrite(markup: re.Match[str]) -> str:
        sigil, target, label = markup.groups()
        if sigil == "!":  # @here, or a team or a date, which comes with a label
            return label or f"@{target}"
        if sigil == "@":
            return "@" + (names.get(target) or label or target)
        if sigil == "#":
            return "#" + (label or names.get(target) or target)
        return label or target

    return _MARKUP.sub(rewrite, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


FORMAT = Format("Slack", _recognises, _read)
