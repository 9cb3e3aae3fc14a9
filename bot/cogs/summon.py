"""`/ask` and `/scene`: anyone can hear a voice without changing their own style."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.chat import summoning
from sociolect.bot.chat.summoning import Summons
from sociolect.bot.cogs.base import MAX_CHOICES, Cog, now, place_in
from sociolect.bot.cogs.sending import ChannelOutlet, Webhooks, literal
from sociolect.bot.message import Message
from sociolect.bot.store import groups

_Text = app_commands.Range[str, 1, summoning.MAX_TEXT]


class SummonCog(Cog):
    def __init__(self, bot: commands.Bot, app: App) -> None:
        super().__init__(bot, app)
        self._webhooks = Webhooks()

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.describe(voice="Who answers", text="Your question. Everyone here sees it, with your name")
    async def ask(self, interaction: discord.Interaction[Any], voice: str, text: _Text) -> None:
        """Get one public answer in a voice, without changing your style."""
        persona = await self._summons(interaction, text).ask(voice)
        await self.tell(interaction, f"Asked **{literal(persona.name)}**. The answer comes in the channel.")

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.describe(
        voices="Two to four voices, with commas between them",
        topic="What they talk about. Everyone here sees it, with your name",
        lines=f"How many lines in all; {summoning.USUAL_LINES} if you don't say",
    )
    async def scene(
        self,
        interaction: discord.Interaction[Any],
        voices: str,
        topic: _Text | None = None,
        lines: app_commands.Range[int, summoning.MIN_LINES, summoning.MAX_LINES] | None = None,
    ) -> None:
        """Have voices talk among themselves."""
        cast = await self._summons(interaction, topic or "").scene(voices, lines)
        await self.tell(interaction, f"Starting a scene: {', '.join(literal(each.name) for each in cast)}.")

    @ask.autocomplete("voice")
    async def _voice(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self._choices(interaction, [], typed)

    @scene.autocomplete("voices")
    async def _voices(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        """A choice replaces all that was typed, so it repeats the names before the last comma."""
        *chosen, last = (part.strip().lower() for part in typed.split(","))
        return await self._choices(interaction, list(filter(None, chosen)), last)

    async def _choices(
        self, interaction: discord.Interaction[Any], chosen: list[str], typed: str
    ) -> list[app_commands.Choice[str]]:
        ready = await summoning.ready_voices(self.app.router, place_in(interaction))
        names = [each.group for each in sorted(ready, key=lambda each: not each.is_person)]
        matching = [name for name in names if typed.strip().lower() in name and name not in chosen]
        values = [value for name in matching if len(value := ", ".join([*chosen, name])) <= groups.MAX_NAME]
        return [app_commands.Choice(name=value, value=value) for value in values[:MAX_CHOICES]]

    def _summons(self, interaction: discord.Interaction[Any], text: str) -> Summons:
        place, user = place_in(interaction), interaction.user
        message = Message(
            place.conversation, str(interaction.id), str(user.id), user.display_name, text, instant=now()
        )
        outlet = ChannelOutlet(self.bot, place.server, int(place.conversation), self._webhooks)
        return Summons(self.app.router, place, outlet, message)
