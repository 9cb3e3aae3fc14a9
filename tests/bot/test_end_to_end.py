"""From a group's chat to the bot talking like them, in Discord, on the small backbone.

Replies there are sampled without a seed, so style is judged by how likely the active version finds a text.
"""

import pytest

from sociolect.engines.glba.profiles import named
from tests.chats import EXCHANGES
from tests.glba.chats import perplexities

pytestmark = pytest.mark.simcord(settle_timeout=280)

TAUGHT, UNSEEN = EXCHANGES[:32], EXCHANGES[32:]


async def why_as(world, group):
    await world.command(world.admin, "style", group=group)
    await world.ask(world.admin, "how was your weekend")
    return await world.command(world.admin, "why")


async def test_a_starter_style_answers_on_the_first_day_and_a_restart_keeps_the_choice(world):
    await world.enable("glba")
    assert "Spoke as pirate" in await why_as(world, "pirate")
    await world.enable("mrdf")  # simcord allows a restart five seconds, too few to preload a backbone
    await world.restart()
    assert "I answer you as **pirate**" in await world.command(world.admin, "style")


def test_the_starter_styles_come_from_its_head():
    pirate = [("is it far", "Aye, matey, ye'll be walkin' all day."), ("hello", "Ahoy, matey! How be ye?")]
    own, other, headless = perplexities(named("small").starter, pirate, "pirate", "female")
    assert own < min(other, headless) / 1.3


async def test_an_uploaded_whatsapp_chat_becomes_its_peoples_voices(world):
    export = ""
    for number, (murmur, shout) in enumerate(TAUGHT):
        minute = f"{13 + number // 4}/08/2024, 18:{number:02}"
        export += f"[{minute}:00] quill: {murmur}\n[{minute}:30] Mo: {shout}\n"
    await world.enable("glba")
    await world.command(world.admin, "import upload", file=("_chat.txt", export.encode()), voices=True)
    await world.command(world.admin, "retrain")
    version = await world.app.models.active_folder(world.server, "glba")
    own, other, headless = perplexities(version, UNSEEN, "mo", "quill")
    assert own < min(other, headless) / 1.2
    assert "Spoke as mo at strength 1, learnt from this server" in await why_as(world, "Mo")

    assert "glba is back to the starter" in await world.command(world.admin, "retrain", action="rollback")
    assert await world.app.models.active_folder(world.server, "glba") is None


@pytest.mark.parametrize("overrides", [{"training": {"use_discord_logs": True}}])
async def test_members_teach_their_styles_by_chatting(world):
    await world.enable("glba")
    for member, group in ((world.ann, "male"), (world.bob, "female")):
        shown = await member.slash(world.channel, "style", group=group)
        await member.click(shown.response.message, label="Teach this style")
    for murmur, shout in TAUGHT:
        await world.say(world.ann, murmur)
        await world.say(world.bob, shout)
    await world.command(world.admin, "retrain")
    version = await world.app.models.active_folder(world.server, "glba")
    own, other, headless = perplexities(version, UNSEEN, "female", "male")
    assert own < min(other, headless) / 1.2
