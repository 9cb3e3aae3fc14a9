"""The engine as the bot sees it. Whatever needs torch is imported on first use, off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sociolect.engines.conversation import Conversation, Reply
from sociolect.engines.engine import Engine, EngineOptions, Home, Model, Voice
from sociolect.engines.glba.conversation import GlbaConversation
from sociolect.engines.glba.generation.scheduler import Worker
from sociolect.engines.glba.lstm.recipe import UNTRAINED, is_lstm
from sociolect.engines.glba.lstm.worker import LstmWorker
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.options import GlbaOptions
from sociolect.engines.glba.request import Request
from sociolect.engines.learning import Scorecard, ScoringJob, TrainingJob, TrainingReport
from sociolect.engines.text import hub

if TYPE_CHECKING:
    from sociolect.engines.glba.model.version import LoadedVersions


class GlbaModel(Model):
    def __init__(
        self, answer: Callable[[Request], Awaitable[Reply]], versions: "LoadedVersions | None"
    ) -> None:
        self._answer, self._versions = answer, versions

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        return GlbaConversation(self._answer, seed)

    def voices(self) -> Mapping[str, Voice]:
        if self._versions is None:
            return {}
        starter, own = self._versions.starter, self._versions.own
        voices = {name: Voice(0, it.telling_words) for name, it in starter.description.groups.items() if name}
        taught = own.description.groups if own else {}
        return voices | {name: Voice(it.messages, it.telling_words) for name, it in taught.items()}


class GlbaEngine(Engine):
    Options = GlbaOptions
    options: GlbaOptions
    at_once = 8  # they share each pass over the weights

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._workers: dict[str, Worker] = {}
        self._lstms = LstmWorker()

    async def load(self, home: Home) -> Model:
        backbone = await asyncio.to_thread(self._backbone_of, home.version)
        if is_lstm(backbone):
            return await self._load_lstm(backbone, home.version)
        if backbone not in self._workers:
            self._workers[backbone] = Worker(backbone, self.folder)
        worker = self._workers[backbone]
        versions = await worker.do(lambda speaker: speaker.load(home.version))
        versions = replace(versions, decoding=self.options.decoding)

        async def answer(request: Request) -> Reply:
            return await worker.do(lambda speaker: speaker.answer(versions, request, worker.crowd))

        return GlbaModel(answer, versions)

    async def _load_lstm(self, preset: str, version: Path | None) -> Model:
        """The model alone holds its network, so the weights go when it does."""
        if version is None:
            return GlbaModel(_wordless, None)
        lm, versions = await self._lstms.load(preset, version)
        versions = replace(versions, decoding=self.options.decoding)
        return GlbaModel(partial(self._lstms.answer, lm, versions), versions)

    def train(self, job: TrainingJob) -> TrainingReport:
        from sociolect.engines.glba.training.clock import Clock

        clock = Clock(job.progress, job.seconds)  # importing torch is part of the budget
        clock.begin("Loading the backbone", until=0.02)
        from sociolect.engines.glba.training.trainer import train

        return train(job, clock, self.options, self.folder)

    def score(self, job: ScoringJob) -> Scorecard:
        from sociolect.engines.glba.scoring.scorecard import assess

        return assess(job, self._backbone_of(job.version), self.folder, decoding=self.options.decoding)[0]

    def check(self, version: Path | None) -> str:
        backbone = self._backbone_of(version)
        here = is_lstm(backbone) or hub.find(backbone)
        place = backbone if here else f"{backbone}, which will be downloaded at first use"
        if version is None:
            return f"untrained, on {place}" if is_lstm(backbone) else f"starter, on {place}"
        description = Description.read(version)
        messages, styles = description.everyone.messages, len(description.groups)
        return f"trained on {messages:,} messages, {styles} styles of its own, on {place}"

    async def close(self) -> None:
        workers, self._workers = self._workers, {}
        await asyncio.gather(self._lstms.close(), *(worker.close() for worker in workers.values()))

    def _backbone_of(self, version: Path | None) -> str:
        if version:
            return Description.read(version).backbone
        configured = self.options.backbone
        return configured if is_lstm(configured) else hub.lasting_name(self.options.pretrained)


async def _wordless(request: Request) -> Reply:
    return Reply(UNTRAINED)
