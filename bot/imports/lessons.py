"""Lessons as a spreadsheet: a column of questions and a column of answers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sociolect.bot.imports.formats.spreadsheet import PAIR_HEADINGS
from sociolect.bot.imports.formats.table import SURPLUS, Row, rows
from sociolect.bot.wording import counted
from sociolect.engines import Lesson, SociolectError

MOST_BYTES = 4 << 20
LONGEST_QUESTION = 400
LONGEST_ANSWER = 2000  # what one Discord message holds

_QUESTION = [
    *PAIR_HEADINGS["prompt"],
    *("questions", "question1", "fragen", "preguntas", "perguntas", "domande", "vragen", "вопросы"),
    *("faqquestion", "wording", "wordings", "trigger", "q"),
]
_ANSWER = [
    *PAIR_HEADINGS["reply"],
    *("answers", "responses", "antworten", "respuestas", "respostas", "réponses", "risposte", "antwoorden"),
    *("ответы", "faqanswer", "text", "a"),
]
_MORE_WORDINGS = {
    f"question {number}": [f"{heading}{number}" for heading in (*_QUESTION, "alternative", "variant")]
    for number in range(2, 21)
}

# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")
_ERROR_VALUE = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|N/A|ERROR!)")


@dataclass(slots=True)
class Sheet:
    lessons: list[Lesson] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # each row that can't be used, and why
    notes: list[str] = field(default_factory=list)  # rows that were used, but may be slips

    def summary(self, stored: int, replaced: int) -> str:
        parts = [f"Learnt {counted(stored, 'lesson')}."]
        if replaced:
            parts.append(f"That replaces {counted(replaced, 'older answer')}.")
        if known := len(set(self.lessons)) - stored:
            parts.append(f"I had {known:,} already.")
        if self.skipped:
            parts.append(f"I couldn't use {counted(len(self.skipped), 'row')}.")
        return " ".join(parts)


def read_sheet(content: bytes) -> Sheet:
    """Several wordings are rows with one answer, lines in a question's cell, or more columns. Blocks."""
    if len(content) > MOST_BYTES:
        raise SociolectError(f"A file of lessons can be {MOST_BYTES >> 20} MB at most.")
    try:
        table = rows(content, {"question": _QUESTION, "answer": _ANSWER}, _MORE_WORDINGS)
    except SociolectError as error:
        raise SociolectError(f"I can't read that file: {error}") from error
    sheet, first_answers = Sheet(), dict[str, tuple[int, str]]()
    for line, row in table:
        questions, answer = list(_questions(row)), _text(row["answer"])
        subject = f"Line {line} (“{next(iter(questions), answer)[:40]}”)"
        if problem := _problem(row, questions, answer):
            sheet.skipped.append(f"{subject} {problem}.")
            continue
        sheet.lessons += [Lesson((answer,), question) for question in questions or [""]]
        if not questions:
            sheet.notes.append(f"{subject} has no question, so I'll say it wherever it fits.")
        for question in questions:
            earlier, other = first_answers.setdefault(question.casefold(), (line, answer))
            if other != answer:
                sheet.notes.append(f"{subject} has another answer on line {earlier}. I'll give either.")
    if not (sheet.lessons or sheet.skipped):
        raise SociolectError("That file has no lessons under its headings.")
    return sheet


def write_sheet(lessons: Iterable[Lesson]) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerow(["question", "answer"])
    for lesson in lessons:
        cells = lesson.prompt, " ".join(lesson.replies)
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in map(str.strip, cells))
    return output.getvalue().encode("utf-8-sig")  # without the mark, Excel doesn't read it as UTF-8


def _questions(row: Row) -> Iterator[str]:
    cells = (cell for role, cell in row.items() if role.startswith("question"))
    return filter(None, (_text(line) for cell in cells for line in cell.splitlines()))


def _text(cell: str) -> str:
    text = " ".join(cell.split())
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _problem(row: Row, questions: list[str], answer: str) -> str:
    if SURPLUS in row:
        return "has more cells than there are headings. Put quotation marks around text that holds a comma"
    if not answer:
        return "has no answer"
    if len(answer) > LONGEST_ANSWER:
        return f"has an answer of over {LONGEST_ANSWER:,} characters"
    if any(len(question) > LONGEST_QUESTION for question in questions):
        return f"has a question of over {LONGEST_QUESTION} characters"
    if any(map(_ERROR_VALUE.fullmatch, [*questions, answer])):
        return "holds a spreadsheet's error in place of its text"
    return ""
