"""`/groups`: the server's styles."""

from collections.abc import Mapping
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import answer_at_length, literal
from sociolect.bot.store import channels, groups, messages, versions
from sociolect.engines import SociolectError, Voice
from sociolect.engines.registry import engine_names


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class GroupsCog(AdminCog, commands.GroupCog, group_name="groups"):
    """List, add and remove this server's styles."""

    @app_commands.command(name="list")
    async def list_groups(self, interaction: discord.Interaction[Any]) -> None:
        """Show the groups, and how much each has learnt."""
        server = server_of(interaction)
        available = await messages.count_learnable(
            self.app.db, server, self.app.settings.training.use_discord_logs
        )
        voices = await self._voices(server)
        lines = [
            _describe(group, available.get(group.name, 0), voices.get(group.name))
            for group in await groups.listed(self.app.db, server)
        ]
        lines.append(f"Messages in no group, which teach the common voice: {available.get('', 0):,}")
        await answer_at_length(self.app, interaction, "\n".join(lines))

    async def _voices(self, server: str) -> Mapping[str, Voice]:
        """From the engines that this server uses or has trained, so that listing loads no other."""
        in_use = await channels.engines_of(self.app.db, server)
        voices: dict[str, Voice] = {}
        for engine in engine_names():
            if engine in in_use or await versions.active(self.app.db, server, engine):
                voices |= (await self.app.models.get(server, engine)).voices()
        return voices

    @app_commands.command()
    @app_commands.describe(name="What members will type to choose this style")
    async def add(self, interaction: discord.Interaction[Any], name: str) -> None:
        """Add a group."""
        if not await groups.add(self.app.db, server_of(interaction), name):
            raise SociolectError(f"The name “{literal(name)}” is taken.")
        await self.tell(
            interaction,
            f"Added **{literal(groups.normalise(name))}**. Members teach it from {self.slash('style')}, or "
            f"{self.slash('import group')} puts people in it. Until you {self.slash('retrain')}, it sounds "
            "like the common voice.",
        )

    @app_commands.command()
    @app_commands.describe(name="The group to remove")
    async def remove(self, interaction: discord.Interaction[Any], name: str) -> None:
        """Remove a group. Its messages stay, in no group."""
        group = await groups.find(self.app.db, server_of(interaction), name)
        await groups.remove(self.app.db, server_of(interaction), group.name)
        await self.tell(interaction, f"Removed **{literal(group.name)}**. Its messages stay, in no group.")

    @remove.autocomplete("name")
    async def _groups(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        kept = (*groups.PERMANENT, groups.DEFAULT)
        return [choice for choice in await self.group_choices(interaction, typed) if choice.value not in kept]


def _describe(group: groups.Group, available: int, voice: Voice | None) -> str:
    if voice and voice.messages:
        learnt = f"learnt from {voice.messages:,} messages"
    else:
        learnt = "the starter's style" if voice else "nothing learnt from this server yet"
    line = f"{group.name}{' (one person)' if group.owner else ''}: {learnt}; {available:,} to train on"
    return (
        f"{line}\n  telling words: {', '.join(voice.telling_words)}"
        if voice and voice.telling_words
        else line
    )
