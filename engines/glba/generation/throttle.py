"""Uses fewer threads while other programs, or a busy event loop, want the cores.

A token takes some 160 parallel steps, each of which waits for its slowest thread. If the system has set one
of them aside, every step can cost a time slice, and one thread alone would be ten times quicker.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

import torch
from threadpoolctl import ThreadpoolController

_SAMPLE_SECONDS = 0.12
_FAIR_SHARE = 0.8  # of the CPU time that the threads would get on idle cores
_RETRY_SECONDS = 3.0
_LONGEST_RETRY = 120.0
_RETRY_FACTOR = 10  # times what the starved work took, or on a crowded machine the tries would be most of it


class Throttle:
    """For one thread's use. OpenMP keeps the count for each thread, so the others are unaffected."""

    def __init__(self, most: int | None = None) -> None:
        self._openmp = ThreadpoolController().select(user_api="openmp")
        self._most, self._retry_at = min(most or sys.maxsize, torch.get_num_threads()), 0.0
        self._wall = self._cpu = 0.0
        self.threads = self._most
        self._use(self._most)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Wrap work that should keep every thread busy."""
        if self.threads < self._most and monotonic() > self._retry_at:
            self._use(self._most)
        wall, cpu = monotonic(), _workers_time()
        yield
        self._wall += monotonic() - wall
        self._cpu += _workers_time() - cpu
        if self._wall >= _SAMPLE_SECONDS:
            cores, wait = self._cpu / self._wall, min(_RETRY_FACTOR * self._wall, _LONGEST_RETRY)
            self._wall = self._cpu = 0.0
            if self.threads > 1 and cores < _FAIR_SHARE * self.threads:
                self._use(max(int(cores), 1))
                self._retry_at = monotonic() + max(wait, _RETRY_SECONDS)

    def _use(self, threads: int) -> None:
        self._openmp.limit(limits=threads)
        self.threads, self._wall, self._cpu = threads, 0.0, 0.0


def _workers_time() -> float:
    """The process's CPU time without the main thread's, which runs the event loop. Only Linux can tell."""
    if sys.platform == "linux" and (main := threading.main_thread().ident):
        return time.process_time() - time.clock_gettime(time.pthread_getcpuclockid(main))
    return time.process_time()
