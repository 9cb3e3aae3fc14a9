"""Small invented chats, and short ways of driving the engine."""

import random
import shutil
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import load, save

from sociolect.engines import Home, Reply, Style, TrainingJob, Transcript, Turn, Utterance
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.model.version import load_version
from sociolect.engines.glba.training.examples import encode_passages, perplexity
from sociolect.engines.glba.training.passages import Message, Passage
from sociolect.engines.text.prompt import Line

_THINGS = [
    "the film",
    "that game",
    "the new place",
    "your song",
    "the train",
    "dinner",
    "the weather",
    "my week",
]
_VERDICTS = ["good", "late", "so long", "really fun", "a bit much", "great", "too cold", "not bad"]
HABITS = {
    "ana": lambda text: f"omg {text} 💀",
    "ben": lambda text: f"{text.capitalize()}, mate.",
    "cy": lambda text: f"{text}\nlol",
    None: lambda text: text,
}


def chat(messages, groups=("ana", "ben"), *, paired=True, seed=0):
    """One transcript in which the groups take turns, each with a habit that is hard to miss."""
    chooser, keys = random.Random(seed), count(1)
    utterances = []
    for at in range(messages):
        group = groups[at % len(groups)]
        text = HABITS.get(group, str.upper)(f"{chooser.choice(_THINGS)} was {chooser.choice(_VERDICTS)}")
        answers = at - 1 if paired and at else None
        utterances.append(Utterance((next(keys),), f"speaker {at % 2}", text, group, answers))
    return [Transcript("chat", tuple(utterances))]


def train(engine, transcripts, folder, name="v1", **changes):
    """Returns the version's folder and the report."""
    output = folder / name
    output.mkdir(parents=True)
    fields = {
        "current": None,
        "cache": folder / "cache",
        "seconds": 1e6,  # or the LSTM's learning rate, and how far any run gets, would follow the clock
        "progress": lambda *_: None,
    } | changes
    return output, engine.train(TrainingJob(transcripts=transcripts, output=output, **fields))


def without_its_head(version):
    """Zeroes all that a version learnt but its casing, to show that a test of style can fail."""
    weights = load((version / "head.safetensors").read_bytes())
    for name, tensor in weights.items():
        if name.startswith("head.") and name != "head.common.spread":
            tensor.zero_()
    weights["head.common.trust.bias"][::3] = 1  # leaves the backbone's own choice
    weights["counts.word_lean"].zero_()
    weights["counts.pair_lean"].zero_()
    (version / "head.safetensors").write_bytes(save(weights))
    return version


def perplexities(folder, exchanges, *groups):
    """Of the answers under a version: as each group, and then as the first with the head zeroed."""
    lm = LanguageModel(Description.read(folder).resolved_profile(), folder)

    def under(version, group):
        passages = [
            Passage((Line(False, asked), Line(True, said)), {1: Message(said, group, 0)})
            for asked, said in exchanges
        ]
        encoded = [said for batch in encode_passages(lm, passages) for said in batch]
        return perplexity(lm.backbone, encoded, lambda _: version)

    with TemporaryDirectory() as scratch:
        headless = load_version(lm, without_its_head(shutil.copytree(folder, Path(scratch) / "version")))
    return [*(under(load_version(lm, folder), group) for group in groups), under(headless, groups[0])]


def home(folder, version=None):
    return Home(version, folder / "cache", archive=None)


async def ask(model, text, group=None, *, strength=1.0, seed=0, history=()):
    conversation = model.converse("channel", seed)
    for at, earlier in enumerate(history):
        conversation.hear(Turn("someone", earlier, own=(len(history) - at) % 2 == 1))
    conversation.hear(Turn("someone", text, answer_in=Style(group, strength)))
    [reply] = [output async for output in conversation.respond() if isinstance(output, Reply)]
    return reply
