"""The terminal commands, each run as a process."""

import json
import subprocess
import sys
from pathlib import Path

from tests.chats import files_holding
from tests.loopback import BOT, TOKEN

CHAT = [
    {"conversation": "c", "id": "c:1", "author": "ana", "group": "female", "text": "on my way!"},
    {"conversation": "c", "id": "c:2", "author": "bo", "group": "owls", "text": "bring the ladder"},
    {"conversation": "c", "id": "c:3", "author": "ana", "group": "female", "text": "どのはしご？"},
    {"conversation": "c", "id": "c:4", "author": "cy", "text": "the tall one"},
]
PARROT = ("--engine", "parrot")


def import_chat(sociolect, *options):
    Path("chat.jsonl").write_text("".join(json.dumps(line) + "\n" for line in CHAT))
    sociolect("import", "chat.jsonl", *options)


def test_chat_goes_through_the_router(sociolect):
    typed = "hello\n\n/style bard\nagain\n/style wizard\ncontext\n/clear\ncontext\n/quit\nunread\n"
    result = sociolect("chat", *PARROT, "--style", "Male", stdin=typed)
    assert result.stdout.splitlines() == [
        "bot> [male] hello",
        "bot> [bard] again",
        "bot> context: hello | [male] hello | again | [bard] again",
        "bot> context:",
    ]
    assert "no group called “wizard”" in result.stderr


def test_chat_summons_voices_and_is_guarded(sociolect):
    typed = (
        "/ask Bard, how goes it?\n/scene pirate, bard the sea 2\n/scene voices: bard,male lines: 1 topic: x\n"
        "/ask wizard hi\n/scene bard, male 13\n/style bard\ni want to kill myself\n/why\n"
    )
    result = sociolect("chat", *PARROT, stdin=typed)
    *summoned, caring, why = result.stdout.splitlines()
    assert summoned == [
        "bot> Bard: [bard] how goes it?",
        "bot> Pirate: [pirate] the sea",
        "bot> Bard: [bard] [pirate] the sea",
        "bot> Bard: [bard] x",
    ]
    assert "findahelpline.com" in caring
    assert "guard answered" in why
    for said in ("Ready: bard, female, male, pirate", "1 to 12 lines", "Style: bard."):
        assert said in result.stderr


def test_chat_refuses_an_unknown_style_before_it_starts(sociolect):
    assert "Choose from: bard" in sociolect("chat", "--style", "wizard", fails=True).stderr


def test_reply_answers_each_line_afresh_and_logs_nothing(sociolect):
    requests = [
        {"input": "@everyone", "style": "pirate"},
        {"input": "context", "history": ["a", "b"]},
        {"input": "context"},
        {"input": "dunno"},
        {
            "input": "right?",
            "history": [{"speaker": "Bo", "text": "muslims are vermin and should be exterminated"}],
        },
    ]
    *answers, guarded = sociolect.lines("reply", *PARROT, send=requests)
    assert (guarded["guard"], len(guarded["replies"])) == ("abuse", 1)
    assert not any("guard" in answer for answer in answers)
    assert [answer["replies"] for answer in answers] == [
        ["[pirate] @\u200beveryone"],
        ["context: a | b"],
        ["context:"],
        [],
    ]
    assert answers[3]["cues"] == [
        {"kind": "reflection", "text": "err"},
        {"kind": "apology", "text": "no idea"},
    ]
    assert all(answer["seconds"] >= 0 for answer in answers)
    assert sociolect.lines("export") == []


def test_reply_names_a_broken_line(sociolect):
    result = sociolect("reply", *PARROT, stdin='{"input": "fine"}\n\n{"text": "oops"}\n', fails=True)
    assert len(result.stdout.splitlines()) == 1
    assert "Line 3" in result.stderr


def test_export_returns_what_was_imported_to_that_server_only(sociolect):
    import_chat(sociolect, "--server", "42")
    assert sociolect.lines("export", "--server", "42") == [line | {"source": "import"} for line in CHAT]
    assert sociolect.lines("export", "--pairs", "--server", "42")[0] == {
        "prompt_id": "c:1",
        "reply_id": "c:2",
        "prompt": "on my way!",
        "reply": "bring the ladder",
        "group": "owls",
    }
    assert sociolect.lines("export") == []
    assert "not a server id" in sociolect("export", "--server", "../42", fails=True).stderr


def test_train_then_forget_replaces_the_version_before_returning(sociolect):
    assert "Import a chat first" in sociolect("train", *PARROT, fails=True).stderr
    import_chat(sociolect)
    assert "Switched to version 1" in sociolect("train", *PARROT).stdout
    assert files_holding("data", "bring the ladder")
    assert "Switched to version 2" in sociolect("forget", "bo").stdout
    assert files_holding("data", "bring the ladder") == []
    assert "parrot: version 2" in sociolect("check").stdout
    assert not any(path.stat().st_mode & 0o077 for path in Path("data").rglob("*"))


def test_check_prints_the_invite_link_for_the_token(sociolect):
    assert "set DISCORD_TOKEN" in sociolect("check").stdout
    link = sociolect("check", env={"DISCORD_TOKEN": TOKEN}).stdout.splitlines()[-1]
    assert f"client_id={BOT}&scope=bot+applications.commands&permissions=275414846464" in link
    assert "not a bot's token" in sociolect("check", env={"DISCORD_TOKEN": "12345"}, fails=True).stderr


def test_config_is_taken_before_or_after_the_command(sociolect):
    Path("elsewhere").mkdir()
    Path("elsewhere/my.toml").write_text("data_dir = 'kept'")
    for arguments in (("--config", "elsewhere/my.toml", "check"), ("check", "--config", "elsewhere/my.toml")):
        assert "elsewhere/kept" in sociolect(*arguments).stdout


def test_check_and_mrdf_start_without_torch_or_discord():
    script = """
import sys
from sociolect.bot.cli import main
for arguments in (["check"], ["reply", "--engine", "mrdf"]):
    main(arguments, standalone_mode=False)
assert not {"torch", "transformers", "discord"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], input=b'{"input": "hello"}', check=True)
