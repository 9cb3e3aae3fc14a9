"""Messenger and Instagram downloads, and the separate download of encrypted chats."""

import re
from collections.abc import Iterator

from pydantic import AliasChoices, Field

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records

_LONGEST_NOTICE = 1000
_PART = re.compile(r"message_\d+\.json")
_NOTICE = re.compile(
    r"Liked a message|Reacted \S+ to your message|This poll is no longer available\."
    r"|The (?:video |audio )?call ended\.|(?!I ).{1,50} (?:sent an attachment|voted for \".+\" in the poll)\."
    r"|Hat mit \S+ auf deine Nachricht reagiert|Reaccionó con \S+ a tu mensaje|Le gustó un mensaje"
    r"|Reagiu com \S+ à sua mensagem|Curtiu uma mensagem|A réagi (?:avec )?\S+ à votre message"
    r"|A aimé un message"
)
# These follow the sender's own name, which is what tells them from "I added rum to the group."
_DEED = re.compile(
    r" (?:sent a (?:photo|video|link|sticker|voice message|live location|GIF.*)\."
    r"|shared a (?:story|post|reel|product)\.|liked a message|reacted \S+ to your message|unsent a message\.?"
    r"|named the group .+|added .+ to the group\.|removed .+ from the group\."
    r"|(?:left|joined|created) the group\."
    r"|created a poll: .+|(?:voted|changed \w+ vote|removed \w+ vote) (?:for|to) .+ in the poll\b.*"
    r"|changed the (?:group photo|(?:chat )?theme(?: to .+)?)\.|(?:un)?pinned a message\."
    r"|set (?:the (?:emoji|quick reaction)|the nickname for .+|(?:your|\w+ own) nickname) to .+\."
    r"|(?:started|joined|missed) (?:an?|the|your) (?:video |audio )?(?:call|chat)(?: from .+)?\.?)",
    re.DOTALL,
)


class _Message(Record):
    sender: str = Field("", validation_alias=AliasChoices("sender_name", "senderName"))
    stamp: float = Field(validation_alias=AliasChoices("timestamp_ms", "timestamp"))
    text: str | None = Field(None, validation_alias=AliasChoices("content", "text"))
    unsent: bool = Field(False, validation_alias=AliasChoices("is_unsent", "isUnsent"))
    type: str | None = None
    call_duration: float | None = None
    share: object = None


def _recognises(file: File) -> bool:
    return bool(outline(file.head).keys() & {"messages.item.sender_name", "messages.item.senderName"})


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    is_part = _PART.fullmatch(file.path.name)
    chat = UnnamedChat(file.name.removesuffix(file.path.name) if is_part else file.name)
    for message in map(_Message.model_validate, records(file, "messages.item")):
        name = tidy_name(_repair(message.sender)) or "Unknown"
        text = tidy(_repair(message.text or ""))
        if message.unsent or message.type == "placeholder":
            yield Dropped.DELETED
        elif message.call_duration is not None or message.type == "Call":
            yield Dropped.MEDIA
        elif message.share and text.startswith(f"{name.split()[0]} ") and text.endswith("."):
            yield Dropped.MEDIA  # "Ana sent an attachment.", in any language
        elif message.type in ("Subscribe", "Unsubscribe") or _is_notice(text, name):
            yield Dropped.NOTICE
        else:
            yield Entry(chat, name, text, times.from_epoch(message.stamp))


def _repair(text: str) -> str:
    """Meta escapes each UTF-8 byte as a character of its own, except where it doesn't."""
    try:
        return text.encode("latin-1").decode("utf-8")
    except UnicodeError:
        return text


def _is_notice(text: str, sender: str) -> bool:
    if len(text) > _LONGEST_NOTICE:
        return False
    subjects = ("You", sender, sender.split()[0])
    if _NOTICE.fullmatch(text):
        return True
    return text.startswith(subjects) and any(
        text.startswith(subject) and _DEED.fullmatch(text, len(subject)) for subject in subjects
    )


FORMAT = Format("Messenger or Instagram", _recognises, _read)
