"""The thread on which every server's LSTM is loaded and answers. It keeps none of them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from sociolect.engines.conversation import Reply
from sociolect.engines.glba.request import Request

if TYPE_CHECKING:
    from sociolect.engines.glba.backbones.language_model import LanguageModel
    from sociolect.engines.glba.model.version import LoadedVersions


class LstmWorker:
    """Servers share no weights, so there is no pass to share, and replies simply take turns."""

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None

    async def load(self, preset: str, version: Path) -> "tuple[LanguageModel, LoadedVersions]":
        def load() -> "tuple[LanguageModel, LoadedVersions]":
            from sociolect.engines.glba.speaker import load_lstm

            return load_lstm(preset, version)

        return await asyncio.wrap_future(self._thread().submit(load))

    async def answer(self, lm: "LanguageModel", versions: "LoadedVersions", request: Request) -> Reply:
        from sociolect.engines.glba.generation.generate import compose  # `load` has imported it

        [reply] = await asyncio.wrap_future(self._thread().submit(lm.run, [compose(lm, versions, request)]))
        return reply

    async def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            await asyncio.to_thread(executor.shutdown)

    def _thread(self) -> ThreadPoolExecutor:
        self._executor = self._executor or ThreadPoolExecutor(1, "sociolect-lstm", _use_one_core)
        return self._executor


def _use_one_core() -> None:
    """A step is too small to share out. OpenMP keeps its count for each thread, so others are unaffected."""
    import torch
    from threadpoolctl import threadpool_limits

    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo the limit
    threadpool_limits(1, "openmp")
