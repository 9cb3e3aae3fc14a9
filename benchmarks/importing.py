"""Times `sociolect import` on a made-up chat in each format, beside a bare insert of the same messages.

python -m benchmarks.importing [--messages 1000000] [FORMAT...]
"""

import argparse
import asyncio
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.import_exports import WRITERS, chat
from sociolect.bot.folders import Folders
from sociolect.bot.store.database import Database


class Run(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    locked: float  # the longest that another writer had to wait, in seconds


async def create(data: Path) -> Path:
    db = await Database.open(Folders(data).database)
    await db.close()
    return db.path


def bare_insert(count: int) -> float:
    """The peer: rows that need no parsing or checking, put straight into the same table."""
    with (
        tempfile.TemporaryDirectory() as data,
        closing(sqlite3.connect(asyncio.run(create(Path(data))))) as db,
    ):
        db.execute("CREATE TEMP TABLE ready (id, name, text, time, instant)")
        rows = (
            (line.number, line.name, line.text, str(line.when), line.when.timestamp()) for line in chat(count)
        )
        db.executemany("INSERT INTO ready VALUES (?, ?, ?, ?, ?)", rows)
        started = time.perf_counter()
        db.executemany(
            "INSERT INTO messages (server, conversation, source,"
            " id, author, author_name, text, time, instant)"
            " VALUES ('local', 'c', 'import', ?1, ?2, ?2, ?3, ?4, ?5)",
            db.execute("SELECT * FROM ready"),
        )
        db.commit()
        return time.perf_counter() - started


def run_import(name: str, count: int) -> tuple[Run, float]:
    """A run of the real command on a fresh data folder, and the export's size in megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        export, data = Path(scratch, "export"), Path(scratch, "data")
        export.mkdir()
        WRITERS[name](chat(count), export)
        with closing(sqlite3.connect(asyncio.run(create(data)), timeout=600, isolation_level=None)) as db:
            run = watch(
                [sys.executable, "-m", "sociolect.bot.cli", "import", str(export), "--voices"], data, db
            )
            [(stored,)] = db.execute("SELECT count(*) FROM messages")
        if stored != count:
            raise SystemExit(f"{name}: {stored:,} of {count:,} messages were stored.")
        return run, sum(path.stat().st_size for path in export.rglob("*")) / 1e6


def watch(command: list[str], data: Path, db: sqlite3.Connection) -> Run:
    started, locked = time.perf_counter(), 0.0
    process = subprocess.Popen(
        command, env=os.environ | {"SOCIOLECT_DATA_DIR": str(data)}, stdout=subprocess.DEVNULL
    )
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        asked = time.perf_counter()
        db.executescript("BEGIN IMMEDIATE; COMMIT;")
        locked = max(locked, time.perf_counter() - asked)
        time.sleep(0.05)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    return Run(time.perf_counter() - started, ended[2].ru_maxrss / 1000, locked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS), help=", ".join(WRITERS))
    parser.add_argument("--messages", type=int, default=1_000_000)
    options = parser.parse_args()
    peer = bare_insert(options.messages)
    print(f"A bare insert of {options.messages:,} messages takes {peer:.1f} s.\n")
    print("| Format | Export, MB | Seconds | × bare insert | Locked, s | Peak MB | A tenth, s |")
    print("|---|" + "--:|" * 6)
    for name in options.formats:
        (whole, size), (tenth, _) = (
            run_import(name, options.messages),
            run_import(name, options.messages // 10),
        )
        print(
            f"| {name} | {size:.0f} | {whole.seconds:.1f} | {whole.seconds / peer:.1f} | {whole.locked:.1f}"
            f" | {whole.megabytes:.0f} | {tenth.seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
