"""Several processes, each serving the servers on its own shards."""

import asyncio
import time

import pytest

from sociolect.bot.app import App
from sociolect.bot.cli.sharding import chosen_shards
from sociolect.bot.ops import upkeep
from sociolect.bot.ops.shards import Shards
from sociolect.bot.store import messages, servers
from sociolect.engines import SociolectError
from tests.chats import files_holding, store
from tests.loopback import ADMIN, ANN, MENTION, stop

EVEN, ODD = (str((10**10 + shard) << 22) for shard in range(2))
CHANNELS = {EVEN: str(10**17 + 20), ODD: str(10**17 + 21)}


@pytest.fixture
def guilds():
    return {server: [channel] for server, channel in CHANNELS.items()}


async def ask_each(discord, text):
    discord.posts.clear()
    for channel in CHANNELS.values():
        await discord.send(ANN, f"{MENTION} {text.format(channel)}", channel)
    await discord.until(lambda: len(discord.posts) == 2)
    return [text for channel in CHANNELS.values() for text in discord.texts(channel)]


async def test_two_shards_share_a_folder_and_then_move_to_one_each(discord, sociolect, tmp_path):
    halves = [("--shard-count", "2", "--shard-ids", id) for id in "01"]
    processes = await asyncio.gather(*(discord.serve(*half) for half in halves))
    assert discord.counts["syncs"] == 1
    for channel in CHANNELS.values():
        await discord.command(ADMIN, "engine", "Mention me", channel=channel, name="parrot")
    secrets = [f"secret{channel}" for channel in CHANNELS.values()]
    assert await ask_each(discord, "secret{}") == [f"[None] {secret}" for secret in secrets]

    [status] = await discord.command(ADMIN, "status", "Answered", channel=CHANNELS[ODD])
    assert "Answered: 1." in status
    unsharded = await discord.launch()
    assert b"shard 0 of 2; process" in (await unsharded.communicate())[1]
    assert "Stop the bot first" in sociolect("split", "early", *halves[0], fails=True).stderr
    for process in processes:
        assert "in 1 servers" in await stop(process)

    for folder, half, others in zip(("even", "odd"), halves, reversed(secrets), strict=True):
        assert "Copied 1 server" in sociolect("split", folder, *half).stdout
        assert not files_holding(tmp_path / folder, others)
    await asyncio.gather(
        discord.serve(*halves[0], SOCIOLECT_DATA_DIR="even"),
        discord.serve(*halves[1], SOCIOLECT_DATA_DIR="odd"),
    )
    assert await ask_each(discord, "context") == [f"context: {text} | [None] {text}" for text in secrets]


async def test_one_process_may_take_several_shards(discord):
    process = await discord.serve("--shard-count", "2")
    for channel in CHANNELS.values():
        await discord.command(ADMIN, "engine", "Mention me", channel=channel, name="parrot")
    await discord.drop_connection()
    assert await ask_each(discord, "hello") == ["[None] hello"] * 2
    assert (discord.counts["logins"], discord.counts["resumes"]) == (2, 2)
    assert "Traceback" not in await stop(process)


async def test_upkeep_leaves_other_shards_servers_alone(settings):
    app = await App.open(settings, serving=True, shards=Shards(2, (1,)))
    for server in (EVEN, ODD):
        await servers.ensure(app.db, server)
        await store(app, "ann: old news", server=server, source="discord")
    await upkeep.every_hour(app, time.time() + 400 * 86400)
    kept = [(await messages.extent(app.db, server))[0] for server in (EVEN, ODD)]
    await app.close()
    assert kept == [1, 0]


@pytest.mark.parametrize(
    ("count", "ids", "message"),
    [(None, "1", "needs --shard-count"), (2, "2", "from 0 to 1"), (2, "0-1", "commas"), (2, "", "commas")],
)
def test_a_mistake_is_named(count, ids, message):
    with pytest.raises(SociolectError, match=message):
        chosen_shards(count, ids)
