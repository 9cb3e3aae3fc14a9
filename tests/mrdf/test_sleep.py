import asyncio

from sociolect.engines import EngineOptions, Home, Lesson, Lessons
from sociolect.engines.mrdf import MrdfEngine
from tests.mrdf.talk import Archive, asking, outputs, replies, shop

REWORDED = Lessons(
    (
        *shop().corpus,
        Lesson(("Fresh every day.",), "Are the loaves any good?"),
        Lesson(("Fresh every day.",), "Are the loaves tasty?"),
    )
)


async def test_it_mines_while_idle_and_remembers_after_a_restart(opened, tmp_path):
    first = await opened(Archive(REWORDED))
    [corpus] = first.library.corpora
    assert not corpus.relations
    assert not corpus.rewordings
    await first.sleeper.settle()
    assert (" we don t sell ", " cheese ") in corpus.relations
    assert (0, 8) in corpus.cutting_points.within(" cheese ")
    assert corpus.rewordings[" tasty "] == [" any good "]

    [restored] = (await opened(Archive(REWORDED))).library.corpora
    assert (restored.relations, restored.rewordings) == (corpus.relations, corpus.rewordings)
    [notes] = (tmp_path / "cache").iterdir()
    assert "sell" not in notes.read_text()


async def test_an_input_stops_it_at_once_and_it_carries_on_afterwards(baker):
    for _ in range(3):
        await asyncio.sleep(0)
    conversation = baker.converse("here")
    conversation.hear(asking("Good morning!"))
    stream, before = conversation.respond(), baker.sleeper.mine.mined
    await anext(stream)
    assert 0 < baker.sleeper.mine.mined == before
    await stream.aclose()
    await baker.sleeper.settle()
    assert baker.sleeper.mine.mined == len(baker.library.corpora[0].entries)


async def test_a_seeded_run_is_the_same_before_and_after_sleep(baker):
    texts = ("do you sell croisants", "and who bakes the waffles where", "Where is the yeast?")
    before = await outputs(baker.converse("here", 7), *texts)
    await baker.sleeper.settle()
    assert await outputs(baker.converse("here", 7), *texts) == before


async def test_nothing_is_written_after_closing(baker, tmp_path):
    await baker.close()
    await outputs(baker.converse("here", 0), "hello")
    await baker.sleeper.settle()
    assert not (tmp_path / "cache").exists()


async def test_notes_of_another_format_are_mined_again(opened, tmp_path):
    await (await opened(Archive(shop()))).sleeper.settle()
    [notes] = (tmp_path / "cache").iterdir()
    notes.write_text(notes.read_text().replace('"format":1', '"format":2'))
    model = await opened(Archive(shop()))
    assert model.sleeper.mine.mined == 0
    await model.sleeper.settle()
    assert '"format":1' in notes.read_text()


async def test_servers_share_the_starter_until_one_is_taught(tmp_path):
    engine = MrdfEngine(EngineOptions(), tmp_path / "shared")
    taught = Lessons(added=(Lesson(("It is swordfish.",), "What is the password?"),))
    models = [
        await engine.load(Home(None, tmp_path / name, Archive(lessons)))
        for name, lessons in (("first", Lessons()), ("taught", taught), ("last", Lessons()))
    ]
    assert models[0].library is models[2].library
    said = [await replies(model, "What is the password?", seed=None) for model in models]
    assert ["It is swordfish." in each for each in said] == [False, True, False]
    for model in models:
        await model.close()
