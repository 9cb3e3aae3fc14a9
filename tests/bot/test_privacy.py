"""Members' control of their data, and what is left on disk afterwards."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.archive import StoredArchive
from sociolect.bot.message import Message
from sociolect.bot.ops import upkeep
from sociolect.bot.store import groups, log, messages, people, servers, versions
from tests.chats import files_holding, learnt, store, train, under_way

SECRET = "my ferret plays the bassoon"
DAY = 24 * 3600
with_logs = pytest.mark.parametrize("overrides", [{"training": {"use_discord_logs": True}}])


@with_logs
async def test_forget_leaves_their_words_in_no_file(world):
    await world.enable("parrot")
    await world.say(world.bob, "morning")
    assert await world.ask(world.ann, SECRET) == [f"[None] {SECRET}"]
    await world.say(world.admin, "evening")
    for _ in range(2):
        await train(world.app, world.server)
    assert len(files_holding(world.settings.data_dir, SECRET)) >= 4  # the log, the cache and two versions

    asked = await world.ann.slash(world.channel, "privacy forget")
    assert len(await world.logged()) == 3
    await world.ann.click(asked.response.message, label="Confirm")
    assert "Erased 1 message" in asked.response.content
    assert await world.logged() == ["morning", "evening"]
    assert files_holding(world.settings.data_dir, SECRET) == []
    assert await world.ask(world.bob, "learnt") == ["learnt: morning / evening"]


async def test_cancelling_a_forget_erases_nothing(world):
    await world.enable("parrot")
    await world.say(world.ann, SECRET)
    asked = await world.ann.slash(world.channel, "privacy forget")
    await world.ann.click(asked.response.message, label="Cancel")
    assert await world.logged() == [SECRET]


async def test_show_and_export_cover_ones_own_data_only(world):
    await world.enable("parrot")
    await world.command(world.ann, "style", group="bard")
    await world.say(world.ann, SECRET)
    await world.say(world.bob, "not hers")
    assert "Messages stored: **1**" in await world.command(world.ann, "privacy show")
    result = await world.ann.slash(world.channel, "privacy export")
    assert result.ephemeral
    stored, choices = [json.loads(await file.read()) for file in result.response.attachments]
    assert (stored["text"], choices["style"]) == (SECRET, "bard")


@with_logs
async def test_opting_out_stops_logging_and_learning_but_not_answers_and_outlasts_a_forget(world):
    await world.enable("parrot")
    await world.say(world.ann, "before")
    await world.command(world.ann, "privacy optout")
    assert [message async for message in messages.learnable(world.app.db, world.server, True)] == []
    await privacy.forget(world.app, world.server, [str(world.ann.id)])
    await world.say(world.ann, "unheard")
    assert await world.ask(world.ann, SECRET) == [f"[None] {SECRET}"]
    assert files_holding(world.settings.data_dir, SECRET) == []
    await world.command(world.ann, "privacy optin")
    await world.say(world.ann, "after")
    assert await world.logged() == ["after"]


@pytest.mark.parametrize("overrides", [{"privacy": {"retention_days": 30}}])
async def test_the_log_expires(world):
    await world.enable("parrot")
    sent = (await world.ann.send(world.channel, "old news")).created_at.timestamp()
    await upkeep.every_hour(world.app, sent + 29 * DAY)
    assert await world.logged() == ["old news"]
    await upkeep.every_hour(world.app, sent + 31 * DAY)
    assert await world.logged() == []


async def test_a_server_that_removes_the_bot_is_erased_after_the_grace_period(world):
    await world.enable("parrot")
    left = (await world.ann.send(world.channel, SECRET)).created_at.timestamp()
    await store(world.app, f"cy: {SECRET}", "di: really", server=world.server)
    await train(world.app, world.server)
    await servers.ensure(world.app.db, "local")
    await store(world.app, "ed: another server")
    await world.env.bot.get_guild(world.guild.id).leave()
    await world.env.settle()
    await upkeep.every_hour(world.app, left + 6 * DAY)
    assert files_holding(world.settings.data_dir, SECRET)
    await upkeep.every_hour(world.app, left + 8 * DAY)
    assert files_holding(world.settings.data_dir, SECRET) == []
    assert files_holding(world.settings.data_dir, "another server")


async def test_with_too_little_left_the_starter_returns_and_their_voice_goes(app):
    await store(app, f"ann: {SECRET}", "bob: really")
    await groups.add(app.db, "local", "ann", owner="ann")
    await train(app)
    forgotten = await privacy.forget(app, "local", ["ann"])
    await forgotten.replacement.wait()
    assert await learnt(app) == "nothing"
    assert files_holding(app.folders.root, SECRET) == []
    assert "ann" not in [group.name for group in await groups.listed(app.db, "local")]


async def test_versions_that_never_saw_them_are_kept(app):
    await store(app, "cy: only logged", source="discord", conversation="general")
    await store(app, "ann: one", "bob: two")
    await train(app)
    await store(app, "di: came later")
    for author in ("cy", "di"):
        assert (await privacy.forget(app, "local", [author])).replacement is None
    assert await versions.tainted(app.db) == []


async def test_training_in_another_process_is_discarded_if_someone_is_forgotten_meanwhile(app, settings):
    await store(app, f"ann: {SECRET}", "bob: train until told")
    job = app.trainer.start("local", ["parrot"])
    await under_way(job)
    other = await App.open(settings)
    await privacy.forget(other, "local", ["ann"])
    await other.close()
    Path("go").touch()
    await job.wait()
    assert "erased during training" in job.summary()
    assert files_holding(app.folders.root, SECRET) == []


async def test_an_edit_after_opting_out_is_not_stored_and_takes_the_old_text_away(world):
    await world.enable("parrot")
    sent = await world.ann.send(world.channel, "before")
    await world.command(world.ann, "privacy optout")
    await world.ann.edit(sent, SECRET)
    assert await world.logged() == []


async def test_a_server_known_only_by_a_command_is_erased_if_it_left_while_the_bot_was_away(world):
    await world.command(world.admin, "import list")
    await servers.ensure(world.app.db, "12345")  # made in the terminal, ahead of an invitation
    await world.env.bot.get_cog("SociolectLifecycleCog")._notice_departures(joined=set())
    await upkeep.every_hour(world.app, time.time() + 9999 * DAY)
    assert await servers.listed(world.app.db) == ["12345"]


async def test_a_deleted_channel_takes_its_threads_and_old_deletions_expire(app):
    for thread, channel in (("11", "1"), ("21", "2")):
        await log.BatchedLog(app.db).add(
            "local", Message(thread, thread, "7", "Ann", f"in {thread}"), channel
        )
    await log.delete_conversation(app.db, "local", "1")
    assert [message.text async for message in messages.stored(app.db, "local")] == ["in 21"]
    await log.delete(app.db, "local", "21", ["21"])
    for days, left in ((29, 1), (31, 0)):
        await upkeep.every_hour(app, time.time() + days * DAY)
        assert await app.db.value("SELECT count(*) FROM deletions") == left


async def test_buttons_are_taken_away_when_they_expire_or_when_clicked_after_a_crash(world):
    await world.enable("parrot")
    await world.say(world.ann, SECRET)
    cog = world.env.bot.get_cog("SociolectPrivacyCog")
    asked = await world.ann.slash(world.channel, "privacy forget")
    assert asked.response.components
    await world.env.advance_time(601)
    assert not asked.response.components

    asked = await world.ann.slash(world.channel, "privacy forget")
    for view in cog.buttons:
        view.stop()
    clicked = await world.ann.click(asked.response.message, label="Confirm")
    assert "expired" in clicked.followups[0].content and not asked.response.components
    assert await world.logged() == [SECRET]


async def test_commands_are_offered_to_server_installs_only(world):
    tree = world.env.bot.tree
    assert {tuple(command.to_dict(tree)["integration_types"]) for command in tree.get_commands()} == {(0,)}


async def test_a_paused_export_keeps_nothing_of_a_forgotten_person_alive(app):
    await store(app, f"ann: {SECRET}")
    await app.db.write(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
        " INSERT INTO messages (server, conversation, id, author, author_name, text, source)"
        " SELECT 'local', 'filler', i, 'bob', 'bob', 'more than a pipe holds', 'import' FROM n"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "sociolect.bot.cli", "export"], stdout=subprocess.PIPE
    ) as less:
        assert less.stdout.readline()
        await privacy.forget(app, "local", ["ann"])
        assert files_holding(app.folders.root, SECRET) == []
        assert len(less.stdout.readlines()) == 5000


async def test_what_may_be_quoted_where(app):
    await servers.ensure(app.db, "other")
    await store(
        app, "ann: imported", "ann: see https://example.com", "ann: mail ann@example.com", "shy: quiet"
    )
    await store(app, "bob: logged here", "bob: deleted", source="discord", conversation="1")
    await store(app, "bob: logged there", source="discord", conversation="2")
    await store(app, "cy: another server's", server="other")
    await people.set_opted_out(app.db, "local", "shy", True)
    await log.delete(
        app.db, "local", "1", [await app.db.value("SELECT id FROM messages WHERE text = 'deleted'")]
    )

    async def quotable(use_logs):
        return sorted(
            (await StoredArchive(app.db, "local", use_logs, app.guard).quotable(range(99), "1")).values()
        )

    assert await quotable(use_logs=True) == ["imported", "logged here"]
    assert await quotable(use_logs=False) == ["imported"]
