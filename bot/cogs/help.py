"""`/help`, for a member who has just met the bot."""

from typing import Any

import discord
from discord import app_commands

from sociolect.bot.cogs.base import AdminCog, Cog, place_in, server_of
from sociolect.bot.store import channels, people


class HelpCog(Cog):
    @app_commands.command()
    @app_commands.guild_only()
    async def help(self, interaction: discord.Interaction[Any]) -> None:
        """What I am, how to talk to me, and what you can do here."""
        place = place_in(interaction)
        is_on = (await channels.get(self.app.db, place.server, place.channel)).engine is not None
        lines = [
            "I'm a bot that chats the way people here do. I can be wrong, and I speak for nobody.",
            "**To get an answer**, mention me or reply to one of my messages."
            if is_on
            else f"**I'm off in this channel.** An admin can turn me on with {self.slash('engine')}. "
            "Where I'm on, mention me to get an answer.",
            f"**What I keep:** {await self._kept(interaction)} {self.slash('privacy show')} has the details.",
            "**Your commands**",
        ]
        usable = self._usable(interaction)
        lines += [f"{self.slash(name)} {does}" for name, (does, admin) in usable.items() if not admin]
        if for_admins := [self.slash(name) for name, (_, admin) in usable.items() if admin]:
            lines.append(f"**As an admin:** {', '.join(for_admins)}")
        await self.tell(interaction, "\n".join(lines))

    async def _kept(self, interaction: discord.Interaction[Any]) -> str:
        if (await people.member(self.app.db, server_of(interaction), str(interaction.user.id))).opted_out:
            return "nothing new, as you have opted out."
        days = self.app.settings.privacy.retention_days
        learning = "learn" if self.app.settings.training.use_discord_logs else "don't learn"
        return (
            f"your messages in channels where I'm on{f', for {days:g} days' if days else ''}. "
            f"I {learning} from them."
        )

    def _usable(self, interaction: discord.Interaction[Any]) -> dict[str, tuple[str, bool]]:
        """Those of our commands that this person may use: what each does, and whether it is for admins."""
        umbrella = self.app.settings.discord.command_group
        usable = {}
        for command in self.bot.tree.walk_commands():
            cog = getattr(command, "binding", None)
            if isinstance(cog, Cog) and cog is not self and cog.may_use(interaction):
                listed = command.parent if command.parent and command.parent.name != umbrella else command
                usable[listed.name] = listed.description, isinstance(cog, AdminCog)
        return usable
