"""The bot that `sociolect run` starts, for operators who have none of their own."""

import asyncio
import logging
import signal

import aiohttp
import discord
from discord.ext import commands

from sociolect.bot.cogs import install
from sociolect.bot.invite import invite_link
from sociolect.bot.settings import Settings
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)


class StandaloneBot(commands.Bot):
    def __init__(self, settings: Settings) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, guild_typing=True, message_content=True)
        super().__init__((), help_command=None, intents=intents, max_messages=None)
        self._settings = settings

    async def setup_hook(self) -> None:
        await install(self, self._settings)
        await self.tree.sync()

    async def on_message(self, message: discord.Message, /) -> None:
        """There are no prefix commands to process."""

    async def on_ready(self) -> None:
        logger.info("Connected as %s, in %d servers.", self.user, len(self.guilds))
        logger.info("Invite link: %s", invite_link(self.application_id or 0))


async def run(settings: Settings, token: str) -> None:
    """Serve until interrupted or sent SIGTERM."""
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # it never joins a call
    try:
        async with StandaloneBot(settings) as bot:
            serving = asyncio.create_task(bot.start(token))
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
            await serving
    except asyncio.CancelledError:
        logger.info("Stopped.")
    except discord.LoginFailure as error:
        raise SociolectError(
            "Discord refused DISCORD_TOKEN. In the Developer Portal, open Bot, press Reset Token and use "
            "the new one."
        ) from error
    except discord.PrivilegedIntentsRequired as error:
        raise SociolectError(
            "The Message Content intent is off. In the Developer Portal, open Bot and turn it on under "
            "Privileged Gateway Intents."
        ) from error
    except (aiohttp.ClientError, discord.HTTPException, discord.ConnectionClosed) as error:
        raise SociolectError(
            f"Could not connect to Discord ({error}). Check the network and try again."
        ) from error
