"""Training jobs and model versions, with a real subprocess."""

import os
import time

import pytest

from sociolect.bot.app import App
from sociolect.bot.ops import upkeep
from sociolect.bot.store import people, servers, versions
from sociolect.bot.training.job import Outcome, Sample, Summary
from sociolect.bot.transcripts.building import without
from sociolect.engines import SociolectError, TrainingReport, Transcript, Utterance
from tests.chats import learnt, store, train, under_way


def folders(app):
    return sorted(path.name for path in app.folders.versions("local", "parrot").iterdir())


@pytest.fixture
async def trained(app):
    await store(app, "ann: one", "bob: two")
    assert "Switched to version 1" in await train(app)
    return app


async def test_the_report_gives_counts_scores_and_samples(app):
    await store(app, "ann: one", "bob: two", "ann: three")
    await people.set_teaches(app.db, "local", "ann", "female")
    report = await train(app)
    assert "Messages used: female 2, no group 1" in report
    assert "Held-out squawks: 1 before, 2 after" in report
    assert "“one” → “squawk”" in report
    assert "Voices ready" not in report  # the parrot has no voices
    assert 'squawk"' not in (await versions.latest_job(app.db, "local")).summary


def test_a_summary_leads_with_the_voices_and_ends_with_the_figures():
    report = TrainingReport(
        better=True,
        messages={"ann": 60, "bob": 1200, "cy": 8, "": 5},
        before={"perplexity": 40},
        after={"perplexity": 30},
        needs={"cy": 22},
    )
    samples = [Sample("bob", "ni idea", key=1), Sample("ann", "vale", key=2)]
    stored = Summary(outcomes=[Outcome("glba", "Switched.", report, samples)]).stored()
    assert Summary.read(stored).text({samples[0]: "¿y ahora?"}).splitlines() == [
        "glba: Switched.",
        "  Voices ready: bob, ann.",
        "  Need more messages: cy (22 more).",
        "  “¿y ahora?” → bob: “ni idea”",
        "  ann: “vale”",
        "  Messages used: bob 1,200, ann 60, cy 8, no group 5.",
        "  Held-out perplexity fell by 25%, from 40 to 30 (lower is more like this chat).",
    ]
    older = "glba: Switched to version 1.\n  Messages used: ann 60"
    assert Summary.read(older).text() == older


@pytest.mark.parametrize("overrides", [{"training": {"use_discord_logs": True}}])
async def test_the_line_that_a_sample_answers_is_fetched_when_shown_and_never_stored(app):
    await store(app, "ann: imported line", "bob: train with keys")
    await store(app, "cy: staff only", source="discord", conversation="staff")
    await train(app)
    stored = (await versions.latest_job(app.db, "local")).summary
    assert "imported line" not in stored
    assert "kill myself" not in stored  # one of the parrot's samples

    async def shown(channel):
        return await app.trainer.show("local", Summary.read(stored), channel)

    assert "“staff only” → bard: “squawk”" in await shown("staff")
    assert "staff only" not in await shown("general")
    assert "“imported line” → bard: “squawk”" in await shown("general")
    await app.db.write("UPDATE messages SET text = 'edited' WHERE text = 'imported line'")
    assert "“edited” → bard" in await shown("general")


async def test_what_the_guard_flags_is_left_out_and_counted(app):
    await store(app, "ann: one", "bob: i want to kill myself", "ann: three")
    assert "Left out 1 message that the guard flagged." in await train(app)
    assert await learnt(app) == "one / three"


def test_leaving_a_line_out_keeps_the_other_pairs():
    said = tuple(Utterance((at,), "p", str(at), answers=at - 1 if at else None) for at in range(4))
    [kept] = without([Transcript("t", said)], {(1,)})
    assert [(asked.text, answer.text) for asked, answer in kept.pairs()] == [("2", "3")]
    assert len(kept.utterances) == 3


async def test_a_running_bot_picks_up_what_another_process_trained(app, settings):
    assert await learnt(app) == "nothing"
    other = await App.open(settings)
    await store(other, "ann: one", "bob: two")
    await train(other)
    await other.close()
    assert await learnt(app) == "one / two"


@pytest.mark.parametrize(
    ("poison", "message"),
    [("train badly", "no better"), ("train and die", "killed"), ("train on a full disk", "No space left")],
)
async def test_a_worse_or_failed_run_leaves_the_old_version_serving(trained, poison, message):
    await store(trained, f"ann: {poison}")
    assert message in await train(trained)
    assert await learnt(trained) == "one / two"
    assert folders(trained) == ["1"]
    assert not trained.folders.unfinished("local").exists()


async def test_jobs_take_turns_and_cancelling_ends_the_process(app):
    await servers.ensure(app.db, "other")
    await store(app, "ann: train slowly", "bob: ok")
    await store(app, "cy: three", "di: four", server="other")
    slow = app.trainer.start("local", ["parrot"])
    pid = await under_way(slow)
    assert slow.status().startswith("Training parrot: 50% done, about ")
    queued = app.trainer.start("other", ["parrot"])
    await queued.wait(0.5)
    assert "waiting" in queued.status()
    with pytest.raises(SociolectError, match="has a job already"):
        app.trainer.start("local", ["parrot"])

    assert await app.trainer.cancel("local")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    await queued.wait()
    assert (await learnt(app), await learnt(app, "other")) == ("nothing", "three / four")


@pytest.mark.parametrize("serving", [True, False])
async def test_only_a_job_beside_a_live_bot_gets_the_lowest_priority(settings, serving):
    app = await App.open(settings, serving=serving)
    try:
        await servers.ensure(app.db, "local")
        await store(app, "ann: train slowly", "bob: ok")
        pid = await under_way(app.trainer.start("local", ["parrot"]))
        assert os.getpriority(os.PRIO_PROCESS, pid) == (19 if serving else os.getpriority(os.PRIO_PROCESS, 0))
    finally:
        await app.close()


@pytest.mark.parametrize("overrides", [{"training": {"keep_versions": 2}}])
async def test_old_versions_are_pruned_and_rollback_walks_back_to_the_starter(trained):
    for line in ("ann: three", "bob: four"):
        await store(trained, line)
        await train(trained)
    assert folders(trained) == ["2", "3"]
    assert await trained.trainer.version_store.roll_back("local") == {"parrot": "version 2"}
    assert await learnt(trained) == "one / two / three"
    assert await trained.trainer.version_store.roll_back("local") == {"parrot": "the starter"}
    assert await learnt(trained) == "nothing"
    assert await trained.trainer.version_store.roll_back("local") == {}


async def test_a_version_that_was_rolled_back_never_returns(trained):
    await store(trained, "ann: rejected")
    await train(trained)
    await trained.trainer.version_store.roll_back("local")
    assert "Switched to version 3" in await train(trained)
    assert await trained.trainer.version_store.roll_back("local") == {"parrot": "version 1"}


async def test_a_folder_left_by_a_crash_does_not_block_the_next_version(trained):
    for debris in (trained.folders.version("local", "parrot", 2), trained.folders.unfinished("local")):
        debris.mkdir()
        (debris / "half").touch()
    assert "Switched to version 2" in await train(trained)
    assert not list(trained.folders.root.rglob("half"))


@pytest.mark.parametrize("overrides", [{}, {"training": {"use_discord_logs": True}}])
async def test_discords_messages_are_learnt_only_with_the_setting(app):
    await store(app, "ann: one", "bob: two")
    await store(app, "cy: three", "di: four", source="discord", conversation="general")
    report = await train(app)
    if app.settings.training.use_discord_logs:
        assert await learnt(app) == "one / two / three / four"
        assert "Left out" not in report
    else:
        assert await learnt(app) == "one / two"
        assert "Left out 2 messages" in report
        assert "training.use_discord_logs" in report


@pytest.mark.parametrize("overrides", [{"training": {"every_hours": 1, "min_new_messages": 3}}])
async def test_the_schedule_waits_for_enough_time_and_enough_messages(trained):
    later = time.time() + 3601
    await store(trained, "ann: three", "bob: four")
    await upkeep.every_hour(trained, later)
    assert not trained.trainer.is_training("local")
    await store(trained, "ann: five")
    await upkeep.every_hour(trained, time.time())
    assert not trained.trainer.is_training("local")
    await upkeep.every_hour(trained, later)
    assert trained.trainer.is_training("local")
    assert (await versions.active(trained.db, "local", "parrot")).number == 1
