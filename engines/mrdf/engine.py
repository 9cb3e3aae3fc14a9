"""Puts a server's lessons, harvested chat and sleeping time together."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sociolect.engines import Conversation, Engine, Home, Model, TrainingJob, TrainingReport
from sociolect.engines.mrdf import training
from sociolect.engines.mrdf.conversation import MrdfConversation
from sociolect.engines.mrdf.harvest import Harvest
from sociolect.engines.mrdf.library import Library
from sociolect.engines.mrdf.search import TREATMENTS
from sociolect.engines.mrdf.sleep import Sleeper
from sociolect.engines.mrdf.treatments import Treatment
from sociolect.engines.mrdf.version import read_version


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
    async def load(self, home: Home) -> MrdfModel:
        library = await asyncio.to_thread(Library, await home.archive.lessons())
        harvest = Harvest(home.archive, *await asyncio.to_thread(read_version, home.version))
        await harvest.catch_up()
        sleeper = await asyncio.to_thread(Sleeper, library.corpora, harvest, home.cache)
        sleeper.nudge()
        return MrdfModel(library, harvest, sleeper)

    def train(self, job: TrainingJob) -> TrainingReport:
        return training.train(job)

    def check(self, version: Path | None) -> str:
        return f"{len(read_version(version)[0]):,} exchanges from chat" if version else "no chat learnt yet"
