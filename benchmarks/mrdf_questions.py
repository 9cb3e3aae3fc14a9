"""The question sets, and asking them of an engine that was taught their lessons."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from sociolect.engines import Cue, CueKind, EngineOptions, Home, Lessons, Reply, Style, Turn
from sociolect.engines.mrdf import MrdfEngine
from sociolect.engines.mrdf.dialogues import read_corpus

SETS = Path(__file__).parent / "mrdf_sets"


@dataclass
class QuestionSet:
    name: str
    lessons: Lessons
    questions: list[dict]


def read_questions(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def read_sets(folder):
    return [
        QuestionSet(each.name, Lessons(read_corpus(each)), read_questions(each / "questions.jsonl"))
        for each in sorted(folder.iterdir())
        if each.is_dir()
    ]


def starter_sets():
    files = sorted((SETS / "starter").iterdir())
    return [QuestionSet(f"starter {file.stem}", Lessons(), read_questions(file)) for file in files]


@dataclass
class MemoryArchive:
    taught: Lessons
    texts: dict[int, str] = field(default_factory=dict)

    async def quotable(self, keys, channel):
        return {key: self.texts[key] for key in keys if key in self.texts}

    async def logged_after(self, key):
        return []

    async def lessons(self):
        return self.taught


async def rested_model(lessons, cache):
    """A model that has had its sleep."""
    model = await MrdfEngine(EngineOptions(), cache).load(Home(None, cache, MemoryArchive(lessons)))
    await model.sleeper.settle()
    return model


@dataclass
class Answer:
    question: dict
    replies: list[str]
    seconds: float = 0.0
    reflected: bool = False

    @property
    def right(self):
        accept = self.question["accept"]
        return self.replies[0] in accept if self.replies else not accept


async def ask(model, question, seed):
    started = time.perf_counter()
    conversation = model.converse("benchmark", seed)
    for position, text in enumerate(question.get("history", ())):
        conversation.hear(Turn(str(position % 2), text, own=position % 2 == 1))
    conversation.hear(Turn("0", question["input"], answer_in=Style()))
    answer = Answer(question, [])
    async for output in conversation.respond():
        if isinstance(output, Cue) and output.kind is CueKind.REFLECTION:
            answer.reflected = True
            continue
        answer.seconds = answer.seconds or time.perf_counter() - started
        if isinstance(output, Reply):
            answer.replies.append(output.text)
    return answer
