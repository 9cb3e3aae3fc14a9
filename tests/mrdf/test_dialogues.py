import pytest

from sociolect.engines import Lesson, SociolectError, Tag
from sociolect.engines.mrdf.dialogues import MOST_LINES, read_corpus

CLEAN = """\
U1: Hi
U2: Hello: you
U2: Again
U1: And?
U2: That's all

<void>
U2: Pardon?

U1: Bye
U2: Ciao
"""
LESSONS = (
    Lesson(("Hello: you", "Again"), "Hi"),
    Lesson(("That's all",), "And?", after="Again"),
    Lesson(("Pardon?",), tag=Tag.VOID),
    Lesson(("Ciao",), "Bye"),
)


def read(folder, content, name="dialogues.txt"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus(folder)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", " \t\n  ").replace("U1: ", "U 1 :   "),
        CLEAN.replace("U1: ", "u1:").replace("U2: ", "u2: "),
        CLEAN.replace("U1: ", "Ｕ１：").replace("U2: ", "U2：\u3000"),
        CLEAN.replace("U1: ", "U1\t"),
        CLEAN.replace("<void>\n", "[VOID] "),
        CLEAN.replace("\n\n", "\n<Context Clear>\n"),
        CLEAN.replace("U1: Bye\n", "U1: Bye\n\n"),
        "# My bot\n\n\n" + CLEAN + "U1: a last word",
    ],
)
def test_files_as_people_save_them_load_alike(tmp_path, content):
    assert read(tmp_path, content) == LESSONS


def test_alternatives_multiply_and_a_user_may_carry_on(tmp_path):
    assert read(tmp_path, "U1: Well\nU1: hello\nor: Hey\nU2: A\nU2: B\nor: C\n") == (
        Lesson(("A", "B"), "Well hello"),
        Lesson(("C",), "Well hello"),
        Lesson(("A", "B"), "Hey"),
        Lesson(("C",), "Hey"),
    )


def test_knowledge_is_never_read_as_marks_or_tags(tmp_path):
    lessons = read(tmp_path, "# note\n<void> is a tag\n#general is for chat\nU1: text\n", "Knowledge.TXT")
    assert [lesson.replies[0] for lesson in lessons] == [
        "<void> is a tag",
        "#general is for chat",
        "U1: text",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("U1: Hi\nU2: Hello\nBob: what\n", "line 3: start the line with U1:"),
        ("U1: Hi\nU2: Hello\n\nU1: Alone\n\nU1: Hi\nU2: Ho", "line 4: nothing answers"),
        ("U1: Hi\nU2:\n", "line 2: there is nothing after"),
        ("\n<shrug>\nU2: Eh\n", "line 2: there is no tag <shrug>"),
        ("or: Hi\n", "line 1: or: gives an alternative"),
        ("U1: Hi\nU2: Café".encode("cp1252"), "line 2: this is not UTF-8"),
        ("U1: Hi\nU2: Hello".encode("utf-16"), "line 1: this is not UTF-8"),
        ("U1: Hi\nU2: " + "x" * 3000, "line 2: a line can hold"),
        ("U1: a\n" + "or: b\n" * 20 + "U2: c\n" + "or: d\n" * 20, "line 1: this has too many"),
        ("U2: a\n" * (MOST_LINES + 1), "too big"),
    ],
    ids=range(10),
)
def test_a_malformed_line_is_named(tmp_path, content, message):
    with pytest.raises(SociolectError, match=rf"dialogues\.txt.*{message}"):
        read(tmp_path, content)


def test_an_empty_or_missing_folder_is_refused(tmp_path):
    with pytest.raises(SociolectError, match="anything in it"):
        read(tmp_path, "\n\n")
    with pytest.raises(SociolectError, match="not a folder"):
        read_corpus(tmp_path / "nowhere")
