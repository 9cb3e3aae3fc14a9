import itertools

import pytest

from sociolect.engines import (
    EngineOptions,
    SociolectError,
    TooLittleData,
    TrainingJob,
    Transcript,
    Turn,
    Utterance,
)
from sociolect.engines.mrdf import MrdfEngine, harvest, sleep
from tests.mrdf.talk import Archive, replies, shop

WIFI = "what's the wifi password at the cabin", "look behind the marmalade"
LIFT = "can anyone give me a lift on saturday", "sure, be ready by nine"


def chat(archive, *exchanges, channel=None):
    """Store the exchanges in the archive, and give their transcript."""
    utterances = []
    for text in itertools.chain(*exchanges):
        key, position = len(archive.messages) + 1, len(utterances)
        archive.messages[key] = text, channel
        utterances.append(
            Utterance((key,), str(key % 2), text, answers=position - 1 if position % 2 else None)
        )
    return Transcript(str(len(archive.messages)), tuple(utterances))


@pytest.fixture
def archive():
    return Archive(shop())


@pytest.fixture
def train(tmp_path):
    numbers = itertools.count()

    def run(*transcripts, current=None, seconds=60):
        (output := tmp_path / f"version{next(numbers)}").mkdir()
        job = TrainingJob(transcripts, output, current, tmp_path / "cache", seconds, lambda *_: None)
        return output, MrdfEngine(EngineOptions(), tmp_path).train(job)

    return run


async def test_it_answers_from_chat_and_stores_none_of_its_words(archive, train, opened):
    version, report = train(chat(archive, WIFI, LIFT))
    assert report.better
    assert report.messages == {"": 4}
    model = await opened(archive, version)
    assert await replies(model, "hey whats the wifi password at the cabin??") == [WIFI[1]]
    assert await replies(model, "can anyone explain quaternions") == []
    stored = b"".join(file.read_bytes() for file in version.iterdir())
    assert not any(word in stored for word in (b"wifi", b"marmalade", b"saturday"))


async def test_lessons_come_before_chat_and_chat_before_the_starter(archive, train, opened):
    version, _ = train(chat(archive, ("Do you sell cheese?", "lol no"), ("good night", "nighty night")))
    assert await replies(await opened(archive, version), "Do you sell cheese?") == ["We don't sell cheese."]
    assert await replies(await opened(Archive(messages=archive.messages), version), "Good night!") == [
        "nighty night"
    ]


async def test_deleting_and_editing_count_at_once(archive, train, opened):
    model = await opened(archive, train(chat(archive, WIFI, LIFT))[0])
    del archive.messages[2]
    archive.messages[4] = "make that ten", None
    assert await replies(model, WIFI[0]) == []
    assert await replies(model, LIFT[0]) == ["make that ten"]
    archive.messages[3] = "never mind", None
    assert await replies(model, LIFT[0]) == []


async def test_other_channels_lines_are_not_said_and_do_not_crowd_this_one_out(archive, train, opened):
    ours = chat(archive, WIFI, channel="here")
    model = await opened(
        archive, train(ours, chat(archive, *[(WIFI[0], "secret")] * 300, channel="staff"))[0]
    )
    assert await replies(model, WIFI[0]) == [WIFI[1]]
    assert await replies(model, WIFI[0], channel="third") == []


async def test_it_learns_as_chat_goes_on(archive, opened):
    model = await opened(archive)
    assert await replies(model, LIFT[0]) == []
    archive.logged.append(chat(archive, LIFT, channel="here"))
    model.converse("here").hear(Turn("bob", LIFT[1]))
    await model.sleeper.settle()
    assert await replies(model, LIFT[0]) == [LIFT[1]]
    assert await replies(await opened(archive), LIFT[0]) == [LIFT[1]]


async def test_a_busy_chat_is_caught_up_on_now_and_then_and_only_its_newest_exchanges_are_kept(
    archive, opened, monkeypatch
):
    monkeypatch.setattr(harvest, "_MOST_RECENT", 50)
    monkeypatch.setattr(sleep, "_HANDLED_A_SECOND", 0.01)
    model = await opened(archive)
    for exchanges in ([WIFI, *((f"ping {number}", "pong") for number in range(50))], [LIFT]):
        archive.logged.append(chat(archive, *exchanges))
        model.converse("here").hear(Turn("bob", "chat"))
        await model.sleeper.settle()
    assert [await replies(model, text) for text in (WIFI[0], "ping 49", LIFT[0])] == [[], ["pong"], []]


def test_the_report_scores_prompts_with_their_own_answers_hidden(archive, train):
    first = chat(archive, WIFI, LIFT)
    version, report = train(first)
    assert report.after["answered"] == 0
    _, report = train(first, chat(archive, WIFI), current=version)
    assert report.better
    assert (report.before["answered"], report.after["answered"]) == (1 / 3, 2 / 3)
    assert not report.samples  # they would be real lines


def test_a_version_that_knows_no_more_or_much_less_is_not_better(archive, train):
    long = chat(archive, *((f"question {number * 7919}", f"answer {number}") for number in range(1500)))
    version, _ = train(long)
    assert not train(long, current=version)[1].better
    _, hurried = train(long, current=version, seconds=0)
    assert not hurried.better
    assert "lack of time" in hurried.notes[0]
    assert train(Transcript("rest", long.utterances[:100]), current=version)[
        1
    ].better  # the others were erased


def test_chat_with_nothing_quotable_is_too_little(archive, train):
    with pytest.raises(TooLittleData):
        train(chat(archive, ("where is it", "see [link]"), ("hi", "Hi!")))


@pytest.mark.parametrize(("name", "content"), [("mrdf.json", '{"format": 2}'), ("postings.npy", "")])
def test_a_damaged_version_is_reported_and_can_be_replaced(archive, train, tmp_path, name, content):
    transcript = chat(archive, WIFI)
    version, _ = train(transcript)
    engine = MrdfEngine(EngineOptions(), tmp_path)
    assert engine.check(version).startswith("1 ")
    (version / name).write_text(content)
    with pytest.raises(SociolectError, match="Train MRDF again"):
        engine.check(version)
    assert train(transcript, current=version)[1].better
