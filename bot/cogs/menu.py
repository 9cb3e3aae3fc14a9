"""Puts the slash commands on the bot's tree, side by side or under one group, and takes them off again."""

import logging
from collections.abc import Sequence
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.cogs.base import Buttons, Cog, SlashCommand
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)

_DESCRIPTION = "Chat in this server's voices."
_EXTRAS = ("alerts", "ask", "claim", "help", "memory", "scene")  # a host's own command of that name wins
_LEFT_OUT = "This bot already has /%s, so Sociolect's is left out."


class MenuCog(Cog):
    def __init__(self, bot: commands.Bot, app: App, offered: Sequence[SlashCommand]) -> None:
        super().__init__(bot, app)
        name = app.settings.discord.command_group
        self.offered = [_grouped(name, offered)] if name else offered
        self._yielding_tree: type | None = None

    async def cog_load(self) -> None:
        self._leave_out_extras()
        self._refuse_clashes()
        for command in self.offered:
            # Unset, they would follow a user's install into servers that the bot is not in.
            command.allowed_installs = app_commands.AppInstallationType(guild=True, user=False)
            self.bot.tree.add_command(command)
        if not self.app.settings.discord.command_group:
            self._give_way_later()

    async def cog_unload(self) -> None:
        if type(self.bot.tree) is self._yielding_tree:
            self.bot.tree.__class__ = type(self.bot.tree).__bases__[0]
        for command in self.offered:
            if self.bot.tree.get_command(command.name) is command:
                self.bot.tree.remove_command(command.name)

    @commands.Cog.listener()
    async def on_interaction(self, interaction: discord.Interaction[Any]) -> None:
        await Buttons.answer_if_dead(interaction)

    def _leave_out_extras(self) -> None:
        grouped = self.app.settings.discord.command_group
        taken = [name for name in _EXTRAS if self.bot.tree.get_command(name) and not grouped]
        for name in taken:
            logger.warning(_LEFT_OUT, name)
        self.offered = [command for command in self.offered if command.name not in taken]

    def _give_way_later(self) -> None:
        """A host may add its own after loading us, which discord.py would refuse.

        It has no hook for that, so while we are loaded the tree is of a subclass that first takes ours off.
        """
        extras = {command.name: command for command in self.offered if command.name in _EXTRAS}
        usual = type(self.bot.tree)

        def add_command(tree: app_commands.CommandTree[Any], command: Any, /, **options: Any) -> None:
            try:
                usual.add_command(tree, command, **options)
            except app_commands.CommandAlreadyRegistered as clash:
                ours = extras.get(clash.name)
                if ours is None or clash.guild_id is not None or tree.get_command(clash.name) is not ours:
                    raise
                logger.warning(_LEFT_OUT, clash.name)
                options["override"] = True
                usual.add_command(tree, command, **options)

        self._yielding_tree = type(usual.__name__, (usual,), {"__slots__": (), "add_command": add_command})
        self.bot.tree.__class__ = self._yielding_tree

    def _refuse_clashes(self) -> None:
        taken = [f"/{command.name}" for command in self.offered if self.bot.tree.get_command(command.name)]
        if taken:
            raise SociolectError(
                f"This bot already has {', '.join(taken)}. To put all of Sociolect's commands under one free "
                'name, add command_group = "talk", say, under [discord] in bot.toml.'
            )


def _grouped(name: str, offered: Sequence[SlashCommand]) -> app_commands.Group:
    """Discord allows one group within another, so ours must hold none of their own."""
    group = app_commands.Group(name=name, description=_DESCRIPTION, guild_only=True)
    for command in offered:
        group.add_command(command)
    return group
