"""Counts the source files whose functions run for one GLBA reply in Discord, and for one `/retrain`.

python -m benchmarks.files_crossed

What runs only at import or for a server's first reply is left out. `/retrain` trains GLBA and MRDF, and its
subprocess is counted too. For another release, put its `sociolect` package first on PYTHONPATH.
"""

import asyncio
import inspect
import os
import tempfile
from collections.abc import Awaitable
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from sociolect.bot.cogs.standalone import StandaloneBot
from sociolect.bot.settings import Settings
from tests.world import PatientEnv, World

_CHAT = Path(__file__).parents[1] / "tests/bot/two_friends.txt"


def trace(log: str) -> set[str]:
    """Append to `log` each of our files in which a function runs, unless it is in the set returned."""
    import sys  # here, since this function's source is also the subprocess's sitecustomize.py
    import threading
    from pathlib import Path

    seen = set()

    def on_event(frame, event, _):
        path, module = frame.f_code.co_filename, frame.f_globals.get("__spec__")
        if event != "call" or path in seen:
            return
        if module and module.name.startswith("sociolect.") and path == module.origin:
            while frame:
                if frame.f_code.co_name == "<module>" and frame.f_globals["__name__"] != "__main__":
                    return
                frame = frame.f_back
            with Path(log).open("a") as file:
                print(module.name.removeprefix("sociolect."), file=file)
        seen.add(path)

    sys.setprofile(on_event)
    threading.setprofile(on_event)
    return seen


def whatsapp_export() -> bytes:
    exchanges = [line.split(" | ") for line in _CHAT.read_text().splitlines()[:22]]
    return "".join(
        f"[{13 + at // 4}/08/2024, 18:{at:02}:{30 * side:02}] {name}: {exchange[side]}\n"
        for at, exchange in enumerate(exchanges)
        for side, name in enumerate(("quill", "Mo"))
    ).encode()


async def measure(folder: Path) -> None:
    log = folder / "modules.txt"
    (folder / "sitecustomize.py").write_text(f"{inspect.getsource(trace)}\ntrace({str(log)!r})\n")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))
    seen = trace(str(log))

    async def count(title: str, action: Awaitable[object]) -> None:
        log.write_text("")
        seen.clear()
        await action
        modules = sorted({module.rpartition(".") for module in log.read_text().split()})
        print(f"{title}: {len(modules)} files")
        for package, members in groupby(modules, lambda module: module[0]):
            print(f"  {package}: {' '.join(name for *_, name in members)}")

    # A release without profiles has only the small backbone.
    engines = {"glba": {"backbone": "small"}} if find_spec("sociolect.engines.glba.profiles") else {}
    settings = Settings(data_dir=folder / "data", chat={"burst_seconds": 0}, engines=engines)
    env = PatientEnv(StandaloneBot(settings), settle_timeout=900)
    await env.start()
    try:
        world = World(env, settings)
        await env.settle()
        await world.enable("glba")
        await world.ask(world.admin, "hi")
        await count("A reply", world.ask(world.admin, "how was your weekend"))
        await world.command(world.admin, "import upload", file=("_chat.txt", whatsapp_export()), voices=True)
        await count("/retrain", world.command(world.admin, "retrain"))
        print(await world.command(world.admin, "retrain", action="status"))  # a failed run crosses fewer
    finally:
        await env.bot.close()
        await env.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch)))
