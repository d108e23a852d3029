"""Prove a statement for all the values that general inequalities leave to its quantities.

For any chain, the gap is at least the overlap (Dobrushin). Where K = BA, each row of K is a mean of
rows of the mutation B. The overlap, Doeblin's coefficient and the least entry are concave in the
rows, the largest entry is convex, and kappa is quasi-convex. So for every selection A they lie
between their values for B, which are the report's closed forms, and those for a uniform K. A
chance of entering or leaving a set is linear in the row, so it lies between those of B's rows.
"""

from __future__ import annotations

from contextlib import suppress

from flint import fmpq

from markov_exact.arithmetic.expression import ONE, ZERO, Expression, symbol
from markov_exact.caching import cached_property
from markov_exact.claims.statements.exact_quantities import in_basic_terms
from markov_exact.claims.statements.exact_scope import ExactScope
from markov_exact.claims.statements.piecewise.algebras import Formulas
from markov_exact.claims.statements.proving import prove_in_scope
from markov_exact.claims.statements.trial import Trial
from markov_exact.errors import InputError
from markov_exact.parametric.reach import OutOfReach, within_reach
from markov_exact.parametric.reductions import FLOWS
from markov_exact.proof.kernel.ranges import Range
from markov_exact.proof.verdict import Status
from markov_exact.theory import bounds

_SHARE = Range(fmpq(0), fmpq(1), True, True)
_BOUNDED = ("gap", "overlap", "doeblin", "smallest_entry", "largest_entry", "kappa", *FLOWS)
_NO_BOUND = "general bounds do not settle it"


class _BoundedScope(ExactScope):
    """Each quantity is its lower bound, plus a new variable's share of the way to the upper one."""

    @cached_property
    def mutation(self) -> tuple[int, Expression] | None:
        """The d and mu of a built-in model K = BA."""
        subject = self.subject
        is_factored = subject.type.is_built_in and "selection_chain" in subject.type.offers
        if is_factored and "mu" in self.numbers:
            with suppress(InputError):  # an elite does not mutate
                subject.model.mutation_chain()
                return subject.model.d, self.numbers["mu"]
        return None

    def _quantity(self, name: str) -> Expression:
        if name in self.numbers or self.subject.is_continuous:
            raise OutOfReach(_NO_BOUND)
        if self.mutation is None and name == "overlap":
            overlap: Expression = super()._quantity(name)
            return overlap
        low, high = self._ends(name)
        if low == high:
            return low
        self.unknowns[name] = _SHARE
        return low + symbol(name) * (high - low)

    def _ends(self, name: str) -> tuple[Expression, Expression]:
        if name == "gap":
            return self._quantity("overlap"), ONE
        if self.mutation is not None:
            d, mu = self.mutation
            self.algebra.require(1 - 2 * mu, ">=", "the bounds need mu <= 1/2, which may fail")
            overlap, uniform = bounds.overlap.formula(d, mu), ONE / 2**d
            if name == "overlap":  # Dobrushin's coefficient of a product is at most the product
                return overlap + (1 - overlap) * self._quantity("overlap_A"), ONE
            ends = {
                "overlap_A": (ZERO, ONE),
                "doeblin": (bounds.minorisation.formula(d, mu), ONE),
                "smallest_entry": (mu**d, uniform),
                "largest_entry": (uniform, (1 - mu) ** d),
                "kappa": (ONE, bounds.kappa.formula(d, mu)),
                "gap_B": (2 * mu,) * 2,
                "overlap_B": (overlap,) * 2,
                "smallest_entry_B": (mu**d,) * 2,
                "largest_entry_B": ((1 - mu) ** d,) * 2,
                "kappa_B": (bounds.kappa.formula(d, mu),) * 2,
            }
            if name in ends:
                return ends[name]
            if name in FLOWS:
                return self._flow_ends(name, mu)
        raise OutOfReach(_NO_BOUND)

    def _flow_ends(self, name: str, mu: Expression) -> tuple[Expression, Expression]:
        """Mutation makes a given optimum with a chance from mu**L to (1 - mu)**L."""
        L, M = self.subject.model.L, self.subject.model.M
        most = ONE if self.subject.type.has_landscape else (1 - mu) ** L  # there may be several
        if name == "all_optimal_exit_probability":
            return 1 - most**M, 1 - mu ** (L * M)
        low, high = (1 - most) ** M, (1 - mu**L) ** M
        return (low, high) if name == "exit_probability" else (1 - high, 1 - low)


def has_bounds(trial: Trial) -> bool:
    """Return whether the statement names a quantity that has such bounds."""
    names = (name.removesuffix("_B") for part in trial.conclusions for name in part.names)
    basic = {x for name in names for x in in_basic_terms(name).symbols}
    return trial.case.family is not None and not basic.isdisjoint(_BOUNDED)


def by_general_bounds(trial: Trial) -> str:
    """Return the method of proof, or raise `OutOfReach`. For K = BA it covers every selection."""
    scope = _BoundedScope(trial.case, Formulas())
    with within_reach():
        verdict = prove_in_scope(scope, trial)
    if verdict.status is not Status.PROVED:
        raise OutOfReach(_NO_BOUND)
    if trial.case.box:
        trial.seek_admissible()
    trial.open_points.clear()  # this proof covers every point, where the sides are equal too
    return "Dobrushin's inequality" if scope.mutation is None else "bounds for every selection"
