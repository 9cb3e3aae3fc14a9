"""`/teach`: lessons for MRDF, one at a time."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.cogs.base import MAX_CHOICES, AdminCog, server_of
from sociolect.bot.cogs.sending import answer_at_length, literal
from sociolect.bot.store import lessons
from sociolect.engines import Lesson, SociolectError

_LONGEST = 400
_MAX_CHOICE_NAME = 100  # Discord's limit


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class TeachCog(AdminCog, commands.GroupCog, group_name="teach"):
    """Teach the MRDF engine what to say."""

    @app_commands.command()
    @app_commands.describe(
        text="What the bot may say, word for word",
        prompt="What it answers. Without one, it is said wherever it fits",
    )
    async def add(
        self,
        interaction: discord.Interaction[Any],
        text: app_commands.Range[str, 1, _LONGEST],
        prompt: app_commands.Range[str, 1, _LONGEST] | None = None,
    ) -> None:
        """Teach a sentence, or the answer to a prompt."""
        lesson = Lesson((" ".join(text.split()),), " ".join((prompt or "").split()))
        if not lesson.replies[0]:
            raise SociolectError("Give me some text to say.")
        number = await lessons.add(self.app.db, server_of(interaction), str(interaction.user.id), lesson)
        await self.tell(interaction, f"Learnt, for channels on MRDF. {literal(_describe(number, lesson))}")

    @app_commands.command(name="list")
    async def list_lessons(self, interaction: discord.Interaction[Any]) -> None:
        """Show what was added here, newest first."""
        added = await lessons.added(self.app.db, server_of(interaction))
        lines = [_describe(number, lesson) for number, lesson in added.items()]
        if lines:
            await answer_at_length(self.app, interaction, "\n".join(lines))
        else:
            await self.tell(interaction, f"Nothing yet. Try {self.slash('teach add')}.")

    @app_commands.command()
    @app_commands.describe(number="Its number in the list")
    async def remove(self, interaction: discord.Interaction[Any], number: int) -> None:
        """Remove a lesson."""
        if not await lessons.remove(self.app.db, server_of(interaction), number):
            raise SociolectError(
                f"There is no lesson {number}. {self.slash('teach list')} shows the numbers."
            )
        await self.tell(interaction, f"Removed lesson {number}.")

    @remove.autocomplete("number")
    async def _lessons(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[int]]:
        if not self.may_use(interaction):  # autocompletion skips the cog's check
            return []
        added = await lessons.added(self.app.db, server_of(interaction))
        names = {number: _describe(number, lesson) for number, lesson in added.items()}
        return [
            app_commands.Choice(name=name[:_MAX_CHOICE_NAME], value=number)
            for number, name in names.items()
            if str(typed).casefold() in name.casefold()
        ][:MAX_CHOICES]


def _describe(number: int, lesson: Lesson) -> str:
    said = " ".join(lesson.replies)
    return f"Lesson {number}: {lesson.prompt} → {said}" if lesson.prompt else f"Lesson {number}: {said}"
