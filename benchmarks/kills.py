"""Kills the bot and the terminal commands mid-work, and checks what is left each time.

python -m benchmarks.kills [--kills 100] [--first-seed 0]
"""

import argparse
import asyncio
import sys
import tempfile
import traceback
from pathlib import Path

from tests.crashing.kills import PHASES, Killer


async def count_failures(folder: Path, kills: int, first_seed: int) -> int:
    killer, failures = Killer(folder), 0
    for number in range(kills):
        phase, seed = PHASES[number % len(PHASES)], first_seed + number // len(PHASES)
        try:
            print(f"{phase:<10}{seed:>3}  ok  {(await killer.kill(phase, seed))[:80]}", flush=True)
        except Exception:
            failures += 1
            print(f"{phase:<10}{seed:>3}  FAILED\n{traceback.format_exc()}", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        failures = asyncio.run(count_failures(Path(folder), options.kills, options.first_seed))
    print(f"{options.kills - failures} of {options.kills} kills lost nothing.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
