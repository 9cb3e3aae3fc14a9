"""Small things that make the bot's own messages read well."""

from sociolect.bot.settings import Settings


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def slash(settings: Settings, command: str) -> str:
    """One of our slash commands as it is typed here, in backticks."""
    group = settings.discord.command_group
    return f"`/{group} {command}`" if group else f"`/{command}`"
