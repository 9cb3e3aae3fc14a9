"""Choosing a backbone for a server's language."""

import re

from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.shipped import DEFAULT_BACKBONE
from sociolect.engines.glba.training.advice import is_strained, recommendation
from sociolect.engines.glba.training.passages import Message
from sociolect.engines.text import hub
from tests.glba.chats import train
from tests.lstm.small import japanese_chat, lstm_engine

ENGLISH = [
    "lol yeah same here tbh 😂😂",
    "NO WAY THAT HAPPENED!!! <:blob:123456789012345678>",
    "see you at 7:30, don't be late",
]
OTHERS = ["今日は暑いですね", "как прошли выходные?", "mitä teit viikonloppuna?", "hast du heute Abend Zeit?"]


def test_the_default_backbone_is_strained_by_other_languages_and_not_by_slang():
    prompt_format = PromptFormat(hub.fetch(DEFAULT_BACKBONE))
    assert not is_strained(prompt_format, [Message(text, None, 0) for text in ENGLISH])
    assert all(is_strained(prompt_format, [Message(text, None, 0)]) for text in OTHERS)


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
