"""The report's recipe for a target failure probability, and its tests for a schedule."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS
from markov_exact.arithmetic.encoding import number_text
from markov_exact.arithmetic.evaluation import evaluate_expression
from markov_exact.arithmetic.expression import Expression, apply
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.signs import sign
from markov_exact.arithmetic.values import Number
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import UNIFORM
from markov_exact.errors import InputError, TooLargeError
from markov_exact.landscapes.landscape import Landscape, as_landscape
from markov_exact.limits import magnitude, whole_number
from markov_exact.models.genetic import GeneticAlgorithm
from markov_exact.models.genetic.candidates import CandidateRule, read_rule
from markov_exact.theory import bounds
from markov_exact.theory.convergence import Convergence, convergence
from markov_exact.theory.first_success import least_generations

__all__ = ["Convergence", "Guarantee", "Plan", "guarantees", "least_generations", "plan"]

_MOST_DIGITS = _LARGEST_M = 100_000


def evaluations_after(generations: Any, M: int, J: int) -> Any:
    """Return the energies evaluated: each population's M, and J - M more for each list."""
    return M + J * generations


@dataclass(frozen=True, eq=False)
class Plan:
    """After `generations` at this `mu` and `beta`, failure has probability at most `epsilon`.

    That holds from any start, on any landscape of L bits whose two lowest energies differ by at
    least `delta`. Failure is a population that holds no optimum.
    """

    L: int
    M: int
    J: int
    delta: Number
    epsilon: Number
    mu: Number
    beta: Number
    generations: int
    _asked: tuple[GeneticAlgorithm, Expression, Any] | None = field(repr=False)

    @property
    def evaluations(self) -> int:
        """The energies evaluated in `generations`, those of the first population included."""
        return int(evaluations_after(self.generations, self.M, self.J))

    def __repr__(self) -> str:
        # The generations can be past Python's limit on printing an int.
        return (
            f"<Plan: L={self.L}, M={self.M}, mu={number_text(self.mu)}, "
            f"beta={number_text(self.beta)}, {magnitude(self.generations)} generations>"
        )

    def _question(self) -> tuple[GeneticAlgorithm, Expression, Any]:
        if self._asked is None:
            raise InputError("This depends on the landscape; pass landscape= to plan.")
        return self._asked

    @property
    def model(self) -> GeneticAlgorithm:
        """The genetic algorithm on the landscape, at the exact mu and beta of the plan."""
        return self._question()[0]

    @cached_property
    def least_generations(self) -> int:
        """The true least number of generations for the landscape, from the plan's start."""
        return int(least_generations(*self._question()))

    @property
    def least_evaluations(self) -> int:
        """The energies evaluated in `least_generations`."""
        return int(evaluations_after(self.least_generations, self.M, self.J))

    def convergence(self, alpha: Any, b: Any = None) -> Convergence:
        """Return whether a schedule converges on the plan's landscape; see `guarantees`."""
        model, pressure = self.model, None if b is None else _positive(b, "b")
        power = _positive(alpha, "alpha")
        return convergence(model.landscape, self.M, power, pressure, model.crossover)


def _positive(value: Any, name: str) -> Expression:
    if value is None:
        raise InputError(f"{name} is missing; give a positive number.")
    number = read_number(value, name)
    if number.symbols or sign(number.exact()) <= 0:
        raise InputError(f"{name} must be a positive number, not {number}.")
    return number


def read_delta(delta: Any, landscape: Landscape | None) -> Expression:
    """Return a positive lower bound on the landscape's delta: by default, delta itself."""
    if landscape is None:
        return _positive(delta, "delta")
    gap = _positive(landscape.exact_delta if delta is None else delta, "delta")
    if sign(gap.exact() - landscape.exact_delta.exact()) > 0:
        raise InputError(
            f"delta = {gap} is above the landscape's own, {landscape.exact_delta}, so the "
            "report's guarantees would not hold; leave delta out."
        )
    return gap


def _read_size(landscape: Any, L: int | None) -> tuple[Landscape | None, int]:
    """Return the landscape, if there is one, and the number of bits."""
    if landscape is None:
        return None, whole_number("L", L, 1)
    surface = as_landscape(landscape)
    if L not in (None, surface.L):
        raise InputError(f"The landscape has strings of {surface.L} bits, but L is {L}.")
    return surface, surface.L


def _read_crossover(crossover: Any, L: int, M: int) -> CandidateRule:
    # What a built-in crossover's list holds does not depend on L, which may be large here.
    return read_rule(crossover, L if callable(crossover) else min(L, 2), M)


def _require_writable(L: int, M: int, epsilon: Expression) -> None:
    """Refuse a plan whose number of generations, about mu**-L, has too many digits."""
    if M <= L:
        return  # `target_mu` says why there is no plan
    lost = -float(LOOSE_FLOATS.number(apply("log", epsilon.exact() / 2))) / math.log(10)
    length = L * (M * math.log10(2 * L) + lost) / (M - L)
    if length > _MOST_DIGITS:
        raise TooLargeError(
            f"The plan's number of generations has about {magnitude(length)} digits, and at most "
            f"{_MOST_DIGITS:,} are worked out; take a larger M, such as 2 L, or a larger epsilon."
        )


def plan(
    L: int | None = None,
    M: int | None = None,
    J: int | None = None,
    delta: Any = None,
    epsilon: Any = None,
    *,
    landscape: Any = None,
    crossover: Any = None,
    start: Any = UNIFORM,
    digits: int | None = None,
) -> Plan:
    """Return the report's mu, beta and generations for a failure probability `epsilon`.

    They are ``mu = (epsilon / (2*(2*L)**M))**(1/(M - L))``, ``beta = log(J/(L*mu))/delta`` and
    ``ceil(log(2/epsilon) / -log(1 - a))`` generations, with ``a = 1 - (1 - mu**L)**M``. A plan with
    M above 100,000, or with more digits than that in its generations, is refused.

    Parameters
    ----------
    L, M : int
        The bits of a string and the size of the population, with M > L.
    J : int, optional
        The most candidates in a list: by default M, or what `crossover` gives.
    delta
        The gap between the two lowest energies, or a positive lower bound on it.
    landscape : optional
        It supplies L and delta, and lets the plan give the true `least_generations` from `start`.

    Examples
    --------
    >>> found = plan(M=2, epsilon="0.1", landscape=[1, 0], start="0|0")
    >>> found.mu, found.generations, found.evaluations, found.least_generations
    (Exact(1, 80), 120, 242, 94)
    """
    (surface, L), M = _read_size(landscape, L), whole_number("M", M, 1, _LARGEST_M)
    gap, target = read_delta(delta, surface), _positive(epsilon, "epsilon")
    _require_writable(L, M, target)
    mu = bounds.target_mu(L, M, target, digits=digits)
    rule = _read_crossover(crossover, L, M)
    if not rule.keeps_parents:
        raise InputError("The plan needs a crossover rule whose lists hold every parent.")
    J = rule.longest if J is None else whole_number("J", J, rule.longest)
    asked = None
    if surface is not None:
        rate = bounds.target_mu.formula(L, M, target.exact())
        pressure = bounds.target_beta.formula(L, M, J, gap.exact(), target.exact())
        asked = (GeneticAlgorithm(surface, M, rate, pressure, crossover), target, start)
    beta = bounds.target_beta(L, M, J, gap, target, digits=digits)
    delta, epsilon = (evaluate_expression(number, digits) for number in (gap, target))
    return Plan(L, M, J, delta, epsilon, mu, beta, bounds.target_generations(L, M, target), asked)


class Guarantee(NamedTuple):
    """The `conclusion` follows if the sufficient `condition` `holds`; if not, it is left open.

    `rate` is r in a proved ``O(n**-r)``, or None where the report gives none.
    """

    conclusion: str
    condition: str
    holds: bool
    rate: Number | None

    @property
    def status(self) -> str:
        """Either "guaranteed" or "not guaranteed", which does not mean that it fails."""
        return "guaranteed" if self.holds else "not guaranteed"


def guarantees(
    L: int | None = None,
    M: int | None = None,
    alpha: Any = None,
    b: Any = None,
    delta: Any = None,
    *,
    landscape: Any = None,
    crossover: Any = None,
    digits: int | None = None,
) -> dict[str, Any]:
    """Return which of the report's sufficient conditions a schedule meets, and the sharp one.

    The schedule is ``mu = mu0 * (1 + n/n0)**-alpha`` for any 0 < mu0 <= 1/2 and n0 > 0, with
    ``beta = b * log(1/mu)``. Without `b` the selection is fixed, and the report covers tracking.

    Parameters
    ----------
    L, M, delta
        As for `plan`.
    landscape, crossover : optional
        A landscape supplies L and delta, and adds the key "sharp". That takes one pass over the
        transitions between multisets, so it reaches some thousands of them.

    Returns
    -------
    dict
        A `Guarantee` for "tracking", "concentration", "convergence", "all_optimal" and "success".
        For "sharp", a `Convergence`: "converges" or "does not converge", with the theorem.

    Examples
    --------
    >>> found = guarantees(2, 3, alpha="0.4", b=1, delta=1)
    >>> found["tracking"].status, found["success"].status
    ('not guaranteed', 'guaranteed')
    >>> found = guarantees(M=3, alpha="0.8", b=1, landscape=[2, 1, 1, 0])
    >>> found["success"].status, found["sharp"].status, found["sharp"].condition
    ('not guaranteed', 'converges', 'alpha <= 1/H = 1')
    """
    (surface, L), M = _read_size(landscape, L), whole_number("M", M, 1)
    power, pressure = _positive(alpha, "alpha"), None if b is None else _positive(b, "b")
    gap = None if pressure is None else read_delta(delta, surface)
    found: dict[str, Any] = _sufficient_tests(L, M, power, pressure, gap, digits)
    if crossover is not None and not _read_crossover(crossover, L, M).keeps_parents:
        # Tracking rests on mutation alone. The others need an optimum to stay a candidate.
        for key in found.keys() - {"tracking"}:
            found[key] = Guarantee(found[key].conclusion, "every parent in every list", False, None)
    if surface is not None:
        found["sharp"] = convergence(surface, M, power, pressure, crossover)
    return found


def _sufficient_tests(
    L: int,
    M: int,
    power: Expression,
    b: Expression | None,
    delta: Expression | None,
    digits: int | None,
) -> dict[str, Guarantee]:
    order = bounds.overlap_order.formula(L * M)
    lag, tracks = 1 - power * order, f"alpha < 1/r_d = {1 / order}"
    side = sign(lag.exact())

    def entry(conclusion: str, condition: str, holds: bool, rate: Expression | None) -> Guarantee:
        proved = evaluate_expression(rate, digits) if holds and rate is not None else None
        return Guarantee(conclusion, condition, holds, proved)

    tracking = "tracking error tends to 0"
    if b is None:  # only here does the report cover the end point, and without a rate
        weaker = tracks.replace("<", "<=")
        return {"tracking": entry(tracking, weaker, side >= 0, lag if side > 0 else None)}
    R = bounds.concentration_order.formula(L, M, b, delta)
    focused, focuses = sign(R.exact()) > 0, f"R = {R} > 0"
    both, is_slow = f"{focuses} and {tracks}", sign(1 - power.exact() * L) >= 0
    return {
        "tracking": entry(tracking, tracks, side > 0, lag),
        "concentration": entry("stationary failure tends to 0", focuses, focused, power * R),
        "convergence": entry(
            "failure tends to 0 at a known rate",
            both,
            focused and side > 0,
            apply("min", lag, power * R),
        ),
        "all_optimal": entry(
            "P(all optimal) tends to 1",
            both,
            focused and side > 0,
            None,
        ),
        "success": entry(
            "failure tends to 0",
            f"{focuses} and alpha <= 1/L = {1 / read_number(L)}",
            focused and is_slow,
            None,
        ),
    }
