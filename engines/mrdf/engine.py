"""Puts a server's lessons, harvested chat and sleeping time together."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sociolect.engines import (
    Conversation,
    Engine,
    EngineOptions,
    Home,
    Lessons,
    Model,
    TrainingJob,
    TrainingReport,
)
from sociolect.engines.mrdf import training
from sociolect.engines.mrdf.conversation import MrdfConversation
from sociolect.engines.mrdf.corpus import Library
from sociolect.engines.mrdf.harvest import Harvest, read_version
from sociolect.engines.mrdf.meaning import Meaning, index_of
from sociolect.engines.mrdf.pacing import Load, Pacer
from sociolect.engines.mrdf.search import TREATMENTS
from sociolect.engines.mrdf.sleep import Mine, Sleeper
from sociolect.engines.mrdf.treatments import MeaningVote, Treatment
from sociolect.engines.mrdf.vectors import VectorCache

_ENCODING_SECONDS = 90  # that a load waits for new lessons' vectors; words alone serve until they are ready


@dataclass
class MrdfModel(Model):
    library: Library
    harvest: Harvest
    sleeper: Sleeper
    pacer: Pacer
    meaning: Meaning | None  # None without the encoder, or with nothing taught
    treatments: Sequence[Treatment] = TREATMENTS

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        meaning = self.meaning if any(isinstance(each, MeaningVote) for each in self.treatments) else None
        return MrdfConversation(
            self.library, self.harvest, self.sleeper, self.pacer, meaning, self.treatments, channel, seed
        )

    async def close(self) -> None:
        await self.sleeper.close()
        if self.meaning:
            await self.meaning.close()


class MrdfEngine(Engine):
    styled = False
    at_once = 4  # a search is cheap to begin, and a busy server's may be resting

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._starter: tuple[Library, Mine] | None = None  # shared by the servers that have taught nothing
        self._building = asyncio.Lock()  # more threads would only crowd out the event loop
        self._sleeping = asyncio.Lock()
        self._load = Load()

    async def load(self, home: Home) -> MrdfModel:
        lessons = await home.archive.lessons()
        async with self._building:
            if lessons != Lessons():
                library, mine = await asyncio.to_thread(_build, lessons, home.cache)
            else:
                self._starter = self._starter or await asyncio.to_thread(_build, lessons, self.folder)
                library, mine = self._starter
            harvest = Harvest(home.archive, *await asyncio.to_thread(read_version, home.version))
            await harvest.catch_up()
            meaning = None
            if home.encoder and (index := await asyncio.to_thread(index_of, library.corpora[0])):
                meaning = Meaning(index, VectorCache(home.encoder, home.cache))
        pacer = Pacer(self._load)
        model = MrdfModel(library, harvest, Sleeper(mine, harvest, self._sleeping, pacer), pacer, meaning)
        model.sleeper.nudge()
        try:
            if meaning:
                await meaning.prepare(_ENCODING_SECONDS)
        except asyncio.CancelledError:
            await model.close()
            raise
        return model

    def train(self, job: TrainingJob) -> TrainingReport:
        return training.train(job)

    def check(self, version: Path | None) -> str:
        return f"{len(read_version(version)[0]):,} exchanges from chat" if version else "no chat learnt yet"


def _build(lessons: Lessons, cache: Path) -> tuple[Library, Mine]:
    library = Library(lessons)
    return library, Mine(library.corpora, cache)
