"""Runs the manual's host bot, as a file called bot.py, against the stand-in for Discord."""

import asyncio
import os
import shutil
import signal
import sys

from tests.loopback import ADMIN, ANN, MENTION, TOKEN, Discord

_LAUNCHER = """
import runpy, signal, sys, discord, yarl
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
discord.http.Route.BASE = f"http://127.0.0.1:{sys.argv[1]}/api"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://127.0.0.1:{sys.argv[1]}/gateway")
runpy.run_path("bot.py", run_name="__main__")
print("torch" in sys.modules)
"""


async def visit_host(examples, engine, text):
    """Returns the engine's reply to the text, and whether torch was ever imported."""
    shutil.copy(examples / "bot.py", "bot.py")
    async with Discord() as discord:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _LAUNCHER, str(discord.port)),
            env=os.environ | {"DISCORD_TOKEN": TOKEN},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            log = await process.stderr.readuntil(b"connected to Gateway")
            await discord.command(ADMIN, "engine", "Mention me", name=engine)
            await discord.send(ADMIN, "!ping")
            await discord.until(lambda: "pong" in discord.texts())
            await discord.send(ANN, f"{MENTION} {text}")
            reply, *_ = await discord.until(lambda: discord.texts()[2:])
            process.send_signal(signal.SIGINT)
            output, rest = await asyncio.wait_for(process.communicate(), 60)
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()
    assert process.returncode == 0
    assert b"Traceback" not in log + rest, (log + rest).decode()
    return reply, output.strip() == b"True"
