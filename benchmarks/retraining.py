"""How much a training job beside a live bot slows its replies.

python benchmarks/retraining.py [--corpus FILE]
"""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing
from pathlib import Path

from sociolect.bot.app import App
from sociolect.bot.imports import import_paths
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers
from sociolect.engines import Style, Turn

PROMPTS = (
    "what should I cook tonight?",
    "just got back from the dentist",
    "do you like horror films?",
    "it has been raining all week",
    "I passed my driving test!",
)


async def time_round(app: App) -> float:
    """Mean seconds to a reply. The seeds are fixed, so every round does the same work."""
    model = await app.models.get("local", "glba")
    started = time.perf_counter()
    for seed, prompt in enumerate(PROMPTS):
        conversation = model.converse("benchmark", seed)
        conversation.hear(Turn("user", prompt, answer_in=Style("female")))
        async with aclosing(conversation.respond()) as stream:
            await anext(stream)
    return (time.perf_counter() - started) / len(PROMPTS)


async def measure(app: App, corpus: Path, minutes: float) -> None:
    await servers.ensure(app.db, "local")
    await servers.ensure(app.db, "trained")  # another server, so that the replies stay the same throughout
    await asyncio.to_thread(import_paths, app.db.path, "trained", [corpus])
    await time_round(app)  # warms up
    idle = [await time_round(app) for _ in range(2)]
    rounds: defaultdict[str, list[float]] = defaultdict(list)
    job = app.trainer.start("trained", ["glba"], minutes=minutes)
    while not job.ended:
        stage = job.stage
        rounds[stage].append(await time_round(app))
        await job.wait(5)  # training gives way to replies, and would never get on without a pause
    usual = min(idle + [await time_round(app) for _ in range(2)])  # the best, so that noise never flatters
    print(f"{'Not training':<40}{usual:6.2f} s")
    for stage, seconds in rounds.items():
        print(f"{stage:<40}{max(seconds):6.2f} s   {max(seconds) / usual:.2f}x (slowest of {len(seconds)})")
    print(job.summary())


async def main(corpus: Path, minutes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = await App.open(Settings(data_dir=Path(folder)), serving=True)
        try:
            await measure(app, corpus, minutes)
        finally:
            await app.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpora/switchboard.train.jsonl.gz"))
    parser.add_argument("--minutes", type=float, default=1.2)
    asyncio.run(main(**vars(parser.parse_args())))
