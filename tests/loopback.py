"""A stand-in for Discord on 127.0.0.1, for what simcord lacks: sockets, logins and overlapping events."""

import asyncio
import base64
import json
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests import payloads
from tests.payloads import ADMIN, ANN, BOB, BOT, CHANNEL, GUILD, OTHER_BOT, OTHER_CHANNEL, THREAD

__all__ = ["ADMIN", "ANN", "BOB", "BOT", "CHANNEL", "GUILD", "OTHER_BOT", "OTHER_CHANNEL", "THREAD"]

TOKEN, OTHER_TOKEN = (f"{base64.b64encode(id.encode()).decode()}.made.up" for id in (BOT, OTHER_BOT))
MENTION = f"<@{BOT}>"

_BOTS = {TOKEN: BOT, OTHER_TOKEN: OTHER_BOT}

# Points discord.py at the stand-in, and spares the tests its waits for more servers and between logins.
_LAUNCHER = """
import asyncio, runpy, sys, discord, yarl
_, port, script, *sys.argv[1:] = sys.argv
discord.http.Route.BASE = f"http://127.0.0.1:{port}/api"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://127.0.0.1:{port}/gateway")
discord.Client.before_identify_hook = lambda *_, **__: asyncio.sleep(0)
State, start = discord.state.ConnectionState, discord.state.ConnectionState.__init__
State.__init__ = lambda self, **options: start(self, **options, guild_ready_timeout=0.3)
if script:
    runpy.run_path(script, run_name="__main__")
else:
    runpy.run_module("sociolect.bot.cli", run_name="__main__")
"""


def _json(body, status=200, **headers):
    # discord.py parses a body only under exactly this type, with no charset.
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers=headers, content_type="application/json"
    )


def _too_fast(seconds, everywhere):
    return _json({"message": "Slow down", "retry_after": seconds, "global": everywhere}, 429, Via="stand-in")


@dataclass
class _Session:
    bot: str
    guilds: set
    socket: web.WebSocketResponse
    events: list = field(default_factory=list)

    async def send(self, name, data):
        self.events.append(json.dumps({"op": 0, "t": name, "d": data, "s": len(self.events) + 1}))
        with suppress(ConnectionError):  # it is kept for a resume
            await self.socket.send_str(self.events[-1])


class Discord:
    """As Discord does, it posts once for each nonce and sends every post back as an event."""

    def __init__(self, guilds=None, requests_a_second=None, latency=0.0):
        self.guilds = guilds or {GUILD: [CHANNEL, OTHER_CHANNEL]}
        self.threads = {}  # by id, for a bot that asks
        self.intent_allowed = True
        self.logins_left = 1000
        # For the next posts: a status, "global 429", or "502 after" or "cut after" taking the post.
        self.faults = []
        self.posts = []  # message bodies, with their "channel", "author" and the time "at" which they came
        self.answers = {}  # what each interaction's token has been answered with
        self.acknowledged = {}  # and when it first was
        self.commands = []
        self.counts = Counter()  # of "typing", "posts tried", "syncs", "logins", "resumes" and "too fast"
        self._guild_of = {channel: id for id, channels in self.guilds.items() for channel in channels}
        self._requests_a_second, self._requests, self._latency = requests_a_second, Counter(), latency
        self._nonces = {}
        self._sessions = {}
        self._processes = []

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.get("/gateway", self._gateway), web.get("/gateway/", self._gateway)])
        app.add_routes([web.route("*", "/api/{path:.*}", self._rest)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        for process in self._processes:
            if process.returncode is None:
                process.kill()
                await process.communicate()
        await self._runner.cleanup()

    async def launch(self, *options, token=TOKEN, script="", **env):
        """Start `sociolect run`, or a script, against this server."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _LAUNCHER, str(self.port), script, "run", *options),
            env=os.environ | {"DISCORD_TOKEN": token} | env,
            stderr=asyncio.subprocess.PIPE,
        )
        process.early_log = ""
        self._processes.append(process)
        return process

    async def serve(self, *options, **env):
        """Start the bot, and wait until it is ready."""
        process = await self.launch(*options, **env)
        await until_logged(process, "Invite link")
        return process

    async def until(self, condition, seconds=60):
        async with asyncio.timeout(seconds):
            while not (result := condition()):
                await asyncio.sleep(0.02)
        return result

    def texts(self, channel=CHANNEL):
        return [post["content"] for post in self.posts if post["channel"] == channel]

    def message(self, author, text, channel=CHANNEL):
        return payloads.message(author, text, channel, self._guild_of.get(channel, GUILD))

    async def send(self, author, text, channel=CHANNEL):
        message = self.message(author, text, channel)
        await self.dispatch("MESSAGE_CREATE", message)
        return message

    async def delete(self, message):
        await self.dispatch("MESSAGE_DELETE", {key: message[key] for key in ("id", "channel_id", "guild_id")})

    async def invoke(self, user, command, /, channel=CHANNEL, bot=BOT, **options):
        """Use a slash command as an admin, and return its token."""
        interaction = payloads.interaction(user, command, options, channel, self._guild_of[channel], bot)
        self.answers[interaction["token"]] = []
        await self.dispatch("INTERACTION_CREATE", interaction)
        return interaction["token"]

    async def command(self, user, command, expect, /, **options):
        """Use a slash command, and wait for an answer that holds `expect`."""
        answers = self.answers[await self.invoke(user, command, **options)]
        await self.until(lambda: any(expect in answer for answer in answers))
        return answers

    async def dispatch(self, name, data):
        for session in list(self._sessions.values()):
            if data["guild_id"] in session.guilds and data.get("application_id") in (None, session.bot):
                await session.send(name, data)

    async def drop_connection(self, *, resumable=True):
        sockets = [session.socket for session in self._sessions.values()]
        if not resumable:
            self._sessions.clear()
        for socket in sockets:
            await socket.close(code=4000)

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        async for frame in socket:
            match frame.json() if frame.type is WSMsgType.TEXT else None:
                case {"op": 1}:
                    await asyncio.sleep(self._latency)
                    await socket.send_json({"op": 11})
                case {"op": 2} if not self.intent_allowed:
                    await socket.close(code=4014)
                case {"op": 2, "d": identity}:
                    await self._identify(socket, _BOTS[identity["token"]], *identity.get("shard", (0, 1)))
                case {"op": 6, "d": {"session_id": id}} if id not in self._sessions:
                    await socket.send_json({"op": 9, "d": False})
                case {"op": 6, "d": {"session_id": id, "seq": seen}}:
                    session = self._sessions[id]
                    while seen < len(session.events):
                        await socket.send_str(session.events[seen])
                        seen += 1
                    session.socket = socket
                    self.counts["resumes"] += 1
                    await session.send("RESUMED", {})
        return socket

    async def _identify(self, socket, bot, shard, count):
        guilds = {id for id in self.guilds if (int(id) >> 22) % count == shard}
        id = f"{bot} {shard} {count}"
        session = _Session(bot, guilds, socket)
        ready = {
            "user": payloads.user(bot),
            "guilds": [{"id": guild, "unavailable": True} for guild in guilds],
            "session_id": id,
            "shard": [shard, count],
            "resume_gateway_url": f"ws://127.0.0.1:{self.port}/gateway",
            "application": {"id": bot, "flags": 0},
        }
        await session.send("READY", ready)
        for guild in guilds:
            await session.send("GUILD_CREATE", payloads.guild(guild, self.guilds[guild], bot))
        self._sessions[id] = session
        self.counts["logins"] += 1

    async def _rest(self, request):
        path = request.match_info["path"].split("/")
        body = await request.json() if request.can_read_body else None
        match path:
            case ["interactions", id, token, "callback"]:
                self.acknowledged[token] = time.monotonic()
                return _json({"interaction": {"id": id, "type": 2}})
            case ["webhooks", _, token, *_]:
                if "content" in body:  # an edit may only take buttons away
                    self.answers[token].append(body["content"])
                return _json(self.message(BOT, body.get("content", "")))
        if not (bot := _BOTS.get(request.headers["Authorization"].removeprefix("Bot "))):
            return _json({"code": 0, "message": "401: Unauthorized"}, 401)
        if self._requests_a_second:
            second, part = divmod(time.monotonic(), 1)
            self._requests[second] += 1
            if self._requests[second] > self._requests_a_second:
                self.counts["too fast"] += 1
                return _too_fast(1 - part, everywhere=True)
        await asyncio.sleep(self._latency)
        match path:
            case ["users", "@me"]:
                return _json(payloads.user(bot))
            case ["oauth2", "applications", "@me"]:
                return _json(payloads.application(bot))
            case ["gateway", "bot"]:
                limit = {"total": 1000, "remaining": self.logins_left, "reset_after": 3_600_000}
                return _json({"url": "", "shards": 1, "session_start_limit": limit})
            case ["applications", _, "commands"]:
                self.commands = [command["name"] for command in body]
                self.counts["syncs"] += 1
                return _json([])
            case ["users", "@me", "channels"]:  # a direct channel here has its recipient's id
                id = str(body["recipient_id"])
                return _json({"id": id, "type": 1, "recipients": [payloads.user(id)]})
            case ["channels", id] if id in self.threads:
                return _json(self.threads[id])
            case ["channels", _, "typing"]:
                self.counts["typing"] += 1
                return web.Response(status=204)
            case ["channels", channel, "messages"]:
                return await self._post(request, bot, channel, body)
        return _json({"code": 0, "message": "404: Not Found"}, 404)

    async def _post(self, request, bot, channel, body):
        self.counts["posts tried"] += 1
        fault = self.faults.pop(0) if self.faults else None
        if fault == 429:
            return _too_fast(0.1, everywhere=False)
        if fault == "global 429":
            return _too_fast(30, everywhere=True)
        if isinstance(fault, int):
            return _json({"code": 50000, "message": f"Refused: {body['content']}"}, fault)
        if not (body["enforce_nonce"] and body["nonce"] in self._nonces):
            self.posts.append(body | {"channel": channel, "author": bot, "at": time.monotonic()})
            self._nonces[body["nonce"]] = await self.send(bot, body["content"], channel)
        if fault == "cut after":
            request.transport.abort()
        return _json({}, 502) if fault == "502 after" else _json(self._nonces[body["nonce"]])


async def until_logged(process, words):
    """Wait for a bot to log these words. `stop` still returns the whole log."""
    async with asyncio.timeout(120):
        while words not in process.early_log:
            line = await process.stderr.readline()
            assert line, process.early_log
            process.early_log += line.decode()


async def stop(process):
    """End a bot as an operator would, and return all that it logged."""
    process.terminate()
    _, log = await process.communicate()
    assert process.returncode == 0, log.decode()
    return process.early_log + log.decode()
