"""The slash commands for styles, channels, groups and the blocklist, through real discord.py."""

import pytest

from sociolect.bot.chat.outgoing import BLOCKED, OFF
from sociolect.bot.store import people


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("engine", {"name": "parrot"}),
        ("channel", {"mute": 5}),
        ("groups add", {"name": "mine"}),
        ("blocklist add", {"phrase": "word"}),
        ("retrain", {}),
        ("status", {}),
    ],
)
async def test_admin_commands_check_permission_even_where_a_server_opens_them_up(world, command, options):
    synced = {synced.name: synced for synced in await world.env.bot.tree.fetch_commands()}
    world.guild.set_command_permissions(synced[command.split()[0]], {world.ann: True})
    assert "Manage Server" in await world.command(world.ann, command, **options)


async def test_enabling_posts_one_notice_that_the_channel_is_logged(world):
    await world.enable("parrot")
    await world.enable("mrdf")
    [notice] = world.posts()
    assert "logged" in notice
    assert "/privacy" in notice


async def test_a_channel_stays_off_if_the_notice_cannot_be_posted(world):
    world.env.inject_error("POST", "/channels/*/messages", status=403)
    assert "can't post here" in await world.enable("parrot")
    assert await world.ask(world.ann, "hello") == [OFF.format(engine="`/engine`")]


async def test_switching_off_stops_logging(world):
    await world.enable("parrot")
    await world.say(world.ann, "before")
    await world.enable("off")
    await world.say(world.ann, "after")
    assert await world.logged() == ["before"]


async def test_a_members_style_wins_over_the_channels(world):
    await world.enable("parrot")
    await world.command(world.admin, "channel", style="bard")
    await world.command(world.ann, "style", group="male")
    assert await world.ask(world.ann, "hi") == ["[male] hi"]
    assert await world.ask(world.bob, "hi") == ["[bard] hi"]
    await world.command(world.ann, "style", group="default")
    assert await world.ask(world.ann, "hi") == ["[bard] hi"]


async def test_an_unknown_group_is_refused_with_the_choices(world):
    answer = await world.command(world.ann, "style", group="wizard")
    assert "no group called “wizard”" in answer
    assert "bard, female, male, pirate" in answer


async def test_groups_are_offered_only_in_their_own_server(world):
    await world.command(world.admin, "groups add", name="Night Owls")
    other = world.env.create_guild()
    stranger, channel = other.add_member(world.env.create_user("stranger")), other.create_text_channel("chat")
    offered = await world.ann.autocomplete(world.channel, "style", "group", "OWL")
    assert [choice["value"] for choice in offered] == ["night owls"]
    assert await stranger.autocomplete(channel, "style", "group", "owl") == []
    assert "no group called" in await world.command(stranger, "style", channel, group="night owls")


async def test_removing_a_group_resets_whoever_chose_it(world):
    await world.enable("parrot")
    await world.command(world.admin, "groups add", name="owls")
    assert "taken" in await world.command(world.admin, "groups add", name="OWLS")
    await world.command(world.ann, "style", group="owls")
    assert "owls" in await world.command(world.admin, "groups list")
    await world.command(world.admin, "groups remove", name="owls")
    assert await world.ask(world.ann, "hi") == ["[None] hi"]
    assert "can't be removed" in await world.command(world.admin, "groups remove", name="male")


async def test_choosing_a_style_does_not_teach_it_until_the_button_is_pressed(world):
    async def teaches():
        return (await people.member(world.app.db, world.server, str(world.ann.id))).teaches

    shown = await world.ann.slash(world.channel, "style", group="female")
    assert await teaches() is None
    await world.ann.click(shown.response.message, label="Teach this style")
    assert await teaches() == "female"
    assert "use_discord_logs" in shown.response.content
    await world.ann.click(shown.response.message, label="Stop teaching")
    assert await teaches() is None


async def test_only_its_owner_can_teach_a_persons_voice(world):
    shown = await world.ann.slash(world.channel, "style")
    await world.ann.click(shown.response.message, label="Teach a voice of my own")
    shown = await world.bob.slash(world.channel, "style", group="ann")
    assert "I answer you as **ann**" in shown.response.content
    assert "Teach this style" not in str(shown.response.components)


async def test_a_muted_channel_is_logged_and_silent_for_that_long(world):
    await world.enable("parrot")
    assert "Muted until" in await world.command(world.admin, "channel", mute=2)
    assert await world.ask(world.ann, "one") == []
    await world.env.advance_time(121)
    assert await world.ask(world.ann, "context") == ["context: one"]


async def test_cleared_context_stays_cleared_after_a_restart(world):
    await world.enable("parrot")
    await world.ask(world.ann, "one")
    await world.command(world.admin, "channel", clear_context=True)
    assert await world.ask(world.ann, "context") == ["context:"]
    await world.restart()
    assert await world.ask(world.ann, "context") == ["context: context | context:"]


@pytest.mark.parametrize("overrides", [{"chat": {"blocklist": ["heck"]}}])
async def test_the_operators_and_the_admins_blocklists_cover_replies_and_why(world):
    await world.enable("parrot")
    await world.command(world.admin, "blocklist add", phrase="Darn")
    assert await world.ask(world.ann, "DARN and heck") == [f"[None] {BLOCKED} and {BLOCKED}"]
    assert "darn" not in (await world.command(world.ann, "why")).lower()
    assert "darn" in await world.command(world.admin, "blocklist list")
    await world.command(world.admin, "blocklist remove", phrase="darn")
    assert await world.ask(world.ann, "darn") == ["[None] darn"]


async def test_why_explains_the_last_reply_of_this_channel_only(world):
    await world.enable("parrot")
    await world.ask(world.ann, "*hello*")
    explanation = await world.command(world.bob, "why")
    assert "🟥 \\*hello\\*" in explanation
    assert "heard it" in explanation
    assert "squawk" in explanation
    elsewhere = world.guild.create_text_channel("elsewhere")
    assert "no recent reply" in await world.command(world.bob, "why", elsewhere)
