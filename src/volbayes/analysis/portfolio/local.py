"""Worker processes on this machine. They import no script, and end when their parent does."""

import gc
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import connection, resource_tracker
from typing import Any

from volbayes.analysis.portfolio.engine import Engine, WorkerDiedError
from volbayes.simd.threads import thread_count

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_MOST_FAILED_STARTS = 3
# A feeder ends at once; this only bounds the wait if it should not.
_FEEDER_SECONDS = 0.5
# Loading the kernels makes many lasting objects, and a fit leaves no cycles to collect.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


class LocalEngine(Engine):
    """The caller is one of the workers, so the others' second of imports is not spent waiting."""

    caller_works, retries = True, False

    def __init__(self, n_jobs: int | None, series: int) -> None:
        cores = min(thread_count(n_jobs), series)
        if n_jobs in (None, -1) and cores > 1:
            from joblib import cpu_count

            cores = min(cores, cpu_count())  # This knows a container's quota.
        # A worker of somebody else's pool may have no children.
        self._helpers = 0 if multiprocessing.current_process().daemon else cores - 1
        self._pool: Any = None
        self._pending: set[Future[Any]] = set()
        self._failed_starts, self._has_worked = 0, False

    def slots(self) -> int:
        if not self._helpers:
            return 0
        try:
            if self._pool is None:
                self._start()
            if not self._ready.done():
                return 0
            self._ready.result()
        except (BrokenExecutor, NotImplementedError, OSError) as error:
            self._start_failed(error)
            return 0
        self._failed_starts, self._has_worked = 0, True
        # The pool itself never notices a worker that died halfway through sending a result.
        if not all(_living(self._pool).values()):
            self.close()
            return 0
        return self._helpers

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(call)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self._pending.add(future)
        return future

    def result(self, future: Future[Any]) -> Any:
        of_this_pool = future in self._pending
        self._pending.discard(future)
        if isinstance(future.exception(), BrokenExecutor):
            if of_this_pool:
                self.close()
            raise WorkerDiedError
        return future.result()

    def close(self) -> None:
        if self._pool is not None:
            pool, self._pool, self._pending = self._pool, None, set()
            _shut_down(pool)
            for end in self._lifeline:
                end.close()

    def _start_failed(self, error: Exception) -> None:
        """Some sandboxes allow no processes or semaphores. There the caller works alone."""
        self.close()
        self._failed_starts += 1
        if self._failed_starts < _MOST_FAILED_STARTS:
            return
        if self._has_worked:
            raise RuntimeError(f"Worker processes no longer start: {error}") from error
        self._helpers = 0
        warnings.warn(f"Worker processes do not start, so one core works: {error}", stacklevel=1)

    def _start(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            self._helpers, initializer=_become_worker, initargs=self._lifeline[:1], env=_ONE_THREAD
        )
        with _interrupts_held():
            self._ready: Future[int] = self._pool.submit(os.getpid)


def _living(pool: Any) -> dict[int, bool]:
    workers = dict(pool._processes)
    ended = connection.wait([worker.sentinel for worker in workers.values()], 0)
    return {pid: worker.sentinel not in ended for pid, worker in workers.items()}


def _shut_down(pool: Any) -> None:
    """Kill the workers, fail their tasks, and leave no thread behind.

    loky's `kill_workers` raises in its own thread if a task is still unsent. And a thread that is
    halfway through a message waits for ever, unless our own end of its pipe is closed too.
    """
    calls, results = pool._call_queue, pool._result_queue
    for pid in (pid for pid, alive in _living(pool).items() if alive):
        with suppress(OSError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    with suppress(OSError):
        results._writer.close()
    pool.shutdown()
    with suppress(OSError):
        calls._reader.close()
    if calls._thread:
        calls._thread.join(_FEEDER_SECONDS)


def _become_worker(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent. Its end of the pipe closes however it dies."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Children inherit the mask, so Ctrl-C does not make them print tracebacks as they import."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Its start would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
