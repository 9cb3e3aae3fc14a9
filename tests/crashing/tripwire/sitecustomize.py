"""On PYTHONPATH, this sends a process SIGKILL at a chosen step of its work on the data folder.

A step is an SQL statement or a file operation. Random times alone would nearly always miss the few
milliseconds that matter, such as those between a version's rename and its row.
"""

import json
import os
import signal
import sqlite3
import sys
import threading

PLAN = json.loads(os.environ["TRIPWIRE"])
_FILE_EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "shutil.rmtree"}
_IS_WORKER = "sociolect.bot.training.worker" in sys.orig_argv
_PARENT = os.getppid()

_log = os.open(PLAN["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_connect = sqlite3.connect
_steps = []


def _step(what):
    what = " ".join(what.split())
    repeated = _steps and _steps[-1][:24] == what[:24] and what.startswith("INSERT")  # a row of a batch
    if repeated or not (_steps or PLAN["from"] in what):
        return
    _steps.append(what)
    os.write(_log, f"{what}\n".encode())
    if len(_steps) == PLAN["step"]:
        if PLAN["delay"]:  # into the statement, or the commit, that is about to run
            threading.Timer(PLAN["delay"], _kill).start()
        else:
            _kill()


def _kill():
    os.kill(_PARENT if _IS_WORKER and PLAN["parent"] else os.getpid(), signal.SIGKILL)


class _Traced(sqlite3.Connection):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.set_trace_callback(_step)

    def close(self):
        _step("close")
        super().close()


def _audit(event, arguments):
    if event in _FILE_EVENTS:
        path = str(arguments[0])
        if path.startswith("data/") or (event in ("os.remove", "os.rmdir") and "/" not in path):
            _step(f"{event} {path}")


if PLAN["worker"] == _IS_WORKER:
    sqlite3.connect = lambda *arguments, **options: _connect(*arguments, **options, factory=_Traced)
    sys.addaudithook(_audit)
