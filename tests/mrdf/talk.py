"""A small corpus, and talking to a model without the rest of the bot."""

from dataclasses import dataclass, field
from pathlib import Path

from sociolect.engines import CueKind, EngineOptions, Event, Home, Lessons, Reply, Style, Turn
from sociolect.engines.mrdf import MrdfEngine
from sociolect.engines.mrdf.dialogues import read_corpus

SHOP = Path(__file__).parent / "shop"


def shop():
    return Lessons(read_corpus(SHOP))


@dataclass
class Archive:
    """Messages by key, each with the one channel where it may be quoted, or None for any."""

    taught: Lessons = field(default_factory=Lessons)
    messages: dict = field(default_factory=dict)
    logged: list = field(default_factory=list)

    async def quotable(self, keys, channel):
        found = ((key, *self.messages[key]) for key in keys if key in self.messages)
        return {key: text for key, text, only in found if only in (None, channel)}

    async def logged_after(self, key):
        return self.logged

    async def lessons(self):
        return self.taught


async def load(archive, cache, version=None, encoder=None):
    return await MrdfEngine(EngineOptions(), cache).load(Home(version, cache, archive, encoder=encoder))


def asking(text, id=""):
    return Turn("ann", text, answer_in=Style(), id=id)


async def outputs(conversation, *heard):
    for each in heard:
        conversation.hear(each if isinstance(each, Turn | Event) else asking(each))
    *said, last = [output async for output in conversation.respond()]
    assert last.kind is CueKind.DONE
    return said


async def replies(model, *heard, channel="here", seed=0):
    said = await outputs(model.converse(channel, seed), *heard)
    return [output.text for output in said if isinstance(output, Reply)]
