"""The question sets, and asking them of an engine that was taught their lessons."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from sociolect.engines import Cue, CueKind, EngineOptions, Home, Lesson, Lessons, Reply, Style, Turn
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


def read_faq(file):
    """A line is a lesson with its rewordings, or else questions that were never taught."""
    rows = read_questions(file)
    lessons = tuple(Lesson((row["text"],), row["prompt"]) for row in rows if "text" in row)
    questions = [
        {"input": asked, "accept": [row["text"]] if "text" in row else []}
        for row in rows
        for asked in row["asked"]
    ]
    return QuestionSet(file.stem, Lessons(added=lessons), questions)


def faq_sets(split):
    return [read_faq(file) for file in sorted((SETS / "faq" / split).iterdir())]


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


async def rested_model(lessons, cache, encoder=None):
    """A model that has had its sleep."""
    home = Home(None, cache, MemoryArchive(lessons), encoder=encoder)
    model = await MrdfEngine(EngineOptions(), cache).load(home)
    await model.sleeper.settle()
    return model


@dataclass
class Answer:
    question: dict
    replies: list[str]
    seconds: float = 0.0
    choices: tuple[str, ...] = ()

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
            continue
        answer.seconds = answer.seconds or time.perf_counter() - started
        if isinstance(output, Reply):
            answer.replies.append(output.text)
        else:
            answer.choices += output.choices
    return answer
