"""Enclose all eigenvalues of a ball matrix: make it nearly diagonal, then apply Gershgorin."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, ctx

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.arithmetic.precision import PrecisionTooLow
from markov_exact.limits import checkpoint, require_affordable, seconds_allowed

_JITTER_BITS = 12  # above the rounding of the QR algorithm

# What ranks eigenvalues: `abs`, or `real_part` where none is negative. Proofs speak of moduli, and
# hold for both, since a circle that holds an eigenvalue also bounds its real part.
Measure = Callable[[Any], Any]


def each(function: Callable[[Any], Any], values: Array, dtype: Any = object) -> Array:
    """Return the array of ``function(entry)``."""
    return np.fromiter(map(function, values.flat), dtype, values.size).reshape(values.shape)


def entries_of(matrix: Any) -> Array:
    """Return a flint matrix as an array."""
    return np.fromiter(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols())


def enclosure_seconds(size: int, bits: int) -> float:
    """Estimate the time that `enclose_eigenvalues` takes."""
    return float(1e-6 * size**3 * (1 + bits / 300) ** 1.5)


def enclose_eigenvalues(matrix: Array) -> list[acb]:
    """Return one ball for each eigenvalue of a square array of balls, with multiplicity.

    Call it inside `refine`. The balls narrow as the precision grows, also for repeated and
    defective eigenvalues, and eigenvalues that are not told apart get the same ball. Each is the
    hull of a connected union of Gershgorin discs that holds as many eigenvalues as discs.
    """
    size = len(matrix)
    if size < 2:
        return [acb(entry) for entry in matrix.flat]
    require_affordable(
        f"Enclosing {size:,} eigenvalues at {ctx.prec:,} bits",
        memory=size**2 * (2000 + 3 * ctx.prec),
        seconds=enclosure_seconds(size, ctx.prec),
    )
    if not all(entry.is_finite() for entry in matrix.flat):
        raise PrecisionTooLow
    given = acb_mat(matrix.tolist())
    norm, blur = (each(part, entries_of(given)).max() for part in (acb.abs_upper, acb.rad))
    centres, radii = _gershgorin(given)
    # Noise gives even a Jordan block a basis of eigenvectors. Several blocks need much of it.
    jitter = acb_mat(np.random.default_rng(0).standard_normal((size, size)).tolist())
    faint = blur + norm * arb(2) ** (_JITTER_BITS - ctx.prec)
    strong = (faint * norm).sqrt()
    for noise in (faint, strong):
        checkpoint()
        # The basis is only a guess, but the similarity is carried out in balls.
        with suppress(ZeroDivisionError):
            basis = _eigenvectors(given + jitter * noise)
            found = _gershgorin(basis.solve(given * basis, algorithm="precond"))
            if (found[1] < radii.max()).all():
                centres, radii = found
        if radii.max() ** size <= strong * norm ** (size - 1):  # as for one block of full size
            break
    balls = centres + each(lambda radius: acb(arb(0, radius), arb(0, radius)), radii)
    are_apart = np.abs(centres[:, None] - centres) > radii[:, None] + radii  # only if certain
    for members in clusters_of(~(are_apart & are_apart.T)):
        balls[members] = reduce(acb.union, balls[members])
    return list(balls)


def _eigenvectors(matrix: acb_mat) -> acb_mat:
    """Guess them by flint's QR algorithm, which gains few bits a step near a Jordan block."""
    size = matrix.nrows()
    # It cannot be interrupted, and ordinarily takes some three steps for each eigenvalue.
    affordable = 3 * size * seconds_allowed() / enclosure_seconds(size, ctx.prec)
    steps = 14 * size + int(min(ctx.prec, affordable))
    columns = entries_of(matrix.mid().eig(right=True, algorithm="approx", maxiter=steps)[1])
    return acb_mat((columns / each(acb.abs_upper, columns).max(axis=0)).tolist()).mid()


def _gershgorin(matrix: acb_mat) -> tuple[Array, Array]:
    """Return the exact centres and radii of the discs."""
    entries = entries_of(matrix)
    sizes = each(acb.abs_upper, entries)
    np.fill_diagonal(sizes, each(acb.rad, entries.diagonal()))
    return each(acb.mid, entries.diagonal()), each(arb.upper, sizes.sum(axis=1))


def clusters_of(linked: Array) -> list[Array]:
    """Return the connected sets, of two or more, in a symmetric and reflexive relation."""
    unseen, found = linked.sum(axis=1) > 1, []
    while unseen.any():
        members = [int(unseen.argmax())]
        unseen[members] = False
        for member in members:  # grows as neighbours are found
            neighbours = np.flatnonzero(linked[member] & unseen)
            unseen[neighbours] = False
            members += neighbours.tolist()
        found.append(np.array(members))
    return found


def snap_to_axis(balls: list[acb], imaginary: bool = False) -> list[acb]:
    """Put on the real (or `imaginary`) axis each value that its ball shows to lie there.

    The balls enclose, one each, all members of a multiset that is symmetric about that axis. A
    member's mirror image is a member too, so if no other ball can hold it, it is its own image.
    """

    def snapped(index: int, ball: acb) -> acb:
        part = ball.real if imaginary else ball.imag
        if part.is_zero() or not part.contains(0):
            return ball
        image = -ball.conjugate() if imaginary else ball.conjugate()
        if any(image.overlaps(other) for i, other in enumerate(balls) if i != index):
            return ball
        return acb(0, ball.imag) if imaginary else acb(ball.real)

    return [snapped(index, ball) for index, ball in enumerate(balls)]


def real_part(value: Any) -> Any:
    """The `Measure` of how slowly a mode decays in continuous time."""
    return value.real if isinstance(value, acb) else value


def falling(balls: Iterable[arb]) -> list[arb]:
    """Return enclosures of the same values in falling order, even where the balls overlap."""
    # The j-th largest value lies between the j-th largest lower and upper bounds.
    lows, highs = zip(*((ball.lower(), ball.upper()) for ball in balls), strict=True)
    return [low.union(high) for low, high in zip(sorted(lows), sorted(highs), strict=True)][::-1]
