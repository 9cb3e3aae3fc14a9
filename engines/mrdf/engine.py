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
from sociolect.engines.mrdf.search import TREATMENTS
from sociolect.engines.mrdf.sleep import Mine, Sleeper
from sociolect.engines.mrdf.treatments import Treatment


@dataclass
class MrdfModel(Model):
    library: Library
    harvest: Harvest
    sleeper: Sleeper
    treatments: Sequence[Treatment] = TREATMENTS

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        return MrdfConversation(self.library, self.harvest, self.sleeper, self.treatments, channel, seed)

    async def close(self) -> None:
        await self.sleeper.close()


class MrdfEngine(Engine):
    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._starter: tuple[Library, Mine] | None = None  # shared by the servers that have taught nothing
        self._building = asyncio.Lock()  # more threads would only crowd out the event loop
        self._sleeping = asyncio.Lock()

    async def load(self, home: Home) -> MrdfModel:
        lessons = await home.archive.lessons()
        async with self._building:
            if lessons.corpus or lessons.added:
                library, mine = await asyncio.to_thread(_build, lessons, home.cache)
            else:
                self._starter = self._starter or await asyncio.to_thread(_build, lessons, self.folder)
                library, mine = self._starter
            harvest = Harvest(home.archive, *await asyncio.to_thread(read_version, home.version))
            await harvest.catch_up()
        sleeper = Sleeper(mine, harvest, self._sleeping)
        sleeper.nudge()
        return MrdfModel(library, harvest, sleeper)

    def train(self, job: TrainingJob) -> TrainingReport:
        return training.train(job)

    def check(self, version: Path | None) -> str:
        return f"{len(read_version(version)[0]):,} exchanges from chat" if version else "no chat learnt yet"


def _build(lessons: Lessons, cache: Path) -> tuple[Library, Mine]:
    library = Library(lessons)
    return library, Mine(library.corpora, cache)
