import os

import discord
from discord.ext import commands


class Host(commands.Bot):
    async def setup_hook(self) -> None:
        await self.load_extension("sociolect.bot")
        await self.tree.sync()  # Sociolect never syncs your command tree


intents = discord.Intents.default()
intents.message_content = True
bot = Host("!", intents=intents)


@bot.command()
async def ping(context: commands.Context) -> None:
    await context.send("pong")


bot.run(os.environ["DISCORD_TOKEN"])
