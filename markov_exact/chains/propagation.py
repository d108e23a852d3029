"""The law after any number of steps, by stepping or by repeated squaring."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from flint import fmpq

from markov_exact.arithmetic.arithmetics import (
    FLOATS,
    FUNCTIONS,
    RATIONALS,
    Arithmetic,
    Array,
    Balls,
    Floats,
    FloatsExhausted,
)
from markov_exact.arithmetic.evaluation import Inputs, evaluate
from markov_exact.arithmetic.values import Quotient
from markov_exact.chains.operators import TransitionOperator
from markov_exact.chains.partitions import Partition, Refined, Singletons
from markov_exact.chains.reductions import Preserves, reduced
from markov_exact.chains.starts import Start
from markov_exact.limits import magnitude, memory_allowed, require_affordable
from markov_exact.linalg import powers
from markov_exact.linalg.matrices import stored_values

# Each float step may add a few roundings to the relative error of an entry.
MOST_FLOAT_STEPS = 200_000
_CALL_SECONDS = 1e-5
_EXACT_SQUARE_BYTES = 2**31


def propagate(
    operator: TransitionOperator, start: Start, steps: int, digits: int | None
) -> tuple[Quotient, Partition]:
    """Return the masses after `steps` steps, and the blocks within which they are even."""
    reduction = reduced(operator, Preserves.ENTRIES)
    partition = reduction.partition if steps else common_partition(start, reduction.partition)

    def compute(arithmetic: Arithmetic) -> Array:
        masses = start.masses(partition, arithmetic)
        return np.asarray(advance(reduction.small, masses[None], steps, arithmetic)[0])

    return evaluate(compute, Inputs.of(operator, start), digits, what="The law"), partition


def common_partition(start: Start, partition: Partition) -> Partition:
    """Return a refinement of `partition` in whose blocks `start` is even."""
    if start.blocks is None or isinstance(partition, Singletons):
        return partition
    if isinstance(start.partition, Singletons):
        if len(start.blocks) == partition.n_states:
            return start.partition
        return Refined(partition, list(start.blocks[:, None]))
    pieces = len(start.partition.overlaps(partition)[0])
    for candidate in (partition, start.partition):
        if candidate.n_blocks == pieces:
            return candidate
    return Singletons(partition.n_states)


def spread(masses: Array, partition: Partition, finer: Partition, arithmetic: Arithmetic) -> Array:
    """Return the masses of the blocks of `finer`, given those of `partition`."""
    if finer == partition:
        return masses
    blocks, pieces, counts = partition.overlaps(finer)
    shares = arithmetic.array(np.fromiter(map(fmpq, counts, partition.sizes[blocks]), object))
    return np.asarray((masses[blocks] * shares)[np.argsort(pieces)])


def advance(operator: TransitionOperator, laws: Array, steps: int, arithmetic: Arithmetic) -> Array:
    """Return ``laws @ P**steps`` for an array with one law in each row."""
    if steps == 0:
        return laws
    size = operator.size
    stepping = min(steps, 10**100) * step_seconds(operator, len(laws), arithmetic)
    if isinstance(arithmetic, Floats) and steps > MOST_FLOAT_STEPS:
        stepping = math.inf
    squaring = steps.bit_length() * product_seconds(size, arithmetic)
    task = f"Taking {magnitude(steps)} steps on {magnitude(size)} states"
    if arithmetic.is_exact:
        words = _exact_words(operator, steps, arithmetic)
        require_affordable(f"{task} exactly", memory=32 * laws.size * words)
        # A step multiplies long numbers by short ones. Squaring meets long numbers only in its
        # last products, but multiplies two of them and reduces each result.
        stepping *= 1 + words / 100
        squaring += words * words.bit_length() * product_seconds(size, arithmetic)
        if 32 * size**2 * words > _EXACT_SQUARE_BYTES:
            squaring = math.inf
    squares, seconds = squaring < stepping, min(stepping, squaring)
    if seconds == math.inf and isinstance(arithmetic, Floats):
        raise FloatsExhausted("rounding adds up over so many steps")
    require_affordable(task, seconds=seconds, way_out=f"take fewer steps, or {arithmetic.way_out}")

    if arithmetic == RATIONALS and not squares:
        return powers.step_exactly(laws, operator.probabilities(RATIONALS), steps)
    laws = powers.lifted(laws)
    if squares:
        matrix = powers.lifted(operator.dense(arithmetic))
        return powers.lowered(powers.times_power(laws, matrix, steps, arithmetic))
    with stepping_scope(operator, len(laws), arithmetic):
        for _ in range(steps):
            laws = step(operator, laws, arithmetic)
    return powers.lowered(powers.rescaled(laws))


@contextmanager
def stepping_scope(
    operator: TransitionOperator, n_laws: int, arithmetic: Arithmetic
) -> Iterator[None]:
    """Let lifted floats underflow, but not while the operator builds the entries that it keeps."""
    if isinstance(arithmetic, Floats):
        ones = np.ones((min(n_laws, 2), operator.size))
        operator.cached(("steps in floats", len(ones)), lambda: len(step(operator, ones, FLOATS)))
    with np.errstate(under="ignore"):
        yield


def step(operator: TransitionOperator, laws: Array, arithmetic: Arithmetic) -> Array:
    """Return ``laws @ P``."""
    if _steps_by_matrix(operator, len(laws)):
        return arithmetic.matmul(laws, operator.dense(arithmetic))
    return np.stack([operator.push(law, arithmetic) for law in laws])


def _steps_by_matrix(operator: TransitionOperator, n_laws: int) -> bool:
    return n_laws > 1 and operator.n_entries >= operator.size**2


def step_seconds(operator: TransitionOperator, n_laws: int, arithmetic: Arithmetic) -> float:
    """Estimate the time of one `step`."""
    if _steps_by_matrix(operator, n_laws):
        return product_seconds(operator.size, arithmetic)
    entries = min(operator.n_entries, 10**100)
    return min(n_laws, 10**100) * (_CALL_SECONDS + entries * arithmetic.entry_seconds / 2)


def product_seconds(size: int, arithmetic: Arithmetic) -> float:
    """Estimate the time of one product of full matrices; infinite if they would not fit."""
    if size > 100 and 4 * size**2 * arithmetic.entry_bytes > memory_allowed():
        return math.inf
    # BLAS and flint multiply far faster than an array does entry by entry.
    gain = 1 if arithmetic == FUNCTIONS else 40
    words = 1 + arithmetic.bits // 256 if isinstance(arithmetic, Balls) else 1
    return _CALL_SECONDS + size**2 * (2 + size / gain) * words * arithmetic.entry_seconds


def _exact_words(operator: TransitionOperator, steps: int, arithmetic: Arithmetic) -> int:
    """Estimate the machine words in one exact entry of ``P**steps``."""
    entries = stored_values(operator.probabilities(arithmetic)).ravel()
    if arithmetic == RATIONALS:
        return int(steps * (powers.common_denominator(entries) - 1).bit_length() // 64)
    atoms = {atom for entry in entries for atom in entry.atoms}
    # A polynomial of degree `steps` in these atoms, whose coefficients grow with `steps` too.
    terms = math.comb(steps + len(atoms), len(atoms)) if steps < 10**6 else steps ** len(atoms)
    return int(min(terms, (2 * operator.size) ** min(steps, 64)) * (1 + steps // 16) // 8)
