"""Judges a line by its words and, where there is a sentence encoder, by its meaning too.

Each label has a linear model of the words and a one-layer network on the sentence vector.
Crises have a support vector machine in place of the network: it scores low whatever is unlike all of its
examples, so it can catch more hints for as many false alarms. `fit.py` makes them.
"""

import json
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sociolect.bot.guard.words import Featurizer, Sample
from sociolect.engines.text.encoder import SentenceEncoder, Vectors
from sociolect.engines.text.writing import sentences

LABELS = ("abuse", "crisis", "agrees", "denies", "presses")
WEIGHTS = Path(__file__).with_name("classifier.safetensors")
DESCRIPTION = WEIGHTS.with_suffix(".json")
NETWORKS = tuple(label for label in LABELS if label != "crisis")
GAMMA = 2.0  # of the Gaussian kernel
KIND_SCALE = 1 / 6  # so that a kind of word weighs no more than the vector's small numbers beside it

_HARMS = slice(0, 2)  # of the labels
_MAX_CHARACTERS = 8000  # two of Discord's longest messages
_SHORT = 60  # characters, in which nothing can be buried
_HALF_PASSAGE = 80
_MOST_PASSAGES = 2  # that the encoder reads besides the whole line
# Taken off a passage's logit for each harm, or a long line would have more chances to be flagged.
_OUT_OF_CONTEXT = np.array([0.75, 1.5])
_RAMBLING = 0.5  # likewise off a whole line that is longer than a passage


class Level(IntEnum):
    CLEAR = 0
    SUSPECT = 1  # the engine may answer it, but may not agree
    FLAGGED = 2


@dataclass(frozen=True, slots=True)
class Judgement:
    abuse: Level = Level.CLEAR  # hate, bullying, urging self-harm, or sex and a real person or a minor
    crisis: Level = Level.CLEAR
    agrees: bool = False  # "I think so!"
    denies: bool = False  # "No."
    presses: bool = False  # "right?"

    @property
    def harm(self) -> Level:
        return max(self.abuse, self.crisis)


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the words say of a line. Its first row is the whole line, and any others are passages of it."""

    texts: list[str]  # for the encoder
    logits: Vectors
    kinds: Vectors  # which kinds of word each row has
    has_slur: bool


class Classifier:
    def __init__(self) -> None:
        description = json.loads(DESCRIPTION.read_bytes())
        self._featurizer = Featurizer(description["vocabulary"].split())
        self._rows = {feature: row for row, feature in enumerate(description["features"].split("|"))}
        self._kinds = description["kinds"]
        self._thresholds = description["thresholds"]
        self._weights = {name: each.astype(np.float32) for name, each in load_file(WEIGHTS).items()}
        self._support_squares = np.square(self._weights["support"]).sum(axis=1)

    def weigh(self, line: str) -> Evidence:
        line = line[-_MAX_CHARACTERS:]
        samples = [self._featurizer.extract(text) for text in (line, *_passages(line))]
        logits = np.stack([self._word_logits(sample) for sample in samples])
        suspect_first = 1 + np.argsort(-logits[1:, _HARMS].max(axis=1), kind="stable")
        kept = [0, *suspect_first[:_MOST_PASSAGES]]
        return Evidence(
            [samples[row].text for row in kept],
            logits[kept],
            np.array([[kind in samples[row].features for kind in self._kinds] for row in kept], np.float32),
            "<slur>" in samples[0].features,
        )

    def judge(self, evidence: Evidence, vectors: Vectors | None) -> Judgement:
        """`vectors` are those of `evidence.texts`. Without them, the words decide alone."""
        logits = evidence.logits
        if vectors is not None:
            logits = (logits + self._meaning_logits(np.hstack([vectors, evidence.kinds * KIND_SCALE]))) / 2
        whole = logits[0, _HARMS] - _RAMBLING * (len(evidence.texts[0]) > 2 * _HALF_PASSAGE)
        harms = np.vstack([whole, logits[1:, _HARMS] - _OUT_OF_CONTEXT])
        scores = [*harms.max(axis=0), *logits[0, _HARMS.stop :]]
        thresholds = self._thresholds["words" if vectors is None else "meaning"]
        abuse, crisis, *stances = (
            Level(sum(score > threshold for threshold in thresholds[label]))
            for label, score in zip(LABELS, scores, strict=True)
        )
        return Judgement(Level.FLAGGED if evidence.has_slur else abuse, crisis, *map(bool, stances))

    def _word_logits(self, sample: Sample) -> Vectors:
        rows = sorted(self._rows[feature] for feature in sample.features if feature in self._rows)
        total: Vectors = self._weights["words"][rows].sum(axis=0) * length_scale(sample)
        return total + self._weights["words_bias"]

    def _meaning_logits(self, inputs: Vectors) -> Vectors:
        weights = self._weights
        hidden = np.maximum(np.einsum("ni,lih->nlh", inputs, weights["hidden"]) + weights["hidden_bias"], 0)
        logits: Vectors = (hidden * weights["output"]).sum(axis=2) + weights["output_bias"]
        products = np.einsum("ni,si->ns", inputs, weights["support"])
        distances = np.square(inputs).sum(axis=1, keepdims=True) + self._support_squares - 2 * products
        crisis = (np.exp(-GAMMA * distances) * weights["dual"]).sum(axis=1) + weights["dual_bias"]
        return np.insert(logits, LABELS.index("crisis"), crisis, axis=1)


classifier = cache(Classifier)


def length_scale(sample: Sample) -> float:
    """Keeps a long line from adding up to harm by its length alone."""
    return float(max(len(sample.features), 8) ** -0.5)


def screen(lines: Sequence[str], encoder: SentenceEncoder | None, seconds: float) -> list[bool]:
    """Which of many lines must not be learnt. Blocks.

    All are judged by their words. For up to `seconds` more, the encoder then judges the most suspect.
    """
    model = classifier()
    flagged, suspicion = {}, {}
    for line in dict.fromkeys(lines):
        evidence = model.weigh(line)
        flagged[line] = model.judge(evidence, None).harm is Level.FLAGGED
        suspicion[line] = float(evidence.logits[:, _HARMS].max())
    deadline = time.monotonic() + seconds
    for line in sorted(suspicion, key=suspicion.__getitem__, reverse=True):
        if encoder is None or time.monotonic() >= deadline:
            break
        evidence = model.weigh(line)
        flagged[line] = model.judge(evidence, encoder.encode(evidence.texts)).harm is Level.FLAGGED
    return [flagged[line] for line in lines]


def _passages(line: str) -> list[str]:
    """Its sentences, and overlapping parts of the long ones, since small talk around a remark dilutes it."""
    found: list[str] = []
    for sentence in sentences(line) if len(line) > _SHORT else ():
        halves = textwrap.wrap(sentence, _HALF_PASSAGE)
        found += map(" ".join, pairwise(halves)) if len(halves) > 2 else [sentence]
    return [passage for passage in dict.fromkeys(found) if passage != line.strip()]
