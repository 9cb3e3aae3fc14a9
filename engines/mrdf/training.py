"""Indexes a server's exchanges as a new version, and measures it on some of them."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from sociolect.engines import SociolectError, TooLittleData, TrainingJob, TrainingReport, Utterance
from sociolect.engines.mrdf.harvest import (
    Exchange,
    ExchangeIndex,
    exchange_of,
    hashes_of,
    last_key_of,
    read_version,
    shortlist,
    weigh_exchanges,
    write_version,
)

_MOST_EXCHANGES = 250_000
_HELD_OUT = 300
_TOLERANCE = 0.1
_READING_SHARE = 0.6  # of the time

Pair = tuple[Utterance, Utterance]


def train(job: TrainingJob) -> TrainingReport:
    started = time.monotonic()
    pairs = sorted((pair for each in job.transcripts for pair in each.pairs()), key=lambda pair: pair[1].keys)
    learnt: list[tuple[Pair, Exchange]] = []
    notes = []
    for count, pair in enumerate(reversed(pairs)):
        if count % 1000 == 0:
            job.progress("Reading exchanges", 0.8 * count / len(pairs))
            late = time.monotonic() - started > _READING_SHARE * job.seconds
            if learnt and (late or len(learnt) >= _MOST_EXCHANGES):
                limit = "time" if late else "room"
                notes.append(
                    f"The oldest {len(pairs) - count:,} exchanges were left out for lack of {limit}."
                )
                break
        if exchange := exchange_of(*pair):
            learnt.append((pair, exchange))
    if not learnt:
        raise TooLittleData(
            "MRDF found no message that answers another and may be quoted. Import a chat first."
        )
    job.progress("Indexing", 0.8)
    index = ExchangeIndex.build([exchange for _, exchange in reversed(learnt)])
    write_version(job.output, index, last_key_of(job.transcripts))

    job.progress("Scoring", 0.9)
    current = _current(job)
    held_out = [pair for pair, _ in Random(job.seed).sample(learnt, min(_HELD_OUT, len(learnt)))]
    texts = _texts_by_key(pairs)
    answers = _answers(index, held_out, texts)
    before, after = _scores(_answers(current, held_out, texts), held_out), _scores(answers, held_out)
    objection = _objection(index, current, texts, after["answered"] - before["answered"])
    notes.append(objection or f"It knows {len(index):,} exchanges.")
    used = {utterance.keys: utterance.group or "" for pair, _ in learnt for utterance in pair}
    return TrainingReport(
        better=not objection,
        messages=Counter(group for keys, group in used.items() for _ in keys),
        before=before,
        after=after,
        notes=notes,
    )


def _objection(new: ExchangeIndex, current: ExchangeIndex, texts: Mapping[int, str], gain: float) -> str:
    """Why the current version should stay, if it should. Its messages that are gone count for nothing."""
    if np.array_equal(new.keys, current.keys) and np.array_equal(new.hashes, current.hashes):
        return "There is nothing new to learn."
    still_known = sum(key in texts for key in current.keys[:, 1, 0].tolist())
    if len(new) < (1 - _TOLERANCE) * still_known:
        return f"It knows {len(new):,} exchanges where the current version knows {still_known:,}."
    if gain < -_TOLERANCE and len(new) >= _HELD_OUT:  # fewer prompts would measure only chance
        return "It answers clearly fewer prompts than the current version."
    return ""


def _current(job: TrainingJob) -> ExchangeIndex:
    try:
        return read_version(job.current)[0]
    except SociolectError:  # training is how a damaged version gets replaced
        return ExchangeIndex.build([])


def _texts_by_key(pairs: Sequence[Pair]) -> dict[int, str]:
    texts: dict[int, str] = {}
    for pair in pairs:
        for utterance in pair:
            lines = utterance.text.split("\n", len(utterance.keys) - 1)
            texts.update(zip(utterance.keys, lines, strict=False))
    return texts


def _answers(index: ExchangeIndex, pairs: Sequence[Pair], texts: Mapping[int, str]) -> list[tuple[Pair, str]]:
    """What the index says to each prompt that it can answer with that prompt's own exchanges hidden."""
    answers = []
    for pair in pairs:
        hashes = hashes_of(pair[0].text)
        nearest = shortlist(index, hashes)
        others = [number for number in nearest if pair[0].keys[0] not in index.messages(number)[0]]
        if found := weigh_exchanges(index, hashes, others, texts):
            answers.append((pair, max(found, key=lambda recalled: recalled.rank).reply))
    return answers


def _scores(answers: Sequence[tuple[Pair, str]], held_out: Sequence[Pair]) -> dict[str, float]:
    """The share of prompts answered, and the wording that those answers share with the real ones."""
    overlaps = []
    for (_, real), answer in answers:
        said, meant = set(hashes_of(answer).tolist()), set(hashes_of(real.text).tolist())
        overlaps.append(len(said & meant) / len(said | meant))
    return {"answered": len(answers) / len(held_out), "overlap": sum(overlaps) / max(1, len(overlaps))}
