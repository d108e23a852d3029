"""Compute named quantities over a grid of parameters."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from markov_exact.arithmetic.precision import read_digits
from markov_exact.limits import flag, own_clock
from markov_exact.modelling.family import Family
from markov_exact.modelling.quantity import Quantity
from markov_exact.modelling.subject import Subject
from markov_exact.progress import reporting, require_progress
from markov_exact.sweeps.executors import WorkerLostError, run_tasks
from markov_exact.sweeps.fingerprint import Fingerprint
from markov_exact.sweeps.journal import Journal
from markov_exact.sweeps.plan import SweepPlan, cell_text, points_of
from markov_exact.sweeps.records import Record, encode, hit_a_limit
from markov_exact.sweeps.table import SweepResult


class _Task(NamedTuple):
    model: Family
    parameters: dict[str, Any]
    quantities: list[Quantity]  # whole, since a worker's registry lacks the user's own
    digits: int | None
    floats: bool


def sweep(
    model: Any,
    quantities: str | Quantity | Iterable[str | Quantity],
    grid: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    digits: int | None = None,
    floats: bool = False,
    workers: int | None = None,
    executor: Any = None,
    progress: Callable[[int, int], None] | None = None,
    **parameters: Any,
) -> SweepResult:
    """Return the `quantities` of a model at every point of a grid.

    Parameters
    ----------
    model : str, class or function
        A registered name such as "ga", a `Model` class, or a function from keyword parameters to a
        chain.
    quantities
        A name or a `Quantity`, or a list of them.
    grid : mapping
        For each parameter that varies, a list of values or text such as "1e-6..1e-1:6:log".
    out : path, optional
        A .csv or .jsonl file that gets each point as it finishes. The same call resumes it.
    digits, floats : optional
        The proved digits; or answers in floats, for which the keys are not rounded.
    workers : int, optional
        Local processes: one for each core by default, and none besides this one if 1. A script
        needs no ``__main__`` guard.
    executor : optional
        A `concurrent.futures` executor, a Dask `Client`, or a Dask scheduler's address.
    progress : callable, optional
        Called with the number of points finished and the number in all.
    **parameters
        The model's other keys, as in a claim. One that lists values joins the grid.

    Returns
    -------
    SweepResult
        A computation that fails is recorded with its error, and the rest go on.

    Raises
    ------
    InputError
        If `out` holds a sweep with other settings, or a record that fails its checksum.

    Notes
    -----
    To resume, numbers and built-in names are compared by value, files and chains by content, and
    your own functions by their code and every default, closure, global and attribute that they
    reach. Comments do not count, but another version of Python may. A function that can look
    outside the program never resumes: one that opens files or evaluates text, or uses an installed
    package other than numpy, SciPy, pandas, sympy, mpmath, python-flint and networkx.

    Each task has one BLAS thread, so results are the same everywhere. Points that died beside one
    that killed its process are run again, except in a `ProcessPoolExecutor` of your own: that
    breaks, and the finished points stay in `out`.

    Examples
    --------
    >>> result = sweep("ga", "dobrushin", {"mu": ["1/10", "1/4"]}, landscape=[1, 0], M=2, beta=0,
    ...                workers=1)
    >>> result.values("dobrushin")
    [Exact(4, 5), Exact(1, 2)]
    """
    require_progress(progress)
    plan = SweepPlan.read(model, quantities, grid, parameters, digits, flag("floats", floats))
    settings = Fingerprint(plan)
    journal = None if out is None else Journal(out, plan.columns, settings)
    earlier = journal.resume() if journal else []
    done = {(x["point"], x["quantity"]): x for x in earlier if not hit_a_limit(x)}
    points = points_of(plan.axes)
    pending: dict[int, _Task] = {}
    for number, point in enumerate(points):
        missing = [q for name, q in plan.quantities.items() if (str(number), name) not in done]
        if missing:
            pending[number] = _Task(plan.model, plan.parameters | point, missing, digits, floats)

    finished, numbers, tasks = len(points) - len(pending), list(pending), list(pending.values())
    with reporting(progress, len(points), "Points") as report:
        report(finished)
        for position, results in run_tasks(_compute, tasks, executor=executor, workers=workers):
            number = numbers[position]
            names = [quantity.name for quantity in tasks[position].quantities]
            if isinstance(results, WorkerLostError):
                results = [encode(results, read_digits(digits))] * len(names)
            place = {"point": str(number)} | {k: cell_text(v) for k, v in points[number].items()}
            records = [place | {"quantity": q} | x for q, x in zip(names, results, strict=True)]
            if journal:
                journal.append(records)
            done |= {(x["point"], x["quantity"]): x for x in records}
            report(finished := finished + 1)

    table = [done[str(number), q] for number in range(len(points)) for q in plan.quantities]
    if journal:
        journal.rewrite(table)  # in the grid's order, so that the file is the same on any executor
    return SweepResult(plan, settings, table)


def _compute(task: _Task) -> list[Record]:
    subject = Subject(task.model, task.parameters, task.floats)
    results = []
    for quantity in task.quantities:
        try:
            with own_clock():
                result = quantity.value(subject, task.digits)
            results.append(encode(result, read_digits(task.digits)))
        except Exception as error:  # whatever it is, it must not stop the other points
            results.append(encode(error, read_digits(task.digits)))
    return results
