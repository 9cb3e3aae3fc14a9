"""Says what this system lacks, before `make` spends minutes on installing. It must run on any Python 3."""

import importlib.util
import platform
import sys

OTHER_PYTHON = """To get another with uv (https://docs.astral.sh/uv/):
  uv python install 3.13
  make chat PYTHON=$(uv python find --managed-python 3.13)"""


def missing():
    system, machine = platform.system(), platform.machine()
    if system not in ("Linux", "Darwin"):
        return "Linux or macOS. On Windows, use WSL."
    if system == "Darwin" and machine != "arm64":
        return (
            "a Mac with Apple silicon, and a Python built for it, since PyTorch has no current build for "
            "Intel Macs. There, use the container in docs/operating.md."
        )
    if machine not in ("x86_64", "aarch64", "arm64") or sys.maxsize < 2**32:
        return "a 64-bit x86 or ARM system, since PyTorch has no build for any other."
    if sys.version_info < (3, 11):  # noqa: UP036
        return "Python 3.11 or newer, and this is " + platform.python_version() + ". " + OTHER_PYTHON
    libc, version = platform.libc_ver()
    if system == "Linux" and (libc != "glibc" or [int(part) for part in version.split(".")[:2]] < [2, 28]):
        return "glibc 2.28 or newer, as PyTorch does. Elsewhere, use the container in docs/operating.md."
    if not importlib.util.find_spec("ensurepip"):
        return "Python's venv module. On Debian and Ubuntu: sudo apt install python3-venv"
    if not importlib.util.find_spec("_sqlite3"):
        return "a Python that was built with SQLite. " + OTHER_PYTHON
    import sqlite3

    if sqlite3.sqlite_version_info < (3, 35):
        return "SQLite 3.35 or newer, and this Python has " + sqlite3.sqlite_version + ". " + OTHER_PYTHON
    return None


if __name__ == "__main__":
    sys.exit(missing() and "Sociolect needs " + missing())
