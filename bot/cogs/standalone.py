"""The bot that `sociolect run` starts, for operators who have none of their own."""

import asyncio
import ctypes
import gc
import logging
import signal
from contextlib import suppress
from typing import Any

import aiohttp
import discord
from discord.ext import commands, tasks

from sociolect.bot.cogs import install
from sociolect.bot.cogs.lifecycle import shards_of
from sociolect.bot.cogs.sending import reason
from sociolect.bot.ops.invite import invite_link
from sociolect.bot.ops.shards import UNSHARDED, Shards
from sociolect.bot.settings import Settings
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)

_SHARDING_REQUIRED = 4011
_MOST_TASKS_TO_COLLECT = 2000  # each waiting event is one, and the loop stops while they are walked


class StandaloneBot(commands.Bot):
    def __init__(self, settings: Settings, **sharding: Any) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, guild_typing=True, message_content=True)
        super().__init__((), help_command=None, intents=intents, max_messages=None, **sharding)
        self._settings = settings

    async def setup_hook(self) -> None:
        await install(self, self._settings)
        self._trimming.start()
        if 0 in shards_of(self).ids:  # the commands are the same for all, so shard 0 sends them
            await self.tree.sync()

    async def close(self) -> None:
        self._trimming.cancel()
        await super().close()

    @tasks.loop(minutes=1)
    async def _trimming(self) -> None:
        """Python seldom collects old garbage, and glibc keeps what threads free."""
        if len(asyncio.all_tasks()) <= _MOST_TASKS_TO_COLLECT:
            gc.collect()
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            await asyncio.to_thread(trim, 0)

    async def on_message(self, message: discord.Message, /) -> None:
        """There are no prefix commands to process."""

    async def on_ready(self) -> None:
        logger.info("Connected as %s, in %d servers.", self.user, len(self.guilds))
        logger.info("Invite link: %s", invite_link(self.application_id or 0))


class ShardedBot(StandaloneBot, discord.AutoShardedClient):
    pass


async def run(settings: Settings, token: str, shards: Shards) -> None:
    """Serve until interrupted or sent SIGTERM."""
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # it never joins a call
    bot = (
        StandaloneBot(settings)
        if shards == UNSHARDED
        else ShardedBot(settings, shard_count=shards.count, shard_ids=list(shards.ids))
    )
    try:
        async with bot:
            serving = asyncio.create_task(_serve(bot, token, len(shards.ids)))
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
            "Privileged Gateway Intents. Above 10,000 users the switch is locked, and you must apply for the "
            "intent there: see docs/operating.md."
        ) from error
    except discord.ConnectionClosed as error:
        advice = " It needs a higher --shard-count." if error.code == _SHARDING_REQUIRED else ""
        raise SociolectError(f"Discord closed the connection with code {error.code}.{advice}") from error
    except (aiohttp.ClientError, discord.HTTPException) as error:
        raise SociolectError(
            f"Could not connect to Discord ({reason(error)}). Check the network and try again."
        ) from error


async def _serve(bot: commands.Bot, token: str, logins: int) -> None:
    await bot.login(token)
    with suppress(discord.HTTPException):
        await _spare_logins(bot, logins)
    await bot.connect()


async def _spare_logins(bot: commands.Bot, needed: int) -> None:
    """Discord resets the token of a bot that uses up its day's logins, as one restarted in a loop would."""
    _, _, limit = await bot.http.get_bot_gateway()
    if limit["remaining"] < limit["total"] / 2:
        # Spread what is left over the rest of the day, keeping a tenth back for dropped connections.
        starts = (limit["remaining"] - limit["total"] / 10) / needed
        seconds = limit["reset_after"] / 1000 / max(starts, 1)
        logger.warning(
            "Only %d of today's logins are left. Waiting %.0f seconds. Is the bot being restarted in a loop?",
            limit["remaining"],
            seconds,
        )
        await asyncio.sleep(seconds)
