"""Small invented chats, and short ways of driving the engine."""

import random
from itertools import count

from safetensors.torch import load, save

from sociolect.engines import Home, Reply, Style, TrainingJob, Transcript, Turn, Utterance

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
        "seconds": 120,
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


def home(folder, version=None):
    return Home(version, folder / "cache", archive=None)


async def ask(model, text, group=None, *, strength=1.0, seed=0, history=()):
    conversation = model.converse("channel", seed)
    for at, earlier in enumerate(history):
        conversation.hear(Turn("someone", earlier, own=(len(history) - at) % 2 == 1))
    conversation.hear(Turn("someone", text, answer_in=Style(group, strength)))
    [reply] = [output async for output in conversation.respond() if isinstance(output, Reply)]
    return reply
