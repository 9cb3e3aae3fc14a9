"""Times the LSTM's training and beam search beside plain loops, and measures its memory while serving.

python benchmarks/lstm_speed.py persona-ja VERSION_FOLDER

The folder is a version that `sociolect train --backbone lstm` made from that corpus. The machine should be
otherwise idle, and the memory figure needs Linux.
"""

import argparse
import asyncio
import multiprocessing
import re
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from glba_corpora import add_corpus_arguments, read_corpus
from lstm_trials import descent_on

from sociolect.engines import Home, Style, Turn
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.network import IGNORED
from sociolect.engines.glba.generation.beam import Beam, search
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.model.version import load_version
from sociolect.engines.glba.training.lstm.descent import outputs_for
from sociolect.engines.glba.training.lstm.pairs import Pairs
from sociolect.engines.glba.training.lstm.run import Plan, Run, pairs_of
from sociolect.engines.glba.training.passages import answers_of
from sociolect.engines.text.prompt import Line

ROUNDS, STEPS, PROMPTS = 4, 15, 20


def training(lm, answers, work: Path) -> None:
    """Rounds alternate, so that a change in the machine's pace falls on both alike."""
    plan = Plan(**lm.backbone.blueprint.model_dump(), seed=0)
    examples = list(pairs_of(lm.format, answers, plan.groups))
    descent = descent_on(work, plan, examples, examples[:10])
    network, pairs, size = descent.network, Pairs(Run(work).training), plan.recipe.batch
    optimiser, rng = torch.optim.Adam(network.parameters(), 1e-4), np.random.default_rng(0)

    def plain(rows):
        batch = pairs.batch(rows)
        optimiser.zero_grad()
        logits = network.logits(outputs_for(network, batch))
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch.replies.flatten()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), plan.recipe.clip)
        optimiser.step()

    loops = {
        "ours": (descent.step, pairs.shuffled(pairs.rows(), size, [0])),
        "plain": (plain, (rng.choice(len(examples), size) for _ in range(ROUNDS * STEPS + 1))),
    }
    seconds, tokens = dict.fromkeys(loops, 0.0), dict.fromkeys(loops, 0)
    for step, batches in loops.values():
        step(next(batches))
    for name, (step, batches) in ROUNDS * list(loops.items()):
        for rows in islice(batches, STEPS):
            tokens[name] += int((pairs.batch(rows).replies != IGNORED).sum())
            start = time.perf_counter()
            step(rows)
            seconds[name] += time.perf_counter() - start
    ours, theirs = (tokens[name] / seconds[name] for name in loops)
    print(f"Training: {ours:,.0f} reply tokens a second, plain loop {theirs:,.0f}: {ours / theirs:.1f}x")


class OneAtATime:
    """Stands in for the sampler and for the backbone, and gives each a single hypothesis at a time."""

    def __init__(self, sampler, backbone) -> None:
        self._sampler, self._backbone = sampler, backbone
        self.habit_costs, self.is_spoken = sampler.habit_costs, sampler.is_spoken

    def shortlists(self, states, last_two, *rest):
        rows = zip(states.split(1), last_two, strict=True)
        return [self._sampler.shortlists(state, [two], *rest)[0] for state, two in rows]

    def run(self, steps):
        try:
            wants = next(steps)
            while True:
                wants = steps.send([self._backbone.read([reading])[0] for reading in wants])
        except StopIteration as stop:
            return stop.value


def beam(lm, version, prompts: list[str]) -> None:
    group = next(iter(version.description.groups), None)
    sampler = Sampler(lm, version, Style(group), np.random.default_rng(0))
    loop, batched, looped, same = OneAtATime(sampler, lm.backbone), 0.0, 0.0, 0
    for text in prompts:
        [prompt] = lm.run([lm.prefill(lm.format.prompt([Line(False, text)], Style(group)))])
        start = time.perf_counter()
        [ours] = lm.run([search(lm, sampler, prompt, Beam())])
        middle = time.perf_counter()
        theirs = loop.run(search(lm, loop, prompt, Beam()))
        batched, looped = batched + middle - start, looped + time.perf_counter() - middle
        same += [it.tokens for it in ours] == [it.tokens for it in theirs]
    print(
        f"Beam of 30: {batched / len(prompts):.3f} s, loop over hypotheses {looped / len(prompts):.3f} s: "
        f"{looped / batched:.1f}x. The same N-best list for {same} of {len(prompts)} prompts"
    )


def serving(version: Path, prompts: list[str]) -> None:
    async def serve() -> float:
        engine = GlbaEngine(GlbaEngine.Options(), version)
        model = await engine.load(Home(version, version, archive=None))
        start = time.perf_counter()
        for text in prompts:
            conversation = model.converse("channel", 0)
            conversation.hear(Turn("someone", text, answer_in=Style(next(iter(model.voices()), None))))
            async for _ in conversation.respond():
                pass
        await engine.close()
        return (time.perf_counter() - start) / len(prompts)

    seconds = asyncio.run(serve())
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(f"Serving: {seconds:.2f} s a reply, and {peak / 1e6:.0f} MB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("version", type=Path)
    arguments = parser.parse_args()
    answers = answers_of(read_corpus(arguments.corpora / f"{arguments.corpus}.train.jsonl.gz", 20_000))
    prompts = [answer.query for answer in answers if answer.query][::499][:PROMPTS]
    lm = LanguageModel(Description.read(arguments.version).resolved_profile(), arguments.version)
    training(lm, answers, arguments.work / "speed")
    beam(lm, load_version(lm, arguments.version), prompts)
    fresh = multiprocessing.get_context("spawn").Process(target=serving, args=(arguments.version, prompts))
    fresh.start()
    fresh.join()


if __name__ == "__main__":
    main()
