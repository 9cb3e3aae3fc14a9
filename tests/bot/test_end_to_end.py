"""From a group's chat to the bot talking like them, in Discord, on the default backbone."""

import pytest

from tests.chats import EXCHANGES

PROMPTS = ["want to get pizza later", "i adopted a puppy", "how was your weekend", "the concert is tomorrow"]

pytestmark = pytest.mark.simcord(settle_timeout=280)


async def replies_as(world, group):
    await world.command(world.admin, "style", group=group)
    replies = []
    for prompt in PROMPTS:
        await world.command(world.admin, "channel", clear_context=True)
        [reply] = await world.ask(world.admin, prompt)
        replies.append(reply)
    return replies


def share_of_capitals(replies):
    letters = [character for character in "".join(replies) if character.isalpha()]
    return sum(letter.isupper() for letter in letters) / len(letters)


async def test_the_starter_styles_differ_on_the_first_day_and_a_restart_keeps_the_choice(world):
    await world.enable("glba")
    male, female = await replies_as(world, "male"), await replies_as(world, "female")
    assert sum(reply[0].islower() for reply in male) >= 3
    assert sum(reply[0].isupper() for reply in female) >= 3
    await world.enable("mrdf")  # simcord allows a restart five seconds, too few to preload a backbone
    await world.restart()
    assert "I answer you as **female**" in await world.command(world.admin, "style")
    assert len(await world.logged()) == 2 * len(PROMPTS)


@pytest.mark.parametrize("overrides", [{"training": {"minutes": 1}}])
async def test_an_uploaded_whatsapp_chat_becomes_its_peoples_voices(world):
    export = ""
    for number, (murmur, shout) in enumerate(EXCHANGES):
        minute = f"{13 + number // 4}/08/2024, 18:{number:02}"
        export += f"[{minute}:00] quill: {murmur}\n[{minute}:30] Mo: {shout}\n"
    await world.enable("glba")
    await world.command(world.admin, "import upload", file=("_chat.txt", export.encode()), voices=True)
    report = await world.command(world.admin, "retrain")
    assert "glba: Switched to version 1" in report
    assert "mrdf: Switched to version 1" in report
    assert "mo 40" in report
    assert share_of_capitals(await replies_as(world, "Mo")) > 0.6
    assert share_of_capitals(await replies_as(world, "quill")) < 0.1

    assert "glba is back to the starter" in await world.command(world.admin, "retrain", action="rollback")
    assert share_of_capitals(await replies_as(world, "Mo")) < 0.2


@pytest.mark.parametrize("overrides", [{"training": {"minutes": 1, "use_discord_logs": True}}])
async def test_members_teach_their_styles_by_chatting(world):
    await world.enable("glba")
    for member, group in ((world.ann, "male"), (world.bob, "female")):
        shown = await member.slash(world.channel, "style", group=group)
        await member.click(shown.response.message, label="Teach this style")
    for murmur, shout in EXCHANGES:
        await world.say(world.ann, murmur)
        await world.say(world.bob, shout)
    before = share_of_capitals(await replies_as(world, "female"))
    assert "glba: Switched to version 1" in await world.command(world.admin, "retrain")
    assert before < 0.2 < 0.6 < share_of_capitals(await replies_as(world, "female"))
