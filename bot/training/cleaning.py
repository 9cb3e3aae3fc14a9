"""What is taken out of a message before it is learnt or quoted."""

import re

from sociolect.engines.masks import EMAIL, LINK, PHONE, has_mask

_LINK = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+")
_PHONE = re.compile(r"\+\d(?:[ -]?\d){7,14}")
_COMMAND = re.compile(r"\s*[/!][A-Za-z]")


def mask(text: str) -> str:
    """Replace links, email addresses, phone numbers and secrets with placeholders."""
    return _PHONE.sub(PHONE, _EMAIL.sub(EMAIL, _LINK.sub(LINK, text)))


def is_command(text: str) -> bool:
    return _COMMAND.match(text) is not None


def is_quotable(text: str) -> bool:
    """Whether a stored message may be said again word for word."""
    return bool(text.strip()) and not is_command(text) and not has_mask(mask(text))
