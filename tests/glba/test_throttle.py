from concurrent.futures import ThreadPoolExecutor

import torch

from sociolect.engines.glba.generation import throttle


def test_a_starved_worker_gives_up_threads_for_a_while(monkeypatch, two_threads):
    most, clocks = torch.get_num_threads(), {"wall": 0.0, "cpu": 0.0}
    monkeypatch.setattr(throttle, "monotonic", lambda: clocks["wall"])
    monkeypatch.setattr(throttle, "_workers_time", lambda: clocks["cpu"])

    def work(watcher, seconds, cores):
        with watcher.watching():
            clocks["wall"] += seconds
            clocks["cpu"] += seconds * cores
        return torch.get_num_threads()

    with ThreadPoolExecutor(1) as worker:
        watcher = worker.submit(throttle.Throttle).result()
        assert worker.submit(work, watcher, 1, most).result() == most
        assert worker.submit(work, watcher, 1, 1).result() == 1
        assert torch.get_num_threads() == most
        assert worker.submit(work, watcher, 5, 1).result() == 1
        assert worker.submit(work, watcher, 6, most).result() == 1  # a costly try is not repeated so soon
        assert worker.submit(work, watcher, 1, most).result() == most
