"""The methods for the radius of one class of a chain, its eigenvalue 1 aside.

A small or dense class is proved with dense matrices. A float radius of a larger one goes first to
the spectral verifier, which needs only products. The same methods find the largest real part, which
is what decays most slowly in continuous time.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flint import fmpq
from numpy.linalg import LinAlgError

from markov_exact.arithmetic.arithmetics import FLOATS, Balls
from markov_exact.arithmetic.interval import Interval
from markov_exact.arithmetic.precision import working_precision
from markov_exact.chains.spectrum.blocks import MOST_SPARSE_BALLS, ClassBlock, is_dense
from markov_exact.limits import magnitude
from markov_exact.linalg.eigen.balancing import balanced
from markov_exact.linalg.eigen.eigenbasis import FLOAT_PROOF_BITS
from markov_exact.linalg.eigen.matrix_views import BallOperand
from markov_exact.linalg.eigen.numerical import EXTRA_BITS, Test
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.linalg.matrices import SparseMatrix, degrees
from markov_exact.linalg.rounding.float_step import FloatStep
from markov_exact.linalg.solve.sparsity import Sparsity
from markov_exact.methods import FREE, Basis, Cost, Method, MethodTable

if TYPE_CHECKING:
    from markov_exact.chains.spectrum.symmetrised import Symmetrised
    from markov_exact.linalg.eigen.krylov.drift import Undrifted

BYTES_FOR_A_STATE = 96
# States of one class.
_SPARSE_FROM, _DENSE_FIRST_UP_TO = 600, 8000
_BALLS_UP_TO = 2000  # a dense matrix of balls then takes gigabytes, and minutes
_EASY_UP_TO, _HARD_SQUARINGS = 5000, 20  # what a dense proof needs where products have failed
_DRIFT_FROM_LENGTH = 8
_REAL_PARTS_SPARSE_FROM = 60  # a mode that turns has its real part well inside its modulus
_RELATIVE_WIDTH, _EASY_WIDTH = 0.9e-9, 1e-11


@dataclass(frozen=True)
class RadiusProblem:
    """Enclose the radius of `block` until that `suffices`, or to so many `bits`.

    If the answer is given `as_float`, it may be confirmed at this `risk` and not proved.
    """

    block: ClassBlock
    bits: int
    suffices: Test
    as_float: bool
    risk: Risk

    @property
    def by_real_part(self) -> bool:
        """Whether the largest real part is meant."""
        return self.block.measure is not abs

    def width(self, modulus: fmpq) -> float:
        """Return a width that serves both the slem and the gap, unless that is needlessly hard."""
        width = _RELATIVE_WIDTH * max(float(min(modulus, 1 - modulus)), 0.0)
        if width < _EASY_WIDTH and self.suffices(Interval(-_EASY_WIDTH, _EASY_WIDTH) + modulus):
            return _EASY_WIDTH
        return width


Run = Callable[[RadiusProblem], Interval | None]


def _dense_cost(problem: RadiusProblem) -> Cost:
    is_full, size = is_dense(problem.block.operator), min(problem.block.size, 10**90)
    sparse_from = _REAL_PARTS_SPARSE_FROM if problem.by_real_part else _SPARSE_FROM
    if size < sparse_from or (is_full and (size <= _DENSE_FIRST_UP_TO or not problem.as_float)):
        return FREE
    is_hard = problem.as_float and size > _EASY_UP_TO and not is_full
    squarings = _HARD_SQUARINGS if is_hard else 0
    return Cost(1 + (squarings + 2) * size**3 / 2e10, memory=8 * (squarings + 10) * size**2)


def _by_dense_proof(problem: RadiusProblem) -> Interval:
    return problem.block.radius(problem.bits, problem.suffices, problem.as_float)


def _model_cost(problem: RadiusProblem) -> Cost | None:
    if not problem.as_float or problem.by_real_part or problem.block.members is not None:
        return None
    return FREE if problem.block.size > _BALLS_UP_TO else Cost(2.0)


def _by_model(problem: RadiusProblem) -> Interval | None:
    operator = problem.block.operator
    gap = operator.cached("own gap", operator.unstored_gap)
    return 1 - gap if gap is not None and problem.suffices(1 - gap) else None


def _inertia_cost(problem: RadiusProblem) -> Cost | None:
    block = problem.block
    is_few = not is_dense(block.operator) and block.operator.n_entries <= MOST_SPARSE_BALLS
    if problem.bits > FLOAT_PROOF_BITS or problem.by_real_part or not is_few:
        return None
    from markov_exact.linalg.eigen.inertia import factors_cheaply  # loads SciPy

    floats = block.float_matrix().matrix
    if not (isinstance(floats, SparseMatrix) and factors_cheaply(floats)):
        return None
    # On a thicker graph the factors fill in, and products soon cross it.
    is_thin = len(floats.data) < 4 * block.size or _is_flat(block)
    return Cost((1e-6 if is_thin else 1e-4) * block.size)


def _by_inertia(problem: RadiusProblem) -> Interval | None:
    from markov_exact.linalg.eigen.inertia import leading_moduli, symmetrising_diagonal

    block, bits = problem.block, problem.bits + EXTRA_BITS
    floats = block.float_matrix().matrix
    assert isinstance(floats, SparseMatrix)
    with working_precision(bits):
        if (diagonal := symmetrising_diagonal(floats)) is None:
            return None
        matrix = balanced(block.entries(Balls(bits)), diagonal)
        operand = BallOperand(matrix, diagonal if block.is_stochastic else None)
        for moduli in leading_moduli(operand):
            for modulus in map(Interval.from_ball, moduli[block.is_stochastic :][:1]):
                if problem.suffices(modulus):
                    return modulus
    return None


def _symmetric_form(block: ClassBlock) -> Symmetrised | None:
    from markov_exact.chains.spectrum.symmetrised import symmetrised  # loads SciPy

    return block.once("symmetrised", lambda: symmetrised(block))


def _by_lanczos(problem: RadiusProblem) -> Interval | None:
    from markov_exact.chains.spectrum.reversible import perron_root, second_modulus, second_value

    if (form := _symmetric_form(problem.block)) is None:
        return None
    method = second_modulus if problem.block.is_stochastic else perron_root
    return (second_value if problem.by_real_part else method)(form, problem.width, problem.risk)


def _length(block: ClassBlock) -> float:
    """Return about how many steps lead from end to end of a stored sparse class; else 0."""

    def measure() -> float:
        matrix = block.float_matrix().matrix if block.is_stored else None
        return block.size / Sparsity.of(matrix).width if isinstance(matrix, SparseMatrix) else 0

    return block.once("length", measure)


def _is_flat(block: ClassBlock) -> bool:
    """Return whether it is no thicker than a plane grid, so that its factors stay sparse."""
    return block.size <= 4 * _length(block) ** 2


def _undrifted(block: ClassBlock) -> Undrifted:
    from markov_exact.linalg.eigen.krylov.drift import undrifted

    shape = block.is_stochastic, _length(block), _is_flat(block)
    return block.once("undrifted", lambda: undrifted(block.float_matrix(), *shape))


def _by_products(
    problem: RadiusProblem, step: FloatStep, shifts: Undrifted | None = None
) -> Interval | None:
    from markov_exact.linalg.eigen.krylov.dominant import leading_modulus

    rank, measure = 1 + problem.block.is_stochastic, problem.block.measure
    # Beyond this many products, a dense proof is quicker.
    size, entries = max(step.size, 1000), problem.block.operator.push_cost(FLOATS)
    products = size**3 // (40 * size + min(entries, step.size**2) // 2)
    return leading_modulus(step, rank, problem.width, problem.risk, products, shifts, measure)


def _by_shift_invert(problem: RadiusProblem) -> Interval | None:
    block = problem.block
    if not _is_flat(block) or not (problem.by_real_part or _symmetric_form(block) is None):
        return None
    form = _undrifted(block)
    forms, plain = [form], block.float_matrix()
    # A reset leads against any drift, so no similarity suits both, and none may be best.
    if isinstance(plain.matrix, SparseMatrix) and degrees(plain.matrix)[0].max() > block.size / 2:
        forms.insert(0, form._replace(step=plain, rises=None))
    found = (_by_products(problem, each.step, each) for each in forms)
    return next((radius for radius in found if radius is not None), None)


def _by_arnoldi(problem: RadiusProblem) -> Interval | None:
    block = problem.block
    if _symmetric_form(block) is not None:
        return None  # Lanczos's method reaches further
    step = block.operator.float_step() if block.members is None else block.float_matrix()
    if _length(block) >= _DRIFT_FROM_LENGTH:
        step = _undrifted(block).step
    return _by_products(problem, step)


def _by_duplicate_rows(problem: RadiusProblem) -> Interval | None:
    block = problem.block
    return block.exact_radius(problem.bits) if block.has_sparse_twins() else None


def _sparse(
    name: str, basis: Basis, passes: int, run: Run, vectors: int = 0
) -> Method[RadiusProblem, Interval]:
    """Return a method that takes at least so many `passes` over the states, and more `vectors`."""

    def cost(problem: RadiusProblem) -> Cost | None:
        if basis is Basis.CONFIRMED and not problem.as_float:
            return None
        size = min(problem.block.size, 10**90)
        return Cost(1e-8 * passes * size, memory=(BYTES_FOR_A_STATE + 8 * vectors) * size)

    def attempt(problem: RadiusProblem) -> Interval | None:
        with suppress(LinAlgError):  # a guess has broken down
            return run(problem)
        return None

    def once(problem: RadiusProblem) -> Interval | None:
        found = problem.block.once(name, lambda: attempt(problem))  # more bits would not help
        return found if found is not None and problem.suffices(found) else None

    return Method(name, basis, cost, run if basis is Basis.EXACT else once)


RADIUS: MethodTable[RadiusProblem, Interval] = MethodTable(
    "radius",
    lambda problem: f"The leading eigenvalue of {magnitude(problem.block.size)} states",
    Method("model", Basis.ENCLOSED, _model_cost, _by_model),
    Method("dense", Basis.INHERITED, _dense_cost, _by_dense_proof),
    Method("inertia", Basis.ENCLOSED, _inertia_cost, _by_inertia),
    _sparse("lanczos", Basis.CONFIRMED, 200, _by_lanczos),
    _sparse("shift-invert", Basis.CONFIRMED, 300, _by_shift_invert, vectors=1000),
    _sparse("arnoldi", Basis.CONFIRMED, 400, _by_arnoldi),
    _sparse("duplicate rows", Basis.EXACT, 500, _by_duplicate_rows),
    way_out=lambda problem: "use a smaller model" if problem.as_float else "use to_float()",
)
