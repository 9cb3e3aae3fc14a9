"""Turn-taking when messages overlap, which a simulated Discord can't arrange."""

import asyncio
import itertools
import time
from contextlib import nullcontext

import pytest

from sociolect.bot.chat import speech
from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.chat.room import FAILURE
from sociolect.bot.message import Message
from sociolect.bot.store import channels

PLACE = Place("local", "1", "1")


class Channel:
    def __init__(self, app):
        self.router = app.router
        self.posts = []
        self.quoted = []
        self._ids = map(str, itertools.count())

    def typing(self):
        return nullcontext()

    async def post(self, text, reply_to=None):
        self.posts.append(text)
        self.quoted.append(reply_to)
        return Message(
            "1", next(self._ids), "bot", "bot", text, instant=time.time(), source="discord", own=True
        )

    async def ask(self, author, text):
        message = Message("1", next(self._ids), author, author, text, instant=time.time(), source="discord")
        await self.router.receive(PLACE, self, message, Addressee.BOT)
        return message.id

    async def all_posts(self):
        await self.router.finished(PLACE)
        return self.posts


@pytest.fixture
async def channel(app):
    await channels.update(app.db, "local", "1", engine="parrot")
    return Channel(app)


async def test_turns_are_answered_in_order_quoting_those_the_talk_has_passed(channel):
    ids = await asyncio.gather(
        channel.ask("ann", "slow"), channel.ask("bob", "two"), channel.ask("cy", "three")
    )
    assert await channel.all_posts() == ["[None] slow", "[None] two", "[None] three"]
    assert channel.quoted[:2] == ids[:2]


async def test_replies_to_one_turn_are_capped(channel):
    await channel.ask("ann", "count")
    assert await channel.all_posts() == ["number 1", "number 2", "number 3"]
    assert channel.quoted == [None] * 3


@pytest.mark.parametrize("overrides", [{"chat": {"typing_speed": 16}}])
async def test_an_interruption_drops_the_afterthoughts(channel):
    await channel.ask("ann", "count")
    while not channel.posts:
        await asyncio.sleep(0.01)
    await channel.ask("ann", "stop")
    assert await channel.all_posts() == ["number 1", "[None] stop"]


async def test_a_message_deleted_while_the_engine_thinks_is_not_answered(channel):
    asked = await channel.ask("ann", "slow")
    await channel.router.delete(PLACE, channel, [asked])
    assert await channel.all_posts() == []


async def test_a_hung_engine_costs_one_reply(channel, monkeypatch):
    monkeypatch.setattr(speech, "_PATIENCE", 0.2)
    await channel.ask("ann", "hang")
    await channel.all_posts()
    await channel.ask("ann", "hello")
    assert await channel.all_posts() == [FAILURE, "[None] hello"]


async def test_a_flood_is_owed_only_so_many_answers(channel):
    await channel.ask("ann", "slow")
    for person in range(30):
        await channel.ask(str(person), "me too")
    assert len(await channel.all_posts()) < 20


@pytest.mark.parametrize("overrides", [{"chat": {"burst_seconds": 0.2}}])
async def test_it_waits_for_someone_who_is_still_typing(channel):
    await channel.ask("ann", "one")
    channel.router.typing(PLACE, "ann")
    await asyncio.sleep(0.4)
    await channel.ask("ann", "two")
    await asyncio.sleep(0.3)
    assert await channel.all_posts() == ["[None] one\ntwo"]
