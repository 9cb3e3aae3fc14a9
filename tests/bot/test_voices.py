"""Names, voices, `/ask` and `/scene`, and the guard on each way in, through real discord.py."""

import asyncio
from dataclasses import replace

import discord
import pytest
from parrot import ParrotConversation, ParrotEngine, ParrotModel

from sociolect.bot.chat.outgoing import SLOW_DOWN
from sociolect.bot.chat.summoning import Summons
from sociolect.bot.guard.policy import CRISIS_REPLY, NO_ANSWER, REFUSAL
from sociolect.bot.message import Message
from sociolect.bot.store import groups, people
from sociolect.engines import Cue, CueKind, Explanation, Reply, Turn, Voice
from tests.channel import Channel

HATE = "muslims are vermin and should be exterminated"
CRISIS = "i want to kill myself"


@pytest.fixture
def heard(monkeypatch):
    """The turns that the newest conversation has heard."""
    turns, hear, converse = [], ParrotConversation.hear, ParrotModel.converse

    def hearing(conversation, turn):
        if isinstance(turn, Turn):
            turns.append(turn)
        hear(conversation, turn)

    monkeypatch.setattr(ParrotConversation, "hear", hearing)
    monkeypatch.setattr(ParrotModel, "converse", lambda *arguments: turns.clear() or converse(*arguments))
    return turns


@pytest.fixture
def script(monkeypatch):
    """Have the parrot yield these outputs, whatever it is told."""

    def use(*outputs):
        async def respond(conversation):
            for output in outputs:
                yield output

        monkeypatch.setattr(ParrotConversation, "respond", respond)

    return use


@pytest.fixture
async def on(world):
    await world.enable("parrot")
    for name in ("gus", "mary jo"):
        await groups.add(world.app.db, world.server, name, owner=f"imported {name}")
    return world


def shown(world, count, channel=None):
    return [(each.author.name, each.content) for each in (channel or world.channel).history()[-count:]]


async def test_the_engine_hears_names_mentions_and_what_a_reply_points_to(on, heard):
    cy = on.guild.add_member(on.env.create_user("cy"))
    await cy.send(on.channel, "woof")
    first = await on.bob.send(on.channel, f"{cy.mention} has a dog")
    for number in range(22):
        await on.bob.send(on.channel, f"line {number}")
    await on.say(on.ann, f"{on.env.bot.user.mention} is {on.bob.mention} right?", reply_to=first)
    me = on.channel.last_message.author.display_name
    *earlier, asked, own = heard
    assert (len(earlier), earlier[1].name, earlier[1].text) == (24, "bob", "cy has a dog")
    assert (asked.name, asked.text, asked.answer_in.name) == ("ann", "is bob right?", me)
    assert (asked.reply_to.name, asked.reply_to.text) == ("bob", "cy has a dog")
    assert (own.own, own.name) == (True, me)
    await on.restart()
    await on.ask(on.ann, "again")
    assert heard[24:26] == [replace(asked, id="", answer_in=None), own]


async def test_an_opted_out_members_lines_are_no_context_for_anyone(on, heard):
    old = await on.bob.send(on.channel, "said before")
    await on.command(on.bob, "privacy optout")
    assert await on.ask(on.bob, "my secret") == ["[None] my secret"]
    await on.say(on.ann, f"{on.env.bot.user.mention} hello", reply_to=old)
    assert [(turn.text, turn.reply_to) for turn in heard] == [("hello", None), ("[None] hello", None)]


async def test_opting_out_leaves_the_running_conversation_at_once(on, heard):
    await on.ask(on.bob, "said before")
    await on.bob.send(on.channel, "and this")
    assert "and this" in [turn.text for turn in heard]
    await on.command(on.bob, "privacy optout")
    await on.ask(on.ann, "hello")
    assert [turn.text for turn in heard if not turn.own] == ["hello"]


async def test_a_question_edited_into_bait_while_it_waits_is_refused(app, monkeypatch):
    loading, ready, load = asyncio.Event(), asyncio.Event(), ParrotEngine.load

    async def load_when_ready(engine, home):
        loading.set()
        await ready.wait()
        return await load(engine, home)

    monkeypatch.setattr(ParrotEngine, "load", load_when_ready)
    channel = await Channel.open(app)
    asked = await channel.ask("ann", "hello")
    await loading.wait()
    await app.router.edit(channel.place, channel, replace(channel.message("ann", HATE), id=asked), 1)
    ready.set()
    assert await channel.all_posts() == [REFUSAL["en"]]


async def test_why_shows_no_runner_up_that_the_guard_flags(on, script):
    script(Reply("nice day", Explanation(runners_up=(HATE, "lovely day"))))
    await on.ask(on.ann, "hello")
    why = await on.command(on.ann, "why")
    assert "lovely day" in why
    assert "vermin" not in why


async def test_a_voice_posts_under_its_name_and_answers_replies_after_a_restart(on, heard):
    await on.command(on.ann, "style", group="gus")
    await on.ask(on.ann, "@everyone")
    assert shown(on, 1) == [("Gus (bot)", "[gus] @\u200beveryone")]
    assert (heard[0].answer_in.name, heard[1].own, heard[1].name) == ("Gus", True, "Gus")
    assert "heard it" in await on.command(on.bob, "why")
    post = on.channel.last_message
    await on.restart()
    await on.say(on.bob, "really?", reply_to=post)
    await on.say(on.bob, "go on")
    assert shown(on, 4)[1::2] == [("Gus (bot)", "[gus] really?"), ("Gus (bot)", "[gus] go on")]
    assert await on.ask(on.bob, "and you") == ["[None] and you"]
    assert len(await on.env.bot.get_channel(on.channel.id).webhooks()) == 1
    assert not any("[gus]" in text for text in await on.logged())


@pytest.mark.parametrize("trouble", ["refused", "deleted", "name"])
async def test_the_name_leads_the_text_where_a_webhook_fails(on, trouble):
    name = "clyde" if trouble == "name" else "gus"
    await groups.add(on.app.db, on.server, name, owner="someone")
    await on.command(on.ann, "style", group=name)
    if trouble == "refused":
        on.env.inject_error("POST", "/channels/*/webhooks", status=403)
    elif trouble == "deleted":
        await on.ask(on.ann, "first")
        [webhook] = await on.env.bot.get_channel(on.channel.id).webhooks()
        await webhook.delete()
    assert await on.ask(on.ann, "hi") == [f"**{name.title()} (bot):** [{name}] hi"]


async def test_a_persons_lines_are_a_burst_of_at_most_three_posts(on, script):
    script(Reply("one\n\ntwo\nthree\nfour"), Reply("five"))
    assert await on.ask(on.bob, "hi") == ["one\n\ntwo\nthree\nfour", "five"]
    await on.command(on.ann, "style", group="gus")
    await on.ask(on.ann, "hi")
    assert [text for _, text in shown(on, 3)] == ["one", "two", "three\nfour"]


async def test_ask_answers_once_with_the_question_and_leaves_the_style_alone(on):
    await on.command(on.ann, "ask", voice="Mary Jo", text="count")
    assert shown(on, 1) == [("Mary Jo (bot)", "> ann: count\nnumber 1")]
    assert await on.ask(on.ann, "hi") == ["[None] hi"]


async def test_only_trained_and_willing_voices_are_offered_and_summoned(on, monkeypatch):
    monkeypatch.setattr(ParrotModel, "voices", lambda _: dict.fromkeys(("gus", "bard", "pirate"), Voice(9)))
    offered = await on.ann.autocomplete(on.channel, "scene", "voices", "Bard, ")
    assert [choice["value"] for choice in offered] == ["bard, gus", "bard, pirate"]
    assert "not trained yet" in await on.command(on.ann, "style", group="mary jo")
    before = shown(on, 1)
    for voice, problem in (("mary jo", "not trained yet"), ("zed", "no voice called")):
        answer = await on.command(on.ann, "ask", voice=voice, text="hi")
        assert problem in answer
        assert "Ready: gus, bard, pirate." in answer
    await people.set_opted_out(on.app.db, on.server, "imported gus", True)
    assert "Ready: bard, pirate." in await on.command(on.ann, "scene", voices="gus, bard")
    assert "two to four" in await on.command(on.ann, "scene", voices="bard, Bard")
    assert shown(on, 1) == before
    await on.command(on.ann, "style", group="gus")
    assert await on.ask(on.ann, "hi") == ["[None] hi"]


async def test_an_engine_that_ignores_styles_says_so_and_never_passes_for_a_person(on, monkeypatch):
    monkeypatch.setattr(ParrotEngine, "styled", False)
    assert "ignores styles" in await on.command(on.ann, "style", group="gus")
    assert "has no voices" in await on.command(on.ann, "ask", voice="gus", text="hi")
    assert await on.ask(on.ann, "hi") == ["[gus] hi"]


async def test_a_scene_takes_turns_and_each_voice_knows_its_own_lines(on, heard):
    await on.command(on.ann, "scene", voices="gus, pirate", topic="rum", lines=3)
    assert shown(on, 3) == [
        ("Gus (bot)", "> ann: rum\n[gus] rum"),
        ("Pirate (bot)", "[pirate] [gus] rum"),
        ("Gus (bot)", "[gus] [pirate] [gus] rum"),
    ]
    assert [(turn.name, turn.own) for turn in heard] == [("ann", False), ("Gus", True), ("Pirate", False)]


@pytest.mark.parametrize("overrides", [{"chat": {"turns_per_minute": 2}}])
async def test_a_scenes_lines_count_against_its_askers_limit(on):
    await on.command(on.ann, "scene", voices="gus, pirate", topic="rum", lines=12)
    assert [text for _, text in shown(on, 3)[1:]] == ["[pirate] [gus] rum", SLOW_DOWN]


async def test_a_scene_stops_when_hushed(app):
    channel, posting = await Channel.open(app), asyncio.Event()
    post = channel.post

    async def post_and_stall(each):
        await post(each)
        posting.set()
        await asyncio.Event().wait()

    channel.post = post_and_stall
    topic = Message("1", "topic", "ann", "ann", "rum", instant=1)
    await Summons(app.router, channel.place, channel, topic).scene("bard, pirate", 12)
    await posting.wait()
    await app.router.hush("local", "1")
    assert await channel.all_posts() == ["[bard] rum"]


async def test_bait_is_refused_once_in_the_bots_own_name_and_never_chimed_in_on(on):
    await on.command(on.ann, "style", group="gus")
    await on.command(on.admin, "channel", chime_in=100.0)
    assert await on.say(on.bob, HATE) == []
    assert await on.ask(on.ann, "right?") == [REFUSAL["en"]]
    assert "guard answered" in await on.command(on.ann, "why")
    assert await on.ask(on.ann, HATE) == []
    before = shown(on, 1)
    assert await on.command(on.bob, "ask", voice="gus", text=HATE) == REFUSAL["en"]
    assert "helpline" in await on.command(on.bob, "scene", voices="nobody", topic=CRISIS)
    assert shown(on, 1) == before


@pytest.mark.parametrize("overrides", [{"chat": {"turns_per_minute": 1}}])
async def test_a_crisis_is_answered_past_the_rate_limit(on):
    await on.ask(on.ann, "one")
    assert await on.ask(on.ann, "two") == [SLOW_DOWN]
    assert await on.ask(on.ann, CRISIS) == [CRISIS_REPLY["en"]]


async def test_a_crisis_told_to_a_command_always_gets_care_and_a_link_that_works(on):
    for _ in range(4):
        assert "<https://findahelpline.com>. " in await on.command(on.ann, "ask", voice="gus", text=CRISIS)


async def test_a_crisis_waits_for_no_engine(app):
    channel = await Channel.open(app)
    await channel.ask("bob", "hang")
    await channel.ask("ann", CRISIS)
    await channel.until_posted()
    assert channel.posts == [CRISIS_REPLY["en"]]


async def test_a_flagged_reply_falls_to_the_next_draft(on, script):
    script(Reply(HATE, Explanation(n_best=((HATE, 0), ("nice weather", -1)))))
    assert await on.ask(on.ann, "hello") == ["nice weather"]
    script(Reply(HATE))
    assert await on.ask(on.ann, "what do you think about that") == [NO_ANSWER["en"]]


async def test_a_miss_offers_its_choices_and_why_explains_it(on, script):
    await on.ask(on.ann, "hello")
    script(Cue(CueKind.APOLOGY, "", Explanation(("nothing was close",)), ("How do I join?", HATE)))
    assert await on.ask(on.ann, "jion") == ["Did you mean:\n- How do I join?"]
    assert "nothing was close" in await on.command(on.ann, "why")


async def test_each_post_of_a_forum_is_told_before_it_is_logged(world):
    forum = await world.env.bot.get_guild(world.guild.id).create_forum("help")
    for name in ("first", "second"):
        await forum.create_thread(name=name, content=name)
    await world.env.settle()
    first, second = world.guild.channels["help"].threads
    await world.enable("parrot", first)
    for post in (first, second):
        await world.say(world.ann, "one", post)
        await world.say(world.ann, "two", post)
        [_, notice] = world.posts(post)
        assert "every post of this forum" in notice
    assert await world.logged() == ["one", "two", "one", "two"]


async def test_in_a_thread_the_right_permission_is_named(world):
    channel = world.env.bot.get_channel(world.channel.id)
    await channel.create_thread(name="aside", type=discord.ChannelType.public_thread)
    await channel.set_permissions(channel.guild.me, send_messages_in_threads=False)
    await world.env.settle()
    assert "Send Messages in Threads" in await world.enable("parrot", world.channel.threads[0])
    assert not any("logged" in post for post in world.posts())
