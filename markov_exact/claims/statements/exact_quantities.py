"""The named quantities of a chain with symbols, in an `Algebra` that can take their maxima."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import FUNCTIONS, Array
from markov_exact.arithmetic.expression import Expression, symbol
from markov_exact.arithmetic.input.reading import read_number
from markov_exact.arithmetic.kinds import Kind
from markov_exact.arithmetic.rational_function import RationalFunction
from markov_exact.caching import cached_property
from markov_exact.chains.input.starts import read_start
from markov_exact.chains.operators import DerivedOperator, TransitionOperator
from markov_exact.chains.reductions import Preserves, Reduction, reduced
from markov_exact.chains.results import StateValues
from markov_exact.claims.statements.piecewise.algebras import Algebra
from markov_exact.claims.statements.piecewise.dominance import contending_pairs
from markov_exact.claims.statements.piecewise.functions import Pieces
from markov_exact.claims.statements.piecewise.moduli import MAX_FACTOR_DEGREE, other_factors
from markov_exact.limits import require_affordable
from markov_exact.linalg.eigen.polynomials import Factor
from markov_exact.modelling.drift_quantities import BOUNDS, RATES, descent_of
from markov_exact.modelling.registry import compute_quantity
from markov_exact.modelling.subject import Subject
from markov_exact.models.genetic.quantities import OF_FACTORS
from markov_exact.parametric.reach import OutOfReach
from markov_exact.parametric.reductions import FLOWS, MASSES, for_flow, for_passage

_SCREENED = 4  # about one pair of rows in so many needs its overlap worked out

# The quantities that are a formula in another.
_DERIVED: dict[str, tuple[str, Callable[[Expression], Expression]]] = {
    "hitting_time": ("runtime", lambda runtime: runtime),
    "slem": ("gap", lambda gap: 1 - gap),
    "relaxation_time": ("gap", lambda gap: 1 / gap),
    "dobrushin": ("overlap", lambda overlap: 1 - overlap),
    "hopf_gap": ("kappa", lambda kappa: 2 / (kappa + 1)),
    "hopf_bound": ("kappa", lambda kappa: 1 - 2 / (kappa + 1)),
}
# Those that need only the chain on which the passage from the start is found.
_FROM_START = ("runtime", "runtime_variance", "runtime_tail", "hitting_probability")
# Those that the library itself gives as one rational function, or that the support decides.
_RATIONAL = (
    *MASSES,
    *_FROM_START,
    *("p_target", "p_outside_target", "kemeny", "irreducible", "period", "n_states"),
)
_IN_CONTINUOUS_TIME = (
    *("pi_target", "pi_outside_target", "irreducible", "runtime", "runtime_variance"),
    *("max_hitting_time", "hitting_probability", "min_hitting_probability"),
)


def _parts(name: str) -> tuple[str, str]:
    """Return a quantity's plain name, and the suffix "_A" or "_B" if it is that of a step."""
    is_step = name.endswith(("_A", "_B")) and name[:-2] in OF_FACTORS
    return (name[:-2], name[-2:]) if is_step else (name, "")


def in_basic_terms(name: str) -> Expression:
    """Return a quantity as a formula in a basic one, as the slem is in the gap."""
    plain, suffix = _parts(name)
    if plain not in _DERIVED:
        return symbol(name)
    basic, write = _DERIVED[plain]
    return write(symbol(basic + suffix))


def split_name(name: str, subject: Subject) -> tuple[str, Subject]:
    """Return a quantity's plain name, and the model or the step of it that it belongs to."""
    plain, suffix = _parts(name)
    return plain, subject.factors[suffix[1]] if suffix else subject


class ExactChain:
    """The quantities of `subject`, right wherever the entries that `algebra` watches keep sign."""

    def __init__(self, subject: Subject, algebra: Algebra) -> None:
        self.subject, self.algebra = subject, algebra

    def value(self, name: str) -> Any:
        """Return a basic quantity other than the gap, or raise `OutOfReach`."""
        if self.subject.is_continuous and name not in _IN_CONTINUOUS_TIME:
            raise OutOfReach(f"{name} has no exact form in continuous time")
        if name in BOUNDS or name in RATES:
            return self._by_potential(name)
        if name not in _RATIONAL and name not in _EXTREMES:
            raise OutOfReach(f"{name} has no exact form")
        if name in _FROM_START:
            self._watch_entries(for_passage(self.subject, is_worst=False)[0].small)
        else:
            self._watch(loops=name == "period")
        if name in _EXTREMES:
            return _EXTREMES[name](self)
        return self._lift(compute_quantity(name, self._solvable))

    def slem(self) -> Any:
        """Return the slem if every eigenvalue is a rational function, or else None."""
        if any(factor.degree > 1 for factor in self.factors):
            return None
        roots = [self._lift(factor.coefficients[0]) for factor in self.factors] or [self._lift(0)]
        return self.algebra.greatest([*roots, *(-root for root in roots)])

    @cached_property
    def factors(self) -> list[Factor]:
        """The factors whose roots decide the slem, with rational functions in them."""
        self._watch()
        found = other_factors(self.subject.chain)
        if any(factor.degree > MAX_FACTOR_DEGREE for factor in found):
            raise OutOfReach(f"an eigenvalue has an algebraic degree above {MAX_FACTOR_DEGREE}")
        return [Factor(list(FUNCTIONS.array(x.coefficients)), x.multiplicity) for x in found]

    def _watch(self, loops: bool = False) -> None:
        self._watch_entries(self._reduction().small, loops)

    def _watch_entries(self, small: TransitionOperator, loops: bool = False) -> None:
        """Have the algebra note every transition that is not always zero."""
        self._require_affordable(small.n_entries)
        for (row, column), entry in np.ndenumerate(small.dense(FUNCTIONS)):
            if entry:  # where a loop vanishes no formula of a solve fails
                self.algebra.watch(entry, ">" if loops or row != column else ">=")
        start = read_start(self.subject.chain.start, self.subject.chain.states)
        if start.kind is Kind.SYMBOLIC:
            for mass in FUNCTIONS.array(start.weights):
                self.algebra.watch(mass, ">")

    def _require_affordable(self, entries: int) -> None:
        """Refuse work on so many entries. A solve and a factoring have estimates of their own."""
        require_affordable("An exact form", seconds=entries * self.algebra.entry_seconds)

    def _reduction(self) -> Reduction:
        return reduced(self.subject.chain.operator, Preserves.ENTRIES)

    def _by_potential(self, name: str) -> Any:
        descent, least = descent_of(self.subject, name), self.algebra.least
        self._watch_entries(descent.small)
        theorem = (BOUNDS | RATES)[name](descent)
        pick, total = self.algebra.greatest if theorem.is_lower else least, self._lift(0)
        for stage in theorem.stages(FUNCTIONS):
            rate = pick(map(self._lift, stage.rates))
            if name in RATES:
                return rate
            self._require_positive(rate, stage.rates, theorem.is_lower)
            weight = self._lift(stage.weight())
            if stage.visits is not None:
                weight = weight + self._lift(stage.earlier) * least(map(self._lift, stage.visits))
            total = total + weight / rate
        return total

    def _require_positive(self, rate: Any, rates: Array, is_greatest: bool) -> None:
        """Have the algebra note that `rate`, the least or the greatest of `rates`, is above 0."""
        if not isinstance(self.algebra, Pieces):
            # If a sum is positive, so is its greatest term.
            for each in [rates.sum()] if is_greatest else rates:
                if each.value is not None and each.value <= 0:
                    raise OutOfReach("a hypothesis of the bound fails")
                self.algebra.watch(each, ">")
            return
        if self.algebra.least([rate, self._lift(0)]).constant != 0 or not all(rate.pieces):
            raise OutOfReach("a hypothesis of the bound fails somewhere in the range")
        for each in rate.pieces:
            self.algebra.watch(each, ">")

    @cached_property
    def _blocks(self) -> Array:
        """The probabilities of going from block to block."""
        return self._reduction().small.dense(FUNCTIONS)

    @cached_property
    def _solvable(self) -> Subject:
        """The subject, with any irrational constants kept as formulas rather than enclosed."""
        chain = self.subject.chain
        if chain.operator.kind in (Kind.RATIONAL, Kind.SYMBOLIC):
            return self.subject
        self._require_affordable(chain.n_states**2)
        own = chain.operator
        operator = DerivedOperator(own, own.size, own.weights, own.support)
        operator = copy.copy(own) if self.subject.is_continuous else operator  # with its rate
        operator.kind = Kind.SYMBOLIC
        twin = copy.copy(self.subject)
        parts = operator, chain.states, chain.labels, chain.rewards, chain.start
        vars(twin)["chain"] = type(chain).from_operator(*parts)
        return twin

    def _lift(self, value: Any) -> Any:
        if isinstance(value, float):
            raise OutOfReach("a quantity is infinite")
        is_function = isinstance(value, RationalFunction)
        return self.algebra.lift(value if is_function else FUNCTIONS.number(read_number(value)))

    def _rows(self, per_state: bool) -> list[tuple[Any, ...]]:
        """Return the mass that goes to each block, or to each state of it."""
        sizes = self._reduction().partition.sizes
        shares = [fmpq(1, int(size) if per_state else 1) for size in sizes]
        rows = (map(RationalFunction.__mul__, row, shares) for row in self._blocks)
        return [tuple(map(self._lift, row)) for row in rows]

    def entry(self, largest: bool) -> Any:
        pick = self.algebra.greatest if largest else self.algebra.least
        return pick(entry for row in self._rows(per_state=True) for entry in row)

    def kappa(self) -> Any:
        if not all(self._blocks.flat):
            raise OutOfReach("kappa is infinite")
        least, greatest = self.algebra.least, self.algebra.greatest
        return greatest(greatest(row) / least(row) for row in self._rows(per_state=True))

    def _shared(self, *rows: tuple[Any, ...]) -> Any:
        return sum(map(self.algebra.least, zip(*rows, strict=True)))

    def overlap(self) -> Any:
        rows = self._rows(per_state=False)
        pairs = list(combinations(range(len(rows)), 2))
        self._require_affordable(len(pairs) * len(rows) // _SCREENED)
        if isinstance(self.algebra, Pieces):
            pairs = contending_pairs(self._blocks, self.algebra.line)
        return self.algebra.least(self._shared(rows[x], rows[y]) for x, y in pairs or [(0, 0)])

    def doeblin(self) -> Any:
        return self._shared(*self._rows(per_state=False))

    def over_starts(self, method: str, largest: bool) -> Any:
        values: StateValues = getattr(self._solvable.chain, method)(self.subject.target)
        each = (self._lift(values.of_block(k)) for k in range(values.partition.n_blocks))
        return (self.algebra.greatest if largest else self.algebra.least)(each)

    def flow(self, name: str) -> Any:
        found, sources, targets = for_flow(name, self.subject)
        chances = (self._lift(sum(row[targets])) for row in found.small.dense(FUNCTIONS)[sources])
        return (self.algebra.greatest if FLOWS[name][0] else self.algebra.least)(chances)


_EXTREMES: dict[str, Callable[[ExactChain], Any]] = {
    "smallest_entry": lambda chain: chain.entry(largest=False),
    "largest_entry": lambda chain: chain.entry(largest=True),
    "kappa": ExactChain.kappa,
    "overlap": ExactChain.overlap,
    "doeblin": ExactChain.doeblin,
    "max_hitting_time": lambda chain: chain.over_starts("hitting_times", True),
    "min_hitting_probability": lambda chain: chain.over_starts("hitting_probabilities", False),
    **{name: partial(ExactChain.flow, name=name) for name in FLOWS},
}
