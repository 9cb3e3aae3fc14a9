"""The only code that knows Discord. Each cog is a thin layer over the app."""

import logging

from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.cogs.base import Cog
from sociolect.bot.cogs.channel import ChannelCog
from sociolect.bot.cogs.groups import ClaimCog, GroupsCog
from sociolect.bot.cogs.help import HelpCog
from sociolect.bot.cogs.imports import ImportsCog
from sociolect.bot.cogs.lifecycle import LifecycleCog, StatusCog, shards_of
from sociolect.bot.cogs.listener import ListenerCog
from sociolect.bot.cogs.memory import MemoryCog
from sociolect.bot.cogs.menu import MenuCog
from sociolect.bot.cogs.moderation import AlertsCog, BlocklistCog
from sociolect.bot.cogs.privacy import PrivacyCog
from sociolect.bot.cogs.retrain import RetrainCog
from sociolect.bot.cogs.style import StyleCog
from sociolect.bot.cogs.summon import SummonCog
from sociolect.bot.cogs.teach import TeachCog
from sociolect.bot.cogs.why import WhyCog
from sociolect.bot.settings import Settings

logger = logging.getLogger(__name__)

COGS: tuple[type[Cog], ...] = (
    ListenerCog,
    HelpCog,
    StyleCog,
    SummonCog,
    WhyCog,
    PrivacyCog,
    ChannelCog,
    GroupsCog,
    ClaimCog,
    MemoryCog,
    BlocklistCog,
    AlertsCog,
    ImportsCog,
    TeachCog,
    RetrainCog,
    StatusCog,
    LifecycleCog,  # last, since cogs are unloaded in this order and it closes the app
)


async def install(bot: commands.Bot, settings: Settings) -> None:
    """Add the cogs to a bot, leaving the syncing of its commands to it."""
    if not bot.intents.message_content:
        logger.warning(
            "The Message Content intent is off, so Sociolect sees only messages that mention it. Set "
            "intents.message_content = True, and turn it on under Bot in the Developer Portal."
        )
    app = await App.open(settings, serving=True, shards=shards_of(bot))
    try:
        cogs = [cog(bot, app) for cog in COGS]
        menu = MenuCog(bot, app, [command for cog in cogs for command in cog.hand_over_commands()])
        for cog in (menu, *cogs):  # first, so that a clash adds nothing and no command outlives its cog
            await bot.add_cog(cog)
    except BaseException:
        await app.close()
        raise
