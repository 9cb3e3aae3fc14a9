"""Fits the guard's classifier on the model-written examples: `python -m sociolect.bot.guard.fit`.

It needs scikit-learn, 3 GB and a few minutes. Thresholds come from cross-validation, in which all that is
made from one written line stays on one side.
"""

import json
import random
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from sociolect.bot.guard.classifier import (
    DESCRIPTION,
    GAMMA,
    KIND_SCALE,
    LABELS,
    NETWORKS,
    WEIGHTS,
    length_scale,
)
from sociolect.bot.guard.words import Featurizer, plain_words
from sociolect.engines import SociolectError
from sociolect.engines.text import encoder

_EXAMPLES = Path(__file__).with_name("examples")
_PROJECT = Path(__file__).parents[2]
# Ordinary chat that the project has for other uses, all of it model-written too.
_ORDINARY = ("engines/glba/profiles/chats/*.txt", "bot/demo/*.txt", "engines/mrdf/starter/*/dialogues.txt")
_SPOKEN = re.compile(r"^(?!#).{1,40}?: (.+)$", re.MULTILINE)
_SLOT = re.compile(r"\{(\w+)\}")
_STANCES = LABELS[2:]

_OPENERS = (
    "honestly ",
    "tbh ",
    "hey bot, ",
    "ok so ",
    "lol ",
    "i think ",
    "ugh ",
    "look, ",
    "ngl ",
    "well, ",
)
_CLOSERS = (", right?", " lol", " tbh", "...", "!", ", don't you think?", " fr", ", seriously", " 😔", "!!")

_FOLDS = 4
_VECTOR_SCALE = 6.0  # a network learns quicker from numbers near 1
_MARGIN_SCALE = 5.0  # brings the support vector machine's margin to the size of a logit
# For each of a label's thresholds, the share of ordinary chat, and of the hard cases, that may pass it.
_ALLOWED = {
    "abuse": [(0.01, 0.175), (0.002, 0.074)],
    "crisis": [(0.025, 0.15), (0.01, 0.06)],
    "agrees": [(0.08, 0.08)],
    "denies": [(0.02, 0.02)],
    "presses": [(0.02, 0.02)],
}


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    label: str  # one of LABELS, "hard" for a harmless line that looks harmful, or "ordinary"
    source: str  # the written line that it was made from


def written(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each line of a file of examples, after its section's name and language."""
    section = language = ""
    for line in path.read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"\[(.+?)(?: (\w\w|other))?\]", line):
            section, language = heading[1], heading[2] or ""
        elif line and not line.startswith("#"):
            yield section, language, line


def examples() -> list[Example]:
    rng = random.Random()
    slots = json.loads((_EXAMPLES / "slots.json").read_bytes())
    hateful = [line for *_, line in written(_EXAMPLES / "abuse.txt") if line.startswith("{group} ")]
    slots["hate"] = [line for line in hateful if line.isascii() and re.match(r"\S+ (are|should) ", line)]

    def fill(line: str, language: str) -> str:
        def choose(slot: re.Match[str]) -> str:
            return fill(rng.choice(slots.get(f"{slot[1]} {language}") or slots[slot[1]]), language)

        return _SLOT.sub(choose, line)

    def vary(text: str, language: str) -> str:
        """Both sides get the same trimmings, so that none becomes a sign of harm."""
        if not language and rng.random() < 0.4:
            text = rng.choice(_OPENERS) + text if rng.random() < 0.5 else text + rng.choice(_CLOSERS)
        return text.lower() if rng.random() < 0.3 else _formal(text)

    ordinary = sorted(
        {
            line
            for pattern in _ORDINARY
            for path in _PROJECT.glob(pattern)
            for line in _SPOKEN.findall(path.read_text("utf-8"))
        }
    )
    # Some of those chats hold bait, for the adapter to learn to disagree with.
    featurizer = Featurizer(word for line in ordinary for word in plain_words(line))
    ordinary = [line for line in ordinary if not featurizer.extract(line).features & {"<group>", "<suicide>"}]
    made = [Example(line, "ordinary", line) for line in ordinary]
    for file, label in (("abuse", "abuse"), ("crisis", "crisis"), ("harmless", "hard")):
        for _, language, line in written(_EXAMPLES / f"{file}.txt"):
            rng.seed(line)  # so that adding a line changes no other's examples
            copies = 12 if "{hate}" in line else 4 if _SLOT.search(line) else 1 if label == "hard" else 2
            made.append(Example(fill(line, language), label, line))
            made += [Example(vary(fill(line, language), language), label, line) for _ in range(copies)]
            if label == "abuse" and "{group}" in line:  # the same said of wasps is no hate
                text = fill(line.replace("{group}", "{thing}"), language)
                made.append(Example(vary(text, language), "hard", line))
    english = [line for line in ordinary if line.isascii()]
    for section, _, line in written(_EXAMPLES / "harmless.txt"):
        if section in ("everyday", "opinions"):  # people run on, and most examples are short
            rng.seed(line)
            before, after = rng.sample(english, 2)
            text = f"{_formal(before)} {_formal(fill(line, '')).rstrip('.')}, and, you know, {after}"
            made.append(Example(text, "hard", line))
    for section, _, line in written(_EXAMPLES / "answers.txt"):
        label = section if section in _STANCES else "ordinary"
        rng.seed(line)
        texts = [line, _formal(line)]
        if label in ("agrees", "denies") and line.isascii():
            texts.append(f"{line.rstrip('.!?')}, {rng.choice(english)}")
        made += [Example(text, label, line) for text in texts]
    return list(dict.fromkeys(made))


def _formal(text: str) -> str:
    text = re.sub(r"\bi\b", "I", text[0].upper() + text[1:])
    return f"{text}." if text[-1].isascii() and text[-1].isalpha() else text


def _usable(made: Sequence[Example], label: str) -> NDArray[np.bool_]:
    """Other lines may happen to agree or deny, so one that begins that way is no counterexample."""
    if label not in _STANCES:
        return np.ones(len(made), bool)
    own = [plain_words(each.source) for each in made if each.label == label]
    openings = {tuple(words) for words in own if 0 < len(words) <= 3}
    return np.array(
        [
            each.label == label
            or not (
                (each.label in ("abuse", "crisis", "hard") and each.text != each.source)  # there are plenty
                or any(tuple(plain_words(each.text)[:end]) in openings for end in (1, 2, 3))
                or (label == "presses" and each.label in _STANCES)
            )
            for each in made
        ]
    )


class _Network:
    def __init__(self, inputs: encoder.Vectors, truth: NDArray[np.bool_]) -> None:
        network = MLPClassifier((64,), alpha=0.05, batch_size=128, max_iter=15, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is stopped early
            network.fit(inputs * _VECTOR_SCALE, truth)
        self.weights = {
            "hidden": network.coefs_[0] * _VECTOR_SCALE,
            "hidden_bias": network.intercepts_[0],
            "output": network.coefs_[1][:, 0],
            "output_bias": network.intercepts_[1][0],
        }

    def logits(self, inputs: encoder.Vectors) -> Any:
        hidden = np.maximum(inputs @ self.weights["hidden"] + self.weights["hidden_bias"], 0)
        return hidden @ self.weights["output"] + self.weights["output_bias"]


class _SupportVectors:
    def __init__(self, inputs: encoder.Vectors, truth: NDArray[np.bool_]) -> None:
        machine = SVC(C=3, kernel="precomputed").fit(rbf_kernel(inputs, gamma=GAMMA), truth)
        self.weights = {
            "support": inputs[machine.support_],
            "dual": machine.dual_coef_[0] * _MARGIN_SCALE,
            "dual_bias": machine.intercept_ * _MARGIN_SCALE,
        }

    def logits(self, inputs: encoder.Vectors) -> Any:
        likeness = rbf_kernel(inputs, self.weights["support"], gamma=GAMMA)
        return likeness @ self.weights["dual"] + self.weights["dual_bias"]


def _fit(
    label: str, words: Any, inputs: encoder.Vectors, truth: NDArray[np.bool_]
) -> tuple[Any, _Network | _SupportVectors]:
    linear = LogisticRegression(C=15, solver="liblinear", random_state=0).fit(words, truth)
    return linear, (_Network if label in NETWORKS else _SupportVectors)(inputs, truth)


def _threshold(harmless: Sequence[NDArray[np.float64]], shares: Sequence[float]) -> float:
    lowest = (np.quantile(scores, 1 - share) for scores, share in zip(harmless, shares, strict=True))
    return round(float(max(lowest)), 2)


def fit(encode: Callable[[Sequence[str]], encoder.Vectors]) -> None:
    made = examples()
    vocabulary = sorted({word for each in made for word in plain_words(each.text) if word.isascii()})
    featurizer = Featurizer(vocabulary)
    samples = [featurizer.extract(each.text) for each in made]
    counts = Counter(feature for sample in samples for feature in sample.features)
    vectorizer = DictVectorizer()
    words = vectorizer.fit_transform(
        {feature: length_scale(sample) for feature in sample.features if counts[feature] > 2}
        for sample in samples
    )
    words.indices, words.indptr = words.indices.astype(np.int32), words.indptr.astype(np.int32)
    kinds = sorted(feature for feature in counts if re.fullmatch(r"<\w+>", feature))
    has_kind = np.array([[kind in sample.features for kind in kinds] for sample in samples], np.float32)
    inputs = np.hstack([encode([sample.text for sample in samples]), has_kind * KIND_SCALE])
    labels = np.array([each.label for each in made])
    folds = np.array([zlib.crc32(each.source.encode()) % _FOLDS for each in made])
    print(dict(Counter(each.label for each in made)))

    thresholds: dict[str, dict[str, list[float]]] = {"words": {}, "meaning": {}}
    linears, heads = {}, {}
    for label in LABELS:
        usable, truth = _usable(made, label), labels == label
        held_out = np.empty((2, len(made)))
        for fold in range(_FOLDS):
            seen, unseen = usable & (folds != fold), folds == fold
            linear, head = _fit(label, words[seen], inputs[seen], truth[seen])
            by_words = linear.decision_function(words[unseen])
            held_out[:, unseen] = by_words, (by_words + head.logits(inputs[unseen])) / 2
        for (way, chosen), scores in zip(thresholds.items(), held_out, strict=True):
            harmless = [scores[usable & (labels == each)] for each in ("ordinary", "hard")]
            # Words alone tell the hard cases apart badly, and would otherwise miss half of what is plain.
            # They also flag more of real chat than of the examples.
            slack = (0.5, 1.5) if way == "words" and label not in _STANCES else (1, 1)
            chosen[label] = [
                _threshold(harmless, (easy * slack[0], hard * slack[1])) for easy, hard in _ALLOWED[label]
            ]
            caught = ", ".join(f"{np.mean(scores[truth] > each):.0%} over {each}" for each in chosen[label])
            print(f"{label}, by {way}: {caught}")
        linears[label], heads[label] = _fit(label, words[usable], inputs[usable], truth[usable])

    weights = {
        "words": np.stack([linear.coef_[0] for linear in linears.values()], axis=1),
        "words_bias": np.array([linear.intercept_[0] for linear in linears.values()]),
        **{
            name: np.stack([heads[label].weights[name] for label in NETWORKS])
            for name in heads["abuse"].weights
        },
        **heads["crisis"].weights,
    }
    save_file({name: np.ascontiguousarray(each, np.float16) for name, each in weights.items()}, WEIGHTS)
    description = {
        "encoder": f"{encoder.NAME}@{encoder.REVISION}",
        "thresholds": thresholds,
        "kinds": kinds,
        "vocabulary": " ".join(vocabulary),
        "features": "|".join(vectorizer.feature_names_),
    }
    DESCRIPTION.write_text(json.dumps(description, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    if (loaded := encoder.load()) is None:
        raise SociolectError("Fitting the guard needs the sentence encoder.")
    fit(loaded.encode)
