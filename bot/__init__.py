"""The discord.py extension: `await bot.load_extension("sociolect.bot")`. Only `setup` is public."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from discord.ext import commands

__all__ = ["setup"]


async def setup(bot: "commands.Bot") -> None:
    # Not at the top, as the terminal commands live in this package too and start without discord.py.
    # In a thread, as it takes long enough to hold up a host that is already running.
    await asyncio.to_thread(import_module, "sociolect.bot.cogs")
    from sociolect.bot.cogs import install
    from sociolect.bot.settings import load_settings
    from sociolect.engines import SociolectError

    try:
        settings = await asyncio.to_thread(load_settings)
    except SociolectError as error:
        raise SociolectError(
            f"{error} If that file is your bot's own, point SOCIOLECT_CONFIG at one for Sociolect."
        ) from error
    await install(bot, settings)
