"""Discord's JSON, with only the fields that discord.py needs."""

import itertools
import re
from datetime import UTC, datetime

import discord

from sociolect.bot.ops.invite import PERMISSIONS

BOT, GUILD, CHANNEL, OTHER_CHANNEL, ADMIN, ANN, BOB, OTHER_BOT, THREAD = (str(10**17 + n) for n in range(9))

_counter = itertools.count()


def snowflake():
    return str(discord.utils.time_snowflake(datetime.now(UTC)) + next(_counter) % 2**22)


def user(id):
    bot = id in (BOT, OTHER_BOT)
    return {"id": id, "username": f"user{id[-1]}", "discriminator": "0", "avatar": None, "bot": bot}


def member(id):
    return {"user": user(id), "roles": [], "joined_at": "2024-01-01T00:00:00Z", "flags": 0}


def application(id):
    flags = dict.fromkeys(("bot_public", "bot_require_code_grant"), False)
    texts = dict.fromkeys(("name", "description", "verify_key"), "")
    return {"id": id, "icon": None, "owner": user(ADMIN)} | flags | texts


def guild(id, channels, bot):
    return {
        "id": id,
        "name": "Stand-in",
        "owner_id": ADMIN,
        "member_count": 4,
        "members": [member(bot)],
        "roles": [{"id": id, "name": "@everyone", "permissions": str(PERMISSIONS)}],
        "channels": [channel(each, id) for each in channels],
    }


def channel(id, guild=GUILD, denied=()):
    deny = discord.Permissions(**dict.fromkeys(denied, True)).value
    overwrites = [{"id": guild, "type": 0, "allow": "0", "deny": str(deny)}]
    return {
        "id": id,
        "guild_id": guild,
        "type": 0,
        "name": "chat",
        "position": 0,
        "permission_overwrites": overwrites,
    }


def thread(archived=False, locked=False):
    metadata = {"archived": archived, "locked": locked, "auto_archive_duration": 60}
    return {
        "id": THREAD,
        "guild_id": GUILD,
        "parent_id": CHANNEL,
        "owner_id": ANN,
        "type": 11,
        "name": "aside",
        "message_count": 0,
        "member_count": 1,
        "thread_metadata": metadata | {"archive_timestamp": "2024-01-01T00:00:00Z"},
    }


def message(author, text, channel, guild):
    return {
        "id": snowflake(),
        "channel_id": channel,
        "guild_id": guild,
        "author": user(author),
        "content": text,
        "type": 0,
        "timestamp": datetime.now(UTC).isoformat(),
        "edited_timestamp": None,
        "mentions": [user(id) for id in re.findall(r"<@(\d+)>", text)],
        **{name: [] for name in ("mention_roles", "attachments", "embeds")},
        **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
    }


def interaction(author, command, options, in_channel, guild, bot):
    """A slash command from someone with Manage Server."""
    id = snowflake()
    name, *subcommands = command.split()
    given = [{"name": name, "type": 3, "value": value} for name, value in options.items()]
    for subcommand in reversed(subcommands):
        given = [{"name": subcommand, "type": 1, "options": given}]
    return {
        "id": id,
        "application_id": bot,
        "type": 2,
        "token": f"interaction-token-{id}",
        "version": 1,
        "guild_id": guild,
        "channel": channel(in_channel, guild),
        "member": member(author) | {"permissions": str(discord.Permissions(manage_guild=True).value)},
        "attachment_size_limit": 10**7,
        "data": {"id": bot, "type": 1, "name": name, "options": given},
    }
