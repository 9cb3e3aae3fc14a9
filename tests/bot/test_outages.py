"""Discord misbehaving, as real discord.py meets it: no double post, no lost log line, no stuck channel."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from sociolect.bot.chat.outgoing import FAILURE
from tests import payloads
from tests.loopback import ADMIN, ANN, BOB, CHANNEL, MENTION, OTHER_CHANNEL, THREAD, stop, until_logged

# A test's events must all be logged within this pause, even on a busy disk.
within_a_turn = pytest.mark.parametrize("burst_seconds", [2])


@pytest.fixture
async def bot(discord):
    process = await discord.serve()
    for channel in (CHANNEL, OTHER_CHANNEL):
        await discord.command(ADMIN, "engine", "Mention me", channel=channel, name="parrot")
    discord.posts.clear()
    discord.counts.clear()
    return process


def logged(own=False):
    with closing(sqlite3.connect("data/sociolect.db")) as db:
        rows = db.execute("SELECT text FROM messages WHERE own = ? ORDER BY key", (own,))
        return [text.removeprefix(f"{MENTION} ") for (text,) in rows]


async def answered(discord, text, channel=CHANNEL):
    await discord.send(ANN, f"{MENTION} {text}", channel)
    await discord.until(lambda: f"[None] {text}" in discord.texts(channel))


def edited(message, text, seconds):
    at = datetime.now(UTC) + timedelta(seconds=seconds)
    return message | {"content": f"{MENTION} {text}", "edited_timestamp": at.isoformat()}


async def test_events_missed_in_a_dropped_connection_or_repeated_even_after_a_restart(discord, bot):
    first = await discord.send(ANN, f"{MENTION} slow")
    await discord.dispatch("MESSAGE_CREATE", first)
    await discord.drop_connection()
    await discord.send(BOB, f"{MENTION} missed")
    await discord.until(lambda: len(discord.texts()) == 2)
    assert (discord.counts["resumes"], discord.counts["logins"]) == (1, 0)

    await discord.drop_connection(resumable=False)
    await discord.until(lambda: discord.counts["logins"])
    await discord.dispatch("MESSAGE_CREATE", first)
    await answered(discord, "anew")
    await discord.until(lambda: len(logged(own=True)) == 3)
    assert "Traceback" not in await stop(bot)

    await discord.serve()
    await discord.dispatch("MESSAGE_CREATE", first)
    await answered(discord, "restarted")
    assert logged() == ["slow", "missed", "anew", "restarted"]
    assert discord.texts() == [f"[None] {text}" for text in logged()]


@within_a_turn
async def test_overlapping_and_reordered_events_and_a_deleted_target(discord, bot):
    for author, text in ((ANN, "so"), (ANN, f"{MENTION} guess"), (BOB, f"{MENTION} me too"), (ANN, "what")):
        await discord.send(author, text)
    await discord.until(lambda: len(discord.texts()) == 2)
    assert discord.texts() == ["[None] so\nguess\nwhat", "[None] me too"]
    assert discord.posts[1]["message_reference"]["fail_if_not_exists"] is False

    deleted, mistyped = discord.message(BOB, f"{MENTION} oops"), discord.message(BOB, f"{MENTION} tpyo")
    await discord.delete(deleted)
    await discord.dispatch("MESSAGE_UPDATE", edited(mistyped, "typo", 2))
    await discord.dispatch("MESSAGE_UPDATE", edited(mistyped, "tyop", 1))
    await discord.dispatch("MESSAGE_CREATE", deleted)
    await discord.dispatch("MESSAGE_CREATE", mistyped)
    await discord.dispatch("MESSAGE_UPDATE", edited(mistyped, "ytpo", 0))
    await discord.until(lambda: len(discord.texts()) == 3)

    await discord.delete(await discord.send(BOB, f"{MENTION} never mind"))
    await answered(discord, "last")
    assert discord.texts()[2:] == ["[None] typo", "[None] last"]
    assert logged()[4:] == ["typo", "last"]


async def test_refusals_and_lost_answers_never_post_twice(discord, bot):
    for faults in ([429, 429], ["502 after"], [503], ["cut after"]):
        discord.faults = list(faults)
        await answered(discord, str(faults))
        await discord.until(lambda: logged(own=True) == discord.texts())
    discord.faults = [503, 503]
    await discord.send(ANN, f"{MENTION} lost")
    await discord.until(lambda: not discord.faults)
    await answered(discord, "after")
    await discord.until(lambda: len(logged(own=True)) == 5)
    assert discord.texts() == logged(own=True) == [f"[None] {text}" for text in logged() if text != "lost"]
    assert "Traceback" not in await stop(bot)


async def test_a_post_abandoned_during_a_global_rate_limit_does_not_stop_all_others(discord, bot):
    discord.faults = ["global 429"]
    await discord.send(ANN, f"{MENTION} held up")
    await until_logged(bot, "Global rate limit")
    await discord.command(ADMIN, "engine", "I'm off", name="off")
    await answered(discord, "hello", OTHER_CHANNEL)
    assert discord.texts() == []


async def test_without_permission_it_logs_but_sends_nothing_until_it_is_back(discord, bot):
    discord.faults = [403]  # before the news of it
    await discord.send(ANN, f"{MENTION} refused")
    await discord.until(lambda: not discord.faults)
    await discord.dispatch("CHANNEL_UPDATE", payloads.channel(CHANNEL, denied=["send_messages"]))
    await discord.send(ANN, f"{MENTION} unanswerable")
    await answered(discord, "elsewhere", OTHER_CHANNEL)
    assert discord.counts["posts tried"] == discord.counts["typing"] == 2

    await discord.dispatch("CHANNEL_UPDATE", payloads.channel(CHANNEL, denied=["read_message_history"]))
    await discord.send(BOB, f"{MENTION} unquotable")
    await answered(discord, "back")
    assert discord.texts() == ["[None] unquotable", "[None] back"]
    assert not any("message_reference" in post for post in discord.posts)
    assert logged() == ["refused", "unanswerable", "elsewhere", "unquotable", "back"]


@within_a_turn
async def test_an_archived_thread_is_left_alone_until_someone_writes_in_it(discord, bot):
    await discord.dispatch("THREAD_CREATE", payloads.thread())
    await discord.send(ANN, f"{MENTION} hang", THREAD)
    await discord.until(lambda: discord.counts["typing"])
    await discord.dispatch("THREAD_UPDATE", payloads.thread(archived=True))

    discord.threads[THREAD] = payloads.thread()  # the messages overtake the news that it is open again
    for text in (f"{MENTION} one", "two"):
        await discord.send(BOB, text, THREAD)
    await discord.until(lambda: discord.texts(THREAD))

    await discord.dispatch("THREAD_UPDATE", payloads.thread(locked=True))
    await discord.send(ADMIN, f"{MENTION} locked", THREAD)
    await answered(discord, "elsewhere")
    assert discord.texts(THREAD) == ["[None] one\ntwo"]
    assert logged() == ["hang", "one", "two", "locked", "elsewhere"]

    await discord.dispatch("THREAD_DELETE", payloads.thread())
    await discord.send(BOB, "late", THREAD)
    await answered(discord, "last")
    assert logged() == ["elsewhere", "last"]


async def test_an_engine_that_raises_or_hangs_holds_up_no_one_else_nor_the_shutdown(discord, bot):
    await discord.send(ANN, f"{MENTION} hang", OTHER_CHANNEL)
    await discord.send(BOB, f"{MENTION} crash")
    await answered(discord, "hello")
    assert discord.texts() == [FAILURE, "[None] hello"]
    async with asyncio.timeout(60):
        await stop(bot)
    assert discord.texts(OTHER_CHANNEL) == []
