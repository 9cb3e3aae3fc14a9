"""The training process, and the bot's end of it. There, training can't hold up replies or crash the bot.

The bot writes one `Order` to the process's stdin, and reads an `Update` from each line of its stdout.
"""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from sociolect.bot.folders import Folders
from sociolect.bot.guard import screen
from sociolect.bot.settings import Settings
from sociolect.bot.store.database import Database
from sociolect.bot.training.job import Job
from sociolect.bot.transcripts.building import read_transcripts, without
from sociolect.engines import SociolectError, TooLittleData, TrainingJob, TrainingReport, Transcript
from sociolect.engines.logs import report_crash
from sociolect.engines.registry import engine_class
from sociolect.engines.text import encoder

logger = logging.getLogger(__name__)

# OpenMP's idle threads spin for long by default, which all but stops the work when a core is busy.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "2000"}

_LOWEST_PRIORITY = 19
_MAX_LINE = 2**22
_OVERTIME = 30 * 60  # a busy machine can push an engine well over its budget; a download may pause this long
_SCREENING_SHARE = 0.1  # of the time, at most
_LINES_A_SECOND, _FEWEST_LINES = 1000, 2000  # judged by their words, which takes about half of that share


class Order(BaseModel):
    settings: Settings
    server: str
    engine: str
    output: Path
    current: Path | None
    backbone: str | None
    seconds: float
    fresh: bool = False
    last_key: int | None = None  # of the newest message to read


class Update(BaseModel):
    """Progress, a line for the operator's log, or the end: a report or an error."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    stage: str = ""
    done: float = 0.0
    seconds_left: float | None = None  # sent once, when the downloads are over and time starts to count
    flagged: int = 0
    log: tuple[int, str] | None = None
    report: TrainingReport | None = None
    error: str | None = None
    too_little_data: bool = False


async def train_in_subprocess(order: Order, job: Job, *, yields: bool) -> TrainingReport:
    # Two processes that each spread over all the cores run far slower than one after the other.
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 2) // 2))} if yields else {}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=BRIEF_SPINNING | os.environ | threads | {"PYTHONUTF8": "1"},
        limit=_MAX_LINE,
        process_group=0,  # Ctrl-C is for the parent, which then ends it
    )
    assert process.stdin and process.stdout
    try:
        if yields:  # from here, as the worker's imports would otherwise compete with replies
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
        process.stdin.write(order.model_dump_json().encode() + b"\n")
        if report := await _follow(process.stdout, job, 2 * order.seconds + _OVERTIME):
            return report
        code = await process.wait()
        how = f"was killed (signal {-code}), perhaps for lack of memory" if code < 0 else "crashed"
        raise SociolectError(f"Training {how}. The operator's log may say more.")
    except TimeoutError:
        raise SociolectError("Training ran far over its time, and was stopped.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
        process.stdin.close()


async def _follow(updates: asyncio.StreamReader, job: Job, limit: float) -> TrainingReport | None:
    async with asyncio.timeout(limit) as timeout:
        while (line := await updates.readline()).endswith(b"\n"):
            update = Update.model_validate_json(line)
            if job.clock is None:  # a download may take as long as it likes, provided that it moves
                timeout.reschedule(asyncio.get_running_loop().time() + limit)
            if update.error is not None:
                raise (TooLittleData if update.too_little_data else SociolectError)(update.error)
            if update.report:
                return update.report
            if update.log:
                logger.log(update.log[0], "%s", update.log[1])
            if update.stage:
                job.advance(update.stage, update.done)
            if update.seconds_left is not None:
                job.set_clock(update.seconds_left)
            job.flagged = max(job.flagged, update.flagged)
    return None


class _Relay(logging.Handler):
    def __init__(self, send: Callable[[Update], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Update(log=(record.levelno, self.format(record))))


def main() -> None:
    sys.excepthook = report_crash
    order = Order.model_validate_json(sys.stdin.readline())
    updates = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print must not read as an update
    os.umask(0o077)
    threading.Thread(target=_die_with_parent, daemon=True).start()

    def send(update: Update) -> None:
        updates.write(update.model_dump_json() + "\n")  # in one piece, as a download's thread sends too
        updates.flush()

    logging.getLogger("sociolect").addHandler(_Relay(send))
    logging.getLogger("sociolect").setLevel(logging.INFO)
    try:
        send(Update(report=_train(order, send)))
    except SociolectError as error:
        send(Update(error=str(error), too_little_data=isinstance(error, TooLittleData)))
    except OSError as error:
        send(Update(error=f"The new version could not be written: {error.strerror or error}."))


def _die_with_parent() -> None:
    """The parent holds stdin open for as long as it lives, however it ends."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(1)


def _train(order: Order, send: Callable[[Update], None]) -> TrainingReport:
    def progress(stage: str, done: float) -> None:
        send(Update(stage=stage, done=done))

    started, settings, folders = time.monotonic(), order.settings, Folders(order.settings.data_dir)
    progress("Reading messages", 0.0)
    transcripts = asyncio.run(_read(order))
    if not transcripts:  # before anything is downloaded for them
        raise TooLittleData("There are no messages to learn from. Import a chat first.")
    seconds_left = order.seconds - (time.monotonic() - started)

    engine = engine_class(order.engine)(settings.engine_options(order.engine), folders.shared(order.engine))
    engine.prepare(order.backbone, order.current, progress)
    deadline = time.monotonic() + seconds_left
    send(Update(stage="Screening messages", seconds_left=seconds_left))
    if settings.guard.enabled:
        transcripts, flagged = _screened(transcripts, settings, _SCREENING_SHARE * order.seconds)
        send(Update(flagged=flagged))
    return engine.train(
        TrainingJob(
            transcripts,
            output=order.output,
            current=order.current,
            cache=folders.cache(order.server, order.engine),
            seconds=max(deadline - time.monotonic(), 1.0),
            progress=progress,
            backbone=order.backbone,
            fresh=order.fresh,
        )
    )


async def _read(order: Order) -> list[Transcript]:
    db = await Database.open(Folders(order.settings.data_dir).database)
    try:
        return await read_transcripts(
            db, order.server, order.settings.training.use_discord_logs, order.last_key
        )
    finally:
        await db.close()


def _screened(
    transcripts: list[Transcript], settings: Settings, seconds: float
) -> tuple[list[Transcript], int]:
    """Without what the guard flags in that time, and how many messages that is."""
    texts = {said.keys: said.text for transcript in transcripts for said in transcript.utterances}
    newest_first = sorted(texts, reverse=True)  # engines prefer those, where they can't read everything
    del newest_first[max(int(seconds * _LINES_A_SECOND), _FEWEST_LINES) :]
    reader = encoder.load(download=False) if settings.encoder.enabled else None
    verdicts = screen([texts[keys] for keys in newest_first], reader, seconds / 2)
    flagged = {keys for keys, harmful in zip(newest_first, verdicts, strict=True) if harmful}
    if len(flagged) == len(texts):
        raise TooLittleData("The guard flagged every message, so there are none to learn from.")
    return list(without(transcripts, flagged)), sum(map(len, flagged))


if __name__ == "__main__":
    main()
