import asyncio
import subprocess
import sys

import pytest
from hypothesis import given, settings, strategies

from sociolect.engines import Cue, CueKind, Event, Lesson, Lessons, Tag, Turn
from sociolect.engines.mrdf import conversation as conversations
from tests.mrdf.talk import Archive, asking, load, outputs, replies, shop

GREETING = ["Morning to you.", "The ovens are hot.", "Have a look around."]
BUSY = "Where do you park the van, and who washes it?"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hello", GREETING),
        ("Do you sell cheese?", ["We don't sell cheese."]),
        ("Do you bake pretzels?", ["We don't bake pretzels."]),
        ("um do u sell croisants at all", ["We sell croissants."]),
        ("Where is the honey?", ["The honey is under the counter."]),
        ("Who paints the signs?", ["My aunt paints the signs."]),
        ("My train was late again, as it always is in winter. Good morning!", GREETING),
        ("Do you sell umbrellas?", []),
        ("Where is the piano?", []),
    ],
)
async def test_answers(baker, text, expected):
    assert await replies(baker, text) == expected


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [("Do you sell honey?", "We sell pretzels."), ("Do you bake waffles?", "We don't bake pretzels.")],
)
async def test_an_ellipsis_leans_on_the_exchange_before(baker, earlier, expected):
    history = Turn("ann", earlier), Turn("bot", "Yes.", own=True)
    assert await replies(baker, *history, "and pretzels?") == [expected]
    conversation = baker.converse("here", 0)
    for text in (earlier, "and candles?"):
        await outputs(conversation, text)
    [*_, reply] = await outputs(conversation, "and pretzels?")
    assert reply.text == expected
    assert reply.why.steps[0].startswith("earlier input")
    cleared = await outputs(conversation, Event.CONTEXT_CLEAR, "and We sell pretzels")
    assert not any(
        "earlier input" in step for each in cleared if hasattr(each, "why") for step in each.why.steps
    )


async def test_a_turn_heard_between_replies_changes_what_follows(baker):
    conversation = baker.converse("here", 0)
    conversation.hear(asking("Good morning!", "1"))
    stream = conversation.respond()
    assert (await anext(stream)).text == GREETING[0]
    conversation.hear(asking("Do you sell honey?", "2"))
    reply, done = [output async for output in stream]
    assert (reply.text, reply.answers, done.kind) == ("We sell honey.", "2", CueKind.DONE)


async def test_each_waiting_turn_gets_its_answer_oldest_first(baker):
    texts = ("Do you sell stamps?", "xylophone", "Where is the yeast?", "Do you bake waffles?")
    said = await outputs(baker.converse("here", 0), *map(asking, texts, "1234"))
    assert [(output.text, getattr(output, "answers", None)) for output in said] == [
        ("We don't sell stamps.", "1"),
        ("Sorry, no idea.", None),
        ("The yeast is on the top shelf.", "3"),
        ("We bake waffles.", "4"),
    ]


async def test_closing_the_stream_abandons_what_was_unanswered(baker):
    conversation = baker.converse("here", 0)
    conversation.hear(asking("Good morning!"))
    stream = conversation.respond()
    await anext(stream)
    await stream.aclose()
    assert await outputs(conversation) == []


async def test_a_quick_miss_is_one_apology_that_explains_itself(baker):
    [apology] = await outputs(baker.converse("here"), BUSY)
    assert (apology.kind, apology.text) == (CueKind.APOLOGY, "Sorry, no idea.")
    assert "park the van" in apology.why.steps[0]
    assert apology.why.steps[-1] == "select: nothing beat the trigger"


async def test_a_search_that_is_still_running_gets_one_filler(baker, monkeypatch):
    monkeypatch.setattr(conversations, "_SLOW_SECONDS", 0)
    filler, reply = await outputs(baker.converse("here"), "Do you sell bread?")
    assert (filler, reply.text) == (Cue(CueKind.REFLECTION, "Err…"), "We sell bread.")
    assert len(await outputs(baker.converse("here", 0), BUSY)) == 1  # a seeded run ignores the clock


async def test_a_starter_that_is_off_gives_only_its_apologies(opened):
    model = await opened(Archive(Lessons(added=(Lesson(("Pong.",), "ping"),), starter=False)))
    assert await replies(model, "ping") == ["Pong."]
    [apology] = await outputs(model.converse("here", 0), "tu aimes le chocolat ?")
    assert apology.text in {lesson.replies[0] for lesson in model.library.languages[1].tagged[Tag.VOID]}


async def test_a_corpus_without_tags_apologises_without_words(opened):
    model = await opened(Archive(Lessons((Lesson(("Pong.",), "ping"),))))
    assert await replies(model, "Ping!") == ["Pong."]
    [apology] = await outputs(model.converse("here", 0), "what?", Event.SILENCE)
    assert (apology.kind, apology.text) == (CueKind.APOLOGY, "")


async def test_it_speaks_first_on_entrance_and_silence(baker):
    assert await replies(baker, Event.ENTRANCE) == ["Welcome to the bakery."]
    assert await replies(baker, Event.SILENCE) == ["Anything else?"]
    assert await replies(baker, Turn("ann", "Do you sell bread?")) == []


async def test_why_shows_the_chain(baker):
    [reply] = await outputs(baker.converse("here", 0), "Do you sell honey?")
    kinds = [step.split(":")[0] for step in reply.why.steps]
    assert kinds[0] == "input"
    assert kinds.index("split") < kinds.index("substitute") < kinds.index("merge")
    assert kinds[-2:] == ["evidence vote", "select"]


async def test_the_search_yields_to_the_event_loop(baker):
    answering, turns = asyncio.create_task(outputs(baker.converse("here"), BUSY)), 0
    while not answering.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns > 50


async def test_the_starter_keeps_to_the_language_spoken_and_gives_way_to_lessons(opened):
    added = Lesson(("Call me Pip.",), "What is your name?"), Lesson(("Game night is on Friday at eight.",))
    model = await opened(Archive(Lessons(added=added)))
    for text, expected in {
        "what is your name": "Call me Pip.",
        "when is game night?": "Game night is on Friday at eight.",
        "tu aimes le chocolat ?": "J'aime le chocolat.",
        "ラーメンは好き？": "ラーメンが好きだよ。",
    }.items():
        assert await replies(model, text) == [expected]
    unknown = ("my printer has jammed", "mon imprimante est coincée", "プリンターが壊れた")
    for language, text in zip(model.library.languages, unknown, strict=True):
        cues = {lesson.replies[0] for lessons in language.tagged.values() for lesson in lessons}
        said = await outputs(model.converse("here", 0), text)
        assert said[-1].kind is CueKind.APOLOGY
        assert {cue.text for cue in said} <= cues


async def test_gibberish_is_apologised_for_in_the_language_of_the_chat(opened):
    model = await opened(Archive())
    for language, opening in zip(model.library.languages, ("hello", "bonjour"), strict=False):
        apologies = {lesson.replies[0] for lesson in language.tagged[Tag.VOID]}
        conversation = model.converse("here", 0)
        await outputs(conversation, opening)
        for text in ("asdf qwer zxcv", "xqzj vvkp", "eauxqu oiqueux", "thwth wghth"):
            assert (await outputs(conversation, text))[-1].text in apologies


@settings(max_examples=25, derandomize=True, deadline=None)
@given(strategies.text(max_size=60) | strategies.sampled_from(["", "\ud800", "do you " * 9999, "a. " * 9999]))
def test_whatever_is_typed_gets_permitted_replies_or_an_apology(tmp_path_factory, text):
    async def talk():
        model = await load(Archive(shop()), tmp_path_factory.getbasetemp() / "typed")
        said = await outputs(model.converse("here", 0), text)
        await model.close()
        return said

    said = asyncio.run(talk())
    assert 1 <= len(said) <= 4
    assert {output.text for output in said} <= {line for lesson in shop().corpus for line in lesson.replies}


def test_the_engine_imports_no_torch():
    code = "import sys, sociolect.engines.mrdf; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
