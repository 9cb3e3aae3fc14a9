"""The thread that owns one backbone. Replies asked for at the same time share each pass over its weights."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from sociolect.engines.errors import SociolectError

if TYPE_CHECKING:
    from sociolect.engines.glba.backbones.language_model import Task
    from sociolect.engines.glba.speaker import Speaker

T = TypeVar("T")
Job = tuple[Callable[["Speaker"], "Task[Any]"], Future[Any]]

_TOGETHER = 8
_PATIENCE_SECONDS = 15


class Worker:
    def __init__(self, backbone: str, folder: Path) -> None:
        self._backbone, self._folder = backbone, folder
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._closing = threading.Event()
        self._waiting: set[Future[Any]] = set()
        # A daemon, because a download cannot be interrupted and must not keep the process alive.
        self._thread = threading.Thread(target=self._serve, name="sociolect-glba", daemon=True)
        self._thread.start()

    @property
    def crowd(self) -> int:
        """How many callers are waiting; for a task to ask, so at least one."""
        return max(len(self._waiting), 1)

    async def do(self, start: Callable[["Speaker"], "Task[T]"]) -> T:
        """Cancelling the caller abandons the task at its next token."""
        self._stop_if_closing()
        future: Future[T] = Future()
        self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        self._jobs.put((start, future))
        return await asyncio.wrap_future(future)

    async def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join, _PATIENCE_SECONDS)

    def _serve(self) -> None:
        speaker: Speaker | None = None
        active: dict[Task[Any], Future[Any]] = {}
        while True:
            while not active or (len(active) < _TOGETHER and not self._jobs.empty()):
                if (job := self._jobs.get()) is None:
                    for future in active.values():
                        _settle(future.set_exception, _closed())
                    return
                start, future = job
                try:
                    self._stop_if_closing()
                    speaker = speaker or self._load()
                    active[start(speaker)] = future
                except Exception as error:  # the caller's to handle
                    _settle(future.set_exception, error)
                active = _unfinished(active)
            if speaker:
                _step(speaker, active)
            active = _unfinished(active)

    def _load(self) -> "Speaker":
        from sociolect.engines.glba.speaker import Speaker  # the first import of torch

        return Speaker(self._backbone, self._folder, lambda _stage, _done: self._stop_if_closing())

    def _stop_if_closing(self) -> None:
        if self._closing.is_set():
            raise _closed()


def _step(speaker: "Speaker", active: "dict[Task[Any], Future[Any]]") -> None:
    try:
        with speaker.throttle.watching():
            read = speaker.lm.read_for(list(active))
    except Exception as error:
        for future in active.values():
            _settle(future.set_exception, error)
        return
    for (task, future), pasts in zip(active.items(), read, strict=True):
        try:
            task.advance(pasts)
        except Exception as error:  # one channel's failure is not another's
            _settle(future.set_exception, error)


def _unfinished(active: "dict[Task[Any], Future[Any]]") -> "dict[Task[Any], Future[Any]]":
    for task, future in active.items():
        if not task.wants:
            _settle(future.set_result, task.result)
    return {task: future for task, future in active.items() if not future.done()}


def _settle(setter: Callable[[T], None], outcome: T) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        setter(outcome)


def _closed() -> SociolectError:
    return SociolectError("The GLBA engine is shutting down. Try again once the bot is back.")
