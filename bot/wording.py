"""Small things that make the bot's own messages read well."""

import re

from sociolect.bot.settings import Settings


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def printable(text: str) -> str:
    """What came from an import must not be able to send the terminal commands."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def slash(settings: Settings, command: str) -> str:
    """One of our slash commands as it is typed here, in backticks."""
    group = settings.discord.command_group
    return f"`/{group} {command}`" if group else f"`/{command}`"
