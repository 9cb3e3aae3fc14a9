import discord
import pytest

from sociolect.bot.store import lessons
from tests.mrdf.talk import shop

GREETING = ["Morning to you.", "The ovens are hot.", "Have a look around."]


@pytest.fixture
def overrides():
    return {"chat": {"typing_speed": 60}, "training": {"use_discord_logs": True}}


@pytest.fixture
async def bakery(world):
    await world.enable("mrdf")
    await lessons.replace_corpus(world.app.db, world.server, shop().corpus)
    return world


@pytest.mark.simcord(settle_timeout=500)  # GLBA may have to fetch its backbone
async def test_a_cue_several_replies_and_an_interruption_that_changes_them_beside_glba(bakery):
    world, bot = bakery, bakery.env.bot
    lounge = world.guild.create_text_channel("lounge")
    await world.enable("glba", lounge)

    assert await world.ask(world.ann, "Where do you park the van, and who washes it?") == ["Sorry, no idea."]
    assert await world.ask(world.ann, "Good morning!") == GREETING

    @bot.listen("on_message")
    async def interrupt(message):
        # simcord's own actions wait until the bot is idle, so they can't interrupt it.
        if message.content == GREETING[0]:
            text = f"{bot.user.mention} Do you sell honey?"
            world.env.backend.create_message(world.channel.id, world.bob.id, text)

    assert await world.ask(world.ann, "Good morning!") == [GREETING[0], "We sell honey."]
    assert "substitute" in await world.command(world.ann, "why")

    assert await world.ask(world.bob, "Good morning!", lounge)
    assert "common voice" in await world.command(world.ann, "why", lounge)
    assert await world.ask(world.ann, "Do you sell stamps?") == ["We don't sell stamps."]


async def test_lessons_are_added_listed_and_removed_with_effect_at_once(bakery):
    world = bakery
    assert "Lesson" in await world.command(world.admin, "teach add", text="We sell baguettes.")
    await world.command(world.admin, "teach add", text="<void> U2: *ha*", prompt="Knock knock")
    assert await world.ask(world.ann, "Do you sell baguettes?") == ["We sell baguettes."]
    assert await world.ask(world.ann, "knock knock") == ["<void> U2: *ha*"]

    newest, oldest = await lessons.added(world.app.db, world.server)
    assert f"Lesson {newest}: Knock knock → <void> U2: *ha*" in await world.command(world.admin, "teach list")
    assert "Removed" in await world.command(world.admin, "teach remove", number=oldest)
    assert (await world.ask(world.ann, "Do you sell baguettes?"))[-1] == "Sorry, no idea."
    for number in (oldest, 1):  # gone already; part of the corpus
        assert "no lesson" in await world.command(world.admin, "teach remove", number=number)


async def test_it_learns_from_the_log_and_quotes_it_only_where_it_was_written(bakery):
    world = bakery
    elsewhere = world.guild.create_text_channel("elsewhere")
    await world.enable("mrdf", elsewhere)
    await world.ask(world.admin, "Do you sell bread?")
    asked = await world.ann.send(world.channel, "has anybody seen my green umbrella")
    await world.bob.send(world.channel, "it hangs behind the marmalade", reply_to=asked)
    assert (await world.ask(world.admin, asked.content))[-1] == "it hangs behind the marmalade"
    assert (await world.ask(world.admin, asked.content, elsewhere))[-1] == "Sorry, no idea."


async def test_a_lesson_belongs_to_one_server_and_is_stored_once(app):
    [lesson, *_] = shop().corpus
    number = await lessons.add(app.db, "local", "ann", lesson)
    assert await lessons.add(app.db, "local", "bob", lesson) == number
    assert not await lessons.remove(app.db, "other", number)
    assert (await lessons.load(app.db, "local")).added == (lesson,)
    assert not (await lessons.load(app.db, "other")).added


async def test_unanswered_questions_are_listed_by_frequency_and_taught_with_a_button(bakery):
    world = bakery
    for member, text in (
        (world.ann, "is there a xylophone club"),
        (world.ann, "When is quiz night?"),
        (world.bob, "when is the quiz night"),
        (world.bob, "Do you sell bread?"),
    ):
        await world.ask(member, text)
    await world.say(world.admin, "nobody asked the bot this")

    listed = (await world.admin.slash(world.channel, "teach unanswered")).response
    assert listed.content.splitlines()[1:] == [
        "1. **when is the quiz night** (2 times, also as “When is quiz night?”)",
        "2. **is there a xylophone club** (1 time)",
    ]
    form = await world.admin.click(listed, label="Teach 1")
    await world.admin.submit_modal(form, {"question": "When is quiz night?", "answer": "On Mondays."})
    assert await world.ask(world.bob, "when is quiz night") == ["On Mondays."]
    assert "quiz" not in await world.command(world.admin, "teach unanswered")

    await world.command(world.admin, "teach add", text="No.", prompt="Is there a xylophone club?")
    assert "No unanswered" in await world.command(world.admin, "teach unanswered")


async def test_unanswered_leaves_out_hidden_channels_and_deleted_messages(bakery):
    world = bakery
    role = world.guild.create_role("managers", permissions=discord.Permissions(manage_guild=True))
    manager = world.guild.add_member(world.env.create_user("mia"), roles=[role])
    hidden = {role: discord.PermissionOverwrite(view_channel=False)}
    staff = world.guild.create_text_channel("staff", overwrites=hidden)
    await world.enable("mrdf", staff)
    await world.ask(world.admin, "is the xylophone secret", staff)
    await world.ask(world.ann, "when is quiz night")
    regretted = await world.bob.send(world.channel, f"{world.env.bot.user.mention} why is my tuba green")
    await world.bob.delete(regretted)

    for member, expected in ((manager, [True, False, False]), (world.admin, [True, True, False])):
        listed = await world.command(member, "teach unanswered")
        assert [word in listed for word in ("quiz", "xylophone", "tuba")] == expected


async def test_a_spreadsheet_is_uploaded_and_downloaded_and_the_starter_turned_off(world):
    await world.enable("mrdf")
    await world.command(world.admin, "teach starter", enabled=False)
    await world.command(world.admin, "teach add", text="Fridays.", prompt="When is quiz night?")
    content = "question,answer\nWhen is quiz night?,Mondays.\nWho won?,\nSum?,=1+1\n"
    report = await world.command(world.admin, "teach upload", file=("faq.csv", content.encode()))
    assert report.splitlines() == [
        "Learnt 2 lessons. That replaces 1 older answer. I couldn't use 1 row.",
        "Line 3 (“Who won?”) has no answer.",
    ]
    assert await world.ask(world.ann, "when is quiz night") == ["Mondays."]
    assert await world.ask(world.ann, "Do you like cats?") != ["I like cats."]

    [file] = (await world.admin.slash(world.channel, "teach download")).response.attachments
    downloaded = await file.read()
    assert b'"\'=1+1"' in downloaded
    assert "I had 2 already" in await world.command(world.admin, "teach upload", file=("a.csv", downloaded))
