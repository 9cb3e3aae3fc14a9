"""What all cogs share: who may use a command, how it answers, and how its errors are worded."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.chat.ports import Place
from sociolect.bot.cogs.sending import answer, place_of
from sociolect.bot.store import groups, servers
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)

_MAX_CHOICES = 25  # Discord's limit


class Refused(app_commands.CheckFailure):
    pass


class Cog(commands.Cog):
    """Its commands are deferred privately before they run, as the database may be busy for over 3 seconds."""

    def __init__(self, bot: commands.Bot, app: App) -> None:
        self.bot = bot
        self.app = app
        self._tasks: set[asyncio.Task[None]] = set()
        self.__cog_name__ = f"Sociolect{type(self).__name__}"  # a host may have a PrivacyCog of its own

    def commands_offered(self) -> Sequence[app_commands.Command[Any, ..., Any] | app_commands.Group]:
        return [self.app_command] if self.app_command else self.get_app_commands()

    def may_use(self, interaction: discord.Interaction[Any]) -> bool:
        return True

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        if not interaction.response.is_done():
            await interaction.response.defer(ephemeral=True, thinking=True)
        if interaction.guild_id is None:
            raise Refused("This command works only in a server.")
        if not self.may_use(interaction):
            raise Refused("You need the Manage Server permission for this.")
        await servers.ensure(self.app.db, server_of(interaction))
        return True

    async def cog_app_command_error(
        self, interaction: discord.Interaction[Any], error: app_commands.AppCommandError
    ) -> None:
        await report(self.app, interaction, error)

    async def tell(self, interaction: discord.Interaction[Any], text: str) -> None:
        """Answer privately, replacing any earlier answer to this command."""
        await answer(self.app, interaction, text)

    async def group_choices(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        names = [group.name for group in await groups.listed(self.app.db, server_of(interaction))]
        names = names or list(
            servers.STARTER_GROUPS
        )  # nothing is stored for a server until its first command
        matching = [name for name in (*names, groups.DEFAULT) if typed.strip().lower() in name]
        return [app_commands.Choice(name=name, value=name) for name in matching[:_MAX_CHOICES]]

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Carry on in the background, until the cog is unloaded at the latest."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def cog_unload(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class AdminCog(Cog):
    """A command's default permissions can be overridden by a server, so they are checked again here."""

    def may_use(self, interaction: discord.Interaction[Any]) -> bool:
        return interaction.permissions.manage_guild or interaction.permissions.administrator


class Buttons(discord.ui.View):
    """Buttons under a private answer. A click is deferred, so `answer` then replaces that message."""

    def __init__(self, app: App) -> None:
        super().__init__(timeout=600)
        self.app = app

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        await interaction.response.defer()
        return True

    async def on_error(
        self, interaction: discord.Interaction[Any], error: Exception, item: discord.ui.Item[Any], /
    ) -> None:
        await report(self.app, interaction, error)


def now() -> float:
    return discord.utils.utcnow().timestamp()


def server_of(interaction: discord.Interaction[Any]) -> str:
    return str(interaction.guild_id)


def place_in(interaction: discord.Interaction[Any]) -> Place:
    return place_of(
        server_of(interaction), interaction.channel or discord.Object(interaction.channel_id or 0)
    )


async def report(app: App, interaction: discord.Interaction[Any], error: Exception) -> None:
    cause = error.original if isinstance(error, app_commands.CommandInvokeError) else error
    if isinstance(cause, SociolectError | Refused | app_commands.TransformerError):
        await answer(app, interaction, str(cause))
    else:
        logger.error("A command failed", exc_info=cause)
        await answer(
            app, interaction, "Something went wrong. Whoever runs me will find the reason in my log."
        )
