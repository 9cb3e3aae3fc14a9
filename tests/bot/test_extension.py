"""`load_extension("sociolect.bot")` in someone else's bot."""

import ast
import asyncio
import logging
import os
import re
import signal
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import discord
import psutil
import pytest
import simcord
from discord.ext import commands

from tests.chats import store, under_way
from tests.world import PatientEnv, World


class Host(commands.Bot):
    def __init__(self, style=False):
        super().__init__("!", intents=discord.Intents.all())

        @self.command()
        async def ping(context):
            await context.send("pong")

        if style:

            @self.tree.command(name="style")
            async def own_style(interaction):
                await interaction.response.send_message("the host's", ephemeral=True)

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


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(simcord.env, "Env", PatientEnv)  # which `simcord.run` makes


@asynccontextmanager
async def running(host):
    async with simcord.run(host, settle_timeout=500) as env:
        try:
            yield env
        finally:
            await host.close()


def threads():
    return {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio")}


def children_and_open_files():
    process, data = psutil.Process(), str(Path("data").resolve())
    return {*process.children(), *(it for it in process.open_files() if it.path.startswith(data))}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def logging_setup():
    loggers = [logging.getLogger(name) for name in (None, "discord", "sociolect")]
    return [(logger.level, logger.propagate, list(logger.handlers)) for logger in loggers]


async def test_it_chats_beside_the_hosts_commands_and_reloads():
    async with running(Host()) as env:
        world = World(env, None)
        await env.settle()
        await world.enable("parrot")
        assert await world.ask(world.ann, "hello") == ["[None] hello"]
        assert await world.say(world.ann, "!ping") == ["pong"]

        await env.bot.reload_extension("sociolect.bot")
        assert await world.ask(world.ann, "again") == ["[None] again"]
        assert "**bard**" in await world.command(world.ann, "style", group="bard")

        await env.bot.unload_extension("sociolect.bot")
        assert await world.ask(world.ann, "anyone?") == []
        assert await world.say(world.ann, "!ping") == ["pong"]


async def test_unloading_in_the_midst_of_things_leaves_nothing_behind():
    before = threads(), children_and_open_files()
    async with running(Host()) as env:
        world = World(env, None)
        await env.settle()
        await world.enable("glba")
        await world.enable("mrdf", world.guild.create_text_channel("other"))
        await world.ask(world.ann, "hello")
        assert "common voice" in await world.command(world.ann, "why")
        await world.command(world.ann, "privacy forget")  # its buttons wait on a timer
        await store(world.app, "ann: train slowly", "bob: ok", server=world.server)
        await under_way(world.app.trainer.start(world.server, ["parrot"]))
        assert threads() - before[0]
        assert len(children_and_open_files() - before[1]) > 1

        await env.bot.unload_extension("sociolect.bot")
        test = asyncio.current_task()
        await until(lambda: asyncio.all_tasks() == {test} and threads() <= before[0])
        assert not (env.bot.cogs or env.bot.tree.get_commands())
        assert not [
            it for each in env.bot.extra_events.values() for it in each if "sociolect" in it.__module__
        ]
        assert children_and_open_files() <= before[1]


async def test_a_command_still_running_at_unload_is_ended_and_its_user_told(monkeypatch):
    async with running(Host()) as env:
        world = World(env, None)
        await env.settle()
        forever = asyncio.Event().wait
        monkeypatch.setattr(
            world.app.models, "get", lambda *_: env.external_wait(forever(), reason="loading")
        )
        asked = await world.admin.slash(world.channel, "engine", name="parrot")
        assert "Loading" in asked.response.content
        await env.bot.unload_extension("sociolect.bot")
        assert "I was stopped" in asked.response.content


async def test_the_hosts_process_and_handlers_are_left_alone(monkeypatch):
    async with Host() as host:
        monkeypatch.setattr(host.tree, "sync", None)

        def belongings():
            umask = os.umask(0o022)
            os.umask(umask)
            handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
            own = (set(vars(host)), set(vars(host.tree)), set(host.all_commands), host.allowed_mentions)
            return logging_setup(), umask, handlers, dict(os.environ), own

        before = belongings()
        await host.load_extension("sociolect.bot")
        assert belongings() == before


async def test_a_clash_of_command_names_is_explained_and_adds_nothing():
    host, before = Host(style=True), threads()
    with pytest.raises(commands.ExtensionFailed, match=r"already has /style.*command_group"):
        await host.load_extension("sociolect.bot")
    assert not host.cogs
    assert [command.name for command in host.tree.get_commands()] == ["style"]
    await until(lambda: threads() <= before)


async def test_under_a_group_every_command_works_and_is_named_as_it_is_typed(monkeypatch):
    monkeypatch.setenv("SOCIOLECT_DISCORD__COMMAND_GROUP", "talk")
    async with running(Host(style=True)) as env:
        world = World(env, None)
        await env.settle()
        assert [command.name for command in env.bot.tree.get_commands()] == ["style", "talk"]
        assert "`/talk engine`" in (await world.ask(world.ann, "hello"))[0]
        assert "Manage Server" in await world.command(world.ann, "talk engine", name="parrot")
        assert "Manage Server" in await world.command(world.ann, "talk groups add", name="owls")
        assert len(env.errors) == 2
        await world.command(world.admin, "talk engine", name="parrot")
        assert "`/talk privacy`" in world.posts()[-1]
        assert "`/talk import group`" in await world.command(world.admin, "talk groups add", name="owls")
        await world.command(world.ann, "talk style", group="owls")
        assert await world.ask(world.ann, "try `/style`") == ["[owls] try `/style`"]
        # Discord counts one command's names, descriptions and choices together.
        assert size_of(env.bot.tree.get_command("talk").to_dict(env.bot.tree)) < 8000

        await env.bot.unload_extension("sociolect.bot")
        assert [command.name for command in env.bot.tree.get_commands()] == ["style"]
        assert await world.command(world.ann, "style") == "the host's"


def size_of(command):
    own = sum(len(str(command.get(key, ""))) for key in ("name", "description", "value"))
    return own + sum(map(size_of, [*command.get("options", ()), *command.get("choices", ())]))


async def test_no_message_spells_out_a_slash_command(env):
    """`wording.slash` does that, as it knows the group."""
    names = "|".join(command.name for command in env.bot.tree.get_commands())
    root = Path(__file__).parents[2]
    # The terminal's own commands, and the manual's.
    exempt = {root / "bot/cli/chat.py", root / "bot/cli/demo.py", root / "bot/settings.py"}
    strays = []
    for path in {*root.glob("bot/**/*.py"), *root.glob("engines/**/*.py")} - exempt:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strays += [
            f"{path.name}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.Constant) and node not in docstrings
            if re.search(rf"(?<![\w/}}])/({names})\b", str(node.value))
        ]
    assert not strays


async def test_a_bot_toml_of_the_hosts_own_gets_a_way_out():
    Path("bot.toml").write_text("prefix = '!'")
    with pytest.raises(commands.ExtensionFailed, match=r"no setting prefix.*SOCIOLECT_CONFIG"):
        await Host().load_extension("sociolect.bot")
