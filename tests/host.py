"""Runs the manual's host bot, as a file called bot.py, against the stand-in for Discord."""

import asyncio
import shutil
import signal

from tests.loopback import ADMIN, ANN, MENTION, Discord


async def visit_host(examples, engine, text):
    """Returns the engine's reply to the text, and the modules that the host imported."""
    shutil.copy(examples / "bot.py", "bot.py")
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as in a background job; the host would inherit it
        signal.signal(signal.SIGINT, signal.default_int_handler)
    log = []

    async def read_log():
        async for line in process.stderr:
            log.append(line.decode())

    async with Discord() as discord:
        process = await discord.launch(script="bot.py", PYTHONPROFILEIMPORTTIME="1")
        reading = asyncio.create_task(read_log())
        await discord.until(lambda: reading.done() or any("connected to Gateway" in line for line in log))
        assert not reading.done(), "".join(log[-30:])
        await discord.command(ADMIN, "engine", "Mention me", name=engine)
        await discord.send(ADMIN, "!ping")
        await discord.until(lambda: "pong" in discord.texts())
        await discord.send(ANN, f"{MENTION} {text}")
        reply, *_ = await discord.until(lambda: discord.texts()[2:])
        process.send_signal(signal.SIGINT)
        await asyncio.wait_for(reading, 60)
        assert await process.wait() == 0
    assert not any(line.startswith("Traceback") for line in log)
    return reply, {line.rpartition("|")[2].strip() for line in log if line.startswith("import time:")}
