"""The gap, its minimum and the positive matrices, against mpmath and numpy."""

import math
import pickle
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from helpers import assert_digits, seeds

import markov_exact as mx
from markov_exact import QuantumAnnealing
from markov_exact.models.quantum import clusters


def literal(energies, gamma):
    size = len(energies)
    return [
        [energies[x] if x == y else -gamma * ((x ^ y).bit_count() == 1) for y in range(size)]
        for x in range(size)
    ]


def mp_levels(energies, gamma):
    return sorted(mpmath.eigsy(mpmath.matrix(literal(energies, mpmath.mpf(gamma))), True))


def float_gap(energies, gamma):
    levels = np.linalg.eigvalsh(np.array(literal(energies, gamma), float))
    return levels[1] - levels[0]


def table(landscape):
    return [int(landscape[string]) for string in landscape.states]


def random_energies(L, seed, largest=9):
    rng = random.Random(seed)
    return [rng.randint(-largest, largest) for _ in range(2**L)]


def side_by_side(first, second):
    """Two problems with no coupling: each level is the sum of a level of each."""
    return np.add.outer(first, second).ravel()


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(90):
        yield


def test_hamiltonian():
    energies = random_energies(3, 0)
    model = QuantumAnnealing(energies, "1/4")
    assert model.hamiltonian().tolist() == literal(energies, Fraction(1, 4))
    assert model.sparse_hamiltonian().toarray().tolist() == literal(energies, 0.25)
    assert QuantumAnnealing([1, 0], "g").hamiltonian()[0, 1] == -sympy.Symbol("g")


@pytest.mark.parametrize("L", [1, 2, 3, 4])
@pytest.mark.parametrize("gamma", ["1e-6", "0.5", "1000"])
def test_levels(L, gamma):
    energies = random_energies(L, L)
    levels, model = mp_levels(energies, gamma), QuantumAnnealing(energies, gamma)
    assert_digits(model.energy_gap(digits=30), levels[1] - levels[0], 30)
    for found, expected in zip(model.energies(2**L), levels, strict=True):
        assert_digits(found, expected, 15)
    levels, model = mp_levels(energies, float(gamma)), QuantumAnnealing(energies, float(gamma))
    assert isinstance(model.energy_gap(), float)
    assert_digits(model.energy_gap(), levels[1] - levels[0])
    assert_digits(model.ground_energy(), levels[0])


def test_no_field_and_exact_zeros():
    assert QuantumAnnealing([0, 1, 2, 0], 0).energy_gap().upper == 0
    assert QuantumAnnealing(["sqrt(2)", 3, 2, "2/sqrt(2)"], 0).energy_gap().upper == 0
    assert QuantumAnnealing(mx.landscapes.ising_lattice(4), 0.0).energy_gap() == 0.0
    assert Fraction(1, 3) in QuantumAnnealing([0, 1, "1/3", 5], 0).energy_gap()
    assert QuantumAnnealing(["1/3", "1/3"], "1/3").ground_energy().upper == 0


@pytest.mark.parametrize("gamma", ["1/4", 0.25])
def test_only_the_levels_that_are_zero_come_back_so(gamma):
    found = QuantumAnnealing([0, 1, 1, 0], gamma).energies(4)
    assert [float(x) == 0 for x in found] == [False, True, False, False]
    near = QuantumAnnealing([f"1e-200 + {x}" for x in (0, 1, 1, 0)], gamma).energies(2)
    assert_digits(near[1], "1e-200")
    disguised = QuantumAnnealing(["log(6) - log(2) - log(3)", 1], 0).energies()
    assert disguised[0].lower == disguised[0].upper == 0 and 1 in disguised[1]


@pytest.mark.parametrize("gamma", ["1/3", "1/1000", "1e-300"])
def test_a_sharp_image_is_within_its_error(gamma, monkeypatch):
    energies = [Fraction(x + 9, 7) for x in [-9, *random_energies(5, 3)[1:]]]
    matrix = np.array(literal(energies, Fraction(gamma)))
    values, vectors = np.linalg.eigh(matrix.astype(float))
    rows, centre = vectors.T[[0, 1, 20]], (5 - values[0]) / 8
    monkeypatch.setattr(clusters, "_STRINGS_AT_ONCE", 8)
    monkeypatch.setattr(clusters, "projection_from", lambda *found, skew: found[2:])
    hamiltonian = QuantumAnnealing(energies, gamma)._hamiltonian
    images, errors = clusters.sharp_projection(hamiltonian, 5.0, 8.0, rows, centre)
    exact = np.frompyfunc(Fraction, 1, 1)
    true = exact(rows) * Fraction(centre) - (5 * exact(rows) - exact(rows) @ matrix) / 8
    assert all(((true - exact(images)) ** 2).sum(axis=1) <= exact(errors) ** 2)
    assert errors[0] < 1e-27


@pytest.mark.parametrize("gamma", ["1e-20", 1e-20])
def test_tiny_gap_beside_a_huge_offset(gamma):
    energies = [0, 1, 2, 3, 1, 1, 4, 0]
    levels = mp_levels(energies, gamma)
    found = QuantumAnnealing([10**40 + x for x in energies], gamma).energy_gap()
    assert_digits(found, levels[1] - levels[0])


def test_total_spin_blocks():
    rng = random.Random(1)
    for _ in range(10):
        by_weight = [rng.randint(0, 6) for _ in range(6)]
        energies = [by_weight[x.bit_count()] for x in range(32)]
        expected = np.linalg.eigvalsh(np.array(literal(energies, 0.75)))
        for count in (2, 7, 32):
            found = QuantumAnnealing(energies, 0.75).energies(count)
            assert found == pytest.approx(expected[:count], abs=1e-12)
    onemax = QuantumAnnealing(mx.landscapes.onemax(20), "1/2")
    assert_digits(onemax.energy_gap(40), mpmath.sqrt(2), 40)


@pytest.mark.parametrize("L", [7, pytest.param(10, marks=pytest.mark.slow)])
def test_lanczos(L):
    first, second = random_energies(L, 1, 30), random_energies(L, 2, 30)
    expected = min(float_gap(first, 1.5), float_gap(second, 1.5))
    assert_digits(QuantumAnnealing(side_by_side(first, second), 1.5).energy_gap(), expected)


@pytest.mark.parametrize("gamma", [0.7, 0.3, 0.1, 0.06])
def test_lanczos_resolves_tunnelling(gamma):
    """The periodic Ising ring is free fermions, whose two parities differ in their momenta."""
    L, field = 12, mpmath.mpf(gamma)
    modes = (
        (-1) ** (k + 1) * mpmath.sqrt(1 + field**2 - 2 * field * mpmath.cos(mpmath.pi * k / L))
        for k in range(2 * L)
    )
    ring = mx.landscapes.ising_lattice(1, L)
    assert_digits(QuantumAnnealing(ring, gamma).energy_gap(), sum(modes))


def test_lanczos_with_a_cluster_of_four():
    wells = [table(mx.landscapes.ising_lattice(1, 6, J=J)) for J in (1, 2)]
    expected = QuantumAnnealing(wells[1], 0.1).energy_gap(digits=15).midpoint
    assert_digits(QuantumAnnealing(side_by_side(*wells), 0.1).energy_gap(), expected)


def test_a_level_just_below_thousands_of_others():
    energies = np.ones(2**16)  # the field moves no level by more than 16e-15
    energies[5], energies[1000], energies[-300:] = 0, 1 - 3e-8, np.linspace(2, 3, 300)
    assert_digits(QuantumAnnealing(energies, 1e-15).energy_gap(), energies[1000])


@pytest.mark.parametrize("seed", seeds(3, 10))
def test_lanczos_with_ties_in_a_weak_field(seed):
    """Past 11 spins only floats are tried, and the halves have proved levels."""
    halves = [random_energies(6, 2 * seed + i, 8) for i in range(2)]
    field = 10 ** -random.Random(seed).uniform(0, 2)
    low, high = (QuantumAnnealing(half, field).energies(2, digits=30) for half in halves)
    model = QuantumAnnealing(side_by_side(*halves), field)
    assert_digits(model.energy_gap(), min((b - a).midpoint for a, b in (low, high)))
    assert_digits(model.ground_energy(), (low[0] + high[0]).midpoint)


def test_what_is_out_of_reach_is_refused():
    ring = mx.landscapes.ising_lattice(1, 12)
    with pytest.raises(mx.FloatRangeError, match="nine digits"):
        QuantumAnnealing(ring, 0.001).energy_gap()
    with pytest.raises(mx.TooLargeError, match="as a float"):
        QuantumAnnealing(ring, 1).energy_gap()
    with pytest.raises(mx.TooLargeError):
        QuantumAnnealing(mx.landscapes.onemax(20), 1).hamiltonian()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: QuantumAnnealing([1, 0], -1), "0 or more"),
        (lambda: QuantumAnnealing([1, 0], "g").energy_gap(), "symbol g"),
        (lambda: QuantumAnnealing([1, 0], "1 - t").energy_gap(), "changes with time"),
        (lambda: QuantumAnnealing([1, 0], "1 - t").minimum_gap(2), "At time 2"),
        (lambda: QuantumAnnealing([1, 0], 1).imaginary_time(0), "tau"),
        (lambda: QuantumAnnealing([1, 0], 1).shifted_power(c=0).hopf_kappa(), "negative"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(mx.InputError, match=words):
        call()


@pytest.mark.parametrize("top", ["2", 2.0])
def test_minimum_gap(top):
    energies = [0, 4, 4, 2, 4, 2, 2, 1]
    found = QuantumAnnealing(energies, mx.schedules.linear(top, 0, 10)).minimum_gap(10)

    def gap(gamma):
        levels = mp_levels(energies, gamma)
        return levels[1] - levels[0]

    best = mpmath.findroot(lambda x: gap(x + 1e-12) - gap(x - 1e-12), found.gamma, tol=1e-70)
    assert_digits(found.gap, gap(best), 15 if top == "2" else 9)
    assert min(float_gap(energies, x) for x in np.linspace(0, 2, 200)) > float(found.gap)
    assert found.gamma == pytest.approx(float(best), abs=1e-4)
    assert found.time == pytest.approx(10 - 5 * found.gamma)
    assert found.gamma_range == (0, 2)


def test_minimum_gap_finds_a_dip_that_a_grid_misses():
    model = QuantumAnnealing(mx.landscapes.trap(12), "2*(1 - t)")
    found = model.minimum_gap(digits=6)
    assert found.gap < 1e-5 and model.gaps(np.linspace(0, 2, 41)).min() > 1e-2
    assert_digits(float(model.gaps([found.gamma])[0]), found.gap.midpoint, 5)


@pytest.mark.parametrize(
    ("gamma", "least", "time"),
    [
        ("3 - max(0, floor(t + 0.6663) - floor(t + 0.66629))", 2, 0.3337),
        ("1 + ceil(3*t - 1/2) - floor(3*t - 1/2)", 1, 1 / 6),
        ("2 + floor(2*t) - floor(4*t)/2 + floor(1 - t) - ceil(t)/2", 1, 0.25),
        ("2 - floor(t)", 1, 1),
        ("2 + floor(2*t) - t", "3/2", 0.5),
        (lambda t: 2 - np.exp(-(10**12) * (t - 0.3337) ** 2), 1, 0.3337),
        (lambda t: 1 - 0.1 * (10 * t), 0, 1),
        ([(0, 3), ("1/2", 2), ("1/2", 5), (2, 0)], 2, 0.5),
        ("2 + sin(20*pi*t)", 1, 0.075),
    ],
)
def test_minimum_gap_misses_no_spike_and_no_jump(gamma, least, time):
    found = QuantumAnnealing([1, 0], gamma).minimum_gap(digits=12)
    assert_digits(found.gap, mpmath.sqrt(1 + 4 * mpmath.mpmathify(least) ** 2), 12)
    assert found.time == pytest.approx(time, abs=1e-6)


def test_minimum_gap_of_a_staircase_is_that_of_a_step():
    model = QuantumAnnealing([0, 2, 2, 1], "floor(50*t)/50")
    assert_digits(
        model.minimum_gap(digits=12).gap, mpmath.fsub(*mp_levels([0, 2, 2, 1], 0.32)[1::-1]), 12
    )
    with pytest.raises(mx.InputError, match="cannot be listed"):
        QuantumAnnealing([1, 0], "floor(t**2)").minimum_gap()


def test_gaps_takes_an_exact_field_as_it_is():
    """Beside so narrow a dip, rounding the field would show in the gap."""
    model = QuantumAnnealing(mx.landscapes.trap(20), "2*(1 - t)")
    gamma = Fraction(model.minimum_gap(digits=3).gamma) + Fraction(1, 3 * 10**13)
    expected = QuantumAnnealing(model.landscape, gamma).energy_gap()
    assert_digits(float(model.gaps([gamma])[0]), expected.midpoint)


def test_minimum_gap_at_the_ends():
    assert QuantumAnnealing([0, 1, 2, 0], "1 - t").minimum_gap()[1:3] == (0, 1)
    found = QuantumAnnealing([1, 0], lambda t: 2 - t).minimum_gap()
    assert_digits(found.gap, mpmath.sqrt(5))
    assert_digits(QuantumAnnealing([1, 0], "sqrt(2)").minimum_gap().gap, 3, 15)
    jump_at_the_end = QuantumAnnealing([1, 0], "3 - floor(t)").minimum_gap("sqrt(2)**2")
    assert_digits(jump_at_the_end.gap, mpmath.sqrt(5), 15)


@pytest.mark.parametrize("seed", range(3))
def test_imaginary_time_matrix(seed):
    energies = random_energies(3, seed, 3)
    matrix = QuantumAnnealing(energies, "1/4").imaginary_time(2)
    expected = mpmath.expm(-2 * mpmath.matrix(literal(energies, 0.25)))
    kappa = max(max(row) / min(row) for row in expected.tolist())
    levels = mp_levels(energies, 0.25)
    assert_digits(matrix.matrix()[0, 7], expected[0, 7], 15)
    assert_digits(matrix.hopf_kappa(), kappa, 15)
    assert_digits(matrix.gap_bound(), mpmath.log((kappa + 1) / (kappa - 1)) / 2, 15)
    assert_digits(matrix.eigenvalue_ratio(), mpmath.exp(-2 * (levels[1] - levels[0])), 15)
    assert matrix.is_positive() and matrix.eigenvalue_ratio() < matrix.hopf_bound()


@pytest.mark.parametrize("L", [2, 3])
def test_shifted_power(L):
    energies, gamma = random_energies(L, 5, 3), Fraction(1, 2)
    model, c = QuantumAnnealing(energies, gamma), max(energies) + 1
    matrix = pickle.loads(pickle.dumps(model.shifted_power(gamma0=1)))
    base = c * np.eye(2**L, dtype=object) - np.array(literal(energies, gamma))
    expected = np.linalg.matrix_power(base, L)
    kappa = max(max(row) / min(row) for row in expected)
    assert matrix.matrix().tolist() == expected.tolist() and matrix.hopf_kappa() == kappa
    assert matrix.smallest_entry() == matrix.entry_floor() == math.factorial(L) * gamma**L
    assert matrix.largest_entry() <= matrix.entry_ceiling() == (c - min(energies) + L) ** L
    top, kappa = c - mp_levels(energies, 0.5)[0], mpmath.mpf(kappa.numerator) / kappa.denominator
    assert_digits(matrix.gap_bound(), top * (1 - mpmath.root((kappa - 1) / (kappa + 1), L)), 15)
    assert_digits(matrix.simple_gap_bound(), 2 * top / (L * (kappa + 1)), 15)
    assert_digits(matrix.morita_nishimori_bound(), 2 * top / L / float(matrix.kappa_ceiling()))
    assert model.energy_gap() > matrix.gap_bound() > matrix.simple_gap_bound()


def test_positivity_needs_the_shift_and_the_power():
    flat = QuantumAnnealing([0, 0, 0, 0], 1)
    for matrix in (flat.shifted_power(c=0), flat.shifted_power(power=1)):
        assert not matrix.is_positive() and matrix.hopf_kappa() == math.inf
        assert matrix.hopf_bound() == 1 and matrix.gap_bound().upper == 0
    assert flat.shifted_power(c="1/4").smallest_entry() == Fraction(1, 2)
    assert QuantumAnnealing([1, 0], 0).imaginary_time(1).smallest_entry().upper == 0
    assert QuantumAnnealing([0, 0], "1/3").shifted_power().eigenvalue_ratio().upper == 0
