"""One chat message, as it is logged, imported, exported and learnt from."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["discord", "import"]
"""`discord` is anything read through Discord's API, by this bot or by an export tool."""


@dataclass(slots=True)
class Message:
    conversation: str
    id: str  # unique within the conversation
    author: str  # stable: a Discord user id where there is one
    author_name: str
    text: str
    time: str | None = None  # ISO 8601, with the offset that the source wrote, if any
    instant: float | None = None  # epoch seconds, reading `time` as UTC where it has no offset
    reply_to: str | None = None
    group: str | None = None
    source: Source = "import"
    own: bool = False  # the bot's post
    key: int = 0  # given by the store
