"""`verify`: examine claims, here or on many processes, and report on them."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from markov_exact.arithmetic.precision import read_digits
from markov_exact.claims.baseline import read_baseline, regressions
from markov_exact.claims.claim import Claim
from markov_exact.claims.evidence import Result
from markov_exact.claims.library import is_name, select
from markov_exact.claims.report import Outcome, Report
from markov_exact.claims.second_opinion import comparison
from markov_exact.errors import InputError, MarkovError, UndecidedError, excerpt
from markov_exact.formats.files import FilePath
from markov_exact.limits import flag
from markov_exact.progress import reporting
from markov_exact.proof.verdict import Status
from markov_exact.sweeps.executors import WorkerLostError, run_tasks

CROSS_CHECK_DIGITS = 30


def verify(
    *claims: Any,
    thorough: bool = False,
    cross_check: bool = False,
    digits: int | None = None,
    baseline: FilePath | None = None,
    workers: int | None = 1,
    executor: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Examine claims, and return their outcomes. The report is true if all of them pass.

    Parameters
    ----------
    *claims
        Ids or groups of the catalogue, claim files, or folders of them; by default the catalogue.
    thorough : bool
        Cover the wider ranges.
    cross_check : bool
        Evaluate each tightest instance and counterexample again in mpmath, to `digits` (30).
    baseline : path, optional
        The JSON of an earlier run, which no verdict may fall below and no value may differ from.
    workers, executor
        How many local processes to use (None for one for each core), or a
        `concurrent.futures` executor, a Dask `Client` or a Dask scheduler's address.
    progress : callable, optional
        Called with the number of claims finished and the total.

    Returns
    -------
    Report
        With an outcome for each claim.

    Examples
    --------
    >>> import markov_exact as mx
    >>> bool(mx.verify("kappa-bound"))
    True
    """
    thorough, cross_check = flag("thorough", thorough), flag("cross_check", cross_check)
    chosen = select(claims)
    earlier = {} if baseline is None else read_baseline(baseline)
    wanted = read_digits(CROSS_CHECK_DIGITS if digits is None else digits)
    task = partial(examine_claim, thorough=thorough, digits=wanted if cross_check else None)
    local = None if executor is not None and workers == 1 else workers
    finished: dict[int, Outcome] = {}
    with reporting(progress, len(chosen), "Claims") as report:
        report(0)
        for place, outcome in run_tasks(task, chosen, executor=executor, workers=local):
            if isinstance(outcome, WorkerLostError):
                outcome = Outcome(chosen[place], Result(Status.UNDECIDED), str(outcome))
            finished[place] = outcome
            report(len(finished))
    outcomes = tuple(finished[place] for place in range(len(chosen)))
    is_complete = not any(map(is_name, claims))
    return Report(outcomes, tuple(regressions(earlier, outcomes, is_complete)))


def _result_of(claim: Claim, thorough: bool) -> Result:
    result = claim.check(thorough)
    if not isinstance(result, Result):
        raise InputError(f"A claim's check must return a Result, not {excerpt(result)}.")
    return result


def _certificate_of(claim: Claim, thorough: bool) -> dict[str, Any] | None:
    return _result_of(claim, thorough).certificate


def examine_claim(claim: Claim, thorough: bool = False, digits: int | None = None) -> Outcome:
    """Return the outcome of one claim, cross-checked if `digits` is given. It raises no error."""
    start = time.perf_counter()
    result, opinion, fault = Result(Status.UNDECIDED), None, ""
    try:
        result = _result_of(claim, thorough)
        if digits is not None:
            opinion = comparison.cross_check(result.counterexample or result.tightest, digits)
    except UndecidedError as error:
        result = Result(Status.UNDECIDED, reason=str(error))
    except MarkovError as error:
        fault = f"{claim.origin}: {error}" if claim.origin else str(error)
    except Exception as error:  # one claim's fault must not cost the others their verdicts
        fault = f"{type(error).__name__}: {error}"
    if opinion is not None and opinion.outcome == "disagrees":
        fault = f"The second opinion differs: {opinion.detail}."
    # The hooks may be closures, which cannot travel between processes.
    tightest, counterexample = (
        found and replace(found, second=None) for found in (result.tightest, result.counterexample)
    )
    certify = result.certify and partial(_certificate_of, claim, thorough)
    result = replace(result, tightest=tightest, counterexample=counterexample, certify=certify)
    return Outcome(claim, result, fault, opinion, time.perf_counter() - start, thorough)
