"""The training process: reads an order from stdin, trains one engine, and writes updates to stdout."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from sociolect.bot.folders import Folders
from sociolect.bot.store.database import Database
from sociolect.bot.training.protocol import Order, Update
from sociolect.bot.transcripts.building import read_transcripts
from sociolect.engines import SociolectError, TooLittleData, TrainingJob, TrainingReport, Transcript
from sociolect.engines.logs import report_crash
from sociolect.engines.registry import engine_class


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
        print(update.model_dump_json(), file=updates, flush=True)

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
    started = time.monotonic()
    folders = Folders(order.settings.data_dir)
    send(Update(stage="Reading messages"))
    transcripts = asyncio.run(_read(order))
    if not transcripts:
        raise TooLittleData("There are no messages to learn from. Import a chat first.")
    engine = engine_class(order.engine)(
        order.settings.engine_options(order.engine), folders.shared(order.engine)
    )
    return engine.train(
        TrainingJob(
            transcripts,
            output=order.output,
            current=order.current,
            cache=folders.cache(order.server, order.engine),
            seconds=max(order.seconds - (time.monotonic() - started), 1.0),
            progress=lambda stage, done: send(Update(stage=stage, done=done)),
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


if __name__ == "__main__":
    main()
