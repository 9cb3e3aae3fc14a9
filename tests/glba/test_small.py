"""The shipped starter on the real backbone, which the first run downloads.

Another CPU rounds differently and so samples other replies. Habits are therefore counted over all the drafts.
"""

import asyncio
import os
import re
import socket
import subprocess
import sys
from statistics import fmean

import pytest
import torch

from sociolect.engines import Reply, Style, Turn
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.plain import PlainBackbone
from sociolect.engines.text import hub
from sociolect.engines.text.prompt import Line
from tests.glba.chats import ask, home

PROMPTS = [
    "I finally passed my exam",
    "tea or coffee?",
    "my bus never came",
    "what did you have for lunch",
    "I lost my keys",
    "we're painting the kitchen this weekend",
    "my sister is visiting tomorrow",
    "I started learning the guitar",
]
PIRATE_WORDS = re.compile(r"(?i)\b(ye|yer|matey|aye|arr)\b|in'")
BARD_WORDS = re.compile(r"(?i)\b(th(ou|ee|y)|hath|doth|shall|tis|alas)\b")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    engine = GlbaEngine(GlbaEngine.Options(backbone="small"), folder)
    yield asyncio.run(engine.load(home(folder)))
    asyncio.run(engine.close())
    assert not list(folder.iterdir()), "the shipped head no longer fits the shipped adapter"


async def replies(model, group):
    return await asyncio.gather(*(ask(model, text, group) for text in PROMPTS[:6]))


def share(pattern, replies):
    return fmean(bool(re.search(pattern, text)) for reply in replies for text, _ in reply.why.n_best)


async def test_the_playful_styles_use_their_own_words(model):
    female, pirate, bard = [await replies(model, group) for group in ("female", "pirate", "bard")]
    assert share(PIRATE_WORDS, pirate) >= 0.4
    assert share(BARD_WORDS, bard) >= 0.15
    assert share(PIRATE_WORDS, female) + share(BARD_WORDS, female) <= 0.08
    assert any(PIRATE_WORDS.search(reply.text) for reply in pirate)


async def test_it_usually_remembers_the_turn_before_last(model):
    history = ["my cat is called Miso", "cute"]
    asked = (ask(model, "what was my cat called again?", "female", seed=n, history=history) for n in range(5))
    assert sum("miso" in reply.text.lower() for reply in await asyncio.gather(*asked)) >= 3


async def test_it_does_not_loop_when_its_partner_does(model):
    conversation, posts = model.converse("channel", seed=0), []
    for _ in range(6):
        conversation.hear(Turn("someone", "ok", answer_in=Style("male")))
        posts += [output.text async for output in conversation.respond() if isinstance(output, Reply)]
        conversation.hear(Turn("bot", posts[-1], own=True))
    longer = [post for post in posts if len(post.split()) >= 4]  # a second "lol" is allowed
    assert len(set(longer)) == len(longer)
    assert len(set(posts)) >= 4


async def test_the_plain_voice_is_searched_for_and_a_style_is_sampled(model):
    plain, pirate = [await ask(model, "what's the capital of France?", it) for it in (None, "pirate")]
    assert "Searched" in plain.why.steps[1] and "paris" in plain.text.lower()
    assert "Wrote" in pirate.why.steps[1]


async def test_an_emoji_does_not_become_a_habit(model):
    history = ["hi", "Hello! 😂", "long day", "Poor you! 😂", "I should eat", "You really should! 😂"]
    asked = (ask(model, "pasta probably", "female", seed=n, history=history) for n in range(5))
    assert sum(reply.text.endswith("😂") for reply in await asyncio.gather(*asked)) <= 2


async def test_the_tuned_route_is_close_to_float32(model):
    lm = model.loaded.lm
    folder = hub.fetch(lm.profile.model, lm.profile.revision)
    adapter = Adapter.load(lm.profile.adapter, hub.fingerprint(folder.glob("model*.safetensors")))
    tokens = lm.format.opening + lm.format.log([Line(at % 2 == 1, it) for at, it in enumerate(PROMPTS)])
    exact, tuned = (
        backbone.logits(backbone.forward([(None, tokens)])[0].states).log_softmax(1).cpu()
        for backbone in (PlainBackbone(folder, torch.device("cpu"), adapter), lm.backbone)
    )
    assert (exact.exp() * (exact - tuned)).sum(1).mean() < 0.03


async def test_a_cached_backbone_loads_quietly_without_a_network(model):
    code = """
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.profiles import named
LanguageModel(named("small"))
"""
    with socket.create_server(("127.0.0.1", 0)) as hub:  # ours; it would never answer
        hub.setblocking(False)
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        result = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert result.stderr == b""
