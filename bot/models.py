"""The engines, and each server's loaded models."""

import asyncio
import logging
import time
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.archive import StoredArchive
from sociolect.bot.folders import Folders
from sociolect.bot.guard import Guard
from sociolect.bot.memory.recall import StoredMemory
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers, versions
from sociolect.bot.store.database import Database
from sociolect.bot.training.version_store import verify
from sociolect.engines import Encoder, Engine, Home, Model, SociolectError
from sociolect.engines.registry import engine_class
from sociolect.engines.text.retrieval import QueryEncoder

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 30 * 60
_LOAD_SECONDS = 3600  # a first load may download a backbone and train a starter on it


@dataclass(slots=True)
class _Held:
    loading: asyncio.Task[Model]
    revision: int
    last_used: float = 0.0

    @property
    def failed(self) -> bool:
        return self.loading.done() and (self.loading.cancelled() or self.loading.exception() is not None)

    async def release(self) -> None:
        self.loading.cancel()
        await asyncio.wait([self.loading])
        if not self.failed:
            await self.loading.result().close()


class Models:
    """Loads a model when it is first needed, and again when any process has changed what it knows.

    A load is a task of its own: it goes on if its caller stops waiting, and unloading never waits for it.
    """

    def __init__(self, settings: Settings, db: Database, encoder: Encoder | None, guard: Guard) -> None:
        self._settings = settings
        self._db = db
        self._encoder = encoder
        self._guard = guard
        self._queries = QueryEncoder(encoder) if encoder else None
        self._memories: dict[str, StoredMemory] = {}
        self._folders = Folders(settings.data_dir)
        self._engines: dict[str, Engine] = {}
        self._held: dict[tuple[str, str], _Held] = {}
        self._closed = False
        self._logged: set[str] = set()
        self.patient = True  # whether a load waits for the best model to download

    @property
    def loaded(self) -> int:
        return sum(self.is_loaded(*key) for key in self._held)

    def engine(self, name: str) -> Engine:
        if name not in self._engines:
            self._engines[name] = engine_class(name)(
                self._settings.engine_options(name), self._folders.shared(name)
            )
        return self._engines[name]

    async def disclosure(self, name: str) -> str:
        """Where the engine sends members' messages, if that is off this machine."""
        await asyncio.to_thread(engine_class, name)  # importing it would hold up the loop
        return self.engine(name).disclosure()

    def memory(self, server: str) -> StoredMemory:
        if server not in self._memories:
            use_logs = self._settings.training.use_discord_logs
            self._memories[server] = StoredMemory(self._db, server, use_logs, self._guard, self._queries)
        return self._memories[server]

    async def active_folder(self, server: str, engine: str) -> Path | None:
        version = await versions.active(self._db, server, engine)
        return self._folders.version(server, engine, version.number) if version else None

    def is_loaded(self, server: str, engine: str) -> bool:
        held = self._held.get((server, engine))
        return held is not None and held.loading.done() and not held.failed

    def notices(self, server: str | None = None) -> list[str]:
        """What the loaded models of one server, or of all, want their users to know."""
        loaded = (key for key in self._held if server in (None, key[0]) and self.is_loaded(*key))
        return sorted({self._held[key].loading.result().notice() for key in loaded} - {""})

    def log_notices(self) -> None:
        """Each once, until it changes."""
        notices = set(self.notices())
        for notice in sorted(notices - self._logged):
            logger.info("%s", notice)
        self._logged = notices

    async def get(self, server: str, engine: str) -> Model:
        while True:
            revision = await servers.revision(self._db, server)
            if self._closed:
                raise SociolectError("I'm shutting down. Try again once I'm back.")
            held = self._held.get((server, engine))
            if held is None or held.failed or held.revision != revision:
                loading = asyncio.create_task(self._load(server, engine, held), name="sociolect: loading")
                held = self._held[server, engine] = _Held(loading, revision)
            held.last_used = time.monotonic()
            if not held.loading.done():
                await asyncio.wait([held.loading])
                self.log_notices()
            if not held.loading.cancelled():  # else it was out of date before it was ready
                return held.loading.result()

    async def unload(self, server: str) -> None:
        for key in [key for key in self._held if key[0] == server]:
            await self._unload(key)

    async def unload_unused(self) -> None:
        """Free the models that are idle or out of date, and forget those that failed to load."""
        for key, held in list(self._held.items()):
            outdated = held.revision != await servers.revision(self._db, key[0])
            idle = held.loading.done() and time.monotonic() - held.last_used > _IDLE_SECONDS
            if (outdated or idle or held.failed) and self._held.get(key) is held:
                await self._unload(key)

    async def close(self) -> None:
        self._closed = True
        for key in list(self._held):
            await self._unload(key)
        for engine in self._engines.values():
            await engine.close()
        for memory in self._memories.values():
            await memory.close()

    async def _load(self, server: str, engine: str, outdated: _Held | None) -> Model:
        if outdated:
            await outdated.release()
        if engine not in self._engines:
            await asyncio.to_thread(engine_class, engine)  # importing it would hold up the loop
        if version := await self.active_folder(server, engine):
            await asyncio.to_thread(verify, version)
        home = Home(
            version=version,
            cache=self._folders.cache(server, engine),
            archive=StoredArchive(self._db, server, self._settings.training.use_discord_logs, self._guard),
            memory=self.memory(server),
            encoder=self._encoder,
            patient=self.patient,
        )
        async with asyncio.timeout(_LOAD_SECONDS):
            return await self.engine(engine).load(home)

    async def _unload(self, key: tuple[str, str]) -> None:
        if held := self._held.pop(key, None):
            await held.release()
