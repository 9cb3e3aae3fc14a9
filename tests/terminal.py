"""Runs the `sociolect` command as a user would, in a process of its own."""

import json
import os
import subprocess
import sys


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, stdin="", fails=False, env=None):
        result = subprocess.run(
            [sys.executable, "-m", "sociolect.bot.cli", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=os.environ | (env or {}),
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert bool(result.returncode) == fails, result.stdout + result.stderr
        return result

    def lines(self, *arguments, send=()):
        """For the commands that read and write JSON Lines."""
        result = self(*arguments, stdin="".join(json.dumps(record) + "\n" for record in send))
        return [json.loads(line) for line in result.stdout.split("\n") if line]
