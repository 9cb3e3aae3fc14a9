"""The discord.py extension: `await bot.load_extension("sociolect.bot")`. Only `setup` is public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from discord.ext import commands

__all__ = ["setup"]


async def setup(bot: "commands.Bot") -> None:
    # Imported here so that the terminal commands, which live in this package too, start without discord.py.
    from sociolect.bot.cogs import install
    from sociolect.bot.settings import load_settings

    await install(bot, load_settings())
