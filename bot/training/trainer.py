"""Runs training jobs, one at a time across servers and processes, and switches to what is better."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from filelock import AsyncFileLock, Timeout

from sociolect.bot.folders import Folders, erase
from sociolect.bot.settings import Settings
from sociolect.bot.store import versions
from sociolect.bot.store.database import Database, StorageError
from sociolect.bot.store.versions import Version
from sociolect.bot.training.job import Job, Outcome
from sociolect.bot.training.process import train_in_subprocess
from sociolect.bot.training.protocol import Order
from sociolect.bot.training.version_store import VersionStore
from sociolect.bot.transcripts.building import left_out
from sociolect.engines import SociolectError, TooLittleData
from sociolect.engines.logs import get_logger

logger = get_logger(__name__)

_UNCHANGED = "The model is as it was."


class Trainer:
    def __init__(self, settings: Settings, db: Database, *, yields: bool) -> None:
        """`yields` makes training give way to replies, at the cost of learning less in its time."""
        self._settings = settings
        self._db = db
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
                    await versions.end_job(self._db, job.record, job.summary(samples=False))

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
        while len(job.outcomes) < len(job.engines):
            job.started = time.monotonic()
            job.advance("Starting", 0.0)
            job.outcomes.append(await self._attempt(job, job.engines[len(job.outcomes)]))

    async def _attempt(self, job: Job, engine: str) -> Outcome:
        withdrawals = await versions.withdrawals(self._db, job.server)
        try:
            await self.version_store.sweep()
            return await self._train(job, engine, withdrawals)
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

    async def _train(self, job: Job, engine: str, withdrawals: int) -> Outcome:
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
            seconds=job.seconds,
            fresh=job.fresh,
            last_key=job.last_key,
        )
        await asyncio.to_thread(output.mkdir, mode=0o700, parents=True)
        try:
            report = await train_in_subprocess(order, job.advance, yields=self._yields)
        except TooLittleData:
            if not replacing:
                raise
            await versions.switch(self._db, server, engine, None)
            await self.version_store.prune(server, engine)
            return Outcome(engine, "Too little is left to train on, so the starter answers again.")
        if not (report.better or replacing):
            return Outcome(engine, f"The new version was no better, so it was dropped. {_UNCHANGED}", report)
        await self.version_store.publish(version, output, withdrawals)
        return Outcome(engine, f"Switched to version {version.number}.", report)
