"""The LSTM under the engine's head, trainer and versions."""

import gc
import shutil
from dataclasses import replace

import pytest
from safetensors.torch import load_file
from tokenizers import Tokenizer

from sociolect.engines import ScoringJob, SociolectError, Transcript
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.network import Network
from sociolect.engines.glba.scoring import scorecard
from sociolect.engines.text import hub
from tests.glba.chats import ask, chat, home, train
from tests.lstm.small import FOODS, japanese_chat, lstm_engine


@pytest.fixture
async def engine(tmp_path, monkeypatch):
    """Set up for the pretrained backbone, which it has no means of getting."""
    monkeypatch.setattr(hub, "find", lambda *_: None)
    monkeypatch.setattr(hub, "fetch", lambda name, *_: pytest.fail(f"{name} was asked for"))
    engine = GlbaEngine(GlbaEngine.Options(), tmp_path)
    yield engine
    await engine.close()


async def test_it_answers_the_query_in_each_groups_way(engine, japanese, tmp_path):
    model = await engine.load(home(tmp_path, japanese[0]))
    assert set(model.voices()) == {"male", "female"}
    for group in ("male", "female"):
        replies = [await ask(model, f"週末は{food}を食べました", group) for food in FOODS]
        assert sum(food in reply.text for food, reply in zip(FOODS, replies, strict=True)) >= 4
        assert sum(("♪" in reply.text) == (group == "female") for reply in replies) >= 5
    heat = replies[0].why.heat
    assert "".join(word for word, _ in heat) == replies[0].text
    assert any(len({pull for _, pull in reply.why.heat}) > 1 for reply in replies)


async def test_it_answers_what_it_has_no_words_for(engine, japanese, tmp_path):
    model = await engine.load(home(tmp_path, japanese[0]))
    for text in ("hello 🦄", "<|end|>", "\ud83d", "あ" * 4000):
        reply = await ask(model, text, "pirate", history=["one", "two"])
        assert reply.text and not reply.text.isascii() and "\ufffd" not in reply.text


@pytest.mark.parametrize(("decoding", "least", "most"), [("beam", 10, 30), ("greedy", 1, 1)])
async def test_a_search_needs_no_luck(decoding, least, most, japanese, tmp_path):
    engine = lstm_engine(tmp_path, decoding=decoding)
    model = await engine.load(home(tmp_path, japanese[0]))
    first, second = [await ask(model, "昨日は寿司を食べました", "male", seed=seed) for seed in (1, 2)]
    await engine.close()
    assert first.text == second.text
    assert first.why.n_best[0][0] == first.text
    assert least <= len(first.why.n_best) <= most


async def test_a_servers_network_goes_when_its_model_does(engine, japanese, tmp_path):
    def networks():
        gc.collect()
        return {it for it in gc.get_objects() if type(it) is Network}

    before = networks()  # held, so that none of another test's goes meanwhile
    model = await engine.load(home(tmp_path, japanese[0]))
    await ask(model, "寿司")
    assert len(networks() - before) == 1
    await model.close()
    del model
    another = await engine.load(home(tmp_path, japanese[0]))
    assert another.voices()
    assert len(networks() - before) == 1


async def test_before_any_training_it_says_so(engine, tmp_path):
    untrained = lstm_engine(tmp_path)
    assert untrained.check(None) == "untrained, on lstm"
    assert "Import one" in (await ask(await untrained.load(home(tmp_path)), "hi", "male")).text


def test_the_backbone_is_kept_and_a_worse_version_is_not_better(japanese, tmp_path):
    engine = GlbaEngine(GlbaEngine.Options(lstm={"pretraining_epochs": 0.1, "labelled_epochs": 0}), tmp_path)
    version, report = train(engine, japanese_chat(60), tmp_path, current=japanese[0])
    assert engine.check(version).endswith("on lstm")
    assert report.before["bits per character"] < report.after["bits per character"]
    assert not report.better


@pytest.mark.parametrize("name", ["network.safetensors", "network.json", "tokenizer.json"])
async def test_a_damaged_version(engine, japanese, name, tmp_path):
    version = shutil.copytree(japanese[0], tmp_path / "version")
    (version / name).write_bytes((version / name).read_bytes()[:40])
    with pytest.raises(SociolectError, match="damaged"):
        await engine.load(home(tmp_path, version))


def test_the_scorecard(engine, japanese, monkeypatch):
    monkeypatch.setattr(scorecard, "find_spec", lambda _: None)  # the judges have tests of their own
    job = ScoringJob(japanese_chat(4, seed=1), lambda: japanese_chat(250), japanese[0], lambda *_: None)
    card = engine.score(job)
    assert 1 < card["perplexity"] < 4
    assert card["copied"] == 0


def test_talks_like_you_learns_the_outgoing_messages_on_frozen_vectors(tmp_path):
    (tmp_path / "glove.txt").write_text("film 1 0 0\ndinner 0 1 0\nzebra 0 0 1\n")
    [both] = chat(120)
    mine = [replace(it, speaker="me") if it.group == "ben" else it for it in both.utterances]
    engine = lstm_engine(tmp_path, "lstm:talks-like-you", vectors="glove.txt")
    version, report = train(engine, [Transcript("phone", tuple(mine))], tmp_path)
    assert report.messages == {"ben": 60}
    assert all("💀" not in reply for _, _, reply in report.samples)
    tokenizer = Tokenizer.from_file(str(version / "tokenizer.json"))
    embeddings = load_file(version / "network.safetensors")["embeddings"]
    assert embeddings[tokenizer.token_to_id(" film")].tolist() == [3, 0, 0]
    assert embeddings[tokenizer.token_to_id("Dinner")].tolist() == [0, 3, 0]
