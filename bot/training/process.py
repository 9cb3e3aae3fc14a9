"""Runs the training process, so that training neither holds up replies nor takes the bot down with it."""

import asyncio
import logging
import os
import sys
from contextlib import suppress

from sociolect.bot.training.protocol import Order, Update
from sociolect.engines import Progress, SociolectError, TooLittleData, TrainingReport

logger = logging.getLogger(__name__)

# OpenMP's idle threads spin for long by default, which all but stops the work when a core is busy.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "2000"}

_LOWEST_PRIORITY = 19
_MAX_LINE = 2**22
# An engine keeps to its budget, but a first download or a busy machine can push it well over.
_OVERTIME = 30 * 60


async def train_in_subprocess(order: Order, progress: Progress, *, yields: bool) -> TrainingReport:
    # Two processes that each spread over all the cores run far slower than one after the other.
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 2) // 2))} if yields else {}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "sociolect.bot.training.worker"),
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
        async with asyncio.timeout(2 * order.seconds + _OVERTIME):
            async for line in process.stdout:
                if line.endswith(b"\n") and (report := _follow(Update.model_validate_json(line), progress)):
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


def _follow(update: Update, progress: Progress) -> TrainingReport | None:
    if update.error is not None:
        raise (TooLittleData if update.too_little_data else SociolectError)(update.error)
    if update.log:
        logger.log(update.log[0], "%s", update.log[1])
    elif update.stage:
        progress(update.stage, update.done)
    return update.report
