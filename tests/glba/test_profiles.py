"""Which profile answers, and which one a server trains on."""

import asyncio
import threading
from dataclasses import replace

import pytest

from sociolect.engines import SociolectError
from sociolect.engines.glba import GlbaEngine, profiles
from sociolect.engines.glba.model.description import Description, Group
from sociolect.engines.text import hub
from tests.glba.chats import ask, home

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Hub:
    """Serves the tiny backbone under the shipped names. `large` arrives when it is let through."""

    def __init__(self, folder):
        self.folder, self.arrives, self.online = folder, threading.Event(), True

    def find(self, name, revision=None):
        return self.folder if name == SMALL or self.arrives.is_set() else None

    def fetch(self, name, revision=None, progress=None):
        if not self.find(name) and not self.online:
            raise SociolectError("Could not download it.")
        while not self.find(name):
            progress(1, 2)
            self.arrives.wait(0.01)
        return self.folder


@pytest.fixture
def stand_in(tiny_backbone, monkeypatch):
    stand_in = Hub(tiny_backbone)
    monkeypatch.setattr(hub, "find", stand_in.find)
    monkeypatch.setattr(hub, "fetch", stand_in.fetch)
    monkeypatch.setattr(profiles, "total_memory", lambda: 64e9)
    monkeypatch.setattr(profiles, "_free_disk", lambda: 64e9)
    tiny = {key: it.model_copy(update={"format": "template-1"}) for key, it in profiles.shipped().items()}
    monkeypatch.setattr(profiles, "shipped", lambda: tiny)  # so that the tiny starter serves them all
    return stand_in


@pytest.fixture
async def auto(engine_folder, stand_in):
    engine = GlbaEngine(GlbaEngine.Options(), engine_folder)
    yield engine
    await engine.close()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def test_names():
    assert profiles.named(SMALL.lower()) == profiles.named("small")
    assert profiles.named("small-1").revision == "a10cc1512eabd3dde888204e902eca88bddb4951"
    assert profiles.named("someone/model").format == "template-1"
    assert profiles.recorded(None, SMALL, "weights+adapter").id == "small-1"
    assert profiles.recorded(None, "someone/model", "weights").format == "pair-1"
    with pytest.raises(SociolectError, match="Upgrade Sociolect"):
        profiles.recorded("large-99", SMALL, "weights")


@pytest.mark.parametrize(("scarce", "word"), [("total_memory", "memory"), ("_free_disk", "disk")])
def test_a_small_machine_gets_small_and_is_told_why(stand_in, monkeypatch, scarce, word):
    assert profiles.choose("auto") == (profiles.named("large"), "")
    monkeypatch.setattr(profiles, scarce, lambda: 2e9)
    profile, reason = profiles.choose("auto")
    assert profile.family == "small"
    assert word in reason
    assert profiles.choose("large")[0].family == "large"


async def test_small_answers_until_large_has_arrived(auto, stand_in, tmp_path):
    model = await auto.load(replace(home(tmp_path), patient=False))
    assert (await ask(model, "hello")).text
    await until(lambda: "50% done" in model.notice())
    assert model.loaded.lm.profile.family == "small"
    stand_in.arrives.set()
    await until(lambda: "has arrived" in model.notice())
    assert model.loaded.lm.profile.family == "large"
    assert (await ask(model, "hello")).text


@pytest.mark.parametrize("patient", [True, False])
async def test_offline_it_makes_do_with_small(auto, stand_in, tmp_path, patient):
    stand_in.online = False
    model = await auto.load(replace(home(tmp_path), patient=patient))
    await until(lambda: "Could not download" in model.notice())
    assert model.loaded.lm.profile.family == "small"
    with pytest.raises(SociolectError, match="Could not download"):
        profiles.obtain("large")


@pytest.mark.parametrize(
    ("configured", "asked", "current", "chosen", "expected"),
    [
        ("auto", None, SMALL, None, "auto"),
        ("auto", None, SMALL, True, SMALL),
        ("auto", None, "someone/model", None, "someone/model"),
        ("small", None, "HuggingFaceTB/SmolLM2-1.7B-Instruct", False, "small"),
        ("lstm", "pretrained", "lstm", True, "auto"),
        ("small", "large", SMALL, True, "large"),
    ],
)
def test_a_server_keeps_only_a_backbone_that_was_chosen(configured, asked, current, chosen, expected):
    everyone = Group(messages=1, length=1)
    description = Description(backbone=current, fingerprint="", chosen=chosen, everyone=everyone, groups={})
    assert GlbaEngine.Options(backbone=configured).to_train(asked, description) == expected
