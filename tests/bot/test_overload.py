"""More is asked than the engine can give."""

import asyncio
import time
from dataclasses import replace

import pytest

from sociolect.bot.app import App
from sociolect.bot.chat import scheduler
from sociolect.bot.chat.outgoing import BUSY, SLOW_DOWN, WAVE
from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.chat.scheduler import Priority, Scheduler
from sociolect.bot.store import messages
from tests.channel import Channel


@pytest.fixture
async def app(settings):
    app = await App.open(settings, serving=True)
    yield app
    await app.close()


async def occupy_the_engine(app):
    for id in ("8", "9"):
        await (await Channel.open(app, id, id)).ask("ann", "hang")
    while len(app.router.services.scheduler("parrot")._running) < 2:
        await asyncio.sleep(0.01)


async def test_servers_take_turns_and_then_their_channels_and_chiming_in_comes_last():
    engine, served = Scheduler(1, shared=lambda: True), []

    async def ask(server, channel, rank=Priority.ASKED):
        async with engine.slot(Place(server, channel, channel), rank, None):
            served.append(f"{server} {channel}")
            await asyncio.sleep(0)

    await asyncio.gather(
        *(ask("busy", "spam") for _ in range(4)),
        ask("idle", "chime", Priority.UNASKED),
        ask("busy", "calm"),
        ask("quiet", "one"),
        ask("quiet", "two"),
    )
    spam = 3 * ["busy spam"]
    assert served == ["busy spam", "quiet one", "busy calm", "quiet two", *spam, "idle chime"]


@pytest.mark.parametrize(("shared", "held"), [(True, 1), (False, 7)])
async def test_a_flooding_server_leaves_room_and_lets_a_quiet_one_finish(monkeypatch, shared, held):
    monkeypatch.setattr(scheduler, "_OVERDUE_SECONDS", 1000)
    monkeypatch.setattr(scheduler, "_LONGEST_YIELD", 1000)
    monkeypatch.setattr(scheduler, "_LONGEST_REST", 0)
    engine, running = Scheduler(8, lambda: shared), {}

    async def ask(server, channel):
        async with engine.slot(Place(server, channel, channel), Priority.ASKED, None):
            running[server, channel] = asyncio.Event()
            await running[server, channel].wait()

    async def settle():
        for _ in range(10):
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(ask("busy", str(channel))) for channel in range(20)]
    tasks.append(asyncio.create_task(ask("quiet", "one")))
    await settle()
    assert [server for server, _ in running] == [*held * ["busy"], "quiet"]
    running["busy", "0"].set()
    await settle()
    assert len(running) == held + 1
    running["quiet", "one"].set()
    await settle()
    assert len(running) == held + 2
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_idle_rooms_are_freed(app):
    answered, overheard = await Channel.open(app), await Channel.open(app, id="2")
    await answered.ask("ann", "hello")
    await answered.all_posts()
    await app.router.receive(overheard.place, overheard, overheard.message("ann", "hi"), Addressee.NOBODY)
    for hours, left in ((1, 2), (2, 1), (25, 0)):
        await app.router.tick(time.time() + hours * 3600)
        assert len(app.router._rooms) == left


async def test_a_channel_that_talks_without_the_bot_lets_go_of_its_model(app):
    channel = await Channel.open(app)
    await channel.ask("ann", "hello")
    await channel.all_posts()
    [room] = app.router._rooms.values()
    for minutes, held in ((20, True), (40, False)):
        now = time.time() + minutes * 60
        message = replace(channel.message("bob", f"after {minutes}"), instant=now)
        await app.router.receive(channel.place, channel, message, Addressee.NOBODY)
        await app.router.tick(now)
        assert (room._responder._conversation is not None) == held
    await channel.ask("ann", "context")
    assert "after 20 | after 40" in (await channel.all_posts())[-1]


async def test_stale_turns_are_logged_and_dropped_with_one_notice(app, settings, monkeypatch):
    monkeypatch.setattr(scheduler, "_OVERDUE_SECONDS", 1000)
    await occupy_the_engine(app)
    channel = await Channel.open(app)
    hasty = {"chat": settings.chat.model_copy(update={"max_wait_seconds": 0.2})}
    with monkeypatch.context() as patch:  # only for these two, however slowly the others reach the engine
        patch.setattr(app.router.services, "settings", settings.model_copy(update=hasty))
        ids = await asyncio.gather(channel.ask("ann", "one"), channel.ask("bob", "two"))
        assert await channel.all_posts() == [BUSY]
    assert channel.quoted == ids[:1]
    assert app.router.activity("local").turns == {"shed": 2}

    await app.router.forget("8")
    await channel.ask("cy", "context")
    assert await channel.all_posts() == [BUSY, "context: one | two"]


async def test_hung_calls_do_not_keep_the_engine_from_other_channels(app, monkeypatch):
    monkeypatch.setattr(scheduler, "_OVERDUE_SECONDS", 0.2)
    await occupy_the_engine(app)
    channel = await Channel.open(app)
    await channel.ask("ann", "hello")
    assert await channel.all_posts() == ["[None] hello"]
    assert (app.router.activity().waiting, app.router.activity("local").waiting) == (2, 0)


async def test_channels_that_are_slow_to_post_do_not_hold_the_engine(app, monkeypatch):
    monkeypatch.setattr(scheduler, "_OVERDUE_SECONDS", 1000)
    *stuck, channel = [await Channel.open(app, id=str(id)) for id in range(4)]
    for each in stuck:
        each.post = lambda *_: asyncio.sleep(1000)
        await each.ask("ann", "hello")
    await channel.ask("bob", "hello")
    assert await channel.all_posts() == ["[None] hello"]


async def test_a_crowd_in_one_channel_is_owed_only_so_many_answers(app):
    channel = await Channel.open(app)
    await channel.ask("ann", "hang")
    for person in range(30):
        await channel.ask(str(person), "me too")
    assert app.router.activity().waiting == 8
    await channel.until_posted()
    assert channel.posts == [BUSY]


@pytest.mark.parametrize("overrides", [{"chat": {"turns_per_minute": 3}}])
@pytest.mark.parametrize(("text", "answer"), [("hi", "[None] hi"), ("<@1>", WAVE)])
async def test_a_flooder_is_told_once_and_still_logged_while_others_are_answered(app, text, answer):
    here, there = await Channel.open(app), await Channel.open(app, id="2")
    for channel in 5 * [here] + 5 * [there]:
        await channel.ask("flooder", text)
        await channel.all_posts()
    await there.ask("ann", "hello")
    assert await here.all_posts() == [answer, answer, answer, SLOW_DOWN]
    assert await there.all_posts() == ["[None] hello"]
    assert sum([message.author == "flooder" async for message in messages.stored(app.db, "local")]) == 10
