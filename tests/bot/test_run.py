"""`sociolect run` as a process, connected to a stand-in for Discord."""

import asyncio
import subprocess
import sys

from tests.loopback import (
    ADMIN,
    ANN,
    BOB,
    BOT,
    GUILD,
    MENTION,
    OTHER_BOT,
    OTHER_TOKEN,
    TOKEN,
    stop,
    until_logged,
)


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
    [error] = [line for line in log.splitlines() if b" INFO " not in line]
    assert b"Message Content intent is off" in error


async def test_it_backs_off_when_the_days_logins_run_low(discord):
    discord.logins_left = 200
    process = await discord.launch()
    await process.stderr.readuntil(b"Only 200 of today's logins are left. Waiting 36 seconds")
    await asyncio.sleep(0.5)
    process.terminate()
    assert await process.wait() == 0
    assert discord.counts["logins"] == 0


async def test_two_of_these_bots_in_a_channel_never_loop(discord):
    await asyncio.gather(discord.serve(), discord.serve(token=OTHER_TOKEN, SOCIOLECT_DATA_DIR="other"))
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    await discord.command(ADMIN, "engine", "Mention me", bot=OTHER_BOT, name="parrot")
    for bot, other in ((OTHER_BOT, MENTION), (BOT, f"<@{OTHER_BOT}>")):
        await discord.send(bot, f"{other} over to you")
    for text in ("first", "last"):
        await discord.send(ANN, f"{MENTION} <@{OTHER_BOT}> {text}")
        await discord.until(lambda text=text: sum(it.endswith(text) for it in discord.texts()) == 2)
    assert [text.split()[-1] for text in discord.texts()[2:]] == ["first", "first", "last", "last"]


async def test_the_terminal_works_beside_the_bot_but_a_second_bot_is_refused(discord, sociolect, tmp_path):
    process = await discord.serve()
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    await discord.send(ANN, f"{MENTION} learnt")
    await discord.until(lambda: "learnt: nothing" in discord.texts())

    second = await discord.launch()
    [refusal] = (await second.communicate())[1].decode().splitlines()
    assert second.returncode == 1
    assert f"already running on data (process {process.pid}, shard 0 of 1)" in refusal
    assert discord.counts["logins"] == 1

    (tmp_path / "chat.jsonl").write_text(
        '{"author": "a", "text": "tea?"}\n{"author": "b", "text": "go on"}\n'
    )
    await asyncio.to_thread(sociolect, "import", "chat.jsonl", "--server", GUILD)
    await asyncio.to_thread(sociolect, "train", "--engine", "parrot", "--server", GUILD)
    await discord.send(ANN, f"{MENTION} learnt")
    await discord.until(lambda: "tea? / go on" in discord.texts()[-1])

    await discord.until(lambda: '"answered":2' in (tmp_path / "data/processes/0-of-1.json").read_text())
    status = (await asyncio.to_thread(sociolect, "status", "--server", GUILD)).stdout
    for part in (
        f"Process {process.pid}",
        "for an answer: 0",
        "Reply time: median",
        "parrot 1",
        "6 messages",
    ):
        assert part in status
    process.kill()
    await process.communicate()
    assert "No bot is running" in sociolect("status").stdout


async def test_the_log_holds_no_message_and_no_token_even_in_a_traceback(discord):
    process = await discord.serve()
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    for posts, text in enumerate(("crash xyzzy", "hello xyzzy"), start=2):
        await discord.send(ANN, f"{MENTION} {text}")
        await discord.until(lambda posts=posts: len(discord.texts()) == posts)
    discord.faults = [429, 400]
    await discord.send(BOB, "deafen xyzzy")
    await discord.send(BOB, "train and crash xyzzy")
    await discord.send(ANN, f"{MENTION} refuse xyzzy")
    await until_logged(process, "answered 400")
    await discord.dispatch("MESSAGE_CREATE", discord.message(ANN, "xyzzy") | {"content": {"xyzzy": 1}})
    await until_logged(process, "not be handled")
    log = await stop(process)
    for trouble in ("KeyError\nwhich led to", "parrot.py", "could not hear"):
        assert trouble in log
    train = [sys.executable, "-m", "sociolect.bot.cli", "train", "--engine", "parrot", "--server", GUILD]
    crash = subprocess.run(train, capture_output=True, text=True).stderr
    assert "\nValueError" in crash
    log += crash
    assert not [secret for secret in ("xyzzy", TOKEN, "interaction-token") if secret in log]


async def test_a_job_can_be_followed_and_cancelled_and_a_lost_one_is_reported(discord, tiny_backbone):
    glba = {"SOCIOLECT_ENGINES__GLBA__BACKBONE": str(tiny_backbone)}
    process = await discord.serve(**glba)
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    await discord.send(ANN, "train slowly")
    await discord.send(BOB, "please do")
    await discord.send(ADMIN, f"{MENTION} ready?")  # it is answered only once those are in the log
    await discord.until(lambda: "[None] ready?" in discord.texts())

    # The time left is shown from when the job has begun, which is also when it is on record.
    started = await discord.command(ADMIN, "retrain", "min left", action="start")
    assert "I'll tell you" in started[-1]
    await discord.command(ADMIN, "retrain", "has a job already", action="start")
    await discord.command(ADMIN, "retrain", "min left", action="status")
    await discord.send(ANN, f"{MENTION} still there?")
    await discord.until(lambda: "[None] still there?" in discord.texts())
    await discord.command(ADMIN, "retrain", "was cancelled", action="cancel")
    await discord.until(lambda: "was cancelled" in started[-1])

    await discord.command(ADMIN, "retrain", "min left", action="start")
    process.kill()
    await process.communicate()  # returns only once the training process, which shares the pipe, has gone too
    process = await discord.serve(**glba)
    [notice] = await discord.until(lambda: discord.texts(ADMIN))
    assert "Training was lost" in notice
    await stop(process)
