"""`load_extension("sociolect.bot")` in someone else's bot."""

import asyncio
import sys
import threading
from pathlib import Path

import discord
import pytest
import simcord
from discord.ext import commands

from tests.world import World


class Host(commands.Bot):
    def __init__(self):
        super().__init__("!", intents=discord.Intents.all())

        @self.command()
        async def ping(context):
            await context.send("pong")

    async def setup_hook(self):
        await self.load_extension("sociolect.bot")
        await self.tree.sync()


@pytest.fixture(autouse=True)
def _same_modules_afterwards():
    """Unloading drops our modules, and other tests hold classes from them."""
    Path("bot.toml").write_text("[chat]\nburst_seconds = 0\n")
    ours = {name: module for name, module in sys.modules.items() if name.startswith("sociolect.bot")}
    yield
    sys.modules.update(ours)


def threads():
    return {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio")}


async def test_it_chats_beside_the_hosts_commands_reloads_and_leaves_nothing_behind():
    before = threads()
    async with simcord.run(Host()) as env:
        world = World(env, None)
        await env.settle()
        await world.enable("parrot")
        assert await world.ask(world.ann, "hello") == ["[None] hello"]
        assert await world.say(world.ann, "!ping") == ["pong"]

        await env.bot.reload_extension("sociolect.bot")
        assert await world.ask(world.ann, "again") == ["[None] again"]

        await env.bot.unload_extension("sociolect.bot")
        assert await world.ask(world.ann, "anyone?") == []
        assert await world.say(world.ann, "!ping") == ["pong"]
        assert not env.bot.cogs
        assert not env.bot.tree.get_commands()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert threads() <= before


async def test_a_clash_of_command_names_is_explained_and_adds_nothing():
    host = Host()

    @host.tree.command()
    async def style(interaction):
        """The host's own."""

    with pytest.raises(commands.ExtensionFailed, match="already has /style"):
        await host.load_extension("sociolect.bot")
    assert not host.cogs
    assert [command.name for command in host.tree.get_commands()] == ["style"]
