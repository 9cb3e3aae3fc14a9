"""MRDF as an FAQ: reworded questions found and wrong answers, beside a nearest-embedding lookup.

python -m benchmarks.mrdf_faq [FILE.jsonl ...] [--files] [--no-encoder]

Without files it uses the held-out sets. The lookup's threshold is the lowest that keeps its wrong answers on
the tuning sets under the limit that MRDF's was set for.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.mrdf_fit_meaning import MOST_WRONG
from benchmarks.mrdf_questions import Answer, ask, faq_sets, read_faq, rested_model
from sociolect.engines import Lessons
from sociolect.engines.text.encoder import SharedEncoder


async def nearest(each, encoder):
    """For each question, the cosine of the nearest prompt, and its answer."""
    lessons = each.lessons.added
    prompts = await encoder.encode([lesson.prompt for lesson in lessons])
    cosines = await encoder.encode([question["input"] for question in each.questions]) @ prompts.T
    return [
        (row.max(), Answer(question, list(lessons[row.argmax()].replies)))
        for question, row in zip(each.questions, cosines, strict=True)
    ]


async def tuned_threshold(encoder):
    found = [pair for each in faq_sets("tuning") for pair in await nearest(each, encoder)]
    found.sort(key=lambda pair: -pair[0])
    wrong = np.cumsum([not answer.right for _, answer in found])
    return found[np.searchsorted(wrong, MOST_WRONG * len(found))][0]


async def mrdf(each, encoder, as_files):
    with tempfile.TemporaryDirectory() as cache:
        lessons = Lessons(each.lessons.added) if as_files else each.lessons
        model = await rested_model(lessons, Path(cache), encoder)
        answers = [await ask(model, question, seed) for seed, question in enumerate(each.questions)]
        await model.close()
    return answers


def cells(answers):
    found = np.mean([each.right for each in answers if each.question["accept"]])
    wrong = np.mean([bool(each.replies) and not each.right for each in answers])
    return f"{found:.1%} | {wrong:.1%}"


def row(name, ours, theirs):
    near_misses = np.mean([not each.right for each in ours if not each.question["accept"]])
    offered = np.mean([bool(each.choices) for each in ours])
    print(f"| {name} | {cells(ours)} | {near_misses:.1%} | {offered:.1%} | {cells(theirs)} |", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--files", action="store_true", help="teach them as files, in place of the starter")
    parser.add_argument("--no-encoder", action="store_true", help="MRDF works from words alone")
    options, encoder = parser.parse_args(), SharedEncoder()
    threshold = await tuned_threshold(encoder)
    print(f"The lookup answers above a cosine of {threshold:.2f}.\n")
    print(
        "| Set | Found | Wrong | Untaught, answered | Choices | Lookup: found | wrong |\n" + "|---" * 7 + "|"
    )
    all_ours, all_theirs = [], []
    for each in map(read_faq, options.sets) if options.sets else faq_sets("held-out"):
        ours = await mrdf(each, None if options.no_encoder else encoder, options.files)
        looked_up = await nearest(each, encoder)
        theirs = [
            answer if cosine > threshold else Answer(answer.question, []) for cosine, answer in looked_up
        ]
        row(each.name, ours, theirs)
        all_ours += ours
        all_theirs += theirs
    row("all", all_ours, all_theirs)
    await encoder.close()


if __name__ == "__main__":
    asyncio.run(main())
