"""Feeds the importers damaged exports, under a cap on memory and on the time for each.

python -m benchmarks.import_fuzzing [--cases 3000] [--seed 0] [FOLDER_OF_SAMPLES...]

Each input must be read, or refused with a message. Any other is kept in a folder that is printed.
"""

import argparse
import faulthandler
import logging
import random
import resource
import signal
import tempfile
from pathlib import Path

from benchmarks.import_exports import WRITERS, chat
from sociolect.bot.imports import read_messages
from sociolect.engines import SociolectError

MEMORY = 2 << 30
SECONDS = 3  # of processor time, for an input of at most a few hundred kilobytes
PIECES = [
    *(piece.encode() for piece in ("\u200e", "\u200f", "\ufeff", "²", "٣", "：", "R99999", "0000", "1e999")),
    *(bytes([byte]) for byte in b'\0\t\n\r "\\<>[]{}(),.:;-|\xff'),
    *(b"null", b"-1", b"[]", b"{}", b'""', b"\\ud800", b"\\x0", b"&#99999999;", b"9" * 4400, b"9" * 19),
]


class TooSlow(BaseException):
    pass


class Bugs(logging.Handler):
    """The importer logs an error where it only just contains a reader's bug."""

    def emit(self, record):
        raise AssertionError(record.getMessage())


def damaged(content, chance):
    for _ in range(chance.choice((1, 1, 2, 4))):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice((0, 1, 2, 5, 20, 80))
        piece = chance.choice((b"", chance.choice(PIECES), chance.choice(PIECES), content[start:end] * 2))
        if len(content) < 50_000 and chance.random() < 0.03:  # to show any step that takes quadratic time
            piece = piece or content[start:end]
            piece *= 90_000 // max(len(piece), 1)
        content = content[:start] + piece + content[end:]
    return content


def samples(scratch, folders):
    for name, writer in WRITERS.items():
        (scratch / name).mkdir()
        writer(chat(6), scratch / name)
    paths = sorted(path for folder in (scratch, *folders) for path in folder.rglob("*") if path.is_file())
    return [(path.name, path.read_bytes()) for path in paths if path.stat().st_size < 10_000]


def too_slow(*_):
    raise TooSlow


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGVTALRM, too_slow)
    logging.getLogger("sociolect").addHandler(Bugs(logging.ERROR))
    with tempfile.TemporaryDirectory() as scratch:
        seeds = samples(Path(scratch), options.folders)
    kept, chance, failures = Path(tempfile.mkdtemp()), random.Random(options.seed), 0
    print(f"Failing inputs stay in {kept}.", flush=True)
    for case in range(options.cases):
        name, content = chance.choice(seeds)
        path = kept / f"{case}-{name}"
        path.write_bytes(damaged(content, chance))
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            list(read_messages(path, "dmy"))
        except SociolectError:
            pass
        except (Exception, TooSlow) as error:
            failures += 1
            print(f"{path.name}: {(error.__context__ or error)!r:.200}", flush=True)
            continue
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        path.unlink()
    print(f"{failures} of {options.cases:,} inputs crashed a reader or took over {SECONDS} s.")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
