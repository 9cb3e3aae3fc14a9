"""Runs training jobs, one at a time across servers and processes, and switches to what is better."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from filelock import AsyncFileLock, Timeout

from sociolect.bot.archive import StoredArchive
from sociolect.bot.folders import Folders, erase
from sociolect.bot.guard import Guard
from sociolect.bot.memory.indexing import build_index
from sociolect.bot.settings import Settings
from sociolect.bot.store import versions
from sociolect.bot.store.database import Database, StorageError
from sociolect.bot.store.versions import Version
from sociolect.bot.training.job import Job, Outcome, Sample, Summary
from sociolect.bot.training.version_store import VersionStore
from sociolect.bot.training.worker import Order, train_in_subprocess
from sociolect.bot.transcripts.building import left_out
from sociolect.engines import Encoder, Reply, SociolectError, TooLittleData, TrainingReport, Turn
from sociolect.engines.logs import get_logger
from sociolect.engines.registry import engine_class

logger = get_logger(__name__)

_UNCHANGED = "The model is as it was."
_INDEXING_SHARE = 1 / 3  # of one engine's time, at most


class Trainer:
    def __init__(
        self, settings: Settings, db: Database, guard: Guard, encoder: Encoder | None, *, yields: bool
    ) -> None:
        """`yields` makes training give way to replies, at the cost of learning less in its time."""
        self._settings = settings
        self._db = db
        self._guard = guard
        self._encoder = encoder
        self._yields = yields
        self._folders = Folders(settings.data_dir)
        self._queue = asyncio.Lock()
        self._jobs: dict[str, Job] = {}
        self._closing = False
        self.version_store = VersionStore(db, self._folders, settings.training.keep_versions)

    def latest(self, server: str) -> Job | None:
        """This process's last job for the server, ended or not."""
        return self._jobs.get(server)

    def is_training(self, server: str) -> bool:
        return server in self._jobs and not self._jobs[server].ended

    def start(
        self,
        server: str,
        engines: Sequence[str],
        *,
        minutes: float | None = None,
        backbone: str | None = None,
        fresh: bool = False,
        admin: str | None = None,
        channel: str | None = None,
    ) -> Job:
        if self.is_training(server):
            raise SociolectError(f"This server has a job already. {self._jobs[server].status()}")
        job = Job(server, tuple(engines), 60 * (minutes or self._settings.training.minutes), backbone, fresh)
        job.task = asyncio.create_task(self._run(job, admin, channel), name="sociolect: training")
        self._jobs[server] = job
        return job

    async def cancel(self, server: str, why: str = "Training was cancelled.") -> bool:
        job = self._jobs.get(server)
        if job is None or job.task is None or job.ended:
            return False
        job.notes.append(why)
        job.task.cancel()
        await job.wait()
        return True

    def include(self, server: str, engines: Sequence[str]) -> Job:
        """Have these engines trained: by the job under way, or else by a new one."""
        if not self.is_training(server):
            return self.start(server, engines)
        job = self._jobs[server]
        job.engines = tuple(dict.fromkeys((*job.engines, *engines)))
        return job

    async def show(self, server: str, summary: Summary, channel: str = "") -> str:
        """The summary as text, with those of its samples' prompts that may be quoted in this channel now."""
        archive = StoredArchive(self._db, server, self._settings.training.use_discord_logs, self._guard)
        keyed = [sample for sample in summary.samples if sample.key is not None]
        quotable = await archive.quotable({sample.key or 0 for sample in keyed}, channel)
        prompts = {}
        for sample in keyed:
            prompt = quotable.get(sample.key or 0)
            if prompt and await self._guard.choose(Reply(sample.reply), [Turn("", prompt)]):
                prompts[sample] = prompt
        return summary.text(prompts)

    @asynccontextmanager
    async def starting_over(self, server: str) -> AsyncIterator[None]:
        """Drop what the server's job has read, samples included. One under way begins again afterwards."""
        job = self._jobs.get(server)
        if (
            job
            and not job.ended
            and (job.attempt is None or not job.attempt.done() or job.attempt.cancelled())
        ):
            async with job.paused:
                if job.attempt and job.attempt.cancel():
                    await asyncio.wait([job.attempt])
                job.outcomes.clear()
                yield
            return
        if job:
            await job.wait()
            self._jobs.pop(server, None)
        yield

    async def sweep(self) -> None:
        """Delete what a killed job left. If another job is under way, it has done so itself."""
        if self._queue.locked():
            return
        with suppress(Timeout):
            async with self._queue, AsyncFileLock(self._folders.training_lock, timeout=0, mode=0o600):
                await self.version_store.sweep()

    async def close(self) -> None:
        self._closing = True
        for server in list(self._jobs):
            await self.cancel(server)

    async def _run(self, job: Job, admin: str | None, channel: str | None) -> None:
        try:
            job.record = await versions.begin_job(self._db, job.server, admin, channel, time.time())
            if note := await left_out(self._db, job.server, self._settings.training.use_discord_logs):
                job.notes.append(note)
            async with self._queue, AsyncFileLock(self._folders.training_lock, mode=0o600):
                use_logs = self._settings.training.use_discord_logs
                job.last_key = await versions.begin_reading(self._db, job.server, use_logs)
                await self._train_to_the_end(job)
        except StorageError as error:
            job.notes.append(f"Training failed. {error}")
        except Exception:
            logger.exception("Training failed for server %s", job.server)
            job.notes.append("Training failed. The operator's log says why.")
        finally:
            if job.record and not self._closing:  # otherwise the next start reports it lost
                with suppress(StorageError):  # the disk is full, and the admin must still hear
                    await versions.end_job(self._db, job.record, job.result.stored())

    async def _train_to_the_end(self, job: Job) -> None:
        while len(job.outcomes) < len(job.engines):
            async with job.paused:
                job.attempt = asyncio.create_task(self._train_each(job), name="sociolect: training")
            try:
                await job.attempt
            except asyncio.CancelledError:
                if job.task and job.task.cancelling():  # the whole job, and not just this attempt
                    raise

    async def _train_each(self, job: Job) -> None:
        seconds = job.seconds - await self._index(job)
        while len(job.outcomes) < len(job.engines):
            job.set_clock(None)
            job.advance("Starting", 0.0)
            job.outcomes.append(await self._attempt(job, job.engines[len(job.outcomes)], seconds))
            seconds = job.seconds

    async def _index(self, job: Job) -> float:
        """Bring the server's memory up to date, whichever engines follow. Returns the seconds taken."""
        started, allowed = time.monotonic(), _INDEXING_SHARE * job.seconds
        job.set_clock(None)
        job.memory_notes = await build_index(
            self._db, self._settings, job.server, self._encoder, allowed, job.advance
        )
        return min(time.monotonic() - started, allowed)  # any more was the encoder's download

    async def _attempt(self, job: Job, engine: str, seconds: float) -> Outcome:
        if not (await asyncio.to_thread(engine_class, engine)).trains:
            return Outcome(engine, "It needs no training.")
        withdrawals = await versions.withdrawals(self._db, job.server)
        try:
            await self.version_store.sweep()
            return await self._train(job, engine, seconds, withdrawals)
        except SociolectError as error:
            return Outcome(engine, f"{error} {_UNCHANGED}", failed=True)
        except OSError as error:
            logger.error("A new %s version for server %s could not be saved: %s", engine, job.server, error)
            return Outcome(
                engine, f"The new version could not be saved; is the disk full? {_UNCHANGED}", failed=True
            )
        finally:
            await asyncio.to_thread(erase, self._folders.unfinished(job.server))
            if withdrawals != await versions.withdrawals(self._db, job.server):
                await asyncio.to_thread(erase, self._folders.caches(job.server))

    async def _train(self, job: Job, engine: str, seconds: float, withdrawals: int) -> Outcome:
        server, output = job.server, self._folders.unfinished(job.server)
        active = await versions.active(self._db, server, engine)
        replacing = active is not None and not await self.version_store.is_sound(active)  # anything is better
        version = Version(
            server,
            engine,
            await self.version_store.next_number(server, engine),
            job=job.record,
            backbone=job.backbone or (active.backbone if active else None),
            last_key=job.last_key,
            used_logs=self._settings.training.use_discord_logs,
        )
        order = Order(
            settings=self._settings,
            server=server,
            engine=engine,
            output=output,
            current=self._folders.version(server, engine, active.number)
            if active and not replacing
            else None,
            backbone=version.backbone,
            seconds=seconds,
            fresh=job.fresh,
            last_key=job.last_key,
        )
        await asyncio.to_thread(output.mkdir, mode=0o700, parents=True)
        try:
            report = await train_in_subprocess(order, job, yields=self._yields)
        except TooLittleData:
            if not replacing:
                raise
            await versions.switch(self._db, server, engine, None)
            await self.version_store.prune(server, engine)
            return Outcome(engine, "Too little is left to train on, so the starter answers again.")
        figures = replace(report, samples=(), prompt_keys=())
        if not (report.better or replacing):
            return Outcome(engine, f"The new version was no better, so it was dropped. {_UNCHANGED}", figures)
        samples = await self._fit_samples(report)
        await self.version_store.publish(version, output, withdrawals)
        return Outcome(engine, f"Switched to version {version.number}.", figures, samples)

    async def _fit_samples(self, report: TrainingReport) -> list[Sample]:
        """Those that the guard would let the bot post."""
        samples = []
        keys = dict(enumerate(report.prompt_keys))
        for position, (prompt, group, reply) in enumerate(report.samples):
            key = keys.get(position)
            if not any(await self._guard.screen([prompt, reply] if prompt else [reply])):
                samples.append(Sample(group, reply, key, prompt if key is None else ""))
        return samples
