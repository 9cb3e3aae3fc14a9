"""Installs the last commit in clean environments, from a wheel and from a git URL, and uses it in each.

python -m benchmarks.installs [wheel] [git]

Each takes a few minutes and 2 GB in the temporary folder.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.chats import write_chat
from tests.host import visit_host
from tests.loopback import ADMIN, ANN, MENTION, Discord, stop

ROOT = Path(__file__).resolve().parents[1]
_INSIDE = "--inside"  # the second half, which runs in the new environment


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> None:
    print("$", *command, flush=True)
    subprocess.run(command, cwd=cwd, input=stdin, text=True, check=True)


def install_and_use(source: str, folder: Path) -> None:
    clone, home = folder / "clone", folder / "home"
    python = home / ".venv/bin/python"
    pip = (python, "-m", "pip", "--quiet")
    run("git", "clone", "--quiet", ROOT, clone)
    home.mkdir()
    run("make", "--file", clone / "Makefile", f"PYTHON={sys.executable}", ".venv/.torch", cwd=home)
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, clone)
    run(*pip, "install", next(folder.glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}")
    run(*pip, "install", clone / "docs/examples/catchphrases")
    for part in ("benchmarks", "docs", "tests"):
        shutil.copytree(clone / part, home / part)
    shutil.rmtree(clone)  # so that only what was installed can be found
    run(python, "-m", "benchmarks.installs", _INSIDE, cwd=home)


async def use() -> None:
    sociolect = Path(sys.executable).with_name("sociolect")
    os.environ["SOCIOLECT_DATA_DIR"] = "terminal"  # relative, so it is never anyone's real data
    write_chat("chat.jsonl")
    run(sociolect, "check")
    run(sociolect, "chat", stdin="how was your weekend?\n")
    run(sociolect, "import", "chat.jsonl")
    for engine in ("glba", "mrdf", "catchphrases"):
        run(sociolect, "train", "--engine", engine, "--minutes", "1")
        run(sociolect, "chat", "--engine", engine, "--style", "Mo", stdin="hello\n")
    run(sociolect, "backup", "backup")

    async with Discord() as discord:
        process = await discord.serve()
        await discord.command(ADMIN, "engine", "Mention me", name="mrdf")
        await discord.send(ANN, f"{MENTION} hello")
        print("sociolect run:", *await discord.until(lambda: discord.texts()[1:]))
        await stop(process)
    os.environ["SOCIOLECT_DATA_DIR"] = "hosted"
    print("bot.py:", (await visit_host(Path("docs/examples"), "glba", "any plans for tonight?"))[0])


def main() -> None:
    if sys.argv[1:] == [_INSIDE]:
        asyncio.run(use())
        return
    for source in sys.argv[1:] or ("wheel", "git"):
        if source not in ("wheel", "git"):
            sys.exit(__doc__)
        with tempfile.TemporaryDirectory() as folder:
            install_and_use(source, Path(folder))
        print(f"Installed from {source}: it chats, trains and runs.", flush=True)


if __name__ == "__main__":
    main()
