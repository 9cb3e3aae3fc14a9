"""Which messages are fit to learn from or to quote."""

import re

from sociolect.bot.message import Message
from sociolect.bot.training.masking import mask
from sociolect.engines.masks import has_mask

__all__ = ["SpamFilter", "is_command", "is_quotable", "mask"]

# "/roll", "/start@somebot", "!8ball", "?help", "m!play"; but not "/etc/fstab", "!!!" or "$5".
_COMMAND = re.compile(r"\s*+(?:[/!]\w[\w@-]*+|(?:[.?$;%]|[a-z]!)[a-z]{2,}+)(?!\S)")

_SHORT_REPLY = 12  # characters; anyone may say "yeah" turn after turn
_PASTED = 40  # characters; nobody types this much twice by chance
_REMEMBERED = 50


def is_command(text: str) -> bool:
    """Whether the text is an order to some bot."""
    return _COMMAND.match(text) is not None


def is_quotable(text: str) -> bool:
    """Whether a stored message may be said again word for word."""
    return bool(text.strip()) and not is_command(text) and not has_mask(mask(text))


class SpamFilter:
    """Spots the repeats in one sitting. The first copy of anything is let through."""

    def __init__(self) -> None:
        self._previous_author: str | None = None
        self._last_said: dict[str, str] = {}  # by author
        self._pasted: dict[str, None] = {}  # oldest first

    def is_repeat(self, message: Message) -> bool:
        text = " ".join(message.text.casefold().split())
        same_turn = message.author == self._previous_author
        again = self._last_said.get(message.author) == text and (same_turn or len(text) > _SHORT_REPLY)
        if again or text in self._pasted:
            return True
        self._previous_author = message.author
        self._last_said[message.author] = text
        if len(text) >= _PASTED:
            self._pasted[text] = None
            if len(self._pasted) > _REMEMBERED:
                del self._pasted[next(iter(self._pasted))]
        return False
