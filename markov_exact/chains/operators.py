"""`TransitionOperator`: all that an analysis sees of a chain."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    LOOSE_FLOATS,
    RATIONALS,
    UNIT_ROUNDOFF,
    Arithmetic,
    Array,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import exact_arithmetic
from markov_exact.arithmetic.expression import Expression
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.kinds import Kind, refuse_symbols
from markov_exact.arithmetic.precision import working_precision
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.input.outside_operators import require_stochastic
from markov_exact.chains.rounded_entries import (
    ROUNDED_ONCE,
    require_enclosable,
    rounded_balls,
    rounded_rationals,
)
from markov_exact.chains.stationary.law_methods import STATIONARY_LAW, LawWanted, as_law
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    by_row,
    converted,
    multiply,
    row_sums,
    stored_values,
    submatrix,
    to_dense,
    with_values,
)
from markov_exact.linalg.powers.rounded_laws import RoundedLaws
from markov_exact.linalg.powers.split_laws import SPLIT_BALLS, SplitMatrix
from markov_exact.linalg.rounding.float_step import FloatStep, MatrixStep
from markov_exact.linalg.rounding.short_sums import short_factors
from markov_exact.linalg.solve.systems import solve_leaky
from markov_exact.methods import FREE, Cost

if TYPE_CHECKING:
    from markov_exact.chains.passage.potentials import Potential
    from markov_exact.chains.reductions import Reduction

T = TypeVar("T")

# An error that costs no normal float its ninth digit.
NEGLIGIBLE = 2.0**-1060
_WEIGHTS_MAY_COST = 5.5e-10  # as a relative error; a solver may add 4e-10


class Weights(NamedTuple):
    """A transition matrix as ``matrix / totals[:, None]``; `totals` are the row sums.

    Dividing is put off so that exact kernels work on integers or polynomials. In `RATIONALS` the
    arrays may be int64 (totals below 2**62) or hold `int` and `fmpz`: pass them to kernels as
    they are, and through ``arithmetic.array`` before doing sums with them.
    """

    matrix: Matrix
    totals: Array


def is_built_in(cls: type) -> bool:
    """Return whether a class of operators is the package's own."""
    return cls.__module__.startswith("markov_exact.")


def _kept_from_floats(own: Callable[..., Array], stored: Callable[..., Array]) -> Any:
    """Return an outside operator's `own` step, which yields to the `stored` one in floats."""

    @wraps(own)
    def step(operator: TransitionOperator, operand: Array, arithmetic: Arithmetic) -> Array:
        is_unproved = isinstance(arithmetic, Floats) and operator.float_error is None
        return (stored if is_unproved else own)(operator, operand, arithmetic)

    return step


class TransitionOperator(ABC):
    """A row-stochastic matrix on the states 0, 1, ..., that can present itself in any arithmetic.

    `RATIONALS` may be asked for only if `is_rational`. A subclass supplies `_weights` and
    `_support`, and overrides the rest where it can do without the matrix. Callers must not
    change the arrays that they get.

    A subclass from outside the package is checked exactly on first use. Unless it states a
    `float_error`, its formulas never see floats, in which they might cancel.
    """

    # Every entry is known to be positive.
    is_positive = False
    # It is known, without a look at the graph, to be irreducible and aperiodic.
    is_primitive = False
    # The entries are floats from the user, so rounding may have broken exact relations.
    is_rounded = False
    # A proved bound on the relative error of each entry of probabilities(FLOATS), if there is one.
    # In LOOSE_FLOATS an entry may be off by 1e-290 more.
    float_error: float | None = None
    # The weights as they were given, if the matrix came entry by entry.
    entries: Matrix | None = None
    # Floats hold each of those weights exactly.
    has_short_weights = False
    # At least this many eigenvalues are 0, for a reason that the model knows.
    known_nullity = 0
    # The chain that this one runs backwards, if it was made so.
    reversal_of: TransitionOperator | None = None
    # The rough length of an entry as a fraction, if a model knows it to be long.
    entry_bits = 64
    # Formulas that may not be negative, such as a simulator's draws, which the entries can hide.
    hidden_chances: frozenset[Expression] = frozenset()

    def __init__(self, size: int, kind: Kind, is_rational: bool) -> None:
        self.size, self.kind, self.is_rational = size, kind, is_rational
        self._cache: dict[Hashable, Any] = {}

    def __init_subclass__(cls) -> None:
        if not is_built_in(cls):
            for name in {"push", "pull"} & vars(cls).keys():
                step = _kept_from_floats(vars(cls)[name], getattr(TransitionOperator, name))
                setattr(cls, name, step)

    @abstractmethod
    def _weights(self, arithmetic: Arithmetic) -> Weights:
        """Build the matrix, after refusing one too large to store."""

    @abstractmethod
    def _support(self) -> Matrix:
        """Build a boolean matrix of the entries that are not exactly zero."""

    @property
    def n_entries(self) -> int:
        """The number of entries that `weights` would store, known without building them."""
        return self.size**2

    def push_cost(self, arithmetic: Arithmetic) -> int:
        """Return the cost of one `push`, in entries: less than `n_entries` if it stores none."""
        return self.n_entries

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return ``build()``, computed once for this operator."""
        if key not in self._cache:
            self._cache[key] = build()
        result: T = self._cache[key]
        return result

    def _cached_in(self, name: str, arithmetic: Arithmetic, build: Callable[[], T]) -> T:
        """Like `cached`, for each arithmetic, but keeping only the latest precision of balls."""
        key = (name, arithmetic if isinstance(arithmetic, Floats) else type(arithmetic))
        held = self._cache.get(key)
        if held is None or held[0] != arithmetic:
            held = self._cache[key] = (arithmetic, build())
        result: T = held[1]
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}}

    def as_float(self) -> Self:
        """Return the same matrix, with answers given as floats."""
        refuse_symbols(self.kind, "The float form of a chain")
        twin = copy.copy(self)
        twin.kind = Kind.FLOAT
        return twin

    def support(self) -> Matrix:
        """Return a boolean matrix of the entries that are not exactly zero."""
        self._require_stochastic()
        return self.cached("support", self._support)

    def _require_stochastic(self) -> None:
        def check() -> None:
            exact, name = exact_arithmetic(self), type(self).__name__
            has_symbols = self.kind is Kind.SYMBOLIC
            require_stochastic(name, self._weights(exact), self._support(), exact, has_symbols)

        if not is_built_in(type(self)):
            self.cached("is checked", check)

    def weights(self, arithmetic: Arithmetic) -> Weights:
        """Return the matrix with its rows not yet divided by their sums."""

        def build() -> Weights:
            self._require_stochastic()
            if (
                is_built_in(type(self))
                or not isinstance(arithmetic, Floats)
                or self.float_error is not None
            ):
                return self._weights(arithmetic)
            return Weights(self._rounded_once(arithmetic), np.ones(self.size))

        return self._cached_in("weights", arithmetic, build)

    def probabilities(self, arithmetic: Arithmetic) -> Matrix:
        """Return the transition probabilities, dense or sparse as they are stored."""

        def build() -> Matrix:
            matrix, totals = self.weights(arithmetic)
            values = stored_values(converted(matrix, arithmetic))
            return with_values(matrix, values / by_row(matrix, arithmetic.array(totals)))

        return self._cached_in("probabilities", arithmetic, build)

    def dense(self, arithmetic: Arithmetic) -> Array:
        """Return the transition probabilities as a full array."""
        return to_dense(self.probabilities(arithmetic), arithmetic)

    def row(self, index: int, arithmetic: Arithmetic) -> tuple[Array, Array]:
        """Return the columns and probabilities of one row; zeros may be left out."""
        matrix = self.probabilities(arithmetic)
        if not isinstance(matrix, SparseMatrix):
            return np.arange(self.size), matrix[index]
        stretch = slice(*matrix.indptr[index : index + 2])
        return matrix.indices[stretch], matrix.data[stretch]

    def pull(self, values: Array, arithmetic: Arithmetic) -> Array:
        """Return ``P @ values``: the expected values after one step."""
        return multiply(self.probabilities(arithmetic), values, arithmetic)

    def push(self, masses: Array, arithmetic: Arithmetic) -> Array:
        """Return ``P.T @ masses``: where the masses are after one step."""
        factors = self._cached_in(
            "transpose", arithmetic, lambda: short_factors(self.probabilities(arithmetic).T)
        )
        for factor in factors:
            masses = multiply(factor, masses, arithmetic)
        return masses

    def float_matrix(self) -> MatrixStep:
        """Return the probabilities in floats, dense or sparse, with a proved error."""
        return self.cached("float matrix", self._float_matrix)

    def _float_matrix(self) -> MatrixStep:
        if self.float_error is not None:
            # Other analyses may have the strict floats at hand.
            for floats, under in ((FLOATS, "raise"), (LOOSE_FLOATS, "ignore")):
                watching = np.errstate(all="raise", under=under)  # type: ignore[arg-type]
                with suppress(FloatsExhausted, FloatingPointError), watching:
                    return MatrixStep(self.probabilities(floats), self.float_error)
        return MatrixStep(self._rounded_once(LOOSE_FLOATS), ROUNDED_ONCE)

    def float_step(self) -> FloatStep:
        """Return one step in floats with a proved error. A model may do without the matrix."""
        return self.float_matrix()

    def lifted_matrix(self) -> RoundedLaws:
        """Return `float_matrix` at a scale where underflow costs as little as the model allows."""
        floats = self.float_matrix()
        return RoundedLaws.of_matrix(floats, int(np.count_nonzero(stored_values(self.support()))))

    def split_matrix(self) -> SplitMatrix:
        """Return the probabilities to about 100 bits, dense or sparse as they are stored."""
        require_enclosable(self.n_entries, SPLIT_BALLS)
        with working_precision(SPLIT_BALLS.bits):
            return SplitMatrix.of_balls(self.probabilities(SPLIT_BALLS))

    def balanced_law(self) -> SplitMatrix | None:
        """Return a stationary law to about 100 bits, if the weights show it without a solve."""
        return None

    def float_stationary(self) -> tuple[Array, float] | None:
        """Return the one stationary law by a model's own way, and the sum of its errors."""
        return None

    def _rounded_once(self, floats: Floats) -> Matrix:
        """Return the floats nearest to exact or enclosed probabilities."""
        if self.kind is Kind.RATIONAL:
            return rounded_rationals(self.weights(RATIONALS).matrix, floats)
        return rounded_balls(self.probabilities, self.n_entries, floats)

    def reductions(self) -> Sequence[Reduction]:
        """Return the `Reduction`s that some analyses may use instead, smallest first."""
        return ()

    def potentials(self) -> Mapping[str, Potential]:
        """Return the functions of the state that a model has names for, such as "energy"."""
        return {}

    def reversible_weights(self, arithmetic: Arithmetic) -> Array | None:
        """Return positive weights that satisfy detailed balance, if the model proves some do.

        In `FLOATS` each has a relative error below 1.5e-12.
        """
        return None

    def surely_reaches(self, goal: Array) -> bool:
        """Return whether a model knows, with no search, that every state leads to the mask."""
        return False

    def unstored_gap(self) -> Interval | None:
        """Return a proven spectral gap by a model's own way, without a matrix."""
        return None

    def unstored_times(self, goal: Array) -> Callable[[Arithmetic], Array] | None:
        """Return a model's own way to the expected steps to the mask `goal`, without a matrix."""
        return None

    def known_law(self, subset: Array, arithmetic: Arithmetic) -> Quotient | None:
        """Return `stationary`, if the model has a formula for it."""
        weights = self.reversible_weights(arithmetic)
        return None if weights is None else as_law(weights[subset], arithmetic)

    def excursion_cost(self, arithmetic: Arithmetic) -> Cost | None:
        """Return the cost of `law_by_excursions`, if the model has that way to its law."""
        return None

    def law_by_excursions(self, arithmetic: Arithmetic) -> Quotient | None:
        """Return the one stationary law without the matrix, or None if that fails."""
        raise NotImplementedError

    def balance_cost(self, size: int, arithmetic: Arithmetic) -> Cost | None:
        """Return the cost of building the matrix and balancing `size` states, if it is known."""
        return FREE

    def stationary(
        self, subset: Array, arithmetic: Arithmetic, *, may_underflow: bool = False
    ) -> Quotient:
        """Return the stationary law on a recurrent class, given as rising indices.

        If it `may_underflow`, a float may also be off by `NEGLIGIBLE`.
        """
        law = STATIONARY_LAW.attempt(LawWanted(self, subset, arithmetic, may_underflow))
        if law is None:
            raise FloatsExhausted
        return law

    def exit_chances(self, subset: Array, goals: Array, arithmetic: Arithmetic) -> Quotient:
        """Return the chance of leaving `subset` into each column of the mask `goals`.

        A float may also be off by `NEGLIGIBLE`.
        """
        inner, leak = self.restricted(subset, arithmetic)
        matrix = self.faithful_weights(len(subset), arithmetic).matrix
        into = (submatrix(matrix, subset, np.flatnonzero(goal)) for goal in goals.T)
        rhs = np.column_stack([row_sums(part, arithmetic) for part in into])
        return solve_leaky(inner, leak, rhs, arithmetic, negligible=NEGLIGIBLE)

    @property
    def weight_error(self) -> float:
        """The relative error of each of the `weights` in floats, but for a factor for each row."""
        if self.entries is not None:
            return 0 if self.has_short_weights else UNIT_ROUNDOFF
        return ROUNDED_ONCE if self.float_error is None else self.float_error + UNIT_ROUNDOFF

    def faithful_weights(self, size: int, arithmetic: Arithmetic) -> Weights:
        """Return `weights` whose rounding leaves nine digits of a solve on `size` states.

        A solver answers for the weights as rounded. The answer is a ratio of sums over forests,
        with up to `size` weights in a term, and along a path their errors do add up.
        """
        allowed = _WEIGHTS_MAY_COST / (2 * size + 2)
        if not isinstance(floats := arithmetic, Floats) or self.weight_error <= allowed:
            return self.weights(arithmetic)
        # A model with excursions solves sooner by them than its matrix is enclosed.
        if allowed < ROUNDED_ONCE or self.excursion_cost(floats) is not None:
            raise FloatsExhausted("the rounding of so many weights may add up")
        matrix = self._cached_in("rounded once", floats, lambda: self._rounded_once(floats))
        return Weights(matrix, np.ones(self.size))

    def restricted(self, subset: Array, arithmetic: Arithmetic) -> tuple[Matrix, Array]:
        """Return the `faithful_weights` within `subset`, and the sums of those that leave it."""
        matrix = self.faithful_weights(len(subset), arithmetic).matrix
        outside = np.delete(np.arange(self.size), subset)
        leak = row_sums(submatrix(matrix, subset, outside), arithmetic)
        return submatrix(matrix, subset, subset), leak

    def solve(
        self, subset: Array, rhs: Array, arithmetic: Arithmetic, *, transposed: bool = False
    ) -> Quotient:
        """Return X with ``(I - Q) X = rhs``, or its transpose, Q being P on `subset`.

        Every state of `subset` must be able to leave it. In `FLOATS`, `rhs` must be nonnegative.
        """
        inner, leak = self.restricted(subset, arithmetic)
        totals = self.faithful_weights(len(subset), arithmetic).totals
        scale = totals[subset].astype(arithmetic.dtype).reshape(-1, *[1] * (rhs.ndim - 1))
        if not transposed:
            return solve_leaky(inner, leak, rhs * scale, arithmetic)
        solution = solve_leaky(inner, leak, rhs, arithmetic, transposed=True)
        return Quotient(solution.numerators * scale, solution.denominator)


class DerivedOperator(TransitionOperator):
    """An operator computed from `parent`, whose kind of number it shares.

    Give `functools.partial` objects, not closures, so that chains can be pickled.
    """

    def __init__(
        self,
        parent: TransitionOperator,
        size: int,
        weights: Callable[[Arithmetic], Weights],
        support: Callable[[], Matrix],
        n_entries: int | None = None,
    ) -> None:
        super().__init__(size, parent.kind, parent.is_rational)
        self._build_weights, self._build_support = weights, support
        self._n_entries = min(size**2, n_entries or 4 * parent.n_entries)
        self.is_rounded, self._parent = parent.is_rounded, parent

    @property
    def weight_error(self) -> float:
        return max(super().weight_error, self._parent.weight_error)

    @property
    def n_entries(self) -> int:
        return self._n_entries

    def _weights(self, arithmetic: Arithmetic) -> Weights:
        return self._build_weights(arithmetic)

    def _support(self) -> Matrix:
        return self._build_support()
