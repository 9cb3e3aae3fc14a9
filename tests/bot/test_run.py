"""`sociolect run` as a process, connected to a stand-in for Discord."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.loopback import ADMIN, ANN, BOB, CHANNEL, GUILD, MENTION, OTHER_CHANNEL, Discord


@pytest.fixture
async def discord(tmp_path):
    (tmp_path / "bot.toml").write_text("[chat]\nburst_seconds = 0.3\n[training]\nuse_discord_logs = true\n")
    async with Discord() as discord:
        yield discord


async def stop(process):
    process.terminate()
    _, log = await process.communicate()
    assert process.returncode == 0, log.decode()
    assert b"Traceback" not in log
    return log.decode()


def logged(sociolect):
    return [line["text"] for line in sociolect.lines("export", "--server", GUILD) if not line.get("own")]


def test_a_missing_token_says_what_to_set(sociolect):
    assert "Set DISCORD_TOKEN" in sociolect("run", fails=True).stderr


async def test_a_wrong_token_says_where_to_get_another(discord):
    process = await discord.launch(token="not.the.token")
    _, log = await process.communicate()
    assert process.returncode == 1
    assert len(log.splitlines()) == 1
    assert b"Reset Token" in log


async def test_a_missing_intent_says_where_to_turn_it_on(discord):
    discord.intent_allowed = False
    process = await discord.launch()
    _, log = await process.communicate()
    assert process.returncode == 1
    assert len(log.splitlines()) == 1
    assert b"Message Content intent is off" in log


async def test_an_event_redelivered_even_after_a_restart_is_answered_and_logged_once(discord, sociolect):
    process = await discord.serve()
    assert {"style", "engine", "channel", "groups", "why", "privacy", "retrain"} <= set(discord.commands)
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    await discord.command(ANN, "style", "female", group="female")
    first = await discord.send(ANN, f"{MENTION} once")
    await discord.dispatch("MESSAGE_CREATE", first)
    await discord.until(lambda: "[female] once" in discord.texts())
    assert "once" not in await stop(process)

    process = await discord.serve()
    await discord.dispatch("MESSAGE_CREATE", first)
    await discord.send(ANN, f"{MENTION} context")
    await discord.until(lambda: len(discord.texts()) == 3)
    await stop(process)
    assert discord.texts()[1:] == ["[female] once", "context: once | [female] once"]
    assert logged(sociolect) == [f"{MENTION} once", f"{MENTION} context"]


async def test_bursts_reordered_events_and_a_dropped_connection(discord, sociolect):
    process = await discord.serve()
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")

    await discord.send(ANN, "so")
    await discord.send(ANN, f"{MENTION} guess")
    await discord.send(BOB, f"{MENTION} me too")
    await discord.send(ANN, "what")
    await discord.until(lambda: len(discord.texts()) == 3)
    assert discord.texts()[1:] == ["[None] so\nguess\nwhat", "[None] me too"]

    deleted, edited = discord.message(BOB, f"{MENTION} oops"), discord.message(BOB, f"{MENTION} tpyo")
    await discord.dispatch("MESSAGE_DELETE", {"id": deleted["id"], "channel_id": CHANNEL, "guild_id": GUILD})
    edit = {"content": f"{MENTION} typo", "edited_timestamp": datetime.now(UTC).isoformat()}
    await discord.dispatch("MESSAGE_UPDATE", edited | edit)
    await discord.drop_connection()
    await discord.dispatch("MESSAGE_CREATE", deleted)
    await discord.dispatch("MESSAGE_CREATE", edited)
    discord.refusals = [429, 502]
    await discord.until(lambda: len(discord.texts()) == 4)
    await stop(process)
    assert discord.resumes == 1
    assert discord.texts()[3:] == ["[None] typo"]
    assert logged(sociolect)[4:] == [f"{MENTION} typo"]


async def test_a_stuck_channel_holds_up_no_other_nor_the_shutdown(discord):
    process = await discord.serve()
    for channel in (CHANNEL, OTHER_CHANNEL):
        await discord.command(ADMIN, "engine", "Mention me", channel=channel, name="parrot")
    await discord.send(ANN, f"{MENTION} hang")
    await discord.send(BOB, f"{MENTION} hello", OTHER_CHANNEL)
    await discord.until(lambda: "[None] hello" in discord.texts(OTHER_CHANNEL))
    await stop(process)
    assert len(discord.texts()) == 1


async def test_a_job_can_be_followed_and_cancelled_and_a_lost_one_is_reported(discord, tiny_backbone):
    glba = {"SOCIOLECT_ENGINES__GLBA__BACKBONE": str(tiny_backbone)}
    process = await discord.serve(**glba)
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    await discord.send(ANN, "train slowly")
    await discord.send(BOB, "please do")
    await asyncio.sleep(0.5)

    started = await discord.command(ADMIN, "retrain", "I'll tell you", action="start")
    await discord.command(ADMIN, "retrain", "has a job already", action="start")
    await discord.command(ADMIN, "retrain", "min left", action="status")
    await discord.send(ANN, f"{MENTION} still there?")
    await discord.until(lambda: "[None] still there?" in discord.texts())
    await discord.command(ADMIN, "retrain", "was cancelled", action="cancel")
    await discord.until(lambda: "was cancelled" in started[-1])

    await discord.command(ADMIN, "retrain", "I'll tell you", action="start")
    process.kill()
    await process.communicate()  # returns only once the training process, which shares the pipe, has gone too
    process = await discord.serve(**glba)
    [notice] = await discord.until(lambda: discord.texts(ADMIN))
    assert "Training was lost" in notice
    await stop(process)
