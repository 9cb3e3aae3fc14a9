"""A simulated Discord server with the bot, an admin and two members in it."""

import discord
import simcord

from sociolect.bot.cogs.standalone import StandaloneBot
from sociolect.bot.store import messages


class PatientEnv(simcord.Env):
    """simcord gives a start five seconds, whatever `settle_timeout` is, and a busy machine needs more."""

    async def _settle_internal(self, *, timeout=None, **options):
        await super()._settle_internal(**options)


class World:
    def __init__(self, env, settings):
        self.env = env
        self.settings = settings
        self.guild = env.create_guild()
        self.server = str(self.guild.id)
        self.channel = self.guild.create_text_channel("general")
        managers = self.guild.create_role("Managers", permissions=discord.Permissions(manage_guild=True))
        self.admin = self.guild.add_member(env.create_user("admin"), roles=[managers])
        self.ann = self.guild.add_member(env.create_user("ann"))
        self.bob = self.guild.add_member(env.create_user("bob"))

    @property
    def app(self):
        return self.env.bot.get_cog("SociolectListenerCog").app

    async def command(self, member, command, /, channel=None, **options):
        """Use a slash command, and return the text of its private answer."""
        result = await member.slash(channel or self.channel, command, **options)
        assert result.ephemeral
        return "\n".join(message.content for message in (result.response, *result.followups))

    async def enable(self, engine, channel=None):
        return await self.command(self.admin, "engine", channel=channel, name=engine)

    async def say(self, member, text, channel=None, **options):
        """Send a message, and return what the bot then posts there."""
        channel = channel or self.channel
        before = len(self.posts(channel))
        await member.send(channel, text, **options)
        return self.posts(channel)[before:]

    async def ask(self, member, text, channel=None):
        return await self.say(member, f"{self.env.bot.user.mention} {text}", channel)

    def posts(self, channel=None):
        history = (channel or self.channel).history()
        return [message.content for message in history if message.author.id == self.env.bot.user.id]

    async def logged(self):
        """The texts that people have in the log."""
        return [
            message.text async for message in messages.stored(self.app.db, self.server) if not message.own
        ]

    async def restart(self):
        await self.env.bot.close()
        await self.env.restart_bot(StandaloneBot(self.settings))
