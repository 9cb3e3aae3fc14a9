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

    def may_post(self):
        return True

    def typing(self):
        return nullcontext()

    async def post(self, text, reply_to=None):
        self.posts.append(text)
        self.quoted.append(reply_to)
        return self._message("bot", text, own=True)

    async def ask(self, author, text):
        message = self._message(author, text)
        await self.router.receive(self.place, self, message, Addressee.BOT)
        return message.id

    async def until_posted(self):
        while not self.posts:
            await asyncio.sleep(0.01)

    async def all_posts(self):
        await self.router.finished(self.place)
        return self.posts

    def _message(self, author, text, own=False):
        conversation, now = self.place.conversation, time.time()
        return Message(conversation, next(_ids), author, author, text, instant=now, source="discord", own=own)
