"""Loggers that keep people's words out of the log.

An exception's message often quotes what it choked on. Its type and its frames are enough to find the fault.
"""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from sociolect.engines.errors import SociolectError

_QUOTES_NOBODY = (SociolectError, ImportError)


def get_logger(name: str) -> logging.Logger:
    """For any module that logs an exception. It asks nothing of the handlers, which may be a host's."""
    logger = logging.getLogger(name)
    logger.filters = [drop_exception_messages]  # replaces the one from before a reload
    return logger


def log_failure(logger: logging.Logger, what: str, error: Exception) -> None:
    """One line for what an operator can mend, and a traceback for a surprise."""
    if isinstance(error, SociolectError):
        logger.error("%s. %s", what, error)
    else:
        logger.error("%s", what, exc_info=error)


@contextmanager
def logging_failure(logger: logging.Logger, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(logger, what, error)


def drop_exception_messages(record: logging.LogRecord) -> bool:
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_info, record.exc_text = None, _trace(error)
    return True


def report_crash(_kind: object, error: BaseException, _frames: object) -> None:
    """For `sys.excepthook`, in a process whose stderr is the log."""
    print(_trace(error), file=sys.stderr)


def _trace(error: BaseException) -> str:
    """A traceback, causes first, with only the messages that are known to be safe."""
    chain = [error]
    while (cause := _cause(chain[0])) and cause not in chain:
        chain.insert(0, cause)
    return "\nwhich led to:\n".join(
        "".join(
            ["Traceback (most recent call last):\n", *traceback.format_tb(each.__traceback__), describe(each)]
        )
        for each in chain
    )


def describe(error: BaseException) -> str:
    detail = error if isinstance(error, _QUOTES_NOBODY) else getattr(error, "strerror", None)
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _cause(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__
