import os
import shutil
from dataclasses import replace

import pytest
import torch

from sociolect.engines import ScoringJob, TooLittleData, Transcript, Utterance
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.formats import FORMATS
from sociolect.engines.glba.backbones.int8 import Int8Backbone
from sociolect.engines.glba.scoring import scorecard
from sociolect.engines.glba.training import clock
from sociolect.engines.glba.training.examples import StateCache
from sociolect.engines.glba.training.passages import passages_of
from sociolect.engines.text.masks import LINK
from tests.glba.chats import ask, chat, home, perplexities, train, without_its_head
from tests.glba.tiny import build_tiny_backbone
from tests.warm import SECOND_ARCHITECTURE


async def ten_replies(model, group, **options):
    return [(await ask(model, "how was it?", group, seed=seed, **options)).text for seed in range(10)]


def share_with(mark, texts):
    return sum(mark in text for text in texts) / len(texts)


def test_the_report(trained):
    _, report = trained
    assert report.better
    assert report.messages == {"ana": 200, "ben": 200}
    assert report.after["perplexity"] < report.before["perplexity"] / 2
    assert {group for _, group, reply in report.samples if reply} == {"ana", "ben"}
    assert [prompt for prompt, _, _ in report.samples] == ["", ""]
    assert [key % 2 for key in report.prompt_keys] == [0, 1]  # each answers a line of the other's


async def test_each_group_gets_its_own_habits(engine, trained, tmp_path):
    model = await engine.load(home(tmp_path, trained[0]))
    ana, ben = await ten_replies(model, "ana"), await ten_replies(model, "ben")
    assert share_with("💀", ana) >= 0.8
    assert share_with("💀", ben) <= 0.1
    assert share_with("mate", ben) >= 0.8
    assert share_with("mate", await ten_replies(model, "ben", strength=0)) < 0.8
    assert set(model.voices()["ana"].telling_words) == {"omg", "💀"}
    assert model.voices()["ana"].messages == 200


async def test_the_habits_come_from_the_head(engine, trained, tmp_path):
    model = await engine.load(home(tmp_path, without_its_head(shutil.copytree(trained[0], tmp_path / "v"))))
    ana, ben = await ten_replies(model, "ana"), await ten_replies(model, "ben")
    assert share_with("💀", ana) <= 0.1
    assert share_with("mate", ben) <= 0.1
    assert share_with(" was ", ben) <= 0.2


async def test_someone_who_writes_in_bursts_is_answered_in_bursts(engine, tmp_path):
    version, _ = train(engine, chat(300, ("cy", "ben")), tmp_path)
    model = await engine.load(home(tmp_path, version))
    cy, ben = await ten_replies(model, "cy"), await ten_replies(model, "ben")
    assert share_with("\n", cy) >= 0.6
    assert share_with("\n", ben) == share_with("|", cy) == 0


async def test_a_server_takes_over_from_the_starter_group_by_group(engine, tmp_path):
    version, _ = train(engine, chat(200, ("male", None)), tmp_path)
    starter, model = await engine.load(home(tmp_path)), await engine.load(home(tmp_path, version))
    assert len({(await ask(it, "how was it?", "pirate")).text for it in (model, starter)}) == 1
    assert "this server's messages" in (await ask(model, "how was it?", "male")).why.steps[0]
    own, headless = perplexities(version, [("dinner was late", "THE FILM WAS REALLY FUN")], "male")
    assert own < headless / 2
    assert (model.voices()["male"].messages, model.voices()["pirate"].messages) == (100, 0)


async def test_messages_that_answer_nothing_still_teach(engine, tmp_path):
    version, _ = train(engine, chat(120, ("ana",), paired=False), tmp_path)
    assert share_with("💀", await ten_replies(await engine.load(home(tmp_path, version)), "ana")) >= 0.8


def test_the_least_data(engine, tmp_path):
    with pytest.raises(TooLittleData, match="at least 40 messages"):
        train(engine, chat(39), tmp_path)
    _, report = train(engine, chat(40, ("ana", "ana", "ana", "ben")), tmp_path, "v2")
    assert {group for _, group, _ in report.samples} == {"ana"}
    assert report.needs == {"ben": 10}


def test_a_version_holds_no_sentence(engine, tmp_path):
    [transcript] = chat(60, (None,))
    secret = Utterance((999,), "cy", "the spare key is under the third flowerpot from the left", answers=0)
    version, _ = train(engine, [replace(transcript, utterances=(*transcript.utterances, secret))], tmp_path)
    assert {path.name for path in version.iterdir()} == {"version.json", "head.safetensors"}
    assert not any(b"flowerpot" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_worse_version_is_not_better(engine, trained, tmp_path):
    _, report = train(engine, chat(48), tmp_path, current=trained[0])
    assert report.after["perplexity"] > report.before["perplexity"]
    assert not report.better


async def test_another_backbone_always_switches_and_is_kept(engine, trained, tmp_path):
    other = str(build_tiny_backbone(tmp_path / "other", seed=3))
    first, report = train(engine, chat(48), tmp_path, current=trained[0], backbone=other)
    assert report.better
    second, _ = train(engine, chat(48), tmp_path, "v2", current=first)
    assert other in engine.check(second)


def test_a_second_run_reads_only_what_is_new(engine, tmp_path, monkeypatch):
    read, original = [], Int8Backbone.forward

    def counting(self, readings):
        read[-1] += sum(len(tokens) for _, tokens in readings)
        return original(self, readings)

    monkeypatch.setattr(Int8Backbone, "forward", counting)
    for name, messages in (("v1", 400), ("v2", 420)):
        read.append(0)
        train(engine, chat(messages, (None,)), tmp_path, name)
    assert read[1] < read[0] / 4


def test_training_keeps_to_its_budget(engine, tmp_path, monkeypatch):
    """On a clock that moves a second whenever progress is reported."""
    shown = []
    monkeypatch.setattr(clock, "monotonic", lambda: len(shown))
    _, report = train(engine, chat(3000), tmp_path, seconds=100, progress=lambda _, done: shown.append(done))
    assert len(shown) <= 100
    assert shown == sorted(shown)
    assert shown[-1] == 1
    assert any("read in context" in note for note in report.notes)


def test_the_cache_drops_the_oldest_and_survives_damage(tmp_path):
    cache = StateCache(tmp_path, "weights")
    for token in range(3):
        cache.put([token], torch.zeros(100, 10))
    for path in tmp_path.rglob("*/*"):
        os.utime(path, (0, 0))
    cache.get([1])
    cache.trim(most_bytes=5000)
    assert [cache.get([token]) is not None for token in range(3)] == [False, True, False]
    assert StateCache(tmp_path, "other weights").get([1]) is None
    next(tmp_path.rglob("*/*")).write_bytes(b"cut")
    assert cache.get([1]) is None


@pytest.mark.parametrize("name", ["pair-1", "log-1"])
def test_passages_follow_threads_and_teach_each_message_once(tiny_backbone, name):
    said = [("a", None), ("x", None), ("b", 0), ("y", 1), (f"see {LINK}", 2), ("c", 4), ("z", 1)]
    utterances = tuple(
        Utterance((at,), "p", text, answers=answers) for at, (text, answers) in enumerate(said)
    )
    taught = [
        [line.text for line in passage.lines[: at + 1]]
        for passage in passages_of([Transcript("t", utterances)], FORMATS[name](tiny_backbone))
        for at in passage.targets
        if passage.lines[at].own
    ]
    assert sorted(taught) == [
        ["a"],
        ["a", "b"],
        ["a", "b", f"see {LINK}", "c"],
        ["x"],
        ["x", "y"],
        ["x", "z"],
    ]


def scored(engine, version):
    return engine.score(ScoringJob(chat(30, seed=1), lambda: chat(400), version, lambda *_: None))


def test_the_scorecard(engine, trained):
    card = scored(engine, trained[0])
    assert card["perplexity"] < card["perplexity_backbone"] / 10
    assert card["style_real"] == 1
    assert card["style"] > 0.9
    assert 0 < card["relevance"] < 1
    assert card["copied"] == 0


def test_the_scorecard_without_its_extra(engine, monkeypatch, caplog):
    monkeypatch.setattr(scorecard, "find_spec", lambda name: None)
    assert {"perplexity", "variety", "copied", "style"} - set(scored(engine, None)) == {"style"}
    assert ".[eval]" in caplog.text


def test_a_second_architecture_learns_english_with_no_advice(tmp_path):
    engine = GlbaEngine(GlbaEngine.Options(backbone=SECOND_ARCHITECTURE), tmp_path)
    _, report = train(engine, chat(60), tmp_path)
    assert report.after["perplexity"] < 30
    assert "language" not in " ".join(report.notes)
    assert any("mate" in reply for _, group, reply in report.samples if group == "ben")
