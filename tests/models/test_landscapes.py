"""Landscapes against literal evaluation, string by string."""

import math
import pickle
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
import sympy
from helpers import assert_digits

import markov_exact as mx
from markov_exact import landscapes
from markov_exact.landscapes.orbits import Symmetry


def bits(L):
    return list(product((0, 1), repeat=L))


def exact_energies(E):
    levels = [Fraction(int(x.value.p), int(x.value.q)) for x in E.levels]
    assert levels == sorted(set(levels))
    return [levels[rank] for rank in E.ranks]


@pytest.mark.parametrize(
    ("E", "energy"),
    [
        (landscapes.onemax(4), lambda s: s.count("0")),
        (landscapes.leading_ones(4), lambda s: len(s.lstrip("1"))),
        (landscapes.trap(4), lambda s: (s.count("1") + 1) % 5),
        (landscapes.needle(4), lambda s: "0" in s),
        (landscapes.jump(4, 3), lambda s: [4, 3, 5, 6, 0][s.count("1")]),
        (landscapes.barrier(4, "7/2"), lambda s: {"0000": 0, "1111": -1}.get(s, 3.5)),
    ],
)
def test_standard_functions(E, energy):
    assert [E[s] for s in E.states] == list(map(energy, E.states))
    assert all(symmetry.keeps(E.ranks) for symmetry in E.symmetries)


def test_nk_is_the_mean_of_cyclic_contributions():
    rng, L, K = random.Random(5), 5, 2
    tables = [[int(rng.random() * 1000) for _ in range(2 ** (K + 1))] for _ in range(L)]
    E = landscapes.nk(L, K, seed=5)
    for s in E.states:
        total = sum(tables[i][int((s + s)[i : i + K + 1], 2)] for i in range(L))
        assert E[s] == Fraction(total, 1000 * L)


def test_delta_and_spread():
    E = mx.Landscape([3, "1/2", 7, "1/2"])
    assert (E.delta, E.spread, E.ground_energy) == (2.5, 6.5, 0.5)
    assert_digits(mx.Landscape([0, "sqrt(2)"]).delta, "1.4142135623730950488", 15)
    with pytest.raises(mx.NoUniqueAnswerError):
        _ = mx.Landscape([1, 1]).delta


DRAWS = {
    "small": lambda rng: rng.randint(-3, 3),
    "fractions": lambda rng: Fraction(rng.randint(-99, 99), rng.randint(1, 99)),
    "floats": lambda rng: rng.gauss(0, 1),
    "tenths": lambda rng: rng.randint(-3, 3) / 10,
    "scales": lambda rng: rng.choice([1e30, -1.0, 1e-30, 3e-200]),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_qubo_and_ising_are_exact(draw):
    rng = random.Random(1)
    Q, h = [[draw(rng) for _ in range(6)] for _ in range(6)], [draw(rng) for _ in range(6)]

    def form(x):
        return sum(Fraction(Q[i][j]) * x[i] * x[j] for i in range(6) for j in range(6))

    assert exact_energies(mx.Landscape.from_qubo(Q, 2)) == [form(x) + 2 for x in bits(6)]
    spins = list(product((-1, 1), repeat=6))
    expected = [form(s) + sum(Fraction(a) * b for a, b in zip(h, s, strict=True)) for s in spins]
    assert exact_energies(mx.Landscape.from_ising(h, Q)) == expected


def test_many_float_energies_are_exact():
    values = np.random.default_rng(2).normal(size=2**13)
    E = mx.Landscape(values)
    assert exact_energies(E) == list(map(Fraction, values))
    assert np.array_equal(E.levels.floats(), np.sort(values))
    assert exact_energies(mx.Landscape([2**63 + 1, -1])) == [2**63 + 1, -1]


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_models(vartype):
    dimod = pytest.importorskip("dimod")
    model = dimod.BinaryQuadraticModel({"b": 0.5, "a": -1}, {("a", "c"): 2.25}, 3, vartype)
    E = mx.Landscape.from_qubo(model)
    for sample, energy in dimod.ExactSolver().sample(model).data(["sample", "energy"]):
        assert E["".join(str(int(sample[name] > 0)) for name in E.variables)] == energy


def test_irrational_coefficients_tie_exactly():
    E = mx.Landscape.from_qubo({(0, 0): "-sqrt(8)", (1, 1): "-2*sqrt(2)", (0, 1): 9})
    assert E.optima == ["01", "10"]


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (2, 4), (1, 5)])
def test_ising_lattice(shape):
    E = landscapes.ising_lattice(*shape, J=2, h="1/2")
    for string, x in zip(E.states, bits(E.L), strict=True):
        s = 2 * np.reshape(x, shape) - 1
        bonds = sum((s * np.roll(s, 1, axis)).sum() for axis in (0, 1) if shape[axis] > 1)
        assert E[string] == -2 * bonds - s.sum() / 2
    assert [symmetry.keeps(E.ranks) for symmetry in E.symmetries] == [False, *[True] * 4]


def test_max_sat():
    clauses, weights = [[1, -2, 4], [-1], [2, -2], [], [3, 3, -4]], [1, 2, 4, 8, 16]
    expected = [
        sum(
            weight
            for clause, weight in zip(clauses, weights, strict=True)
            if not any(x[abs(literal) - 1] == (literal > 0) for literal in clause)
        )
        for x in bits(5)
    ]
    assert exact_energies(landscapes.max_sat(clauses, 5, weights)) == expected


def test_tsp_energy_tours_and_critical_ratio():
    D = np.array([[50, 3, 9], [4, 50, 2], [7, 8, 50]])
    E, ratios = landscapes.tsp(D, "1/7", 3), []
    for string, flat in zip(E.states, bits(9), strict=True):
        x = np.reshape(flat, (3, 3))
        length = int(np.einsum("ij,ik,jk", D, x, np.roll(x, -1, axis=1)))
        penalty = int(((x.sum(0) - 1) ** 2).sum() + ((x.sum(1) - 1) ** 2).sum())
        assert E[string] == Fraction(length, 7) + 3 * penalty
        assert E.decode(string) is None if penalty else E.decode(string).length == length
        ratios += [Fraction(penalty, 12 - length)] if length < 12 else []
    assert [tour[:2] for tour in E.tours] == [("A-B-C", 12), ("A-C-B", 21)]
    assert E.critical_ratio() == min(ratios)
    assert pickle.loads(pickle.dumps(E)).tours == E.tours


@pytest.mark.slow
def test_the_five_city_landscape():
    E = mx.examples.five_city_tsp().landscape
    assert E.critical_ratio() == Fraction(2, 55)
    assert (E.ground_energy, E.optima) == (Fraction(11, 10), E.tours[0].states)
    assert E.local_minima() == E.labels["tour"]
    assert round(E.gibbs(math.log(50_001) / 5).probability("optimal"), 4) == 0.0810


@pytest.mark.parametrize("seed", range(6))
def test_terrain(seed):
    rng, L = random.Random(seed), 2 + seed
    energies = [rng.randint(0, 3 * L) for _ in range(2**L)]
    E = mx.Landscape(energies)

    def around(x):
        return [x ^ (1 << bit) for bit in range(L)]

    def depth(x):
        for ceiling in range(energies[x], 99):
            seen, pending = {x}, [x]
            while pending:
                found = {y for y in around(pending.pop()) if energies[y] <= ceiling} - seen
                seen, pending = seen | found, [*pending, *found]
            if any(energies[y] < energies[x] for y in seen):
                return ceiling - energies[x]
        return 0

    lowest = [min(energies[y] for y in around(x)) - energies[x] for x in range(2**L)]
    assert list(E.local_minima().indices()) == [x for x in range(2**L) if lowest[x] >= 0]
    assert list(E.local_minima(strict=True).indices()) == [x for x in range(2**L) if lowest[x] > 0]
    assert E.critical_depth() == max(map(depth, range(2**L)))
    assert E.density_of_states() == Counter(energies)


def test_gibbs_in_every_kind():
    E, w = landscapes.onemax(9), sympy.Symbol("w")
    assert E.gibbs("log(3)").probability("optimal") == Fraction(3, 4) ** 9
    assert E.gibbs("inf")["1" * 9] == 1
    assert sympy.cancel(E.gibbs("-log(w)")["0" * 9] - (w / (1 + w)) ** 9) == 0
    with mpmath.workdps(50):
        assert_digits(E.gibbs(1, digits=30)["0" * 9], (1 + mpmath.e) ** -9, 30)
        assert_digits(E.gibbs(100.0)["1" * 3 + "0" * 6], mpmath.exp(-600))


def test_only_true_symmetries_are_used():
    E = landscapes.leading_ones(12)
    assert E.orbits(landscapes.onemax(12).symmetries) is None
    orbits = landscapes.onemax(12).orbits(landscapes.onemax(12).symmetries)
    assert orbits.counts.tolist() == [math.comb(12, k) for k in range(13)]
    assert Symmetry((1, 2, 0), flips=True).image(np.array([0b100])) == 0b101


@pytest.mark.parametrize(
    "build",
    [
        lambda: mx.Landscape([1, 2, 3]),
        lambda: mx.Landscape([1.0, math.nan]),
        lambda: mx.Landscape([1, "x"]),
        lambda: mx.Landscape.from_qubo(np.ones((40, 40))),
        lambda: mx.Landscape.from_qubo({(i, i): 1 for i in range(40)}),
        lambda: mx.Landscape.from_qubo([[1, 2], [3]]),
        lambda: mx.Landscape.from_qubo({"a": 1}),
        lambda: mx.Landscape.from_qubo({}),
        lambda: mx.Landscape.from_qubo({(0, 1): 1}, variables=[0, 2]),
        lambda: landscapes.onemax(10**9),
        lambda: landscapes.nk(40, 1),
        lambda: landscapes.nk(3, 3),
        lambda: landscapes.barrier(3, 0),
        lambda: landscapes.ising_lattice(6),
        lambda: landscapes.tsp(np.ones((6, 6))),
        lambda: landscapes.max_sat([[1, 0]]),
    ],
)
def test_bad_input(build):
    with pytest.raises(mx.InputError):
        build()
