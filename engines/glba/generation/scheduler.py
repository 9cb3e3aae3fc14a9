"""The thread that runs one backbone. Replies asked for at the same time share each pass over its weights."""

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from sociolect.engines.errors import SociolectError

if TYPE_CHECKING:
    from sociolect.engines.glba.backbones.language_model import Task
    from sociolect.engines.glba.generation.throttle import Throttle

T = TypeVar("T")

_TOGETHER = 8
_PASS_TOKENS = 128  # once a pass has this many, no more jobs join it
_LEAD_SECONDS = 4.0  # of use, beyond which a client waits for those who have had less
_HALF_LIFE = 30.0
_QUIET_SECONDS = 0.2  # with no new line in any channel, before the CPU counts as idle
_MOST_IDLE_JOBS = 12
_PATIENCE_SECONDS = 15


@dataclass(eq=False)
class Client:
    """One server, and how much of the thread's time it has had lately."""

    _seconds: float = 0.0
    _at: float = 0.0

    def use(self, seconds: float = 0.0) -> float:
        now = monotonic()
        self._seconds = self._seconds * math.exp2((self._at - now) / _HALF_LIFE) + seconds
        self._at = now
        return self._seconds


@dataclass(eq=False)
class _Job:
    start: Callable[[], Any]  # a plain call, or with a client, the making of a task
    client: Client | None = None
    task: "Task[Any] | None" = None
    future: Future[Any] = field(default_factory=Future)


class Scheduler:
    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._changed = threading.Condition()
        self._jobs: list[_Job] = []
        self._idle_jobs: dict[object, _Job] = {}
        self._quiet_at = 0.0
        self._closing = False
        # A daemon, because a download cannot be interrupted and must not keep the process alive.
        self._thread = threading.Thread(target=self._serve, name="sociolect-glba", daemon=True)
        self._thread.start()

    @property
    def crowd(self) -> int:
        """How many callers are waiting; for a task to ask, so at least one."""
        return max(len(self._jobs), 1)

    async def call(self, function: Callable[[], T]) -> T:
        result: T = await self._submit(_Job(function))
        return result

    async def run(self, start: "Callable[[], Task[T]]", client: Client) -> T:
        """Cancelling the caller abandons the task at its next token."""
        result: T = await self._submit(_Job(start, client))
        return result

    def when_idle(self, key: object, start: "Callable[[], Task[Any]]") -> None:
        """Replace this key's idle job. One may never be run, and gives way to any other after a pass."""
        with self._changed:
            self._idle_jobs.pop(key, None)
            self._idle_jobs[key] = _Job(start, Client())
            self._quiet_at = monotonic() + _QUIET_SECONDS
            if len(self._idle_jobs) > _MOST_IDLE_JOBS:
                del self._idle_jobs[next(iter(self._idle_jobs))]
            self._changed.notify()

    def stop_if_closing(self, *_progress: object) -> None:
        """For a long call to give as its progress callback."""
        if self._closing:
            raise _closed()

    async def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        await asyncio.to_thread(self._thread.join, _PATIENCE_SECONDS)

    def _submit(self, job: _Job) -> "asyncio.Future[Any]":
        with self._changed:
            self.stop_if_closing()
            self._jobs.append(job)
            self._changed.notify()
        return asyncio.wrap_future(job.future)

    def _serve(self) -> None:
        while not self._closing:
            self._advance(self._next())
        with self._changed:
            for job in self._jobs:
                _settle(job.future.set_exception, _closed())
            self._jobs, self._idle_jobs = [], {}

    def _next(self) -> list[_Job]:
        """The jobs for the next pass, or none after a wait."""
        with self._changed:
            self._jobs = [job for job in self._jobs if not job.future.done()]
            self._idle_jobs = {key: job for key, job in self._idle_jobs.items() if not job.future.done()}
            if self._jobs:
                used = [job.client.use() if job.client else 0.0 for job in self._jobs]
                most = min(used) + _LEAD_SECONDS
                return [job for job, its in zip(self._jobs, used, strict=True) if its <= most][:_TOGETHER]
            if self._idle_jobs and monotonic() >= self._quiet_at:
                return list(self._idle_jobs.values())[-1:]
            if not self._closing:
                self._changed.wait(_QUIET_SECONDS if self._idle_jobs else None)
            return []

    def _advance(self, jobs: list[_Job]) -> None:
        batch: dict[Task[Any], _Job] = {}
        for job in jobs:
            task = job.task or self._start(job)
            tokens = sum(len(tokens) for it in batch for _, tokens in it.wants)
            if task and task.wants and tokens < _PASS_TOKENS and task.lm is next(iter(batch), task).lm:
                batch[task] = job
        if batch:
            self._read(batch)

    def _start(self, job: _Job) -> "Task[Any] | None":
        try:
            made = job.start()
        except Exception as error:  # the caller's to handle
            _settle(job.future.set_exception, error)
            return None
        if job.client and made.wants:
            job.task = made
        else:
            _settle(job.future.set_result, made.result if job.client else made)
        return job.task

    def _read(self, batch: "dict[Task[Any], _Job]") -> None:
        started, tasks = monotonic(), list(batch)
        try:
            with self._throttle.watching():
                read = tasks[0].lm.read_for(tasks)
        except Exception as error:
            for job in batch.values():
                _settle(job.future.set_exception, error)
            return
        for (task, job), pasts in zip(batch.items(), read, strict=True):
            try:
                task.advance(pasts)
            except Exception as error:  # one channel's failure is not another's
                _settle(job.future.set_exception, error)
                continue
            if not task.wants:
                _settle(job.future.set_result, task.result)
        for client in {job.client for job in batch.values() if job.client}:
            client.use(monotonic() - started)

    @cached_property
    def _throttle(self) -> "Throttle":
        from sociolect.engines.glba.generation.throttle import Throttle  # it needs torch

        return Throttle(self._threads)


def _settle(setter: Callable[[T], None], outcome: T) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        setter(outcome)


def _closed() -> SociolectError:
    return SociolectError("The GLBA engine is shutting down. Try again once the bot is back.")
