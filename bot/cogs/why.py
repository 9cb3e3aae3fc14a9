"""`/why`: how the last reply came about."""

from typing import Any

import discord
from discord import app_commands

from sociolect.bot.cogs.base import Cog, place_in
from sociolect.bot.cogs.sending import literal
from sociolect.engines import Recalled, Reply

# Emoji show in colour on every client, and need neither Embed Links nor Attach Files.
_HEAT = ("⬜", "🟨", "🟧", "🟥")


class WhyCog(Cog):
    @app_commands.command()
    @app_commands.guild_only()
    async def why(self, interaction: discord.Interaction[Any]) -> None:
        """Explain my last reply here."""
        last = await self.app.router.explain(place_in(interaction))
        await self.tell(interaction, _explain(*last) if last else "I have no recent reply here to explain.")


def _explain(reply: Reply, recalled: list[Recalled]) -> str:
    why = reply.why
    lines = [f"> {literal(reply.text)}"]
    if recalled:
        lines += [
            "**What I recalled**",
            *(f"- {literal(line.name)}: {literal(line.text)}" for line in recalled),
        ]
    if why.heat:
        lines.append(f"**How much the style steered each word** ({''.join(_HEAT)}, least to most)")
        lines.append("  ".join(f"{_square(pull)} {literal(word)}" for word, pull in why.heat if word.strip()))
    if why.steps:
        lines += ["**How it came about**", *(f"- {literal(step)}" for step in why.steps)]
    if why.runners_up:
        lines += ["**Runners-up**", *(f"- {literal(text)}" for text in why.runners_up)]
    return "\n".join(lines)


def _square(pull: float) -> str:
    return _HEAT[min(int(pull * len(_HEAT)), len(_HEAT) - 1)]
