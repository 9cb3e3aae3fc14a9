"""Do ten times as many files, or voices, take ten times as long to import and to undo?

python -m benchmarks.merging [--size 200]
"""

import argparse
import asyncio
import json
import tempfile
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from sociolect.bot.imports import Wishes, import_paths
from sociolect.bot.store import erasing, imports, servers
from sociolect.bot.store.database import Database


def whatsapp(lines: list[tuple[int, str, str]]) -> str:
    start = datetime(2024, 3, 21)
    return "".join(
        f"{start + timedelta(minutes=at):%d/%m/%Y, %H:%M} - {who}: {text}\n" for at, who, text in lines
    )


def untimed(n: int) -> tuple[str, str]:
    return "csv", f"author,text\nAna,hi\nBo,hello\nAna,question {n}\nBo,answer {n}\nAna,thanks\n"


def numbered(n: int) -> tuple[str, str]:
    lines = ({"id": id_, "author": "ab"[id_ % 2], "text": f"line {id_} of {n}"} for id_ in range(6))
    return "jsonl", "".join(json.dumps(line) + "\n" for line in lines)


def overlapping(n: int) -> tuple[str, str]:
    return "txt", whatsapp([(at, ("Ana", "Bo")[at % 2], f"line {at}") for at in range(10 * n, 10 * n + 20)])


def voices(n: int) -> tuple[str, str]:
    return "txt", whatsapp([(at, f"Person {n}", f"line {at} of {n}") for at in range(30)])


async def seconds(write, count: int) -> list[float]:
    """Of the process's own time, to import the files, import them again, and undo."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "chats")).mkdir()
        for n in range(count):
            suffix, content = write(n)
            (folder / f"{n}.{suffix}").write_text(content)
        db = await Database.open(Path(scratch, "db"))
        await servers.ensure(db, "local")
        marks = [time.process_time()]
        for expected in (1, None):
            assert import_paths(db.path, "local", [folder], Wishes(voices=True)).key == expected
            marks.append(time.process_time())
        await erasing.erase_import(db, "local", await imports.extent(db, "local", 1))
        marks.append(time.process_time())
        await db.close()
    return [after - before for before, after in pairwise(marks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=200, help="files in the smaller run")
    size = parser.parse_args().size
    for write in (untimed, numbered, overlapping, voices):
        _, small, large = (asyncio.run(seconds(write, count)) for count in (2, size, 10 * size))
        steps = zip(("import", "again", "undo"), small, large, strict=True)
        print(
            f"{write.__name__:12}", *(f"{step} {a:.2f} to {b:.2f} s ({b / a:.1f}x)" for step, a, b in steps)
        )


if __name__ == "__main__":
    main()
