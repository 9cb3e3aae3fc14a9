"""The engines, and each server's loaded models."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.archive import StoredArchive
from sociolect.bot.folders import Folders
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers, versions
from sociolect.bot.store.database import Database
from sociolect.engines import Engine, Home, Model
from sociolect.engines.registry import engine_class

_IDLE_SECONDS = 30 * 60


@dataclass(slots=True)
class _Loaded:
    model: Model
    revision: int
    last_used: float = 0.0


class Models:
    """Loads a model when it is first needed, and again when any process has changed what it knows."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._settings = settings
        self._db = db
        self._folders = Folders(settings.data_dir)
        self._engines: dict[str, Engine] = {}
        self._loaded: dict[tuple[str, str], _Loaded] = {}
        self._loading: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def engine(self, name: str) -> Engine:
        if name not in self._engines:
            self._engines[name] = engine_class(name)(
                self._settings.engine_options(name), self._folders.shared(name)
            )
        return self._engines[name]

    async def active_folder(self, server: str, engine: str) -> Path | None:
        version = await versions.active(self._db, server, engine)
        return self._folders.version(server, engine, version.number) if version else None

    def is_loaded(self, server: str, engine: str) -> bool:
        return (server, engine) in self._loaded

    async def get(self, server: str, engine: str) -> Model:
        key = server, engine
        async with self._loading[key]:
            revision = await servers.revision(self._db, server)
            if key in self._loaded and self._loaded[key].revision != revision:
                await self._loaded.pop(key).model.close()
            if key not in self._loaded:
                home = Home(
                    version=await self.active_folder(server, engine),
                    cache=self._folders.cache(server, engine),
                    archive=StoredArchive(self._db, server, self._settings.training.use_discord_logs),
                )
                self._loaded[key] = _Loaded(await self.engine(engine).load(home), revision)
            self._loaded[key].last_used = time.monotonic()
            return self._loaded[key].model

    async def unload(self, server: str) -> None:
        for key in [key for key in self._loading if key[0] == server]:
            await self._unload(key)

    async def unload_unused(self) -> None:
        """Free the models that are idle or out of date."""
        for key, loaded in list(self._loaded.items()):
            idle = time.monotonic() - loaded.last_used > _IDLE_SECONDS
            if idle or loaded.revision != await servers.revision(self._db, key[0]):
                await self._unload(key)

    async def close(self) -> None:
        for key in list(self._loading):
            await self._unload(key)
        for engine in self._engines.values():
            await engine.close()

    async def _unload(self, key: tuple[str, str]) -> None:
        async with self._loading[key]:
            if loaded := self._loaded.pop(key, None):
                await loaded.model.close()
