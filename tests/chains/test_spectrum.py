"""The second modulus and the gap, against reference values, closed forms and mpmath."""

import math
import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse
from helpers import (
    GOLDEN,
    as_fraction,
    assert_digits,
    each_hard_chain,
    fraction,
    random_rows,
    seeds,
)
from reference import oracle

import markov_exact as mx
from markov_exact.errors import FloatRangeError, InputError, TooLargeError
from markov_exact.limits import time_limit


def mpmath_slem(rows, digits):
    with mpmath.workdps(digits):
        entries = [[as_fraction(x) for x in row] for row in rows]
        matrix = mpmath.matrix(
            [[mpmath.mpf(x.numerator) / x.denominator for x in normalised(row)] for row in entries]
        )
        return as_fraction(sorted(map(abs, mpmath.eig(matrix, right=False)))[-2])


def normalised(row):
    total = sum(row)
    return [x / total for x in row]


def ring(size, steps):
    """A circulant chain: its eigenvalues are sums of roots of unity."""
    return [[steps.get((y - x) % size, 0) for y in range(size)] for x in range(size)]


def walk(size, up, down):
    """A birth-death chain with steps of `up` and `down` percent, and its gap."""
    stay = np.full(size, 100 - up - down)
    stay[0], stay[-1] = stay[0] + down, stay[-1] + up
    bands = [np.full(size - 1, down), stay, np.full(size - 1, up)]
    matrix = scipy.sparse.diags_array(bands, offsets=[-1, 0, 1], dtype=int)
    with mpmath.workdps(60):
        gap = (up + down - 2 * mpmath.sqrt(up * down) * mpmath.cos(mpmath.pi / size)) / 100
    return mx.MarkovChain(matrix, normalize=True), gap


def product_chain(first, second):
    return np.kron(np.array(first, dtype=object), np.array(second, dtype=object)).tolist()


@each_hard_chain
def test_hard_chains(case):
    chain, expected = mx.MarkovChain(case["rows"]), case["expect"]
    assert_digits(chain.slem(digits=30), expected.get("slem", 0), 28)
    assert_digits(chain.spectral_gap(digits=30), expected.get("gap", 1), 28)


@each_hard_chain
def test_hard_chains_from_floats(case):
    floats = [[float(fraction(x)) for x in row] for row in case["rows"]]
    chain = mx.MarkovChain(floats)
    if len(floats) > 8:
        twin = mx.MarkovChain([normalised([Fraction(x) for x in row]) for row in floats])
        slem = twin.slem(digits=40).midpoint
    else:
        slem = mpmath_slem(floats, 300) if len(floats) > 1 else Fraction(0)
        slem = Fraction(round(slem * 10**200), 10**200) if slem > 1e-40 else 0
    assert type(chain.slem()) is float
    assert_digits(chain.slem(), slem)
    assert_digits(chain.spectral_gap(), 1 - slem)
    assert_digits(chain.spectral_gap(digits=20), 1 - slem, 20)


@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: case["name"])
def test_golden_instances(case):
    given = case["inputs"]
    kind, energy = given["kind"], given["energy"]
    if kind.startswith("ga"):
        chain = mx.GeneticAlgorithm(
            mx.Landscape(energy),
            M=given["M"],
            mu=given["mu"],
            beta=f"-log({given['w']})",
            crossover="one-point" if kind == "ga-one-point" else None,
        ).chain()
    else:
        _, columns = oracle.single_flip_matrix(given["L"], energy, given["w"], kind)
        chain = mx.MarkovChain(columns, convention="columns")
    expected = case["results"]["slem"]
    assert_digits(chain.slem(digits=36), expected, 35)
    assert_digits(chain.to_float().slem(), expected)
    if chain.n_states <= 32:  # the same matrix without its reduction
        assert_digits(mx.MarkovChain(chain.matrix()).slem(digits=36), expected, 35)


@pytest.mark.parametrize(("mu", "beta"), [("1e-12", "log(2)"), (1e-12, math.log(2))])
def test_cluster_near_one(mu, beta):
    chain = mx.GeneticAlgorithm(mx.Landscape([2, 1, 1, 0]), M=3, mu=mu, beta=beta).chain()
    exact = isinstance(mu, str)
    gap = chain.spectral_gap(25 if exact else None)
    assert_digits(gap, "2.458452722057291681912796e-12", 24 if exact else 9)


@pytest.mark.parametrize("seed", seeds(5, 12))
def test_random_chains_contain_the_value_of_mpmath(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, rng.randint(2, 14), density=rng.choice([0.2, 0.5, 1]))
    slem = mpmath_slem(rows, 200)
    chain = mx.MarkovChain(rows)
    found = chain.slem(digits=25)
    assert found.is_narrow(25)
    assert found.lower - Fraction(1, 10**35) <= slem <= found.upper + Fraction(1, 10**35)
    assert chain.to_float().slem() == pytest.approx(float(slem), rel=1e-9, abs=1e-30)


@pytest.mark.parametrize("size", [45, 130, pytest.param(900, marks=pytest.mark.slow)])
def test_dense_circulants(size):
    weights = np.random.default_rng(size).integers(1, 1000, size).tolist()
    with mpmath.workdps(60):
        leading = 1 + int(np.abs(np.fft.fft(weights))[1:].argmax())
        modes = (mpmath.expjpi(mpmath.mpf(2 * leading * j) / size) for j in range(size))
        slem = abs(mpmath.fdot(weights, modes)) / sum(weights)
    chain = mx.MarkovChain(np.array(ring(size, dict(enumerate(weights)))), normalize=True)
    assert_digits(chain.slem(digits=40), slem, 40)
    assert_digits(chain.to_float().slem(), slem)


def test_float_entries_are_taken_at_their_binary_values():
    weights = np.random.default_rng(0).random((48, 48)) ** 40
    floats = weights / weights.sum(axis=1, keepdims=True)
    exact = mx.MarkovChain([normalised([Fraction(x) for x in row]) for row in floats.tolist()])
    assert mx.MarkovChain(floats).spectral_gap(60).overlaps(exact.spectral_gap(70))


@pytest.mark.parametrize("coupling", ["1e-7", "1e-400", "exp(-1000)"])
def test_tiny_gap_of_a_large_chain(coupling):
    fast = random_rows(random.Random(1), 16)
    slow = [[f"(1 - {coupling})", coupling], [coupling, f"(1 - {coupling})"]]
    rows = [[f"{s} * {f}" for s in outer for f in inner] for outer in slow for inner in fast]
    with mpmath.workdps(50):
        expected = 2 * (mpmath.exp(-1000) if "exp" in coupling else mpmath.mpf(coupling))
    chain = mx.MarkovChain(rows)
    assert_digits(chain.spectral_gap(digits=30), expected, 30)
    assert_digits(chain.relaxation_time(digits=20), 1 / as_fraction(expected), 20)


def test_defective_second_eigenvalue_of_a_large_chain():
    third, sixth, half = Fraction(1, 3), Fraction(1, 6), Fraction(1, 2)
    jordan = [[5 * sixth, sixth, 0, 0], [third, half, sixth, 0], [third, 0, half, sixth]]
    rows = product_chain([*jordan, [third, 0, 0, 2 * third]], random_rows(random.Random(0), 9))
    assert half in mx.MarkovChain(rows).slem(digits=30)
    assert_digits(mx.MarkovChain(rows).to_float().slem(), half)


def test_defective_and_nilpotent_irrational_chains():
    p, q = "exp(-1)", "1 - exp(-1)"
    shift = [[p, q, 0, 0], [0, 0, p, q], [p, q, 0, 0], [0, 0, p, q]]
    assert mx.MarkovChain(shift).slem() == 0
    stay, back = "1/sqrt(8)", "3/4 - 1/sqrt(8)"
    rows = [["3/4", "1/4", 0], [back, stay, "1/4"], [back, 0, f"{stay} + 1/4"]]
    with mpmath.workdps(40):
        assert_digits(mx.MarkovChain(rows).slem(digits=30), 1 / mpmath.sqrt(8), 30)


def test_rational_moduli_are_points():
    assert mx.MarkovChain([["9/10", "1/10"], ["1/10", "9/10"]]).slem() == Fraction(4, 5)
    assert mx.MarkovChain(ring(3, {0: "1/2", 1: "1/2"})).spectral_gap() == Fraction(1, 2)
    assert mx.MarkovChain([["1/3", "2/3"]] * 2).slem() == 0


def test_many_equal_moduli():
    # Apart from 1, the eigenvalues are 1/2 times all the other 30th roots of unity.
    rows = [[Fraction(1, 60) + Fraction(x, 2) for x in row] for row in ring(30, {1: 1})]
    assert_digits(mx.MarkovChain(rows).slem(digits=30), "1/2", 30)


def test_transient_classes_count():
    size = 300
    rows = {x: {x: Fraction(x % 97, 100), x + 1: 1 - Fraction(x % 97, 100)} for x in range(size)}
    chain = mx.MarkovChain(rows | {size: {size: 1}})
    assert chain.slem() == Fraction(96, 100)
    assert_digits(chain.to_float().spectral_gap(), "4/100")


def test_no_gap_is_decided_on_the_graph():
    for rows in ([[0, 1], [1, 0]], [[1.0, 0], [0, 1]], [[0, "a", "1-a"], [1, 0, 0], [1, 0, 0]]):
        chain = mx.MarkovChain(rows)
        assert chain.spectral_gap() == 0
        assert chain.relaxation_time() == math.inf


@pytest.mark.parametrize(("up", "down"), [(30, 30), (40, 1)])
def test_birth_death_chains(up, down):
    chain, gap = walk(120, up, down)
    assert_digits(chain.spectral_gap(digits=30), gap, 30)
    assert_digits(chain.to_float().spectral_gap(), gap)


@pytest.mark.parametrize(("size", "up"), [(900, 30), (800, 10)])
def test_large_sparse_reversible_floats(size, up):
    chain, gap = walk(size, up, 30)
    assert_digits(chain.to_float().spectral_gap(), gap)


def test_large_sparse_irreversible_floats():
    rng, size = np.random.default_rng(3), 600
    places = np.repeat(np.arange(size), 5), rng.integers(0, size, 5 * size)
    matrix = scipy.sparse.coo_array((rng.random(5 * size), places), shape=(size, size))
    chain = mx.MarkovChain(matrix, normalize=True)
    assert_digits(chain.slem(), np.sort(np.abs(np.linalg.eigvals(chain.matrix())))[-2])


def test_large_dense_float_view_with_a_tiny_gap():
    slow = np.array([[10**13, 1], [3, 10**13 - 2]])
    fast = np.random.default_rng(0).integers(1, 100, (210, 210))
    chain = mx.MarkovChain(np.kron(slow, fast), normalize=True)
    assert_digits(chain.to_float().spectral_gap(), Fraction(4, 10**13 + 1))


def test_work_too_large_is_refused():
    chain, _ = walk(60_000, 30, 30)
    with pytest.raises(TooLargeError, match="to_float"):
        chain.spectral_gap()


def test_floats_that_do_not_converge_say_why():
    chain = mx.MarkovChain(np.array(ring(400, {0: 1 - 1e-13, 1: 1e-13})))
    with time_limit(1e-3), pytest.raises(FloatRangeError, match="gap is tiny"):
        chain.spectral_gap()


def test_bad_requests():
    with pytest.raises(InputError, match="give them numbers"):
        mx.MarkovChain([["1-a", "a"], ["1/2", "1/2"]]).slem()
    with pytest.raises(InputError, match="digits"):
        mx.MarkovChain([[1]]).spectral_gap(digits=0)


def test_chain_pickles_after_use():
    chain = mx.MarkovChain(random_rows(random.Random(0), 30))
    gap = chain.spectral_gap()
    assert pickle.loads(pickle.dumps(chain)).spectral_gap().overlaps(gap)


@pytest.mark.parametrize("beta", [0.25, 2.0])
def test_lanczos_agrees_with_the_proof_on_an_ising_lattice(beta):
    lattice = mx.landscapes.ising_lattice(3)
    chain = mx.SimulatedAnnealing(lattice, beta=beta, rule="barker").chain()
    assert_digits(chain.spectral_gap(), chain.spectral_gap(digits=20).midpoint)


def test_heat_bath_gap_of_an_ising_ring():
    # Glauber's closed form for a ring of L spins.
    spins, beta = 13, 0.75
    energies = [
        sum(2 * ((x >> i ^ x >> (i + 1) % spins) & 1) - 1 for i in range(spins))
        for x in range(2**spins)
    ]
    chain = mx.SimulatedAnnealing(mx.Landscape(energies), beta=beta, rule="barker").chain()
    assert_digits(chain.spectral_gap(), (1 - math.tanh(2 * beta)) / spins)
