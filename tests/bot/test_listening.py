"""What the bot answers and logs, through real discord.py."""

import discord
import pytest
from parrot import ParrotEngine, ParrotModel

from sociolect.bot.chat.outgoing import FAILURE, OFF, WAVE
from tests.world import World


@pytest.fixture
async def on(world):
    await world.enable("parrot")
    return world


async def test_a_channel_that_is_off_logs_nothing_and_hints_once(world):
    assert await world.say(world.ann, "hello all") == []
    assert await world.ask(world.ann, "hello") == [OFF.format(engine="`/engine`")]
    assert await world.ask(world.ann, "hello?") == []
    assert await world.logged() == []


async def test_style_and_log_survive_a_restart(on):
    await on.command(on.ann, "style", group="Pirate")
    assert await on.ask(on.ann, "ahoy") == ["[pirate] ahoy"]
    await on.restart()
    assert "pirate" in (await on.command(on.ann, "style")).splitlines()[0]
    assert await on.ask(on.ann, "context") == ["context: ahoy | [pirate] ahoy"]
    assert [text.split()[-1] for text in await on.logged()] == ["ahoy", "context"]


async def test_it_answers_replies_to_its_posts(on):
    await on.ask(on.ann, "one")
    assert await on.say(on.bob, "two", reply_to=on.channel.last_message) == ["[None] two"]


async def test_it_follows_up_with_its_partner_only(on):
    await on.ask(on.ann, "one")
    assert await on.say(on.ann, "two") == ["[None] two"]
    assert await on.say(on.ann, "!play a song") == []
    assert await on.say(on.bob, "who are you talking to") == []
    assert await on.say(on.ann, f"{on.bob.mention} the bot") == []
    assert await on.say(on.ann, "it is quite good") == []


async def test_follow_ups_end_after_a_while(on):
    await on.ask(on.ann, "one")
    await on.env.advance_time(120)
    assert await on.say(on.ann, "two") == []


async def test_it_never_answers_or_logs_bots_webhooks_or_forwards(on):
    elsewhere = on.guild.create_text_channel("elsewhere")
    original = await on.bob.send(elsewhere, "pass it on")
    await on.command(on.admin, "channel", chime_in=100.0)
    before = on.posts()
    await on.ask(on.guild.add_member(on.env.create_user("other bot", bot=True)), "beep")
    await on.guild.create_webhook(on.channel).send(f"{on.env.bot.user.mention} hook")
    await on.ann.forward(original, on.channel)
    assert on.posts() == before
    assert await on.logged() == []


async def test_a_thread_follows_its_parent_with_a_context_of_its_own(on):
    await on.say(on.bob, "in the channel")
    await on.env.bot.get_channel(on.channel.id).create_thread(
        name="aside", type=discord.ChannelType.public_thread
    )
    [thread] = on.channel.threads
    await on.say(on.bob, "in the thread", thread)
    assert await on.ask(on.ann, "context", thread) == ["context: in the thread"]


async def test_edits_and_deletions_reach_the_log_and_the_context(on):
    await on.ask(on.ann, "hi")
    kept, regretted = await on.bob.send(on.channel, "tpyo"), await on.bob.send(on.channel, "a secret")
    await on.bob.edit(kept, "typo")
    await on.bob.delete(regretted)
    assert (await on.logged())[1:] == ["typo"]
    assert await on.ask(on.ann, "context") == ["context: hi | [None] hi | typo"]


async def test_deleting_a_channel_deletes_its_log(on):
    await on.say(on.ann, "soon gone")
    await on.env.bot.get_channel(on.channel.id).delete()
    await on.env.settle()
    assert await on.logged() == []


async def test_every_post_pings_nobody_and_shows_no_preview(on):
    [reply] = await on.ask(on.ann, "@everyone see https://example.com")
    assert "@everyone" not in reply
    sent = [r.json for r in on.env.http_requests if r.method == "POST" and r.path.endswith("/messages")]
    assert len(sent) == 2
    for body in sent:
        assert body["allowed_mentions"]["parse"] == []
        assert discord.MessageFlags._from_value(body["flags"]).suppress_embeds


async def test_it_types_before_it_answers_and_not_after(on):
    start = len(on.env.http_requests)
    await on.ask(on.ann, "hello")
    assert [r.path.split("/")[-1] for r in on.env.http_requests[start:]] == ["typing", "messages"]


async def test_a_bare_mention_gets_a_wave(on):
    assert await on.ask(on.ann, "") == [WAVE]
    assert await on.say(on.ann, "hello") == ["[None] hello"]


async def test_cues_are_posted_unless_turned_off(on):
    assert await on.ask(on.ann, "dunno") == ["err", "no idea"]
    await on.command(on.admin, "channel", cues=False)
    assert await on.ask(on.ann, "dunno") == []


async def test_chiming_in_never_apologises(on):
    await on.command(on.admin, "channel", chime_in=100.0)
    assert await on.say(on.bob, "nice day") == ["[None] nice day"]
    assert await on.say(on.bob, "dunno") == []


async def test_a_failing_engine_costs_one_reply(on):
    assert await on.ask(on.ann, "crash") == [FAILURE]
    assert await on.ask(on.ann, "again") == ["[None] again"]


async def test_a_refused_post_costs_one_reply(on):
    on.env.inject_error("POST", "/channels/*/messages", status=403)
    assert await on.ask(on.ann, "one") == []
    assert await on.ask(on.ann, "two") == ["[None] two"]


@pytest.mark.parametrize("overrides", [{"chat": {"silence_minutes": 1}}])
async def test_it_speaks_first_only_once_allowed_and_once_a_lull(on):
    async def newcomer_then_silence():
        before = len(on.posts())
        newcomer = on.guild.add_member(on.env.create_user("newcomer"))
        on.guild.create_system_message(on.channel, discord.MessageType.new_member.value, author=newcomer)
        await on.env.settle()
        await on.say(on.bob, "welcome")
        await on.env.advance_time(5 * 60)
        return on.posts()[before:]

    assert await newcomer_then_silence() == []
    await on.command(on.admin, "channel", speak_first=True)
    assert await newcomer_then_silence() == ["(entrance)", "(silence)"]


async def test_status_tells_nothing_of_another_server(on):
    elsewhere = World(on.env, on.settings)
    await on.env.settle()
    await elsewhere.enable("parrot")
    before = await on.command(on.admin, "status")
    await elsewhere.ask(elsewhere.ann, "hello")
    assert (await on.command(on.admin, "status")).splitlines()[1:] == before.splitlines()[1:]
    status = await elsewhere.command(elsewhere.admin, "status")
    for part in ("for an answer: 0", "Reply time: median", "Answered: 1.", "parrot starter", "2 messages"):
        assert part in status


async def test_a_running_bot_waits_for_no_download_and_shows_the_models_notice(world, monkeypatch, caplog):
    caplog.set_level("INFO", "sociolect")
    homes, load = [], ParrotEngine.load
    monkeypatch.setattr(ParrotEngine, "load", lambda engine, home: homes.append(home) or load(engine, home))
    monkeypatch.setattr(ParrotModel, "notice", lambda _: "Downloading, 40%.")
    assert "40%" in await world.enable("parrot")
    assert "40%" in await world.command(world.admin, "status")
    assert caplog.text.count("40%") == 1
    assert [home.patient for home in homes] == [False]
