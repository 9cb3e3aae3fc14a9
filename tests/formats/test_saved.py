"""Data folders as earlier formats had them. record.py makes one, from our own model-written text."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from sociolect.bot.app import App
from sociolect.bot.settings import Settings
from sociolect.bot.store import messages, versions
from sociolect.engines.glba.model.description import FORMAT as GLBA_FORMAT
from sociolect.engines.mrdf.harvest import FORMAT as MRDF_FORMAT
from tests.chats import EXCHANGES, replies
from tests.formats.record import ANSWER, QUESTION, SAVED
from tests.glba.chats import perplexities

# Of Mo's first twelve lines. A released profile never changes, so neither do these.
PERPLEXITIES = {("1", "local"): 6.185, ("1", "lstm"): 40.02, ("2", "local"): 7.59}
_SCHEMA = "SELECT s.name, c.* FROM sqlite_schema AS s LEFT JOIN pragma_table_info(s.name) AS c"


@pytest.mark.parametrize("saved", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
async def test_a_saved_folder_is_brought_up_to_date_and_still_knows_what_it_learnt(saved, app):
    old = await App.open(Settings(data_dir=shutil.copytree(saved, "old")))
    try:
        assert set(map(tuple, await old.db.all(_SCHEMA))) == set(map(tuple, await app.db.all(_SCHEMA)))
        stored = [message.text async for message in messages.stored(old.db, "local")]
        assert stored == [text for exchange in EXCHANGES for text in exchange]
        prompt, answer = EXCHANGES[0]
        assert answer in await replies(old, "local", "mrdf", prompt)
        assert ANSWER in await replies(old, "local", "mrdf", QUESTION)
        for server in ("local", "lstm"):
            assert await versions.active(old.db, server, "glba")
            assert await replies(old, server, "glba", prompt, "mo")
    finally:
        await old.close()


@pytest.mark.parametrize(("saved", "server"), PERPLEXITIES)
def test_a_saved_version_gives_the_perplexity_that_its_release_did(saved, server):
    version = SAVED / saved / "servers" / server / "versions/glba/1"
    own, headless = perplexities(version, EXCHANGES[:12], "mo")
    assert own == pytest.approx(PERPLEXITIES[saved, server], rel=0.03)  # 8-bit arithmetic differs by CPU
    assert headless != pytest.approx(own, rel=0.1)


async def test_todays_formats_are_among_those_saved(app):
    def formats(name):
        return {json.loads(path.read_text())["format"] for path in SAVED.rglob(name)}

    def schema_version(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0]

    assert await app.db.value("PRAGMA user_version") in map(schema_version, SAVED.glob("*/sociolect.db"))
    assert GLBA_FORMAT in formats("version.json")
    assert MRDF_FORMAT in formats("mrdf.json")
