"""Shares blocks of lanes between threads. Kernels free the GIL, and lanes are independent."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from volbayes.limits import require_count

_MAX_THREADS = 1024


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` asks for; None and -1 mean one per available core."""
    if n_jobs is not None and n_jobs != -1:
        return require_count("n_jobs", n_jobs, 1, _MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child has none of its parent's threads.
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="volbayes")


def share(work: Callable[[int], None], blocks: Iterable[int], threads: int) -> None:
    """Do the work for every block. The calling thread takes part, so Ctrl-C waits for one block."""
    queue = deque(blocks)

    def drain() -> None:
        while True:
            try:
                block = queue.popleft()
            except IndexError:
                return
            work(block)

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, len(queue)) - 1)]
    try:
        drain()
    finally:
        queue.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
