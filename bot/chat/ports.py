"""What the router needs from Discord, or from the terminal that stands in for it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from sociolect.bot.guard import Verdict
from sociolect.bot.message import Message

DEFAULT_NAME = "Sociolect"  # where no server has named the bot


@dataclass(frozen=True, slots=True)
class Place:
    server: str
    channel: str  # whose settings apply
    conversation: str  # the channel again, or a thread in it


class Addressee(Enum):
    """Whom a message mentions or replies to."""

    BOT = auto()
    SOMEONE_ELSE = auto()
    NOBODY = auto()


@dataclass(frozen=True, slots=True)
class Post:
    """Its text and its question have passed the outgoing filter."""

    text: str
    reply_to: str | None = None
    voice: str | None = None  # whose it is, if not the bot's own. It must say so, and that it is the bot
    question: str = ""  # to show above it, where what it answers is no message that others can see


class Outlet(Protocol):
    """Where one conversation's posts go."""

    @property
    def name(self) -> str:
        """The bot's, in this server."""

    def is_me(self, id: str) -> bool: ...

    def name_of(self, id: str) -> str | None:
        """Of a member, a role or a channel, if it is known without asking."""

    def is_forum(self, channel: str) -> bool: ...

    def may_post(self) -> bool: ...

    def typing(self) -> AbstractAsyncContextManager[None]: ...

    async def post(self, post: Post) -> Message | None:
        """The message with its bare text, and the voice as its author's name. None if it failed."""

    async def alert(self, verdict: Verdict, message: str | None) -> None:
        """Give the moderators a link to a message, or to the conversation."""
