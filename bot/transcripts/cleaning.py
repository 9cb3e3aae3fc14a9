"""Which messages are fit to learn from or to quote."""

import math
import re

from sociolect.bot.message import Message
from sociolect.bot.transcripts.masking import mask
from sociolect.engines.text.masks import has_mask

__all__ = ["SpamFilter", "is_command", "is_quotable", "mask"]

# "/roll", "/start@somebot", "!8ball", "?help", "m!play"; but not "/etc/fstab", "!!!" or "$5".
_COMMAND = re.compile(r"\s*+(?:[/!]\w[\w@-]*+|(?:[.?$;%]|[a-z]!)[a-z]{2,}+)(?!\S)")

_SHORT_REPLY = 16  # characters; anyone may say "yeah" turn after turn
_PASTED = 40  # characters; nobody types this much twice by chance
_SCROLLED_AWAY = 15  # messages; after this many, it is fair to ask again
_REMEMBERED = 200  # long messages


def is_command(text: str) -> bool:
    """Whether the text is an order to some bot."""
    return _COMMAND.match(text) is not None


def is_quotable(text: str) -> bool:
    """Whether a stored message may be said again word for word."""
    return bool(text.strip()) and not is_command(text) and not has_mask(mask(text))


class SpamFilter:
    """Spots the repeats in one sitting. The first copy of anything is let through."""

    def __init__(self) -> None:
        self._count = 0
        self._previous_author: str | None = None
        self._last_said: dict[str, str] = {}  # by author
        self._first_pasted: dict[str, float] = {}  # by text, least recent first

    def is_repeat(self, message: Message) -> bool:
        text = " ".join(message.text.casefold().split())
        same_turn = message.author == self._previous_author
        same_text = self._last_said.get(message.author) == text
        self._previous_author, self._last_said[message.author] = message.author, text
        if same_turn and same_text:
            return True
        self._count += 1
        if len(text) < _PASTED:
            return same_text and len(text) > _SHORT_REPLY

        first = self._first_pasted.pop(text, None)
        self._first_pasted[text] = self._count if first is None else math.inf  # only one second chance
        if len(self._first_pasted) > _REMEMBERED:
            del self._first_pasted[next(iter(self._first_pasted))]
        return first is not None and self._count - first < _SCROLLED_AWAY
