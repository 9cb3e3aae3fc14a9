"""Saves a small data folder in today's formats, which every later release must go on reading.

python -m tests.formats.record NAME

Run it when a migration is added or an engine's format changes. Never replace a folder that was released.
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.chats import write_chat
from tests.terminal import Terminal

SAVED = Path(__file__).with_name("saved")
QUESTION, ANSWER = "When does the boathouse open?", "It opens at seven."

_SETTINGS = """
[engines.glba]
backbone = "small"

[engines.glba.lstm]
embedding = 32
encoder_cells = 16
decoder_cells = 32
"""


def record(target):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sociolect = Terminal(folder)
        (folder / "bot.toml").write_text(_SETTINGS)
        (folder / "dialogues.txt").write_text(f"U1: {QUESTION}\nU2: {ANSWER}\n")
        write_chat(folder / "chat.jsonl")
        for server in ("local", "lstm"):
            sociolect("import", "chat.jsonl", "--server", server)
        sociolect("teach", ".")
        for options in (("--engine", "mrdf"), (), ("--backbone", "lstm", "--server", "lstm")):
            print(sociolect("train", "--minutes", "2", *options).stdout)
        print(sociolect("backup", target).stdout)


if __name__ == "__main__":
    if len(sys.argv) != 2 or any(name.startswith("SOCIOLECT_") for name in os.environ):
        sys.exit(f"{__doc__}No SOCIOLECT_ variable may be set.")
    record(SAVED / sys.argv[1])
