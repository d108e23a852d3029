"""Run independent tasks here, in local processes, or on a Dask cluster."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, as_completed, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from markov_exact.errors import InputError, MarkovError, excerpt
from markov_exact.limits import Limits, own_clock, whole_number
from markov_exact.linalg.blas_threads import one_blas_thread

T = TypeVar("T")

_IDLE_SECONDS = 10  # after which a worker exits, so that none outlives a killed parent for long


class WorkerLostError(MarkovError):
    """The process that ran a task died, or could not send its result."""


@dataclass(frozen=True)
class _Parcel(Generic[T]):
    """Carries lambdas and closures between processes, even where the executor uses plain pickle."""

    content: T

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpacked, (cloudpickle.dumps(self.content),)


def _unpacked(packed: bytes) -> _Parcel[Any]:
    import cloudpickle

    return _Parcel(cloudpickle.loads(packed))


_Job = _Parcel[Callable[[], T]]
_Futures = Iterator[tuple[int, Future[_Parcel[T]]]]
_Outcomes = Iterator[tuple[int, T | WorkerLostError]]


def run_tasks(
    function: Callable[[Any], T],
    tasks: Sequence[Any],
    *,
    executor: Any = None,
    workers: int | None = None,
) -> _Outcomes[T]:
    """Yield ``(position, function(task))`` in the order in which the tasks finish.

    `function` must catch its own errors. `executor` is a `concurrent.futures.Executor`, a Dask
    `Client` or a Dask scheduler's address. Without one, `workers` local processes run (one for
    each core by default), and ``workers=1`` stays in this process. Each task has the whole time
    limit, and those that run side by side on one machine share the memory limit.
    """
    jobs: list[_Job[T]] = [_Parcel(partial(function, task)) for task in tasks]
    if executor is not None and workers is not None:
        raise InputError("Give either an executor or a number of local workers, not both.")
    outcomes = _locally(jobs, workers) if executor is None else _on_executor(jobs, executor)
    for outcome in outcomes:
        with own_clock():
            yield outcome


def _run(job: _Job[T], limits: Limits) -> _Parcel[T]:
    # One thread everywhere also makes float results the same on every executor.
    with one_blas_thread, limits.applied():
        return _Parcel(job.content())


def _outcome(future: Future[_Parcel[T]]) -> T | WorkerLostError:
    error = future.exception()
    if error is None:
        return future.result().content
    return WorkerLostError(f"The worker was lost ({type(error).__name__}): {error}")


def _locally(jobs: list[_Job[T]], workers: int | None) -> _Outcomes[T]:
    import loky

    count = loky.cpu_count() if workers is None else whole_number("workers", workers, 1)
    if (count := min(count, len(jobs))) <= 1:
        yield from enumerate(_run(job, Limits.in_force()).content for job in jobs)
        return
    try:
        jobs[0].__reduce__()
    except Exception as error:  # a user's object may raise anything when it is pickled
        raise InputError(
            f"The work cannot be sent to other processes ({error}); pass workers=1."
        ) from None
    waiting = deque(range(len(jobs)))
    while waiting:
        yield from _retrying_alone(
            _until_broken(jobs, waiting, count),
            BrokenExecutor,
            lambda position: _until_broken(jobs, deque([position]), 1),
        )


def _retrying_alone(
    finished: _Futures[T], death: type[BaseException], alone: Callable[[int], _Futures[T]]
) -> _Outcomes[T]:
    """One worker's death fails every task in flight on it. Alone, only the guilty one fails."""
    suspects = []
    for position, future in finished:
        if isinstance(future.exception(), death):
            suspects.append(position)
        else:
            yield position, _outcome(future)
    for position, future in chain.from_iterable(map(alone, suspects)):
        yield position, _outcome(future)


def _until_broken(jobs: list[_Job[T]], waiting: deque[int], workers: int) -> _Futures[T]:
    """Take jobs from `waiting` and yield their finished futures, for as long as one pool lives."""
    import loky

    pool = loky.ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS)
    limits = Limits.in_force(shared_by=workers)
    running: dict[Future[_Parcel[T]], int] = {}
    try:
        while True:
            with suppress(BrokenExecutor):
                while waiting and len(running) < 2 * workers:
                    running[pool.submit(_run, jobs[waiting[0]], limits)] = waiting[0]
                    waiting.popleft()
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
    finally:
        pool.shutdown(kill_workers=bool(running))


def _on_executor(jobs: list[_Job[T]], executor: Any) -> _Outcomes[T]:
    with _connected(executor) as (pool, side_by_side):
        yield from _retrying_alone(
            _finished(pool, jobs, range(len(jobs)), side_by_side),
            Exception,
            lambda position: _finished(pool, jobs, [position], 1),
        )


def _finished(
    pool: Any, jobs: list[_Job[T]], positions: Sequence[int], side_by_side: int
) -> _Futures[T]:
    """Yield the futures that hold a result or killed their Dask worker; raise for other losses."""
    limits = Limits.in_force(shared_by=max(1, min(side_by_side, len(positions))))
    running: dict[Future[_Parcel[T]], int] = {}
    cause = None
    try:
        try:
            for position in positions:
                running[pool.submit(_run, jobs[position], limits)] = position
        except RuntimeError as error:  # it is broken, or was shut down
            cause = repr(error)
        for future in as_completed(list(running)):
            if _is_lost(future):
                cause = "cancelled" if future.cancelled() else repr(future.exception())
                break
            yield running.pop(future), future
        for future in [x for x in running if x.done() and not _is_lost(x)]:
            yield running.pop(future), future
    finally:
        for future in running:
            future.cancel()
    if cause:
        raise WorkerLostError(
            "The executor stopped before the work was done; results already written to a file "
            f"are kept. Cause: {cause}"
        )


def _is_lost(future: Future[Any]) -> bool:
    return future.cancelled() or type(future.exception()).__name__ not in (
        "NoneType",
        "KilledWorker",
    )


@contextmanager
def _connected(executor: Any) -> Iterator[tuple[Any, int]]:
    """Yield an executor like those of `concurrent.futures`, and its most tasks on one machine."""
    if isinstance(executor, str):
        with _dask_client(executor) as client, _connected(client) as connection:
            yield connection
    elif isinstance(executor, type):
        raise InputError(f"Give an executor and not its class: write {executor.__name__}().")
    elif hasattr(executor, "get_executor"):
        if executor.status != "running":
            raise InputError(f"The Dask client is {executor.status}; give one that is running.")
        yield executor.get_executor(pure=False), _most_on_one_host(executor.nthreads().items())
    elif hasattr(executor, "submit"):
        yield executor, getattr(executor, "_max_workers", 1)  # the standard pools' only count
    else:
        raise InputError(
            "An executor is a concurrent.futures executor, a Dask Client or a scheduler's "
            f"address, not {excerpt(executor)}."
        )


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs Dask; install it with pip install "dask[distributed]".'
        ) from None
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {excerpt(address)}: {error}") from None


def _most_on_one_host(threads_by_address: Iterable[tuple[str, int]]) -> int:
    hosts: Counter[str] = Counter()
    for address, threads in threads_by_address:
        hosts[address.rpartition(":")[0]] += threads
    return max(hosts.values(), default=1)
