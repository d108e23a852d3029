"""Run independent tasks here, in local processes, or on a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, as_completed, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from markov_exact.errors import InputError, MarkovError, excerpt
from markov_exact.limits import seconds_allowed, time_limit, whole_number
from markov_exact.linalg.blas_threads import one_blas_thread

T = TypeVar("T")

_IDLE_SECONDS = 10  # after which a worker exits, so that none outlives a killed parent for long


class WorkerLostError(MarkovError):
    """The process that ran a task died, or could not send its result."""


def run_tasks(
    function: Callable[[Any], T],
    tasks: Sequence[Any],
    *,
    executor: Any = None,
    workers: int | None = None,
) -> Iterator[tuple[int, T | WorkerLostError]]:
    """Yield ``(position, function(task))`` in the order in which the tasks finish.

    `function` must catch its own errors. `executor` is a `concurrent.futures.Executor`, a Dask
    `Client` or a Dask scheduler's address. Without one, `workers` local processes run (one for
    each core by default), and ``workers=1`` stays in this process.
    """
    call = partial(_run_alone, function, seconds_allowed())
    if executor is not None:
        if workers is not None:
            raise InputError("Give either an executor or a number of local workers, not both.")
        return _on_executor(call, tasks, executor)
    import loky

    count = loky.cpu_count() if workers is None else whole_number("workers", workers, 1)
    if min(count, len(tasks)) <= 1:
        return enumerate(map(call, tasks))
    return _on_processes(call, tasks, min(count, len(tasks)))


def _run_alone(function: Callable[[Any], T], seconds: float, task: Any) -> T:
    # One thread everywhere also makes float results the same on every executor.
    with one_blas_thread, time_limit(seconds):
        return function(task)


def _outcome(future: Future[T]) -> T | WorkerLostError:
    error = future.exception()
    if error is None:
        return future.result()
    return WorkerLostError(f"The worker was lost ({type(error).__name__}): {error}")


def _on_processes(
    call: Callable[[Any], T], tasks: Sequence[Any], workers: int
) -> Iterator[tuple[int, T | WorkerLostError]]:
    waiting = deque(range(len(tasks)))
    while waiting:
        suspects = []
        for position, future in _until_broken(call, tasks, waiting, workers):
            if isinstance(future.exception(), BrokenExecutor):
                suspects.append(position)
            else:
                yield position, _outcome(future)
        # One dead worker fails every task in flight; alone, only the guilty one fails again.
        for suspect in suspects:
            for position, future in _until_broken(call, tasks, deque([suspect]), 1):
                yield position, _outcome(future)


def _until_broken(
    call: Callable[[Any], T], tasks: Sequence[Any], waiting: deque[int], workers: int
) -> Iterator[tuple[int, Future[T]]]:
    """Take tasks from `waiting` and yield their finished futures, for as long as one pool lives."""
    import loky

    pool = loky.ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS)
    running: dict[Future[T], int] = {}
    try:
        while True:
            with suppress(BrokenExecutor):
                while waiting and len(running) < 2 * workers:
                    running[pool.submit(call, tasks[waiting[0]])] = waiting[0]
                    waiting.popleft()
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
    finally:
        pool.shutdown(kill_workers=bool(running))


def _on_executor(
    call: Callable[[Any], T], tasks: Sequence[Any], executor: Any
) -> Iterator[tuple[int, T | WorkerLostError]]:
    with _connected(executor) as pool:
        running = {pool.submit(call, task): position for position, task in enumerate(tasks)}
        try:
            for future in as_completed(list(running)):
                # Only a task that killed its workers is a result; any other loss may be retried.
                if future.cancelled() or (
                    (error := future.exception()) and type(error).__name__ != "KilledWorker"
                ):
                    raise WorkerLostError(
                        "The executor stopped before the work was done; finished results are "
                        f"kept. Cause: {'cancelled' if future.cancelled() else error!r}"
                    )
                yield running.pop(future), _outcome(future)
        finally:
            for future in running:
                future.cancel()


@contextmanager
def _connected(executor: Any) -> Iterator[Any]:
    """Yield something with the `submit` of `concurrent.futures`."""
    if isinstance(executor, str):
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                'A scheduler needs Dask; install it with pip install "dask[distributed]".'
            ) from None
        try:
            client = Client(executor, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {excerpt(executor)}: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif hasattr(executor, "get_executor"):
        yield executor.get_executor(pure=False)
    elif hasattr(executor, "submit"):
        yield executor
    else:
        raise InputError(
            "An executor is a concurrent.futures executor, a Dask Client or a scheduler's "
            f"address, not {excerpt(executor)}."
        )
