"""What the router needs from Discord, or from the terminal that stands in for it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from sociolect.bot.message import Message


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


class Outlet(Protocol):
    """Where one conversation's posts go."""

    def may_post(self) -> bool: ...

    def typing(self) -> AbstractAsyncContextManager[None]: ...

    async def post(self, text: str, reply_to: str | None = None) -> Message | None:
        """Post text that has passed the filter. None if it could not be posted."""
