"""Choosing a backbone for a server's language."""

import re

from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.training.advice import for_language, recommendation
from tests.glba.chats import train
from tests.lstm.small import japanese_chat, lstm_engine

ENGLISH = [
    "lol yeah same here tbh 😂😂",
    "NO WAY THAT HAPPENED!!! <:blob:123456789012345678>",
    "see you at 7:30, don't be late",
]


def test_a_language_that_the_backbone_is_weak_in_gets_the_better_choice_and_slang_does_not():
    spanish, russian = ["¿qué haces este fin de semana?"] * 20, ["как прошли выходные?"] * 20
    assert for_language(named("large"), ENGLISH * 7) == ""
    assert "--backbone multilingual" in for_language(named("large"), spanish)
    assert "--backbone lstm" in for_language(named("large"), russian)
    assert for_language(named("multilingual"), spanish) == for_language(named("lstm"), russian) == ""


def test_plain_english_does_not_load_the_detector(monkeypatch):
    monkeypatch.delattr("sociolect.engines.glba.training.advice.language_of")
    assert for_language(named("large"), ["did you feed the cat"] * 40) == ""


def test_whichever_has_fewer_bits_is_recommended():
    assert recommendation("big", 2.0, "lstm", 2.5).endswith("Keep big.")
    assert "backbone pretrained in Discord" in recommendation("lstm", 2.5, "big", 2.0)


def test_training_notices_the_language_and_measures_both_backbones(tiny_backbone, tmp_path):
    engine = lstm_engine(tmp_path, str(tiny_backbone))
    first, report = train(engine, japanese_chat(30), tmp_path)
    notes = " ".join(report.notes)
    assert "handles this chat's language badly" in notes
    own, lstm = map(float, re.findall(r" (\d+\.\d\d)\b", notes))
    assert ("I recommend lstm" in notes) == (lstm < own)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["states"]

    _, report = train(engine, japanese_chat(30), tmp_path, "v2", current=first, backbone="lstm")
    assert report.better
    assert f"{tiny_backbone} {own:.2f}" in report.notes[-1]
