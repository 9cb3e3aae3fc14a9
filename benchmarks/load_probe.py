"""`sociolect run` with instruments, for `benchmarks.load`, which names the folder for their readings."""

import asyncio
import json
import os
import resource
import time
from array import array
from pathlib import Path

from sociolect.bot.chat.tally import Tally
from sociolect.bot.cli import main
from sociolect.bot.cogs import standalone

TICK = 0.01

started = time.monotonic()
lags, memory = array("f"), array("f")  # one for each tick, and one for each second
readings = Path(os.environ["READINGS"])
turns = (readings / "turns.jsonl").open("w", buffering=1)


async def watch() -> None:
    """Every tick that a stall overruns is counted, and not only the first."""
    while True:
        await asyncio.sleep(started + len(lags) * TICK - time.monotonic())
        while (late := time.monotonic() - started - len(lags) * TICK) >= 0:
            lags.append(late)
        while len(memory) <= time.monotonic() - started:
            memory.append(resident_megabytes())


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def counting(tally: Tally, server: str, fate: str, seconds: float | None = None, count=Tally.count) -> None:
    turns.write(json.dumps([time.monotonic(), server, fate, seconds]) + "\n")
    count(tally, server, fate, seconds)


async def watched(*arguments, run=standalone.run) -> None:
    watching = asyncio.create_task(watch())
    await run(*arguments)
    watching.cancel()
    loop = {"started": started, "tick": TICK, "lags": list(lags), "memory": list(memory)}
    (readings / "loop.json").write_text(json.dumps(loop))


if __name__ == "__main__":
    Tally.count, standalone.run = counting, watched
    main()
