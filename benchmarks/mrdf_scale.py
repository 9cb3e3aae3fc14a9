"""MRDF with a big chat learnt as well, through the `sociolect` command.

python -m benchmarks.mrdf_scale [--corpora ../shared/corpora] [--sets benchmarks/mrdf_sets/held-out]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.mrdf_questions import SETS, Answer, read_questions
from sociolect.bot.imports import read_messages
from sociolect.bot.transcripts.building import build_transcripts

TEST_PAIRS = 1000
RANDOM_LINES = 20


def sociolect(data, *arguments, stdin=""):
    """Gives the command's output and the seconds it took."""
    started = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "sociolect.bot.cli", *map(str, arguments)],
        input=stdin,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"SOCIOLECT_DATA_DIR": str(data)},
        check=True,
    )
    return result.stdout, time.perf_counter() - started


def replies(data, questions):
    stdin = "".join(json.dumps(question) + "\n" for question in questions)
    output, _ = sociolect(data, "reply", "--engine", "mrdf", "--seed", 0, stdin=stdin)
    lines = map(json.loads, output.split("\n")[:-1])
    return [
        Answer(each, line["replies"], line["seconds"]) for each, line in zip(questions, lines, strict=True)
    ]


def timing(answers):
    middle, tail = np.percentile([1000 * each.seconds for each in answers], [50, 95])
    return f"median {middle:.0f} ms, 95th percentile {tail:.0f} ms"


def ask_sets(title, data, folder):
    answers = []
    for each in sorted(folder.glob("*/questions.jsonl")):
        sociolect(data, "teach", each.parent)
        answers += replies(data, read_questions(each))
    print(f"{title}: {np.mean([each.right for each in answers]):.1%} right; {timing(answers)}", flush=True)


def ask_chat(data, file):
    """Nearness is the cosine of tf-idf over character 3-4-grams. A tie counts for half."""
    from sklearn.feature_extraction.text import (
        TfidfVectorizer,
    )  # late, as a child's peak memory includes ours

    random = Random(0)
    pairs = [pair for transcript in build_transcripts(read_messages(file)) for pair in transcript.pairs()]
    lines = [reply.text for _, reply in pairs]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True).fit(lines)
    questions = [{"input": asked.text, "real": real.text} for asked, real in random.sample(pairs, TEST_PAIRS)]
    answers = replies(data, questions)
    wins = []
    for answer in (each for each in answers if each.replies):
        texts = [answer.question["real"], answer.replies[0], *random.sample(lines, RANDOM_LINES)]
        vectors = vectorizer.transform(texts)
        ours, *others = (vectors[1:] @ vectors[0].T).toarray().ravel()
        wins.append(np.mean((np.sign(ours - np.array(others)) + 1) / 2))
    error = 1.96 * np.std(wins) / np.sqrt(len(wins))
    print(f"{file.name}: {len(wins) / len(answers):.1%} answered; {timing(answers)}")
    print(f"Nearer the real reply than a random line is: {np.mean(wins):.1%} ± {error:.1%} (chance is 50%)")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--sets", type=Path, default=SETS / "held-out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        ask_sets("Lessons alone", data, options.sets)
        sociolect(data, "import", options.corpora / "irc.train.jsonl.gz")
        report, seconds = sociolect(data, "train", "--engine", "mrdf")
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"{report}Learnt in {seconds:.0f} s; the largest process so far took {megabytes:.0f} MB")
        _, seconds = sociolect(data, "reply", "--engine", "mrdf", stdin='{"input": "is it a fresh install?"}')
        print(f"From a cold start to the first answer and exit: {seconds:.1f} s")
        ask_sets("With the chat", data, options.sets)
        ask_chat(data, options.corpora / "irc.test.jsonl.gz")


if __name__ == "__main__":
    main()
