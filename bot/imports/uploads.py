"""An upload is imported by a process of its own, so that parsing never competes with the bot's event loop.

The process reads one line of JSON and then the file from stdin, and writes one JSON object to stdout.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from sociolect.bot.imports.finding import nameless
from sociolect.bot.imports.formats.files import File, Tree
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.bot.imports.grouping import Wishes
from sociolect.bot.imports.service import Summary, import_paths
from sociolect.engines import SociolectError
from sociolect.engines.logs import report_crash

_SECONDS = 600  # the answer must come within an interaction's 15 minutes
_NICENESS = 5  # replies come first, but not by so much that the write lock is held for long


class Upload(BaseModel):
    db_path: Path
    server: str
    name: str
    wishes: Wishes
    date_order: DateOrder | None


class _Outcome(BaseModel):
    summary: Summary | None = None
    error: str = ""


async def import_upload(upload: Upload, content: bytes) -> Summary:
    """If this is cancelled, the process is killed, and SQLite rolls back whatever it had begun."""
    command = [sys.executable, "-P", "-m", __name__]
    process = await asyncio.to_thread(
        subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    try:
        output = await asyncio.to_thread(_exchange, process, upload, content)
    finally:
        process.kill()
    outcome = _Outcome.model_validate_json(output)
    if outcome.summary is None:
        raise SociolectError(outcome.error)
    return outcome.summary


def _exchange(process: subprocess.Popen[bytes], upload: Upload, content: bytes) -> bytes:
    with process:
        try:
            output, _ = process.communicate(
                b"\n".join([upload.model_dump_json().encode(), content]), _SECONDS
            )
        except subprocess.TimeoutExpired:
            process.kill()
            raise SociolectError(
                "That took too long. Ask my operator to run `sociolect import` on it."
            ) from None
    if process.returncode:
        raise SociolectError("The import broke off. My operator's log may say why.")
    return output


def _main() -> None:
    sys.excepthook = report_crash
    if sys.platform != "win32":
        os.nice(_NICENESS)
    upload = Upload.model_validate_json(sys.stdin.buffer.readline())
    with tempfile.TemporaryFile() as copy:  # nameless, so it goes with the process
        shutil.copyfileobj(sys.stdin.buffer, copy)
        file = File(upload.name, PurePosixPath(upload.name), *nameless(copy), Tree("upload", {}))
        try:
            summary = import_paths(upload.db_path, upload.server, [file], upload.wishes, upload.date_order)
            outcome = _Outcome(summary=summary)
        except SociolectError as error:
            outcome = _Outcome(error=str(error))
    sys.stdout.buffer.write(outcome.model_dump_json().encode())


if __name__ == "__main__":
    _main()
