"""`/groups`: the server's styles, and who they are. `/claim`: a member's side of linking a voice."""

from collections.abc import Mapping
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.cogs.base import AdminCog, Buttons, Cog, server_of
from sociolect.bot.cogs.sending import answer, answer_at_length, literal
from sociolect.bot.store import channels, groups, messages, people, servers, versions
from sociolect.bot.transcripts.cleaning import is_quotable
from sociolect.engines import SociolectError, Voice
from sociolect.engines.registry import engine_names

_MAX_DESCRIPTION = 400  # characters; the backbone reads it before every conversation


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class GroupsCog(AdminCog, commands.GroupCog, group_name="groups"):
    """List, add, describe and remove this server's styles."""

    @app_commands.command(name="list")
    async def list_groups(self, interaction: discord.Interaction[Any]) -> None:
        """Show the groups, and how much each has learnt."""
        server = server_of(interaction)
        available = await messages.count_learnable(
            self.app.db, server, self.app.settings.training.use_discord_logs
        )
        voices = await self._voices(server)
        lines = []
        for group in await groups.listed(self.app.db, server):
            lines.append(_learnt(group, available.get(group.name, 0), voices.get(group.name)))
            if description := await groups.description(self.app.db, server, group.name):
                lines.append(f"  {description}")
            member, invited = await groups.link_of(self.app.db, server, group.name)
            if member or invited:
                lines.append(
                    f"  {'linked' if member else 'offered'} to the member with id {member or invited}"
                )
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

    @app_commands.command()
    @app_commands.describe(
        name="A group or a voice", text="Who it is, as in: Gus is a dry-witted baker. Leave out to clear it"
    )
    async def describe(self, interaction: discord.Interaction[Any], name: str, text: str = "") -> None:
        """Tell me who a group or a voice is, in a few lines."""
        server, text = server_of(interaction), " ".join(text.split())
        group = await groups.find(self.app.db, server, name)
        if len(text) > _MAX_DESCRIPTION:
            raise SociolectError(f"That is {len(text):,} characters. Keep it to {_MAX_DESCRIPTION}.")
        if text and not is_quotable(text):
            raise SociolectError(
                "I may repeat a description, so it can't hold a link, an address, a phone number, a secret "
                "or a bot's command."
            )
        if text and any(await self.app.guard.screen([text])):
            raise SociolectError("I may repeat a description, and my guard flags that one. Please reword it.")
        await groups.describe(self.app.db, server, group.name, text)
        await servers.revise(self.app.db, server)
        said = f": {literal(text)}" if text else " has no description now."
        await self.tell(interaction, f"**{literal(group.name)}**{said}")

    @app_commands.command()
    @app_commands.describe(name="An imported person's voice", member="Who they are here. Leave out to unlink")
    async def link(
        self, interaction: discord.Interaction[Any], name: str, member: discord.Member | None = None
    ) -> None:
        """Offer an imported voice to the member whose it is, so that they have a say in it."""
        db, server = self.app.db, server_of(interaction)
        group = await groups.find(db, server, name)
        voice = f"**{literal(group.name)}**"
        if not (group.owner and (await people.holdings(db, server, [group.owner])).imported):
            raise SociolectError(
                f"{voice} is not an imported person's voice. "
                f"{self.slash('import group voices:True')} makes those."
            )
        if member is None:
            await groups.invite(db, server, group.name, None)
            await people.link(db, server, group.name, None)
            await self.tell(interaction, f"{voice} is linked to nobody.")
            return
        if member.bot:
            raise SociolectError("A voice can be linked only to a person.")
        if (await groups.link_of(db, server, group.name))[0]:
            raise SociolectError(f"{voice} is linked already. To unlink it, use this command with no member.")
        await groups.invite(db, server, group.name, str(member.id))
        await self.tell(
            interaction,
            f"Offered {voice} to {literal(member.display_name)}. I ping nobody, so ask them to use "
            f"{self.slash('claim')}. Accepting lets them export or erase that person's messages.",
        )

    @describe.autocomplete("name")
    @link.autocomplete("name")
    async def _any_group(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return [each for each in await self.group_choices(interaction, typed) if each.value != groups.DEFAULT]

    @remove.autocomplete("name")
    async def _groups(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        kept = (*groups.PERMANENT, groups.DEFAULT)
        return [choice for choice in await self.group_choices(interaction, typed) if choice.value not in kept]


class ClaimCog(Cog):
    @app_commands.command()
    @app_commands.guild_only()
    async def claim(self, interaction: discord.Interaction[Any]) -> None:
        """Accept or decline an imported voice that an admin says is yours."""
        offered = await groups.invitations(self.app.db, server_of(interaction), str(interaction.user.id))
        if not offered:
            raise SociolectError(
                f"No voice is waiting for you. If you are in an imported chat, an admin can offer you yours "
                f"with {self.slash('groups link')}."
            )
        text = (
            f"An admin says that **{literal(offered[0])}**, a voice from an imported chat, is you. If you "
            f"accept, {self.slash('privacy')} covers its messages, the voice and its memory as yours."
        )
        await answer(self.app, interaction, text, view=Claim(self, offered[0]))


class Claim(Buttons):
    def __init__(self, cog: Cog, voice: str) -> None:
        super().__init__(cog)
        self._voice = voice

    @discord.ui.button(label="That's me", style=discord.ButtonStyle.primary)
    async def accept(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        await self._close_offer(interaction)
        await people.link(self.app.db, server_of(interaction), self._voice, str(interaction.user.id))
        await self.cog.tell(
            interaction, f"**{literal(self._voice)}** is yours. See {self.cog.slash('privacy show')}."
        )

    @discord.ui.button(label="Not me")
    async def decline(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        await self._close_offer(interaction)
        await self.cog.tell(interaction, f"**{literal(self._voice)}** is not linked to you.")

    async def _close_offer(self, interaction: discord.Interaction[Any]) -> None:
        self.stop()
        server = server_of(interaction)
        if self._voice not in await groups.invitations(self.app.db, server, str(interaction.user.id)):
            raise SociolectError("That offer no longer stands.")
        await groups.invite(self.app.db, server, self._voice, None)


def _learnt(group: groups.Group, available: int, voice: Voice | None) -> str:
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
