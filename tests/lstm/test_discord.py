"""A Japanese server on the LSTM, through discord.py and the terminal."""

import json

import pytest

from tests.lstm.small import FOODS, QUICK, japanese_chat

pytestmark = pytest.mark.simcord(settle_timeout=500)


@pytest.fixture
def overrides(tmp_path):
    """The pretrained backbone is one that could not load, were anything to try."""
    return {"engines": {"glba": {"backbone": str(tmp_path), "lstm": QUICK}}}


def exported():
    lines = (
        {"conversation": f"c{at // 2}", "author": it.speaker, "group": it.group, "text": it.text}
        for at, it in enumerate(japanese_chat(250)[0].utterances)
    )
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


async def test_a_server_answers_in_japanese_and_differently_for_each_style(world, sociolect):
    await world.command(world.admin, "import upload", file=("chat.jsonl", exported()))
    assert "glba: Switched to version 1" in await world.command(world.admin, "retrain", backbone="lstm")
    await world.enable("glba")
    for group in ("male", "female"):
        await world.command(world.ann, "style", group=group)
        replies = [(await world.ask(world.ann, f"昨日は{food}を食べました"))[0] for food in FOODS[:4]]
        assert not any(reply.isascii() for reply in replies)
        assert sum(("♪" in reply) == (group == "female") for reply in replies) >= 3
    assert "How much the style steered each word" in await world.command(world.ann, "why")

    # The server's choice is remembered, and a run that fails leaves its version answering.
    failing = {"SOCIOLECT_ENGINES__GLBA__LSTM__LEARNING_RATE": "1000"}
    assert "loss diverged" in sociolect("train", "--server", world.server, env=failing, fails=True).stderr
    asked = json.dumps({"input": "今朝は寿司を食べました", "style": "female"})
    beam = {"SOCIOLECT_ENGINES__GLBA__DECODING": "beam"}
    answer = json.loads(
        sociolect("reply", "--server", world.server, "--n-best", 5, stdin=asked, env=beam).stdout
    )
    scores = [it["score"] for it in answer["n_best"]]
    assert len(scores) == 5
    assert scores == sorted(scores, reverse=True)
    assert answer["replies"] == [answer["n_best"][0]["text"]]
