import json

from tests.mrdf.talk import SHOP


def answers(sociolect, *texts, options=()):
    stdin = "".join(json.dumps({"input": text}) + "\n" for text in texts)
    result = sociolect("reply", "--engine", "mrdf", "--seed", 1, *options, stdin=stdin)
    return [json.loads(line)["replies"] for line in result.stdout.splitlines()]


def test_teach_replaces_the_starter_on_one_server_and_a_bad_file_changes_nothing(sociolect, tmp_path):
    assert "sentences: 12" in sociolect("teach", SHOP).stdout
    (tmp_path / "dialogues.txt").write_text("U1: Hi\nU2: Hello\noops\n")
    assert "dialogues.txt, line 3" in sociolect("teach", tmp_path, fails=True).stderr
    texts = "Do you sell honey?", "Do you like cats?"
    assert answers(sociolect, *texts) == [["We sell honey."], []]
    assert answers(sociolect, *texts, options=("--server", "7")) == [[], ["I like cats."]]
    sociolect("teach", "--starter")
    assert answers(sociolect, texts[1]) == [["I like cats."]]


def test_imported_chat_is_quoted_until_its_author_is_forgotten(sociolect, tmp_path):
    lines = [
        {"id": "1", "author": "ann", "text": "who has the spare key to the shed?"},
        {"id": "2", "author": "bob", "text": "it hangs behind the marmalade", "reply_to": "1"},
    ]
    (tmp_path / "chat.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    sociolect("teach", SHOP)
    sociolect("import", "chat.jsonl")
    sociolect("train", "--engine", "mrdf")
    assert answers(sociolect, lines[0]["text"]) == [[lines[1]["text"]]]
    sociolect("forget", "bob")
    assert answers(sociolect, lines[0]["text"]) == [[]]


def test_teach_takes_a_spreadsheet_and_turns_the_starter_off(sociolect, tmp_path):
    (tmp_path / "faq.csv").write_text("Question;Answer\nWhen is quiz night?;Mondays.\n")
    assert "Learnt 1 lesson." in sociolect("teach", "faq.csv", "--no-starter").stdout
    assert answers(sociolect, "when is quiz night", "Do you like cats?") == [["Mondays."], []]
