"""Sleeping time: while no input is waiting, mine the corpora and catch up on the chat."""

import asyncio
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sociolect.engines.logs import get_logger
from sociolect.engines.mrdf.corpus import Corpus
from sociolect.engines.mrdf.harvest import Harvest
from sociolect.engines.mrdf.mining import Finding, Miner

logger = get_logger(__name__)

_FILE = "mined.json"
_SAVE_EVERY = 2000  # entries


class _Progress(BaseModel):
    position: int
    findings: list[Finding]


class _Notes(BaseModel):
    format: Literal[1]
    corpora: dict[str, _Progress]  # by fingerprint


class Mine:
    """The mining of some corpora, and the notes that spare doing it again. Several servers may share one."""

    def __init__(self, corpora: Sequence[Corpus], cache: Path) -> None:
        """Blocks, to read what was mined before."""
        self.miners = {corpus: Miner(corpus) for corpus in corpora}
        self._cache = cache
        self._restore()
        self._saved = self.mined

    @property
    def mined(self) -> int:
        """How many stored texts have been gone through."""
        return sum(miner.position for miner in self.miners.values())

    async def step(self) -> bool:
        """Mine one text, or save. False when there is nothing left to do."""
        miner = next((miner for miner in self.miners.values() if not miner.done), None)
        if self.mined - self._saved >= (_SAVE_EVERY if miner else 1):
            await self._save()
        elif miner:
            miner.step()
            await asyncio.sleep(0)
        return miner is not None

    async def _save(self) -> None:
        self._saved = self.mined
        progress = {
            corpus.fingerprint: _Progress.model_construct(position=miner.position, findings=miner.findings[:])
            for corpus, miner in self.miners.items()
        }
        await asyncio.to_thread(self._write, _Notes(format=1, corpora=progress))

    def _write(self, notes: _Notes) -> None:
        self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=self._cache)
        try:
            with os.fdopen(handle, "w") as file:
                file.write(notes.model_dump_json())
            Path(name).replace(self._cache / _FILE)
        finally:
            Path(name).unlink(missing_ok=True)

    def _restore(self) -> None:
        # What is missing, damaged or of another format is simply mined again.
        with suppress(OSError, ValidationError, IndexError):
            notes = _Notes.model_validate_json((self._cache / _FILE).read_bytes())
            for corpus, miner in self.miners.items():
                if progress := notes.corpora.get(corpus.fingerprint):
                    for finding in progress.findings:
                        miner.learn(finding)
                    miner.position = progress.position


class Sleeper:
    """Its task ends as soon as there is an input or nothing left to do, and activity starts it again."""

    def __init__(self, mine: Mine, harvest: Harvest, turns: asyncio.Lock) -> None:
        """All servers' sleepers share `turns`, so that the event loop carries one step at a time."""
        self.mine = mine
        self._harvest = harvest
        self._turns = turns
        self._task: asyncio.Task[None] | None = None
        self._inputs = 0
        self._chat_moved = False
        self._closed = False

    def nudge(self, chat_moved: bool = False) -> None:
        self._chat_moved |= chat_moved
        if not self._closed and not self._inputs and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._sleep())

    @contextmanager
    def awake(self) -> Iterator[None]:
        self._inputs += 1
        try:
            yield
        finally:
            self._inputs -= 1
            self.nudge()

    async def finish(self, corpus: Corpus) -> None:
        """Mine the rest of a corpus now, for a run that must not depend on how long the engine has slept."""
        miner = self.mine.miners[corpus]
        while not miner.done:
            miner.step()
            await asyncio.sleep(0)

    async def settle(self) -> None:
        """Wait until it has stopped, for whatever reason."""
        if self._task:
            await asyncio.shield(self._task)

    async def close(self) -> None:
        self._closed = True
        await self.settle()

    async def _sleep(self) -> None:
        try:
            while await self._step() or (self._chat_moved and self._is_idle):
                pass
        except Exception:
            logger.exception("MRDF could not go on learning in its sleep")

    @property
    def _is_idle(self) -> bool:
        return not (self._inputs or self._closed)

    async def _step(self) -> bool:
        async with self._turns:
            if not self._is_idle:
                return False
            if self._chat_moved:
                self._chat_moved = False
                await self._harvest.catch_up()
                return True
            return await self.mine.step()
