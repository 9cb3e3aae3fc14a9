"""The engine as the bot sees it. Whatever needs torch is imported on first use, off the event loop."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet, WeakValueDictionary

from sociolect.engines.conversation import Conversation, Reply
from sociolect.engines.engine import Engine, EngineOptions, Home, Model, Voice
from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import profiles
from sociolect.engines.glba.generation.scheduler import Client, Scheduler
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.options import GlbaOptions
from sociolect.engines.glba.profiles import Profile
from sociolect.engines.glba.profiles.recipe import UNTRAINED
from sociolect.engines.glba.training import advice
from sociolect.engines.learning import Progress, Scorecard, ScoringJob, TrainingJob, TrainingReport
from sociolect.engines.logs import get_logger
from sociolect.engines.text import hub
from sociolect.engines.text.prompt import Line, LogConversation, Request

if TYPE_CHECKING:
    from sociolect.engines.glba.backbones.language_model import LanguageModel, Task
    from sociolect.engines.glba.model.version import LoadedVersions

log = get_logger(__name__)

_RETRY_SECONDS = 15 * 60
_IDLE_CHUNK = 32  # tokens: a reply that is asked for meanwhile waits for this many at most


@dataclass(frozen=True, slots=True)
class _Loaded:
    scheduler: Scheduler
    lm: "LanguageModel"
    versions: "LoadedVersions"


class GlbaModel(Model):
    def __init__(self, home: Home, loaded: _Loaded | None, notice: Callable[[], str] = str) -> None:
        """Nothing is loaded for a backbone that has yet to be trained."""
        self.loaded = loaded  # replaced when a download that it stood in for is done
        self._memory, self._notice, self._client = home.memory, notice, Client()

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        if self.loaded is None or not self.loaded.lm.format.named:
            return LogConversation(self._answer, seed)
        key = self._client, channel
        return LogConversation(self._answer, seed, self._memory, channel, lambda it: self._prefetch(key, it))

    def voices(self) -> Mapping[str, Voice]:
        if self.loaded is None:
            return {}
        starter, own = self.loaded.versions.starter, self.loaded.versions.own
        voices = {name: Voice(0, it.telling_words) for name, it in starter.description.groups.items() if name}
        taught = own.description.groups if own else {}
        return voices | {name: Voice(it.messages, it.telling_words) for name, it in taught.items()}

    def notice(self) -> str:
        return self._notice()

    async def close(self) -> None:
        if loaded := self.loaded:
            with suppress(SociolectError):  # the engine has closed already
                await loaded.scheduler.call(lambda: loaded.lm.forget(self._client))

    async def _answer(self, request: Request) -> Reply:
        if (loaded := self.loaded) is None:
            return Reply(UNTRAINED)
        from sociolect.engines.glba.backbones.language_model import Task  # loading has imported them
        from sociolect.engines.glba.generation.generate import generate

        def start() -> Task[Reply]:
            steps = generate(loaded.lm, loaded.versions, request, loaded.scheduler.crowd, self._client)
            return Task(loaded.lm, steps)

        return await loaded.scheduler.run(start, self._client)

    def _prefetch(self, key: object, lines: Sequence[Line]) -> None:
        """Read a channel's log before anyone asks. A seeded reply is the same with or without this."""
        if (loaded := self.loaded) is None:
            return

        def start() -> "Task[Any]":
            from sociolect.engines.glba.backbones.language_model import Task

            return Task(loaded.lm, loaded.lm.prefill(loaded.lm.format.log(lines), self._client, _IDLE_CHUNK))

        loaded.scheduler.when_idle(key, start)


class GlbaEngine(Engine):
    Options = GlbaOptions
    options: GlbaOptions
    at_once = 8  # they share each pass over the weights

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._schedulers: dict[str, Scheduler] = {}
        # A backbone is freed with the last model that uses it, except for that of untrained servers.
        self._shared: WeakValueDictionary[tuple[str, str], LanguageModel] = WeakValueDictionary()
        self._default: _Loaded | None = None
        self._choosing = asyncio.Lock()
        self._untrained: WeakSet[GlbaModel] = WeakSet()
        self._download: asyncio.Task[None] | None = None
        self._notice = ""

    async def load(self, home: Home) -> Model:
        if home.version:
            description = await asyncio.to_thread(Description.read, home.version)
            return GlbaModel(home, await self._load(description.resolved_profile(), home.version))
        async with self._choosing:
            self._default = self._default or await self._load_default(home.patient)
        model = GlbaModel(home, self._default, lambda: self._notice)
        self._untrained.add(model)
        return model

    def prepare(self, backbone: str | None, current: Path | None, progress: Progress) -> None:
        def show(done: int, total: int) -> None:
            progress(f"Downloading the model: {hub.in_words(done)} of {hub.in_words(total)}", 0)

        profiles.obtain(self.options.to_train(backbone, Description.read_if_sound(current)), show)

    def train(self, job: TrainingJob) -> TrainingReport:
        from sociolect.engines.glba.training.clock import Clock

        clock = Clock(job.progress, job.seconds)  # importing torch is part of the budget
        clock.begin("Loading the backbone", until=0.02)
        from sociolect.engines.glba.training.trainer import train

        return train(job, clock, self.options, self.folder)

    def score(self, job: ScoringJob) -> Scorecard:
        from sociolect.engines.glba.scoring.scorecard import assess

        if job.version:
            profile = Description.read(job.version).resolved_profile()
        else:
            profile, _ = profiles.obtain(self.options.configured)
        return assess(job, profile, self.folder, decoding=self.options.decoding)[0]

    def check(self, version: Path | None) -> str:
        description = Description.read(version) if version else None
        profile = (
            description.resolved_profile() if description else profiles.choose(self.options.configured)[0]
        )
        place = f"{profile.id} ({profile.model})" if profile.revision else profile.model
        if not profile.is_at_hand():
            size = f" ({profile.download_gb:g} GB)" if profile.revision else ""
            place += f", which will be downloaded at first use{size}"
        if description is None:
            return f"{'starter' if profile.pretrained else 'untrained'}, on {place}"
        messages, styles = description.everyone.messages, len(description.groups)
        return f"trained on {messages:,} messages, {styles} styles of its own, on {place}"

    def advice(self, texts: Sequence[str]) -> str:
        return advice.for_language(profiles.choose(self.options.configured)[0], texts)

    async def close(self) -> None:
        if self._download:
            self._download.cancel()
            await asyncio.wait([self._download])
        schedulers, self._schedulers, self._default, self._download = self._schedulers, {}, None, None
        await asyncio.gather(*(scheduler.close() for scheduler in schedulers.values()))

    async def _load_default(self, patient: bool) -> _Loaded | None:
        configured = self.options.configured
        profile, self._notice = await asyncio.to_thread(profiles.choose, configured)
        if not profile.pretrained:
            return None
        big = profile.revision and profile.family != profiles.SMALL
        if big and not patient and not await asyncio.to_thread(profile.is_at_hand):
            stand_in = await self._load(await asyncio.to_thread(profiles.named, profiles.SMALL), None)
            self._notice = _downloading(profile, 0)
            self._download = asyncio.create_task(self._replace_default(profile), name="sociolect: download")
            return stand_in
        scheduler = self._scheduler(profile)
        profile, reason = await scheduler.call(lambda: profiles.obtain(configured, scheduler.stop_if_closing))
        self._notice = reason
        if reason and patient:  # a command that waits shows no notices
            log.warning("%s", reason)
        return await self._load(profile, None)

    async def _replace_default(self, profile: Profile) -> None:
        scheduler = self._scheduler(profile)

        def show(done: int, total: int) -> None:
            scheduler.stop_if_closing()
            self._notice = _downloading(profile, done / max(total, 1))

        while True:
            try:
                await scheduler.call(lambda: hub.fetch(profile.model, profile.revision, show))
                self._default = await self._load(profile, None)
                break
            except SociolectError as error:
                self._notice = f"Using the small model, not the {profile.label}. {error}"
                await asyncio.sleep(_RETRY_SECONDS)
        for model in self._untrained:
            model.loaded = self._default
        self._notice = f"The {profile.label} model has arrived, and answers from now on."

    async def _load(self, profile: Profile, version: Path | None) -> _Loaded:
        scheduler = self._scheduler(profile)

        def load() -> _Loaded:
            from sociolect.engines.glba.backbones.language_model import LanguageModel  # imports torch
            from sociolect.engines.glba.training.starter import load_versions

            lm = self._shared.get((profile.id, profile.model)) or LanguageModel(profile, version)
            if profile.pretrained:
                self._shared[profile.id, profile.model] = lm
            versions = load_versions(lm, version, self.folder, scheduler.stop_if_closing)
            return _Loaded(scheduler, lm, replace(versions, decoding=self.options.decoding))

        return await scheduler.call(load)

    def _scheduler(self, profile: Profile) -> Scheduler:
        """One for each pretrained backbone, so that loading one holds up no other, and one for all LSTMs."""
        key = f"{profile.id} {profile.model}" if profile.pretrained else profile.id
        if key not in self._schedulers:
            self._schedulers[key] = Scheduler(profile.threads)
        return self._schedulers[key]


def _downloading(profile: Profile, done: float) -> str:
    return (
        f"Answering with the small model while the {profile.label} one downloads "
        f"({profile.download_gb:g} GB, {int(10 * done) * 10}% done). To stay on small, "
        'set backbone = "small" under [engines.glba] in bot.toml.'
    )
