import csv
import io

import pytest

from sociolect.bot.imports.lessons import read_sheet, write_sheet
from sociolect.bot.store import lessons
from sociolect.engines import Lesson, SociolectError

WORDINGS = [Lesson(("Café, at 8.",), "Where?"), Lesson(("Café, at 8.",), "Which place?")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('question,answer\nWhere?,"Café, at 8."\nWhich place?,"Café, at 8."\n', "utf-8"),
        ('Our FAQ;\r\n\r\nAntwort;Frage\r\n"Café,\nat 8.";"Where?\nWhich place?"\r\n;\r\n', "cp1252"),
        ("Question 1\tQuestion 2\tAnswer\tNotes\r\nWhere?\tWhich place?\tCafé, at 8.\told\r\n", "utf-16"),
    ],
)
def test_several_wordings_as_spreadsheets_save_them(text, encoding):
    sheet = read_sheet(text.encode(encoding))
    assert (sheet.lessons, sheet.skipped, sheet.notes) == (WORDINGS, [], [])


def test_each_row_that_cannot_be_used_is_named_and_the_rest_are_kept():
    text = (
        f"question,answer\nA?,\nB?,yes, of course\nC?,{'x' * 2001}\nD?,#NAME?\nE?,Fine.\n,Alone.\ne?,Other.\n"
    )
    sheet = read_sheet(text.encode())
    assert [lesson.replies[0] for lesson in sheet.lessons] == ["Fine.", "Alone.", "Other."]
    assert [problem[:6] for problem in sheet.skipped] == ["Line 2", "Line 3", "Line 4", "Line 5"]
    assert [note[:6] for note in sheet.notes] == ["Line 7", "Line 8"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"name,age\nann,3\n", "columns headed"), (b"question,answer\n", "no lessons"), (b"PK\x03\x04", "CSV")],
)
def test_a_file_that_is_no_faq_is_refused_with_the_cause(content, cause):
    with pytest.raises(SociolectError, match=cause):
        read_sheet(content)


def test_a_download_has_no_formula_and_uploads_as_it_was():
    texts = ["=1+1", "+1", "-1", "@ann", "'=quoted", "'tis", 'say "hi"; =2', "＝1"]
    taught = [Lesson((text,), text) for text in texts]
    content = write_sheet(taught)
    cells = [cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))) for cell in row]
    assert not any(cell.startswith(tuple("=+-@＝")) for cell in cells)
    assert read_sheet(content).lessons == taught


async def test_too_many_lessons_change_nothing(app, monkeypatch):
    monkeypatch.setattr(lessons, "MOST_ADDED", 2)
    await lessons.add_many(app.db, "local", None, WORDINGS)
    with pytest.raises(SociolectError, match="Nothing was changed"):
        await lessons.add_many(app.db, "local", None, [Lesson(("New.",), "Where?"), Lesson(("More.",))])
    assert list((await lessons.load(app.db, "local")).added) == WORDINGS
