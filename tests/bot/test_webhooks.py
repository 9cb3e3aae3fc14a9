"""A voice's post appears once, however its webhook's request ends."""

import pytest
from aiohttp import web

from tests import payloads
from tests.loopback import ADMIN, ANN, BOT, CHANNEL, Discord, _json, stop

WEBHOOK = {
    "id": str(10**17 + 99),
    "type": 1,
    "channel_id": CHANNEL,
    "name": "Sociolect voices",
    "token": "hook",
}


class DiscordWithWebhook(Discord):
    async def _rest(self, request):
        match request.match_info["path"].split("/"):
            case ["channels", _, "webhooks"]:
                return _json([WEBHOOK | {"user": payloads.user(BOT)}])
            case ["webhooks", _, "hook"]:
                return await self._execute(request, await request.json())
        return await super()._rest(request)

    async def _execute(self, request, body):
        fault = self.faults.pop(0)
        if isinstance(fault, int):
            return web.Response(status=fault)
        message = self.message(WEBHOOK["id"], body["content"]) | {"webhook_id": WEBHOOK["id"]}
        message["author"]["username"] = body["username"]
        self.posts.append(body | {"channel": CHANNEL})
        await self.dispatch("MESSAGE_CREATE", message)
        if fault == "cut after":
            request.transport.abort()
        return web.Response(status=502) if fault == "502 after" else _json(message)


@pytest.fixture
async def discord():
    async with DiscordWithWebhook() as discord:
        yield discord


async def test_a_failed_request_is_followed_by_the_bots_own_post_only_if_it_posted_nothing(discord):
    bot = await discord.serve()
    await discord.command(ADMIN, "engine", "Mention me", name="parrot")
    discord.posts.clear()
    discord.faults = ["502 after", "cut after", 500, None, None]  # the fourth is for the bot's own post
    for number in range(4):
        await discord.command(ANN, "ask", "Asked", voice="bard", text=str(number))
        await discord.until(lambda number=number: f"[bard] {number}" in "".join(discord.texts()))
    assert [(post.get("username"), post["content"].split()[-1]) for post in discord.posts] == [
        ("Bard (bot)", "0"),
        ("Bard (bot)", "1"),
        (None, "2"),
        ("Bard (bot)", "3"),
    ]
    assert discord.texts()[2].startswith("**Bard (bot):**")
    assert "Traceback" not in await stop(bot)
