"""Turn-taking when messages overlap, which a simulated Discord can't arrange."""

import asyncio
import itertools

import pytest
from parrot import ParrotConversation, ParrotEngine

from sociolect.bot.chat import responder, router
from sociolect.bot.chat.outgoing import FAILURE, LOADING, Outbox
from sociolect.bot.message import Message
from sociolect.bot.store import channels, log, messages, people
from sociolect.bot.store.log import BatchedLog
from sociolect.engines import SociolectError
from tests.channel import Channel


@pytest.fixture
async def channel(app):
    return await Channel.open(app)


@pytest.fixture
def slow_load(monkeypatch):
    """The parrot loads only once this is set."""
    ready, load = asyncio.Event(), ParrotEngine.load

    async def load_when_ready(engine, home):
        await ready.wait()
        return await load(engine, home)

    monkeypatch.setattr(ParrotEngine, "load", load_when_ready)
    return ready


@pytest.fixture
def thinking(monkeypatch):
    """Two events: the parrot sets the first when it has a reply, and gives that once the second is set."""
    begun, done, respond = asyncio.Event(), asyncio.Event(), ParrotConversation.respond

    async def respond_when_done(conversation):
        async for output in respond(conversation):
            begun.set()
            await done.wait()
            yield output

    monkeypatch.setattr(ParrotConversation, "respond", respond_when_done)
    return begun, done


async def test_turns_are_answered_in_order_quoting_those_the_talk_has_passed(channel, thinking):
    _, done = thinking
    ids = await asyncio.gather(
        channel.ask("ann", "one"), channel.ask("bob", "two"), channel.ask("cy", "three")
    )
    done.set()
    assert await channel.all_posts() == ["[None] one", "[None] two", "[None] three"]
    assert channel.quoted[:2] == ids[:2]


async def test_replies_to_one_turn_are_capped(channel):
    await channel.ask("ann", "count")
    assert await channel.all_posts() == ["number 1", "number 2", "number 3"]
    assert channel.quoted == [None] * 3


async def test_an_interruption_drops_the_afterthoughts(channel, monkeypatch):
    typed = asyncio.Event()
    monkeypatch.setattr(Outbox, "pause", lambda *_: typed.wait())
    await channel.ask("ann", "count")
    await channel.until_posted()
    await channel.ask("ann", "stop")
    typed.set()
    assert await channel.all_posts() == ["number 1", "[None] stop"]


async def test_a_message_deleted_while_the_engine_thinks_is_not_answered(channel, thinking):
    begun, done = thinking
    asked = await channel.ask("ann", "hello")
    await begun.wait()
    await channel.router.delete(channel.place, channel, [asked])
    done.set()
    assert await channel.all_posts() == []


@pytest.mark.parametrize("trouble", ["hang", "crash"])
async def test_an_engine_that_hangs_or_raises_costs_one_reply_and_not_those_behind_it(
    channel, monkeypatch, trouble
):
    usual, post = responder.HUNG_SECONDS, channel.post
    monkeypatch.setattr(responder, "HUNG_SECONDS", 0.5)
    # Only the first turn is hurried.
    channel.post = lambda each: monkeypatch.setattr(responder, "HUNG_SECONDS", usual) or post(each)
    lost, _ = await asyncio.gather(channel.ask("ann", trouble), channel.ask("bob", "hello"))
    assert await channel.all_posts() == [FAILURE, "[None] hello"]
    assert channel.quoted[0] == lost


async def test_a_turn_that_an_engine_cannot_hear_does_not_spoil_the_next(channel):
    await channel.ask("ann", "deafen")
    await channel.all_posts()
    await channel.router.hush("local", "1")  # so that it is heard again, as context
    await channel.ask("bob", "hello")
    assert await channel.all_posts() == ["[None] hello"]


@pytest.mark.parametrize("overrides", [{"chat": {"max_wait_seconds": 1}}])
async def test_a_slow_load_is_explained_and_is_neither_a_hang_nor_overload(channel, slow_load, monkeypatch):
    monkeypatch.setattr(responder, "HUNG_SECONDS", 1)
    monkeypatch.setattr(responder, "_SLOW_LOAD_SECONDS", 0.05)
    await channel.ask("ann", "hello")
    await channel.until_posted()
    await asyncio.sleep(1.1)
    monkeypatch.setattr(responder, "HUNG_SECONDS", 120)  # for the reply itself
    slow_load.set()
    assert await channel.all_posts() == [LOADING, "[None] hello"]


async def test_a_slow_load_holds_up_neither_a_forget_nor_the_shutdown(app, slow_load):
    waiting = asyncio.create_task(app.models.get("local", "parrot"))
    while not app.models._held:
        await asyncio.sleep(0.01)
    await app.models.unload("local")
    await app.models.close()
    with pytest.raises(SociolectError, match="shutting down"):
        await waiting


async def test_messages_wait_out_a_full_disk_in_order(app, channel, monkeypatch, caplog):
    monkeypatch.setattr(router, "_RETRY_SECONDS", 0.05)
    await app.db.write("PRAGMA max_page_count = 1")
    long = "so " * 2000
    asking = asyncio.gather(channel.ask("ann", f"{long}one"), channel.ask("bob", "two"))
    while "disk is full" not in caplog.text:
        await asyncio.sleep(0.01)
    assert app.router.backlog.size == 2
    await app.db.write("PRAGMA max_page_count = 100000")
    await asking
    assert (await channel.all_posts())[1:] == ["[None] two"]
    assert [m.text async for m in messages.stored(app.db, "local") if not m.own] == [f"{long}one", "two"]
    assert sum(record.name.startswith("sociolect") for record in caplog.records) == 1


@pytest.mark.parametrize("overrides", [{"chat": {"burst_seconds": 0.2}}])
async def test_it_waits_for_someone_who_is_still_typing(channel):
    await channel.ask("ann", "one")
    channel.router.typing("local", "1", "ann")
    await asyncio.sleep(0.4)
    await channel.ask("ann", "two")
    await asyncio.sleep(0.3)
    assert await channel.all_posts() == ["[None] one\ntwo"]


async def test_each_message_in_a_batch_gets_its_own_result(app, channel):
    journal = BatchedLog(app.db)
    await people.set_opted_out(app.db, "local", "ann", True)
    await channels.update(app.db, "local", "2", engine="mrdf", style="bard", chime_in=0.25, muted_until=2e9)
    asked = list(itertools.product(("local", "unknown"), "123", ("ann", "bob")))
    found = await asyncio.gather(*itertools.starmap(journal.settings, asked))
    assert [channel for channel, _ in found] == [await channels.get(app.db, *each[:2]) for each in asked]
    assert [member.opted_out for _, member in found[:4]] == [True, False, True, False]

    def add(id, server="local"):
        return journal.add(server, Message("1", id, "bob", "bob", "nul \0 and 🦜"))

    await add("again")
    await log.delete(app.db, "local", "1", ["deleted"])
    added = await asyncio.gather(add("new"), add("again"), add("deleted"), add("new", "unknown"), add("last"))
    assert added == [True, False, False, False, True]
    assert [message.text async for message in messages.stored(app.db, "local")] == 3 * ["nul \0 and 🦜"]
