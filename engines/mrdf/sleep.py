"""Sleeping time: while no input is waiting, mine the corpora for cutting points, relations and rewordings,
and catch up on the chat.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sociolect.engines.logs import get_logger
from sociolect.engines.mrdf.alignment import LONGEST_FRAGMENT, Run, cut, shared_runs
from sociolect.engines.mrdf.corpus import Corpus, Entry
from sociolect.engines.mrdf.harvest import Harvest
from sociolect.engines.mrdf.pacing import Pacer
from sociolect.engines.mrdf.vectors import replace_file

_NEIGHBOURS = 6
_LEAST_SURPLUS = 6.0
_LEAST_BITS = 12.0
_MOST_REWORDINGS = 4

Finding = tuple[int, int, int, int, int]
"""Two entries by position, then the start in each and the size of the main run that they share."""

logger = get_logger(__name__)

_FILE = "mined.json"
_SAVE_EVERY = 2000  # entries
# Catching up rebuilds the index of recent exchanges. In a busy chat, it would do nothing else.
_HANDLED_A_SECOND = 200  # turns and exchanges


class Miner:
    """Goes through a corpus an entry at a time. Its findings are numbers, so storing them stores no words."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.position = 0
        self.findings: list[Finding] = []
        self._products = {product for pack in corpus.packs.values() for product in pack.usual}

    @property
    def done(self) -> bool:
        return self.position >= len(self.corpus.entries)

    def step(self) -> None:
        entries, statistics = self.corpus.entries, self.corpus.statistics
        weighed = statistics.weigh(entries[self.position].text)
        for other in statistics.nearest(weighed.text, _NEIGHBOURS + 1):
            runs = shared_runs(weighed, entries[other].text) if other != self.position else []
            if runs and runs[0].surplus > _LEAST_SURPLUS:
                self.learn((self.position, other, runs[0].left, runs[0].right, runs[0].size))
        self.position += 1

    def learn(self, finding: Finding) -> None:
        self.findings.append(finding)
        entry, other = self.corpus.entries[finding[0]], self.corpus.entries[finding[1]]
        run = Run(*finding[2:], surplus=0)
        parts = [entry.text[start:end] for start, end in cut(entry.text, (run.left, run.left + run.size))]
        for part in parts:
            if self.corpus.statistics.bits(part) >= _LEAST_BITS:
                self.corpus.cutting_points.add(part)
        self.corpus.relations.update(pairwise(parts))
        before, after = _around(entry.text, run.left, run.size)
        other_before, other_after = _around(other.text, run.right, run.size)
        self._reword(entry, other, before, other_before, rest_is_same=after == other_after)
        self._reword(entry, other, after, other_after, rest_is_same=before == other_before)

    def _reword(self, entry: Entry, other: Entry, part: str, instead: str, rest_is_same: bool) -> None:
        """One string stands for another if two prompts with one answer differ by it, or if it extends it."""
        if not (part.strip() and instead.strip()) or part == instead or len(instead) > LONGEST_FRAGMENT:
            return
        answers = {sample.replies for sample in entry.samples}
        same_answer = rest_is_same and any(sample.replies in answers for sample in other.samples)
        extends = entry.knowledge and other.knowledge and part in self._products and part in instead
        telling = min(map(self.corpus.statistics.bits, (part, instead))) >= _LEAST_BITS
        if extends or (same_answer and telling):
            wordings = self.corpus.rewordings.setdefault(part, [])
            if instead not in wordings and len(wordings) < _MOST_REWORDINGS:
                wordings.append(instead)
            if same_answer:
                self.corpus.cutting_points.add(part)


def _around(text: str, start: int, size: int) -> tuple[str, str]:
    """What comes before a run and after it, with the run's own spaces where it has them."""
    end = start + size
    return text[: start + (text[start] == " ")], text[end - (text[end - 1] == " ") :]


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

    async def step(self, pacer: Pacer) -> bool:
        """Mine one text, or save. False when there is nothing left to do."""
        miner = next((miner for miner in self.miners.values() if not miner.done), None)
        if self.mined - self._saved >= (_SAVE_EVERY if miner else 1):
            await self._save()
        elif miner:
            with pacer.working():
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
        replace_file(self._cache / _FILE, notes.model_dump_json().encode())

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

    def __init__(self, mine: Mine, harvest: Harvest, turns: asyncio.Lock, pacer: Pacer) -> None:
        """All servers' sleepers share `turns`, so that the event loop carries one step at a time."""
        self.mine = mine
        self._harvest = harvest
        self._turns = turns
        self._pacer = pacer
        self._resting: asyncio.TimerHandle | None = None  # after catching up on a busy chat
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
        if self._resting:
            self._resting.cancel()
        await self.settle()

    async def _sleep(self) -> None:
        try:
            while await self._step() or (self._chat_moved and self._is_idle and not self._resting):
                await self._pacer.rest()
        except Exception:
            logger.exception("MRDF could not go on learning in its sleep")

    @property
    def _is_idle(self) -> bool:
        return not (self._inputs or self._closed)

    async def _step(self) -> bool:
        async with self._turns:
            if not self._is_idle:
                return False
            if self._chat_moved and not self._resting:
                self._chat_moved = False
                seconds = await self._harvest.catch_up() / _HANDLED_A_SECOND
                if seconds > 1 and not self._closed:
                    self._resting = asyncio.get_running_loop().call_later(seconds, self._rested)
                return True
            return await self.mine.step(self._pacer)

    def _rested(self) -> None:
        self._resting = None
        self.nudge()
