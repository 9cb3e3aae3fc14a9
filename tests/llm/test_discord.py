"""The llm engine in a simulated Discord server."""

import asyncio

import pytest


@pytest.fixture
def overrides(stand_in):
    """Ollama passes a cloud model's requests on, so members must be told, though the address is local."""
    return {"engines": {"llm": {"url": stand_in.url, "model": "big-cloud"}}}


async def posted(world, count):
    """The simulator doesn't wait for a real socket."""
    async with asyncio.timeout(60):
        while len(world.posts()) < count:
            await asyncio.sleep(0.01)
    return world.posts()[count - 1]


async def requested(stand_in, count):
    async with asyncio.timeout(60):
        while len(stand_in.requests) < count:
            await asyncio.sleep(0.01)


async def test_members_are_told_where_messages_go_and_once_that_the_server_is_down(world, stand_in):
    await world.enable("parrot")
    assert "ollama.com" not in await posted(world, 1)
    await world.enable("llm")
    assert "another machine: `ollama.com`" in await posted(world, 2)
    assert "ollama.com" in await world.command(world.ann, "privacy show")

    await world.ask(world.ann, "pizza tonight?")
    assert await posted(world, 3) == "sounds good to me"
    assert "ann: pizza tonight?" in stand_in.requests[0]["messages"][-1]["content"]
    assert "big-cloud" in await world.command(world.ann, "why")

    stand_in.answers = [(401, {}), (401, {}), "back again"]
    await world.ask(world.ann, "hello?")
    assert "wants another key" in await posted(world, 4)
    await world.ask(world.bob, "anyone?")
    await requested(stand_in, 3)
    await world.ask(world.admin, "and now?")
    assert await posted(world, 5) == "back again"


async def test_training_it_only_builds_the_index(app):
    job = app.trainer.start("local", ["llm"])
    await job.wait()
    assert job.summary().startswith("llm: It needs no training.")
    assert not job.outcomes[0].failed
