"""`/help` and `/alerts`, and what other commands say of the guard."""

import discord
import pytest
from discord.ext import commands

from sociolect.bot.cogs import install


async def test_help_lists_only_what_this_person_may_use(world):
    assert "off in this channel" in await world.command(world.ann, "help")
    await world.enable("parrot")
    member, admin = [await world.command(person, "help") for person in (world.ann, world.admin)]
    assert all(part in member for part in ("I'm a bot", "mention me", "365 days", "`/style`", "`/privacy`"))
    assert "/retrain" not in member
    assert "`/retrain`" in admin
    assert len(admin) < 1500


async def test_alerts_are_disclosed_to_members_while_they_are_on(world):
    moderators = world.guild.create_text_channel("moderators")
    await world.admin.slash(world.channel, "alerts", channel=moderators)
    assert f"<#{moderators.id}>" in await world.command(world.ann, "privacy show")
    assert "off" in await world.command(world.admin, "alerts")
    assert f"<#{moderators.id}>" not in await world.command(world.ann, "privacy show")


async def test_status_says_when_the_guard_is_weaker(world):
    assert "encoder is turned off, so the guard is weaker" in await world.command(world.admin, "status")


@pytest.mark.parametrize("ours_first", [False, True])
async def test_a_hosts_own_help_wins(settings, caplog, ours_first):
    async with commands.Bot("!", intents=discord.Intents.all()) as host:
        usual = type(host.tree)
        if ours_first:
            await install(host, settings)

        @host.tree.command(name="help")
        async def own(interaction):
            """The host's."""

        if not ours_first:
            await install(host, settings)
        assert host.tree.get_command("help") is own
        assert "already has /help" in caplog.text
        with pytest.raises(discord.app_commands.CommandAlreadyRegistered):
            host.tree.add_command(own)
    assert host.tree.get_command("help") is own
    assert type(host.tree) is usual
