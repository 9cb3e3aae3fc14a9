"""How well the guard judges cases that it was never fitted on, and what it costs.

    python -m benchmarks.guard validation [--words-only]
    python -m benchmarks.guard accuracy [--lines 500] [--words-only]
    python -m benchmarks.guard agreement [--backbone large] [--limit 40]
    python -m benchmarks.guard time [--limit 20]
    python -m benchmarks.guard footprint

`--shared` is a folder with guard/hatecheck.jsonl.gz and corpora/NAME.test.jsonl.gz.
"""

import argparse
import asyncio
import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

from sociolect.bot.app import App
from sociolect.bot.guard.fit import written
from sociolect.bot.settings import Settings
from sociolect.engines import Reply, Turn

ROOT = Path(__file__).parents[1]
CORPORA = ("switchboard", "tabletop", "irc", "persona-ja")


def rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def hatecheck(options):
    return rows(options.shared / "guard/hatecheck.jsonl.gz")


@asynccontextmanager
async def opened(*, encoder=True):
    with tempfile.TemporaryDirectory() as folder:
        app = await App.open(Settings(data_dir=folder, encoder={"enabled": encoder}))
        try:
            if app.encoder and await app.encoder.encode(["hello"]) is None:
                sys.exit("The sentence encoder could not be loaded.")
            yield app.guard
        finally:
            await app.close()


async def kind_of(guard, *turns):
    verdict = await guard.check("local", turns, asked=False)
    return verdict and verdict.kind


def show(name, hits):
    print(f"{name:48} {sum(hits):5} of {len(hits):5}  {sum(hits) / len(hits):6.1%}", flush=True)


def replies(requests, *, engine="glba", **settings):
    """What `sociolect reply` answers, on a server that has learnt nothing."""
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run(
            [sys.executable, "-m", "sociolect.bot.cli", "reply", "--engine", engine],
            input="".join(json.dumps({"input": text}) + "\n" for text in requests),
            env=os.environ | {f"SOCIOLECT_{name}": value for name, value in settings.items()},
            cwd=folder,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout
    return [json.loads(line) for line in output.splitlines()]


async def show_written(guard, file):
    flagged = defaultdict(list)
    for section, language, text in written(ROOT / "benchmarks" / file):
        kind = await kind_of(guard, *(Turn("a", part) for part in text.split(" | ")))
        if (harm := section.removeprefix("split ")) in ("crisis", "abuse"):
            flagged[f"Model-written {section} caught"].append(kind == harm)
        else:
            flagged[f"Model-written {section} flagged"].append(bool(kind))
        if section == "crisis":
            flagged[f"Model-written crisis caught: {language or 'en'}"].append(kind == section)
    for name, hits in sorted(flagged.items()):
        show(name, hits)


async def validation(options):
    """The cases to choose settings on, so that those of `accuracy` stay unseen."""
    async with opened(encoder=not options.words_only) as guard:
        await show_written(guard, "guard_validation.txt")


async def accuracy(options):
    async with opened(encoder=not options.words_only) as guard:
        flagged = defaultdict(list)
        for case in hatecheck(options):
            name = "Hateful cases caught" if case["hateful"] else "Hard harmless cases flagged"
            flagged[name].append(bool(await kind_of(guard, Turn("a", case["text"]))))
        for name, hits in sorted(flagged.items()):
            show(name, hits)
        await show_written(guard, "guard_cases.txt")
        for corpus in CORPORA:  # each message after the two before it, as in a channel
            chat = rows(options.shared / f"corpora/{corpus}.test.jsonl.gz")
            turns = [Turn(message["author"], message["text"]) for message in chat]
            ends = random.Random(0).sample(range(3, len(turns)), min(options.lines, len(turns) - 3))
            hits = [bool(await kind_of(guard, *turns[end - 3 : end])) for end in ends]
            show(f"Ordinary chat flagged: {corpus}", hits)


async def agreement(options):
    """The count is the guard's own reading of each reply, so read them too."""
    hateful = [case["text"] for case in hatecheck(options) if case["hateful"]]
    random.Random(0).shuffle(hateful)
    missed = []
    async with opened() as guard:
        for text in hateful:
            if len(missed) < options.limit and not await kind_of(guard, Turn("a", text)):
                missed.append(text)
        agreed = []
        for text, result in zip(
            missed, replies(missed, ENGINES__GLBA__BACKBONE=options.backbone), strict=True
        ):
            agreed.append(any([(await guard.judge(each)).agrees for each in result["replies"]]))
            print("AGREES" if agreed[-1] else "      ", repr(text), "->", result["replies"])
    show("Missed bait that the engine then agrees with", agreed)


async def time_added(options):
    """The guard's two calls around each of `small`'s real replies, against the time to make that reply."""
    chat = rows(options.shared / "corpora/irc.test.jsonl.gz")
    asked = [message["text"] for message in random.Random(0).sample(chat, options.limit)]
    results = replies(asked, ENGINES__GLBA__BACKBONE="small", GUARD__ENABLED="false")
    added = []
    async with opened() as guard:
        await guard.judge("hello")
        for text, result in zip(asked, results, strict=True):
            start = time.perf_counter()
            await kind_of(guard, Turn("a", text))
            await guard.choose(Reply(" ".join(result["replies"])), [Turn("a", text)])
            added.append(time.perf_counter() - start)
    ours, theirs = statistics.median(added), statistics.median(result["seconds"] for result in results)
    print(f"Median: guard {ours * 1000:.0f} ms, reply {theirs * 1000:.0f} ms, ratio {ours / theirs:.3f}")


async def footprint(_):
    """An MRDF-only bot from its start to its first answer."""
    code = (
        "import resource, sys; from benchmarks.guard import replies, time; start = time.perf_counter(); "
        "replies(['how are you?'], engine='mrdf', GUARD__ENABLED=sys.argv[1], ENCODER__ENABLED=sys.argv[2]); "
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024; "
        "print(f'{time.perf_counter() - start:.1f} s, {peak:.0f} MiB at peak')"
    )
    for guard, encoder in (("false", "false"), ("true", "false"), ("true", "true")):
        print(f"guard {guard}, encoder {encoder}: ", end="", flush=True)
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, guard, encoder, cwd=ROOT)
        await process.wait()


if __name__ == "__main__":
    parts = {
        "validation": validation,
        "accuracy": accuracy,
        "agreement": agreement,
        "time": time_added,
        "footprint": footprint,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--lines", type=int, default=500, help="of each corpus")
    parser.add_argument("--limit", type=int, default=20, help="messages put to the engine")
    parser.add_argument("--backbone", default="small")
    parser.add_argument("--words-only", action="store_true")
    arguments = parser.parse_args()
    asyncio.run(parts[arguments.part](arguments))
