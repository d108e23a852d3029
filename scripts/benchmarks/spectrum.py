"""Certified spectral gaps of unstructured chains, and the gap of a chain too large to store."""

from fractions import Fraction
from functools import cache, partial

import numpy as np
from flint import acb_mat, ctx, fmpq, fmpq_mat

import markov_exact as mx
from benchmarks.harness import Row

# Enough for acb_mat.eig to deliver 30 digits at these sizes, and within two machine words.
PEER_BITS = 128


@cache
def rational_rows(size, seed):
    weights = np.random.default_rng(seed).integers(1, 1000, (size, size)).tolist()
    return [[Fraction(weight, sum(row)) for weight in row] for row in weights]


@cache
def float_rows(size, seed):
    weights = np.random.default_rng(seed).random((size, size))
    return weights / weights.sum(axis=1, keepdims=True)


def our_gap(build, digits):
    return mx.MarkovChain(build()).spectral_gap(digits=digits)


def flint_gap(build):
    exact = fmpq_mat([[fmpq(x.numerator, x.denominator) for x in row] for row in build()])
    with ctx.workprec(PEER_BITS):
        moduli = sorted(map(abs, acb_mat(exact).eig()), key=float)
        return mx.Interval.from_ball(1 - moduli[-2])


def numpy_gap(build):
    return float(1 - np.sort(np.abs(np.linalg.eigvals(build())))[-2])


def rows(seed):
    for size, target in ((30, None), (120, 20), (300, 20)):
        build = partial(rational_rows, size, seed)
        yield Row(
            "Certified gap, 30 digits",
            f"n = {size}",
            "python-flint acb_mat.eig",
            target,
            partial(our_gap, build, 30),
            partial(flint_gap, build),
            lambda ours, theirs: ours.is_narrow(30) and ours.overlaps(theirs),
            long=size > 200,
        )
    for size, target in ((256, None), (2048, 0.5)):
        build = partial(float_rows, size, seed)
        yield Row(
            "Certified gap, 10 digits",
            f"n = {size:,}",
            "numpy.linalg.eigvals, uncertified",
            target,
            partial(our_gap, build, 10),
            partial(numpy_gap, build),
            lambda ours, theirs: ours.is_narrow(10) and abs(float(ours) - theirs) < 1e-10,
        )
