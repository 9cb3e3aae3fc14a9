"""`/memory`, `/groups describe`, linking a voice, `/why`, and the demo."""

from dataclasses import replace
from pathlib import Path

import parrot

from sociolect.bot.imports import Wishes, import_paths
from sociolect.bot.store import messages, servers
from sociolect.engines import Explanation


async def bring_gus(world):
    await servers.ensure(world.app.db, world.server)
    lines = [f"13/03/2025, 18:{minute:02} - Gus: my dog ate sock number {minute}" for minute in range(30)]
    Path("chat.txt").write_text("\n".join(lines))
    import_paths(world.app.db.path, world.server, [Path("chat.txt")], Wishes(voices=True))


async def test_why_shows_recalled_lines_only_while_they_may_be_recalled(world, monkeypatch):
    await bring_gus(world)
    monkeypatch.setattr(parrot, "Explanation", lambda *parts: replace(Explanation(*parts), recalled=(1,)))
    await world.enable("parrot")
    await world.ask(world.ann, "hello")
    assert "Gus: my dog ate sock number 0" in await world.command(world.ann, "why")
    assert "not recalled: gus" in await world.command(world.admin, "memory off", voice="Gus")
    assert "sock" not in await world.command(world.ann, "why")
    assert "no import number 7" in await world.command(world.admin, "memory on", **{"import": 7})
    assert "Imports not recalled: 1" in await world.command(world.admin, "memory off", **{"import": 1})


async def test_a_description_is_kept_refused_or_cleared(world):
    memory = world.app.models.memory(world.server)
    await world.command(world.admin, "groups describe", name="Bard", text="A travelling poet.")
    assert "A travelling poet." in await world.command(world.admin, "groups list")
    for text, cause in (("long " * 99, "Keep it to 400"), ("see https://example.org", "a link")):
        assert cause in await world.command(world.admin, "groups describe", name="bard", text=text)
    assert await memory.description("bard") == "A travelling poet."
    await world.command(world.admin, "groups describe", name="bard")
    assert await memory.description("bard") == ""


async def test_a_member_who_accepts_a_voice_can_erase_it(world):
    await bring_gus(world)
    assert "not an imported" in await world.command(world.admin, "groups link", name="bard", member=world.ann)
    await world.command(world.admin, "groups link", name="gus", member=world.bob)
    withdrawn = await world.bob.slash(world.channel, "claim")
    await world.command(world.admin, "groups link", name="gus", member=world.ann)
    await world.bob.click(withdrawn.response.message, label="That's me")
    assert "no longer stands" in withdrawn.response.content
    assert "30" not in await world.command(world.ann, "privacy show")

    offer = await world.ann.slash(world.channel, "claim")
    await world.ann.click(offer.response.message, label="That's me")
    assert "linked already" in await world.command(world.admin, "groups link", name="gus", member=world.bob)
    asked = await world.ann.slash(world.channel, "privacy forget")
    await world.ann.click(asked.response.message, label="Confirm")
    assert [message async for message in messages.stored(world.app.db, world.server)] == []


def test_the_demo_imports_trains_once_and_talks_in_a_server_of_its_own(sociolect):
    first = sociolect("demo", "--engine", "parrot", stdin="hello\n")
    assert "[gus] hello" in first.stdout
    assert "Switched to version 1" in first.stdout
    again = sociolect("demo", "--engine", "parrot", stdin="hello\n")
    assert "Switched" not in again.stdout
    assert [folder.name for folder in Path("data/servers").iterdir()] == ["demo"]
