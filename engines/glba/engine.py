"""The engine as the bot sees it. Whatever needs torch is imported on first use, off the event loop."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from sociolect.engines.conversation import Conversation, Reply
from sociolect.engines.engine import Engine, EngineOptions, Home, Model, Voice
from sociolect.engines.glba.backbones import files
from sociolect.engines.glba.conversation import GlbaConversation
from sociolect.engines.glba.description import Description
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.shipped import DEFAULT_BACKBONE
from sociolect.engines.glba.worker import Worker
from sociolect.engines.learning import Scorecard, ScoringJob, TrainingJob, TrainingReport

if TYPE_CHECKING:
    from sociolect.engines.glba.version import Repertoire


class GlbaOptions(EngineOptions):
    backbone: str = Field(DEFAULT_BACKBONE, min_length=1)  # a name on huggingface.co, or a folder


class GlbaModel(Model):
    def __init__(self, worker: Worker, repertoire: "Repertoire") -> None:
        self._worker, self._repertoire = worker, repertoire

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        return GlbaConversation(self._answer, seed)

    def voices(self) -> Mapping[str, Voice]:
        starter, own = self._repertoire.starter, self._repertoire.own
        voices = {name: Voice(0, it.telling_words) for name, it in starter.description.groups.items() if name}
        taught = own.description.groups if own else {}
        return voices | {name: Voice(it.messages, it.telling_words) for name, it in taught.items()}

    async def _answer(self, request: Request) -> Reply:
        return await self._worker.do(lambda speaker: speaker.answer(self._repertoire, request))


class GlbaEngine(Engine):
    Options = GlbaOptions
    options: GlbaOptions

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._workers: dict[str, Worker] = {}

    async def load(self, home: Home) -> Model:
        backbone = await asyncio.to_thread(self._backbone_of, home.version)
        if backbone not in self._workers:
            self._workers[backbone] = Worker(backbone, self.folder)
        worker = self._workers[backbone]
        return GlbaModel(worker, await worker.do(lambda speaker: speaker.load(home.version)))

    def train(self, job: TrainingJob) -> TrainingReport:
        from sociolect.engines.glba.training.clock import Clock

        clock = Clock(job.progress, job.seconds)  # importing torch is part of the budget
        clock.begin("Loading the backbone", until=0.02)
        from sociolect.engines.glba.training.trainer import train

        return train(job, clock, self.options.backbone, self.folder)

    def score(self, job: ScoringJob) -> Scorecard:
        from sociolect.engines.glba.scoring.scorecard import assess

        return assess(job, self._backbone_of(job.version), self.folder)[0]

    def check(self, version: Path | None) -> str:
        backbone = self._backbone_of(version)
        place = backbone if files.find(backbone) else f"{backbone}, which will be downloaded at first use"
        if version is None:
            return f"starter, on {place}"
        description = Description.read(version)
        messages, styles = description.everyone.messages, len(description.groups)
        return f"trained on {messages:,} messages, {styles} styles of its own, on {place}"

    async def close(self) -> None:
        workers, self._workers = self._workers, {}
        await asyncio.gather(*(worker.close() for worker in workers.values()))

    def _backbone_of(self, version: Path | None) -> str:
        return Description.read(version).backbone if version else files.lasting_name(self.options.backbone)
