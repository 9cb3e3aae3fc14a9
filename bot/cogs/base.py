"""What all cogs share: who may use a command, how it answers, and how its errors are worded."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, ClassVar
from weakref import WeakSet, WeakValueDictionary

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.chat.ports import Place
from sociolect.bot.cogs.sending import UNDELIVERED, answer, place_of
from sociolect.bot.store import groups, servers
from sociolect.bot.wording import slash
from sociolect.engines import SociolectError
from sociolect.engines.logs import get_logger

logger = get_logger(__name__)

SlashCommand = app_commands.Command[Any, ..., Any] | app_commands.Group

MAX_CHOICES = 25  # Discord's limit
_GRACE_SECONDS = 2
_BUTTON_PREFIX = "sociolect:"
_EXPIRED = "Those buttons have expired, so that did nothing. Use the command again."
_INTERRUPTED = "I was stopped before I had finished that. Try again once I'm back."


class Refused(app_commands.CheckFailure):
    pass


class Cog(commands.Cog):
    """Its commands are deferred privately before they run, as the database may be busy for over 3 seconds."""

    def __init__(self, bot: commands.Bot, app: App) -> None:
        self.bot = bot
        self.app = app
        self.buttons: WeakSet[Buttons] = WeakSet()
        self._tasks: set[asyncio.Task[None]] = set()
        self._handlers: dict[asyncio.Task[Any], discord.Interaction[Any] | None] = {}
        self.__cog_name__ = f"Sociolect{type(self).__name__}"  # a host may have a PrivacyCog of its own

    def hand_over_commands(self) -> Sequence[SlashCommand]:
        """Or discord.py would add and remove them by their bare names, which may be the host's."""
        offered = [self.app_command] if self.app_command else self.get_app_commands()
        self.__cog_app_commands_group__, self.__cog_app_commands__ = None, []
        return offered

    def may_use(self, interaction: discord.Interaction[Any]) -> bool:
        return True

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        self.track(interaction)
        if not interaction.response.is_done():
            await interaction.response.defer(ephemeral=True, thinking=True)
        if interaction.guild_id is None:
            raise Refused("This command works only in a server.")
        if interaction.is_user_integration() and not interaction.is_guild_integration():
            raise Refused("This command works only in a server that has invited me.")
        if not self.may_use(interaction):
            raise Refused("You need the Manage Server permission for this.")
        await servers.ensure(self.app.db, server_of(interaction))
        await servers.mark_present(self.app.db, server_of(interaction))
        return True

    async def cog_app_command_error(
        self, interaction: discord.Interaction[Any], error: app_commands.AppCommandError
    ) -> None:
        await report(self.app, interaction, error)

    async def tell(self, interaction: discord.Interaction[Any], text: str) -> None:
        """Answer privately, replacing any earlier answer to this command."""
        await answer(self.app, interaction, text)

    def slash(self, command: str) -> str:
        return slash(self.app.settings, command)

    async def group_choices(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        names = [group.name for group in await groups.listed(self.app.db, server_of(interaction))]
        # Nothing is stored for a server until its first command.
        names = names or list(servers.STARTER_GROUPS)
        matching = [name for name in (*names, groups.DEFAULT) if typed.strip().lower() in name]
        return [app_commands.Choice(name=name, value=name) for name in matching[:MAX_CHOICES]]

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Carry on in the background, until the cog is unloaded at the latest."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def track(self, interaction: discord.Interaction[Any] | None = None) -> None:
        """Have unloading see to the event being handled. discord.py keeps no hold of its task."""
        if task := asyncio.current_task():
            self._handlers[task] = interaction
            task.add_done_callback(lambda _: self._handlers.pop(task, None))

    def handling(self) -> discord.Interaction[Any] | None:
        """The command or click that the current task is answering."""
        task = asyncio.current_task()
        return self._handlers.get(task) if task else None

    async def cog_unload(self) -> None:
        showing = [view for view in self.buttons if not view.is_finished()]
        for view in showing:
            view.stop()
        if self._handlers:
            await asyncio.wait(self._handlers, timeout=_GRACE_SECONDS)
        interrupted = [interaction for interaction in self._handlers.values() if interaction]
        tasks = [*self._handlers, *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(TimeoutError, SociolectError, *UNDELIVERED):
            async with asyncio.timeout(_GRACE_SECONDS):
                for interaction in interrupted:
                    await self.tell(interaction, _INTERRUPTED)
                await asyncio.gather(*(view.on_timeout() for view in showing))


class AdminCog(Cog):
    """A command's default permissions can be overridden by a server, so they are checked again here."""

    def may_use(self, interaction: discord.Interaction[Any]) -> bool:
        return interaction.permissions.manage_guild or interaction.permissions.administrator


class Buttons(discord.ui.View):
    """Buttons under a private answer. A click is deferred, so `answer` then replaces that message."""

    _by_id: ClassVar[WeakValueDictionary[str, "Buttons"]] = WeakValueDictionary()

    def __init__(self, cog: Cog, *more: discord.ui.Button[Any]) -> None:
        super().__init__(timeout=600)  # while the interaction's token can still edit the message
        for extra in more:
            self.add_item(extra)
        self.cog = cog
        self.app = cog.app
        self._interaction = cog.handling()
        cog.buttons.add(self)
        for button in self.children:
            if isinstance(button, discord.ui.Button):
                button.custom_id = id_ = f"{_BUTTON_PREFIX}{button.custom_id}"
                self._by_id[id_] = self

    @classmethod
    async def answer_if_dead(cls, interaction: discord.Interaction[Any]) -> None:
        """A crash leaves buttons on show, and discord.py ignores a click on one."""
        id_ = str(interaction.data.get("custom_id")) if interaction.data else ""
        if id_.startswith(_BUTTON_PREFIX) and not ((view := cls._by_id.get(id_)) and not view.is_finished()):
            with suppress(discord.InteractionResponded, *UNDELIVERED):
                await interaction.response.edit_message(view=None)
                await interaction.followup.send(_EXPIRED, ephemeral=True)

    async def on_timeout(self) -> None:
        if self._interaction:
            with suppress(*UNDELIVERED):
                await self._interaction.edit_original_response(view=None)

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        self._interaction = interaction
        self.cog.track(interaction)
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
