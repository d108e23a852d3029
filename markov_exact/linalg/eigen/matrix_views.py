"""A matrix as the proofs need it: roughly in floats, and accurately through products."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx

from markov_exact.arithmetic.arithmetics import LOOSE_FLOATS, UNIT_ROUNDOFF, Array, Balls
from markov_exact.arithmetic.precision import PrecisionTooLow, working_precision
from markov_exact.caching import cached_property
from markov_exact.linalg.eigen.balancing import (
    DRIFT_BITS,
    balancing_exponents,
    may_drift,
    swept_diagonal,
)
from markov_exact.linalg.eigen.enclosures import each, entries_of
from markov_exact.linalg.matrices import (
    Matrix,
    SparseMatrix,
    multiply,
    row_sums,
    stored_values,
    to_dense,
    with_values,
)
from markov_exact.linalg.rounding.bounded import Bounded, Slices, sliced_product
from markov_exact.linalg.rounding.norms import SLACK, TINY, absolute_norm, flushed, frobenius, gamma

LONGEST_SPARSE_ROW = 32  # a matrix with a longer one is multiplied as a dense one
_ROWS_AT_ONCE, _SLICES = 64, 2
# Weights in range are scaled up to this size, never down, which would round the tiniest of them.
_HEADROOM_BITS = 200
_SYMMETRIC = 1e-11  # only chooses how to guess


class Operand(ABC):
    """The matrix ``scale * A``, with `floats` within `error` of A in norm.

    If the matrix is stochastic but for a diagonal similarity, `perron` is near its eigenvector.
    """

    scale = arb(1)
    is_refinable = True  # products can be as accurate as the working precision
    is_scaled = False  # by a diagonal similarity in powers of 2, which only nearly balances it
    perron: Array | None = None
    sparse: SparseMatrix | None = None  # the same floats, if few are nonzero
    floats: Array
    error: float

    @abstractmethod
    def close_times(self, columns: Array, leading: int) -> Bounded:
        """Enclose A times float columns, of which the first `leading` matter most."""

    @abstractmethod
    def ball_times(self) -> Callable[[arb_mat], arb_mat]:
        """Return the product with exact columns of entries below 2, if it `is_refinable`."""

    @cached_property
    def norm(self) -> float:
        """A bound on the norms of A and `floats`, and of their absolute values."""
        return (absolute_norm(self.floats) + self.error) * SLACK

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether the floats are symmetric but for rounding."""
        probe = np.random.default_rng(0).standard_normal(len(self.floats))
        image = self.floats @ probe
        return bool(frobenius(image - probe @ self.floats) < _SYMMETRIC * frobenius(image))


def _parts(size: int, length: int = _ROWS_AT_ONCE) -> Iterator[slice]:
    return (slice(first, min(first + length, size)) for first in range(0, size, length))


def _product(rows: Callable[[slice], Array], stays: Array, columns: Array) -> Bounded:
    """Multiply by the matrix of which `rows` gives copies, with entry ``stays[i]`` in row i.

    Those entries go apart, so that a state that is rarely left gets an error in proportion.
    """
    sliced, found = Slices(columns, 0.0, 0, _SLICES), np.empty((3, len(stays), columns.shape[1]))
    for part in _parts(len(stays), max(_ROWS_AT_ONCE, columns.shape[1] // 4)):
        block, own = rows(part), (np.arange(part.stop - part.start), stays[part])
        staying = Bounded.of(block[own][:, None]) * columns[stays[part]]
        block[own] = 0
        total = sliced_product(Slices(block, 0.0, 1, _SLICES), sliced) + staying
        found[:, part] = total.high, total.low, total.radius
    return Bounded(*found).widened(TINY**2)  # for underflow


class BallOperand(Operand):
    """A dense or sparse matrix of balls. Build and use it at one working precision."""

    def __init__(self, matrix: Matrix, perron: Array | None = None) -> None:
        values = stored_values(matrix)
        if not all(value.is_finite() for value in values.flat):
            raise PrecisionTooLow
        mantissa, exponent = max(map(arb.abs_upper, values.flat), default=arb(1)).man_exp()
        self.scale = arb(2) ** (exponent + mantissa.bit_length())
        self._matrix = with_values(matrix, values / self.scale)
        self.perron = None if perron is None else each(float, perron / perron.max(), float)

    @cached_property
    def _rounded(self) -> tuple[Matrix, Array]:
        values = stored_values(self._matrix)
        radii = each(arb.rad, values).astype(float)
        if frobenius(radii) > 1e-12:  # these floats are kept, so wait for better ones
            raise PrecisionTooLow
        return with_values(self._matrix, flushed(each(float, values, float))), radii

    @cached_property
    def floats(self) -> Array:  # type: ignore[override]
        return to_dense(self._rounded[0], LOOSE_FLOATS)

    @cached_property
    def error(self) -> float:  # type: ignore[override]
        floats, radii = self._rounded
        norm = absolute_norm(floats.to_scipy() if isinstance(floats, SparseMatrix) else floats)
        return gamma(0) * norm + frobenius(radii)

    @property
    def sparse(self) -> SparseMatrix | None:  # type: ignore[override]
        return self._rounded[0] if isinstance(self._rounded[0], SparseMatrix) else None

    def centred(self) -> tuple[BallOperand, arb]:
        """Return the matrix less s times I, and s, which is 0 unless that leaves very little."""
        stays, matrix = self.floats.diagonal(), self._matrix
        if not np.ptp(stays) + self.norm - abs(stays[0]) < 1e-3 * abs(stays[0]):
            return self, arb(0)
        values = stored_values(matrix) * self.scale
        is_sparse = isinstance(matrix, SparseMatrix)
        # No entry of the diagonal is 0, so all are stored.
        own = matrix.rows() == matrix.indices if is_sparse else np.eye(len(matrix), dtype=bool)  # type: ignore[union-attr]
        shift = values[own][0].mid()
        values[own] -= shift
        return BallOperand(with_values(matrix, values)), shift

    def close_times(self, columns: Array, leading: int) -> Bounded:
        size = len(columns)
        rests = stored_values(self._matrix) - stored_values(self._rounded[0])
        lows = each(float, rests, float)
        doubts = each(arb.rad, rests).astype(float) + gamma(size + 2) * np.abs(lows)
        radius = np.outer(
            row_sums(with_values(self._matrix, doubts), LOOSE_FLOATS) * SLACK + TINY,
            np.abs(columns).max(axis=0),
        )
        rest = multiply(with_values(self._matrix, lows), columns, LOOSE_FLOATS)
        total, sparse = Bounded.of(rest).widened(radius + TINY**2), self.sparse
        if sparse is None or (lengths := np.diff(sparse.indptr)).max() > LONGEST_SPARSE_ROW:
            return total + _product(lambda part: self.floats[part].copy(), np.arange(size), columns)
        for slot in range(lengths.max()):
            places = np.minimum(sparse.indptr[:-1] + slot, len(sparse.data) - 1)
            entries = np.where(slot < lengths, sparse.data[places], 0)[:, None]
            total += Bounded.of(entries) * columns[sparse.indices[places]]
        return total

    def ball_times(self) -> Callable[[arb_mat], arb_mat]:
        matrix = self._matrix
        if not isinstance(matrix, SparseMatrix):
            product: Callable[[arb_mat], arb_mat] = arb_mat(matrix.tolist()).__mul__
            return product
        return lambda x: arb_mat(multiply(matrix, entries_of(x), Balls(ctx.prec)).tolist())


class FloatRows(NamedTuple):
    """Rows of floats whose columns `members` make a square matrix; None stands for all.

    If they are `weights`, they are nonnegative, and each row is divided by its whole exact sum.
    Each weight may be off by the relative `error`, plus 1e-290. Other values are exact.
    """

    values: Array
    are_weights: bool = False
    members: Array | None = None
    error: float = 0.0

    @property
    def is_refinable(self) -> bool:
        """Whether they are a whole chain's weights, exactly."""
        return self.are_weights and not self.error and self.members is None

    def is_in_range(self) -> bool:
        """Return whether the sizes leave room for `TINY`, and for squares."""
        sizes = self.values.max(axis=1) if self.are_weights else np.abs(self.values).max()
        return bool(sizes.min() > 1e-10 and sizes.max() < 1e50 and self.error < 1e-9)

    def square(self, part: slice) -> Array:
        """Return rows of the square matrix, not yet divided."""
        return self.values[part] if self.members is None else self.values[part, self.members]


class FloatOperand(Operand):
    """``D A D^-1``, for the matrix A of some `FloatRows`.

    D undoes a drift of weights. It scales exactly, and leaves the 1e-290 of inexact weights far
    below `TINY`.
    """

    def __init__(self, rows: FloatRows, is_stochastic: bool) -> None:
        self._source, size = rows, len(rows.values)
        self._shares = Bounded.of(np.ones((size, 1)))
        if rows.are_weights:
            stays = np.arange(size) if rows.members is None else rows.members
            ones = np.ones((rows.values.shape[1], 1))
            totals = _product(lambda part: rows.values[part].copy(), stays, ones)
            self._shares = self._shares / totals
        shares, errors = self._shares.floats()
        self.floats, self._diagonal = np.empty((size, size)), np.ones(size)
        self._fill(shares)
        for diagonal in self._undrifting() if rows.are_weights else ():
            self._diagonal, self.is_scaled = diagonal, bool(diagonal.min() < 1)
            self._fill(shares)
            if self.floats.max() < 2**DRIFT_BITS:  # else an entry too tiny to be seen has grown
                break
        self.is_refinable = rows.is_refinable
        self.perron = self._diagonal if is_stochastic else None
        # A weight and its row's total may be off in opposite ways.
        self._doubt = 2.001 * rows.error
        norm, relative = absolute_norm(self.floats), self._doubt + float((errors / shares).max())
        self.error = (relative + UNIT_ROUNDOFF) * norm * 1.001 + TINY
        self.norm = (norm + self.error) * SLACK

    def _undrifting(self) -> list[Array]:
        """Return the diagonals to try in turn, if any is worth it."""
        floats, is_inexact, found = self.floats, bool(self._source.error), []
        heights = balancing_exponents(floats) if may_drift(floats) else np.zeros(1)
        if heights.min() < -DRIFT_BITS:
            heights = np.maximum(heights, -300 if is_inexact else -900)
            found.append(np.ldexp(1.0, np.rint(heights).astype(int)))
        # Inexact weights cannot be refined, so their error must not meet a large resolvent.
        elif is_inexact:
            found.append(swept_diagonal(floats))
        return [*found, self._diagonal] if found else []

    def _fill(self, shares: Array) -> None:
        for part in _parts(len(shares)):
            np.multiply(self._rows(part), shares[part], out=self.floats[part])

    def _rows(self, part: slice) -> Array:
        rows, diagonal = self._source.square(part), self._diagonal
        return flushed(rows * (diagonal[part, None] / diagonal) if self.is_scaled else rows.copy())

    def close_times(self, columns: Array, leading: int) -> Bounded:
        size = len(columns)
        product = _product(self._rows, np.arange(size), columns) * self._shares
        error = TINY * np.abs(columns).max(axis=0) + TINY**2
        if self._doubt:
            error = error + self._doubt * self._sensitivity(columns, leading)
        return product.widened(error)

    def _sensitivity(self, columns: Array, leading: int) -> Array:
        """Bound the sums over j of ``P[i, j] |x[j] - x[i]|``, x being 0 outside the members.

        The rows of the true matrix sum to 1 too, so only these differences meet its errors. That
        keeps the error of a tiny gap in proportion to it.
        """
        sizes, stays = np.abs(columns), self.floats.diagonal()[:, None]
        found: Array = self.floats @ sizes * (1 + gamma(len(sizes) + 4))
        found += (1 + gamma(8) - 2 * stays) * sizes
        if self._source.members is None:
            levels = columns.T[:leading] / self._diagonal  # undoes the similarity
            for part in _parts(len(sizes), 16) if leading else ():
                weights = self._source.values[part]
                for column, level in enumerate(levels):
                    sums = np.einsum("ij,ij->i", weights, np.abs(level - level[part, None]))
                    found[part, column] = sums * self._diagonal[part] * self._shares.high[part, 0]
        return found * 1.001

    def ball_times(self) -> Callable[[arb_mat], arb_mat]:
        # Dividing by these is exact, and keeps the columns below 2. Multiplying by them again
        # magnifies the absolute error of an average, which so needs as many more bits.
        factors = each(arb, self._diagonal[:, None] / self._diagonal.min())
        span = -int(np.log2(self._diagonal.min()))

        def times(columns: arb_mat) -> arb_mat:
            with working_precision(ctx.prec + span):
                averages = _averages(self._source.values, entries_of(columns) / factors)
            return arb_mat((averages * factors).tolist())

        return times


def _averages(weights: Array, columns: Array) -> Array:
    """Multiply in fixed point, cut into integers so short that BLAS makes no rounding error."""
    size, width = columns.shape
    # A sum of `size` products of two limbs fits a float, and a sum of those fits an int64.
    limb_bits = (min(53, 64 - ctx.prec.bit_length()) - size.bit_length()) // 2
    n_limbs = ctx.prec // limb_bits + 1
    point = n_limbs * limb_bits - 3
    # Adding 4 makes the numbers positive, and adds 4 to their averages. The last column holds
    # ones, so that it gives the sums of the weights.
    scaled = columns * arb(2) ** point
    fixed = each(lambda x: int(x.mid().floor().unique_fmpz()) + (4 << point), scaled)
    fixed = np.column_stack([fixed, np.full(size, 1 << point, object)])
    shifts = range((n_limbs - 1) * limb_bits, -1, -limb_bits)
    limbs = np.hstack([((fixed >> shift) & (2**limb_bits - 1)).astype(float) for shift in shifts])
    # Cutting the columns moves an average by 2**-point, and by the working precision. Cutting
    # the weights, whose largest is at least 1/2, moves it by less than 32 size 2**-point.
    cut = arb(0, arb(2) ** -point * 32 * (size + 1) + arb(2) ** (3 - ctx.prec))
    rows = []
    for first in range(0, size, _ROWS_AT_ONCE):
        rest = weights[first : first + _ROWS_AT_ONCE]
        rest = np.ldexp(rest, _HEADROOM_BITS - np.frexp(rest.max(axis=1))[1][:, None])
        levels = np.zeros((len(rest), 2 * n_limbs, width + 1), np.int64)
        for level in range(n_limbs):
            rest *= 2.0**limb_bits
            head = np.floor(rest * 2.0**-_HEADROOM_BITS)
            rest -= head * 2.0**_HEADROOM_BITS
            product = (head @ limbs).astype(np.int64)
            levels[:, level : level + n_limbs] += product.reshape(len(rest), n_limbs, -1)
            if not rest.any():
                break
        sums = np.zeros((len(rest), width + 1), object)
        for part in levels[:, : level + n_limbs].swapaxes(0, 1):
            sums = (sums << limb_bits) + part.astype(object)
        totals = sums[:, -1:]
        rows += (each(arb, sums[:, :-1] - 4 * totals) / each(arb, totals) + cut).tolist()
    return np.array(rows)
