"""A channel that talks to the router directly, for turns that overlap."""

import asyncio
import itertools
import time
from contextlib import nullcontext

from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.message import Message
from sociolect.bot.store import channels, servers

_ids = map(str, itertools.count())


class Channel:
    name = "bot"

    def __init__(self, app, place):
        self.router = app.router
        self.place = place
        self.posts = []
        self.quoted = []

    @classmethod
    async def open(cls, app, server="local", id="1"):
        await servers.ensure(app.db, server)
        await channels.update(app.db, server, id, engine="parrot")
        return cls(app, Place(server, id, id))

    def is_me(self, id):
        return id == "1"

    def name_of(self, id):
        return None

    def is_forum(self, channel):
        return False

    async def alert(self, verdict, message):
        pass

    def may_post(self):
        return True

    def typing(self):
        return nullcontext()

    async def post(self, post):
        self.posts.append(post.text)
        self.quoted.append(post.reply_to)
        return self.message(post.voice or "bot", post.text, own=True)

    async def ask(self, author, text):
        message = self.message(author, text)
        await self.router.receive(self.place, self, message, Addressee.BOT)
        return message.id

    async def until_posted(self):
        while not self.posts:
            await asyncio.sleep(0.01)

    async def all_posts(self):
        await self.router.finished(self.place)
        return self.posts

    def message(self, author, text, own=False):
        conversation, now = self.place.conversation, time.time()
        return Message(conversation, next(_ids), author, author, text, instant=now, source="discord", own=own)
