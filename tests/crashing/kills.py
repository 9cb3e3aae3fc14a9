"""Seeded `kill -9`s of the real command, each followed by a check that nothing acknowledged was lost."""

import asyncio
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from random import Random

from sociolect.bot.app import App
from sociolect.bot.settings import Settings
from sociolect.bot.store import messages, people, versions
from tests.chats import EXCHANGES, replies, write_chat
from tests.loopback import ADMIN, GUILD, MENTION, Discord

PHASES = ("chat", "import", "migration", "training", "switch")

_TRAIN = ("train", "--engine", "mrdf")
# The command, and the first step at which it may be killed.
_WORK = {
    "import": (("import", "third.jsonl"), "PRAGMA main.secure_delete"),
    "migration": (("export",), "PRAGMA user_version"),
    "training": (_TRAIN, "PRAGMA user_version"),
    "switch": (_TRAIN, "os.chmod"),
}
_SIZE = 400  # messages in each of the three chats
_PATHS = [str(Path(__file__).with_name("tripwire")), str(Path(__file__).parents[1] / "plugin")]


class Killer:
    """Each kill starts from a copy of one data folder: two chats imported, and MRDF trained on the first."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self._start = folder / "start"
        self._log = folder / "steps.log"
        self._steps = {}
        (folder / "bot.toml").write_text("[chat]\nburst_seconds = 0\n[training]\nkeep_versions = 1\n")
        for name in ("first", "second", "third"):
            write_chat(folder / f"{name}.jsonl", _SIZE)
        for arguments in (("import", "first.jsonl"), _TRAIN, ("import", "second.jsonl")):
            self._run(arguments).check_returncode()
        self.data.rename(self._start)

    async def kill(self, phase, seed):
        """Returns the last step that the process began."""
        random = Random(f"{phase} {seed}")
        await (self._kill_chat(random) if phase == "chat" else self._kill_command(phase, random))
        return self._log.read_text().splitlines()[-1]

    async def _kill_command(self, phase, random):
        arguments, first = _WORK[phase]
        if phase not in self._steps:
            self._reset(phase)
            self._run(arguments, self._tripwire(phase, first)).check_returncode()
            self._steps[phase] = len(self._log.read_text().splitlines())
        self._reset(phase)
        killed = self._run(arguments, self._tripwire(phase, first, random, self._steps[phase]))
        assert killed.returncode == -signal.SIGKILL or "(signal 9)" in killed.stderr, killed.stderr

        stored, version = await self._survivors()
        whole = {3 * _SIZE} if "Imported" in killed.stdout else {2 * _SIZE, 3 * _SIZE}
        assert len(stored) in (whole if phase == "import" else {2 * _SIZE})
        assert version in ({2} if "Switched" in killed.stdout else {1, 2} if arguments == _TRAIN else {1})

        again = self._run(arguments)
        assert again.returncode == 0, again.stderr
        stored, version = await self._survivors()
        assert len(stored) == (3 if phase == "import" else 2) * _SIZE
        assert version == (2 if arguments == _TRAIN else 1)
        assert not list(self.data.glob("servers/*/unfinished"))

    async def _kill_chat(self, random):
        self._reset("chat")
        answered, styled = [], []

        async def talk():
            await discord.command(ADMIN, "engine", "Mention me", name="parrot")
            for number in itertools.count():
                member, aside = str(2 * 10**17 + number), f"aside {number}"
                await discord.send(ADMIN, aside)
                await discord.send(member, f"{MENTION} line {number}")
                await discord.until(lambda: f"[None] line {number}" in discord.texts())  # noqa: B023
                answered.extend([aside, f"{MENTION} line {number}"])
                await discord.command(member, "style", "**bard**", group="bard")
                styled.append(member)

        async with Discord() as discord:
            tripwire = self._tripwire("chat", "aside 1", random, 150)
            ours = {"SOCIOLECT_CONFIG": str(self.folder / "bot.toml"), "SOCIOLECT_DATA_DIR": str(self.data)}
            process = await discord.serve(**ours, **tripwire)
            talking = asyncio.create_task(talk())
            await asyncio.wait_for(process.communicate(), 120)
            await asyncio.sleep(0.1)  # for the last answers to be counted
            talking.cancel()
            await asyncio.gather(talking, return_exceptions=True)
        assert process.returncode == -signal.SIGKILL
        stored, version = await self._survivors(styled)
        assert answered
        assert all(stored.count(text) == 1 for text in answered)
        assert version == 1

    async def _survivors(self, styled=()):
        """The stored texts and MRDF's version, once the database has passed and the model has answered."""
        with closing(sqlite3.connect(self.data / "sociolect.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        app = await App.open(Settings(data_dir=self.data))
        try:
            active = await versions.active(app.db, GUILD, "mrdf")
            assert await app.trainer.version_store.is_sound(active)
            prompt, answer = EXCHANGES[0]
            assert answer in await replies(app, GUILD, "mrdf", prompt)
            for member in styled:
                assert (await people.member(app.db, GUILD, member)).style == "bard"
            return [message.text async for message in messages.stored(app.db, GUILD)], active.number
        finally:
            await app.close()

    def _reset(self, phase):
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(self._start, self.data)
        self._log.unlink(missing_ok=True)
        if phase == "migration":
            _rewind(self.data / "sociolect.db", self._start / "sociolect.db")

    def _tripwire(self, phase, first, random=None, steps=0):
        """Without `random`, the steps are only logged."""
        plan = {"log": str(self._log), "from": first, "worker": phase == "training", "step": None}
        if random:
            plan["step"] = random.randint(1, steps)
            plan["delay"] = random.choice([0, random.uniform(0, 0.002)])
            plan["parent"] = random.random() < 0.5  # of the training process, or else that itself
        return {"TRIPWIRE": json.dumps(plan), "PYTHONPATH": os.pathsep.join(_PATHS)}

    def _run(self, arguments, tripwire=None):
        """Returns only once the training process, which shares the pipes, has gone too."""
        return subprocess.run(
            [sys.executable, "-m", "sociolect.bot.cli", *arguments, "--server", GUILD],
            cwd=self.folder,
            env=os.environ
            | {"SOCIOLECT_CONFIG": "bot.toml", "SOCIOLECT_DATA_DIR": "data"}
            | (tripwire or {}),
            capture_output=True,
            text=True,
            timeout=120,
        )


def _rewind(database, source):
    """Make `database` hold what `source` does, as far as the first migration alone has a place for it."""
    database.unlink()
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(files("sociolect.migrations").joinpath("001_initial.sql").read_text())
        connection.execute("PRAGMA user_version = 1")
        connection.execute("ATTACH ? AS source", (str(source),))
        for table in ("servers", "groups", "messages", "versions"):
            columns = ", ".join(row[1] for row in connection.execute(f"PRAGMA main.table_info({table})"))
            connection.execute(f"INSERT INTO main.{table} SELECT {columns} FROM source.{table}")
