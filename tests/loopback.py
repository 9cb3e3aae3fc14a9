"""A stand-in for Discord on 127.0.0.1, for what simcord lacks: sockets, logins and overlapping events."""

import asyncio
import base64
import itertools
import json
import os
import sys
from datetime import UTC, datetime

import discord
from aiohttp import WSMsgType, web

BOT, GUILD, CHANNEL, OTHER_CHANNEL, ADMIN, ANN, BOB = (str(10**17 + n) for n in range(7))
TOKEN = f"{base64.b64encode(BOT.encode()).decode()}.made.up"
MENTION = f"<@{BOT}>"

# `sociolect`, with discord.py pointed at the stand-in.
_LAUNCHER = """
import sys, discord, yarl
discord.http.Route.BASE = f"http://127.0.0.1:{sys.argv[1]}/api"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://127.0.0.1:{sys.argv[1]}/gateway")
from sociolect.bot.cli import main
main(sys.argv[2:])
"""


def _json(body, status=200, **headers):
    # discord.py parses a body only under exactly this type, with no charset.
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers=headers, content_type="application/json"
    )


def _user(id):
    return {"id": id, "username": f"user{id[-1]}", "discriminator": "0", "avatar": None, "bot": id == BOT}


def _member(id):
    return {"user": _user(id), "roles": [], "joined_at": "2024-01-01T00:00:00Z", "flags": 0}


class Discord:
    def __init__(self):
        self.posts = []  # message bodies, with their "channel"
        self.answers = {}  # what each interaction's token has been answered with
        self.commands = []
        self.intent_allowed = True
        self.refusals = []  # statuses for the next posts
        self.resumes = 0
        self._events = []
        self._socket = None
        self._counter = itertools.count()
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

    async def launch(self, token=TOKEN, **env):
        """Start `sociolect run` against this server."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _LAUNCHER, str(self.port), "run"),
            env=os.environ | {"DISCORD_TOKEN": token} | env,
            stderr=asyncio.subprocess.PIPE,
        )
        self._processes.append(process)
        return process

    async def serve(self, **env):
        """Start the bot, and wait until it is ready."""
        process = await self.launch(**env)
        seen = b""
        async for line in process.stderr:
            if b"Invite link" in line:
                return process
            seen += line
        raise AssertionError(seen.decode())

    async def until(self, condition, seconds=60):
        async with asyncio.timeout(seconds):
            while not (result := condition()):
                await asyncio.sleep(0.02)
        return result

    def texts(self, channel=CHANNEL):
        return [post["content"] for post in self.posts if post["channel"] == channel]

    def message(self, author, text, channel=CHANNEL):
        return {
            "id": str(discord.utils.time_snowflake(datetime.now(UTC)) + next(self._counter)),
            "channel_id": channel,
            "guild_id": GUILD,
            "author": _user(author),
            "content": text,
            "type": 0,
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "mentions": [_user(BOT)] if MENTION in text else [],
            **{name: [] for name in ("mention_roles", "attachments", "embeds")},
            **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
        }

    async def send(self, author, text, channel=CHANNEL):
        message = self.message(author, text, channel)
        await self.dispatch("MESSAGE_CREATE", message)
        return message

    async def command(self, user, command, expect, /, channel=CHANNEL, **options):
        """Use a slash command as an admin, and wait for an answer that holds `expect`."""
        token = f"token{next(self._counter)}"
        answers = self.answers[token] = []
        interaction = {
            "id": self.message(user, "")["id"],
            "application_id": BOT,
            "type": 2,
            "token": token,
            "version": 1,
            "guild_id": GUILD,
            "channel": {"id": channel, "type": 0, "name": "chat", "position": 0},
            "member": _member(user) | {"permissions": str(discord.Permissions(manage_guild=True).value)},
            "attachment_size_limit": 10**7,
            "data": {
                "id": BOT,
                "type": 1,
                "name": command,
                "options": [{"name": name, "type": 3, "value": value} for name, value in options.items()],
            },
        }
        await self.dispatch("INTERACTION_CREATE", interaction)
        await self.until(lambda: any(expect in answer for answer in answers))
        return answers

    async def dispatch(self, name, data):
        self._events.append({"op": 0, "t": name, "d": data, "s": len(self._events) + 1})
        if not self._socket.closed:
            await self._socket.send_json(self._events[-1])

    async def drop_connection(self):
        await self._socket.close(code=4000)

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        async for frame in socket:
            match frame.json() if frame.type is WSMsgType.TEXT else None:
                case {"op": 1}:
                    await socket.send_json({"op": 11})
                case {"op": 2} if not self.intent_allowed:
                    await socket.close(code=4014)
                case {"op": 2}:
                    self._socket, self._events = socket, []
                    await self._ready()
                case {"op": 6, "d": {"seq": seen}}:
                    for event in self._events[seen:]:
                        await socket.send_json(event)
                    self._socket, self.resumes = socket, self.resumes + 1
                    await self.dispatch("RESUMED", {})
        return socket

    async def _ready(self):
        ready = {
            "user": _user(BOT),
            "guilds": [{"id": GUILD, "unavailable": True}],
            "session_id": "session",
            "resume_gateway_url": f"ws://127.0.0.1:{self.port}/gateway",
            "application": {"id": BOT, "flags": 0},
        }
        await self.dispatch("READY", ready)
        guild = {
            "id": GUILD,
            "name": "Stand-in",
            "owner_id": ADMIN,
            "member_count": 4,
            "members": [_member(BOT)],
            "roles": [
                {
                    "id": GUILD,
                    "name": "@everyone",
                    "permissions": str(discord.Permissions.text().value | 1024),
                }
            ],
            "channels": [
                {"id": id, "type": 0, "name": "chat", "position": 0} for id in (CHANNEL, OTHER_CHANNEL)
            ],
        }
        await self.dispatch("GUILD_CREATE", guild)

    async def _rest(self, request):
        path = request.match_info["path"].split("/")
        body = await request.json() if request.can_read_body else None
        if path[0] not in ("interactions", "webhooks") and request.headers["Authorization"] != f"Bot {TOKEN}":
            return _json({"code": 0, "message": "401: Unauthorized"}, 401)
        match path:
            case ["users", "@me"]:
                return _json(_user(BOT))
            case ["oauth2", "applications", "@me"]:
                flags = dict.fromkeys(("bot_public", "bot_require_code_grant"), False)
                texts = dict.fromkeys(("name", "description", "verify_key"), "")
                return _json({"id": BOT, "icon": None, "owner": _user(ADMIN)} | flags | texts)
            case ["applications", _, "commands"]:
                self.commands = [command["name"] for command in body]
                return _json([])
            case ["users", "@me", "channels"]:  # a direct channel here has its recipient's id
                id = str(body["recipient_id"])
                return _json({"id": id, "type": 1, "recipients": [_user(id)]})
            case ["channels", _, "typing"]:
                return web.Response(status=204)
            case ["channels", _, "messages"] if self.refusals:
                return _json({"message": "refused", "retry_after": 0.1}, self.refusals.pop(0), Via="stand-in")
            case ["channels", channel, "messages"]:
                self.posts.append(body | {"channel": channel})
                return _json(self.message(BOT, body["content"], channel))
            case ["interactions", id, _, "callback"]:
                return _json({"interaction": {"id": id, "type": 2}})
            case ["webhooks", _, token, *_]:
                self.answers[token].append(body["content"])
                return _json(self.message(BOT, body["content"]))
        return _json({"code": 0, "message": "404: Not Found"}, 404)
