"""How closely a run follows the stationary law of its current step, and the report's bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, Arithmetic, Array, Scalar
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.expression import ONE, ZERO, Expression, apply
from markov_exact.arithmetic.input.parameters import Beta, constant_sign
from markov_exact.arithmetic.kinds import refuse_symbols
from markov_exact.arithmetic.values import Quotient, publish_array
from markov_exact.caching import cached_property
from markov_exact.chains.contraction.coefficients import dobrushin
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Singletons
from markov_exact.chains.stationary.balance import only_recurrent_class, stationary_masses
from markov_exact.chains.transient.mixing_distance import distances_from
from markov_exact.errors import InputError, NoUniqueAnswerError, excerpt
from markov_exact.limits import checkpoint, require_affordable
from markov_exact.linalg.row_pairs.overlap import least_overlap
from markov_exact.modelling.runs import Run
from markov_exact.modelling.runs.course import shares
from markov_exact.modelling.runs.dynamics import exact_inputs
from markov_exact.modelling.runs.exact_course import ExactCourse
from markov_exact.modelling.runs.timeline import naming_step
from markov_exact.models.annealing import SimulatedAnnealing
from markov_exact.models.genetic import GeneticAlgorithm
from markov_exact.models.genetic.factored import Factored
from markov_exact.models.genetic.operators import STORED_UP_TO
from markov_exact.theory import bounds
from markov_exact.theory.hypotheses import (
    require_boltzmann,
    require_mutation_last,
    require_parents_listed,
)

_STATIONARY_ACCURACY = 1e-9  # what a float stationary law promises
_CALL_SECONDS, _SOLVE_PASSES = 1e-3, 10  # the rough cost of one stationary law


def track(
    model: Any, steps: int, start: Any = UNIFORM, *, exact: bool = False, digits: int | None = None
) -> Tracking:
    """Run a genetic algorithm or an annealer, and compare each law with its step's stationary law.

    Parameters
    ----------
    model
        Its parameters must have values for n = 0, ..., `steps`, since the last law is compared
        with the step that would come next.
    steps, start, exact, digits
        As for the model's `run`.

    Returns
    -------
    Tracking
        That of ``model.run(...).tracking()``. It takes one stationary solve for each step.

    Examples
    --------
    >>> import markov_exact as mx
    >>> ga = mx.GeneticAlgorithm([1, 0], M=2, mu="1/10", beta="log(2)")
    >>> mx.track(ga, 1, start="0|0", exact=True).error[0]
    Exact(73, 92)
    """
    _require_trackable(model)
    return Tracking(model.run(steps, start, exact=exact, digits=digits))


def _require_trackable(model: Any) -> None:
    if not isinstance(model, Factored | SimulatedAnnealing):
        raise InputError(f"track takes a genetic algorithm or an annealer, not {excerpt(model)}.")


class Tracking:
    """Series along a `run`, each computed when it is first read. ``run.tracking()`` returns one.

    With p_n the law after n steps and pi_n the stationary law of step n, a series has a value for
    each n = 0, ..., steps, or one fewer if it compares n with n + 1. In a run that continues
    another, n counts on from the run's `first_step`.
    """

    def __init__(self, run: Run) -> None:
        _require_trackable(run.model)
        self.model = model = run.model
        self.run, self._partition = run, run.course.partition
        self._proof = proof = run.course if isinstance(run.course, ExactCourse) else None
        self._in_floats = proof is None
        self._exact, self._digits = (False, None) if proof is None else (proof.exact, proof.digits)
        self._steps = range(run.first_step, run.first_step + run.steps + 1)
        self._is_annealer = isinstance(model, SimulatedAnnealing)
        self._dynamics: Any = model.dynamics(self._steps)

    @property
    def accuracy(self) -> float:
        """The absolute error of floats in `error`, `drift` and `stationary_failure`; else 0."""
        return (self.run.error_bound + _STATIONARY_ACCURACY) * self._in_floats

    def _operators(self) -> Iterator[TransitionOperator]:
        for step in self._steps:
            checkpoint()
            with naming_step(step):
                operator = self._dynamics.operator(step, self._partition)
            yield operator

    @cached_property
    def _inputs(self) -> Inputs:
        assert self._proof is not None
        found = Inputs.of(self._proof.inputs, *{Inputs.of(each) for each in self._operators()})
        refuse_symbols(found.kind, "A distance")
        return found

    def _series(self, compute: Callable[[Arithmetic], Any], *others: Inputs | Expression) -> Array:
        """Return ``compute(arithmetic)`` in the kind of number that was asked for."""
        if self._in_floats:
            with np.errstate(under="ignore"):
                return np.array(compute(LOOSE_FLOATS), dtype=float)
        source = exact_inputs(Inputs.of(self._inputs, *others).is_rational, self._exact)
        found = evaluate(lambda kind: np.array(compute(kind), dtype=object), source, self._digits)
        return publish_array(Quotient(found.divided()))

    def _stationary(self, step: int, operator: TransitionOperator, arithmetic: Arithmetic) -> Array:
        try:
            if self._is_annealer:  # orbits can hide a second closed class
                whole = Singletons(self.model.states.size)
                only_recurrent_class(self._dynamics.operator(step, whole))
            if not self._in_floats:
                return stationary_masses(operator, arithmetic)
            floats = operator.as_float()
            return evaluate(lambda kind: stationary_masses(floats, kind), floats).divided()
        except NoUniqueAnswerError:
            raise NoUniqueAnswerError(
                f"Step {step:,} has several stationary laws, so there is none to track; "
                "keep mu above 0 and beta finite."
            ) from None

    def _distances(self, arithmetic: Arithmetic) -> Array:
        """Return e_n, b_(n-1), q_n and pi_n's failure, in four rows."""
        self._require_affordable(arithmetic)
        rounded = self.run.course.laws() if self._in_floats else None
        law, zero = self._first_law(arithmetic), arithmetic.number(0)
        failed, weights = self._failed(arithmetic)
        rows, before = [], None
        pi = earlier = law
        for step, operator in zip(self._steps, self._operators(), strict=True):
            checkpoint()
            if rounded is not None:
                law = next(rounded).divided()
            elif before is not None:
                law = before.push(law, arithmetic)
            drift = zero
            if operator is not before:
                earlier, pi = pi, self._stationary(step, operator, arithmetic)
                drift = distances_from(earlier[None], pi, arithmetic)[0]
            failures = (sum(masses[failed] * weights, zero) for masses in (law, pi))
            rows.append([distances_from(law[None], pi, arithmetic)[0], drift, *failures])
            before = operator
        rows[0][1] = zero
        return np.array(rows, dtype=arithmetic.dtype).T

    def _require_affordable(self, arithmetic: Arithmetic) -> None:
        first, *second = islice(self._operators(), 2)
        count = 1 if first in second else len(self._steps)
        entries = min(first.n_entries, STORED_UP_TO**2)  # larger models are never stored
        require_affordable(
            f"Solving for {count:,} stationary laws",
            seconds=count * (_CALL_SECONDS + _SOLVE_PASSES * entries * arithmetic.entry_seconds),
            way_out="take fewer steps or a smaller model",
        )

    def _first_law(self, arithmetic: Arithmetic) -> Array:
        if self._proof is None:
            return self.run.course.law(0).divided()
        return self._proof.first_law(arithmetic)

    def _failed(self, arithmetic: Arithmetic) -> tuple[Array, Array]:
        """Return the blocks that hold states without an optimum, and the share of those."""
        labels = self.run.labels
        if self._is_annealer:  # its blocks are orbits, on which the energy is constant
            optimal = shares(labels["optimal"], self._partition, arithmetic)[0]
            blocks = np.delete(np.arange(self._partition.n_blocks), optimal)
        elif labels:
            return shares(labels["no_optimum"], self._partition, arithmetic)
        else:
            blocks = np.arange(0)
        return blocks, arithmetic.full(len(blocks), 1)

    @cached_property
    def _measured(self) -> Array:
        return self._series(self._distances)

    def _measure(self, arithmetic: Arithmetic) -> Array:
        """Return `_distances`, without a second pass where the first serves."""
        if self._in_floats or (arithmetic.is_exact and self._exact and self._inputs.is_rational):
            return arithmetic.array(self._measured)
        return self._distances(arithmetic)

    @property
    def error(self) -> Array:
        """The tracking error e_n: the total variation between p_n and pi_n."""
        return np.array(self._measured[0])

    @property
    def drift(self) -> Array:
        """The drift b_n: the total variation between pi_(n+1) and pi_n."""
        return np.array(self._measured[1, 1:])

    @property
    def failure(self) -> Array:
        """q_n: the probability under p_n of holding no optimum."""
        self._require_landscape()
        return np.array(self._measured[2])

    @property
    def stationary_failure(self) -> Array:
        """The probability under pi_n of holding no optimum."""
        self._require_landscape()
        return np.array(self._measured[3])

    def _require_landscape(self) -> None:
        if not self.run.labels:
            raise InputError("A model made by from_selection has no optimum, and so no failure.")

    @cached_property
    def _mus(self) -> list[Expression]:
        if self._is_annealer:
            raise bounds.OutOfRangeError(
                "The report states this bound for genetic algorithms only; read error, drift "
                "or unrolled_bound."
            )
        require_mutation_last(self.model)
        mus = [self._dynamics.mu(step).exact() for step in self._steps]
        for step, mu in zip(self._steps, mus, strict=True):
            checkpoint()
            if not bounds.applies(mu):
                raise bounds.OutOfRangeError(
                    f"The report's bounds need 0 < mu <= 1/2, but step {step:,} has mu = {mu}; "
                    "read error, drift or failure."
                )
        return mus

    def _overlaps(self, arithmetic: Arithmetic) -> Array:
        if not self._is_annealer:
            formulas = {mu: bounds.overlap.formula(self.model.d, mu) for mu in set(self._mus)}
            return _numbers(map(formulas.__getitem__, self._mus), arithmetic)
        whole = Singletons(self.model.states.size)
        operators = (self._dynamics.operator(step, whole) for step in self._steps)
        return np.fromiter((_overlap(each, arithmetic) for each in operators), arithmetic.dtype)

    @cached_property
    def overlap(self) -> Array:
        """eps_n: the report's eps_d(mu_n); for an annealer, 1 less the Dobrushin coefficient."""
        return self._series(self._overlaps)

    @cached_property
    def recursion_bound(self) -> Array:
        """``(1 - eps_n) e_n + b_n``, which bounds e_(n+1)."""

        def compute(arithmetic: Arithmetic) -> Any:
            kept, (errors, drifts) = 1 - self._overlaps(arithmetic), self._measure(arithmetic)[:2]
            return kept[:-1] * errors[:-1] + drifts[1:]

        return self._series(compute)

    @cached_property
    def unrolled_bound(self) -> Array:
        """The bound on e_n that the recursion gives from e_0 and the drifts alone."""

        def compute(arithmetic: Arithmetic) -> Any:
            kept, (errors, drifts) = 1 - self._overlaps(arithmetic), self._measure(arithmetic)[:2]
            return _unrolled(errors[0], kept[:-1], drifts[1:])

        return self._series(compute)

    @cached_property
    def _betas(self) -> list[Beta]:
        if not isinstance(self.model, GeneticAlgorithm):
            return [Beta(ZERO)] * len(self._steps)
        return [self._dynamics.law(step).beta for step in self._steps]

    @cached_property
    def drift_bound(self) -> Array:
        """The bound on b_n from the tree formula, cut off at 1.

        On s populations it is ``(s - 1) (d |change of logit mu| / 2 + M F |change of beta|)``:
        the report's bounds on the derivatives of pi, integrated over the step.
        """
        model = self.model
        require_boltzmann(model)

        def bound(mus: tuple[Expression, ...], betas: tuple[Beta, ...]) -> Expression:
            (mu, later), (beta, colder) = mus, (each.value for each in betas)
            total = model.d * _size(apply("log", later * (1 - mu) / (mu * (1 - later)))) / 2
            if beta != colder:
                if beta is None or colder is None:
                    return ONE
                total += model.M * model.landscape.exact_spread.exact() * _size(colder - beta)
            return apply("min", ONE, (model.states.size - 1) * total)

        return self._formulas(list(map(bound, pairwise(self._mus), pairwise(self._betas))))

    def _formulas(self, formulas: list[Expression]) -> Array:
        return self._series(lambda arithmetic: _numbers(formulas, arithmetic), *formulas)

    @cached_property
    def _flows(self) -> tuple[list[Expression], list[Expression]]:
        """The report's bounds on gaining an optimum, mu**L, and on losing all, u**M."""
        mus, model = self._mus, self.model
        self._require_landscape()
        require_parents_listed(model)
        sizes, delta = (model.L, model.M, model.J), model.landscape.exact_delta.exact()
        settings = zip(mus, self._betas, strict=True)
        exits = [bounds.exit.formula(*sizes, mu, beta, delta) for mu, beta in settings]
        return [bounds.entry.formula(model.L, mu) for mu in mus], exits

    @cached_property
    def stationary_failure_bound(self) -> Array:
        """``u_n**M / mu_n**L``, cut off at 1, which bounds `stationary_failure`."""
        pairs = zip(*self._flows, strict=True)
        return self._formulas([apply("min", ONE, lost / gained) for gained, lost in pairs])

    @cached_property
    def failure_bound(self) -> Array:
        """The bound on q_n from ``q_(n+1) <= (1 - mu_n**L) q_n + min(1, u_n**M)``, at most 1."""
        entries, exits = self._flows[0], [apply("min", ONE, lost) for lost in self._flows[1]]

        def compute(arithmetic: Arithmetic) -> Any:
            blocks, weights = self._failed(arithmetic)
            masses = self._first_law(arithmetic)[blocks]
            first = sum(masses * weights, arithmetic.number(0))
            gained, lost = (_numbers(each[:-1], arithmetic) for each in (entries, exits))
            values = np.array(_unrolled(first, 1 - gained, lost), dtype=arithmetic.dtype)
            return arithmetic.minimum(values, arithmetic.full(len(values), 1))

        return self._series(compute, *exits)

    def __repr__(self) -> str:
        return f"<Tracking: {self.run.steps:,} steps of {self.model!r}>"


def _numbers(formulas: Iterable[Expression], arithmetic: Arithmetic) -> Array:
    return np.fromiter(map(arithmetic.number, formulas), arithmetic.dtype)


def _size(number: Expression) -> Expression:
    """Return the modulus, as a plain 0 if it is one."""
    exact = number.exact()
    return {0: ZERO, 1: exact, -1: -exact}[constant_sign(exact) or 0]


def _unrolled(first: Scalar, factors: Array, terms: Array) -> list[Scalar]:
    steps = zip(factors, terms, strict=True)
    return list(accumulate(steps, lambda value, step: value * step[0] + step[1], initial=first))


def _overlap(operator: TransitionOperator, arithmetic: Arithmetic) -> Scalar:
    """Return the least mass that two rows share."""
    if arithmetic == LOOSE_FLOATS:
        return dobrushin(operator.as_float(), None, complement=True)
    return least_overlap(operator.dense(arithmetic), arithmetic.full(operator.size, 1), arithmetic)
