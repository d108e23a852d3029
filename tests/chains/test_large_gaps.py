"""Float gaps that are confirmed from products, against closed forms and the dense proof."""

import math
from contextlib import suppress

import numpy as np
import pytest
from flint import arb, ctx
from helpers import assert_digits, slow
from scipy import sparse
from scipy.sparse.linalg import eigs, eigsh

import markov_exact as mx
from markov_exact.linalg.eigen.krylov.dominant import leading_modulus
from markov_exact.linalg.eigen.problem import DENSE_RADIUS
from markov_exact.linalg.eigen.risk import Risk
from markov_exact.linalg.rounding.float_step import MatrixStep
from markov_exact.methods import forcing


def star(size, rate, less):
    """The difference of the two slowest leaves is the slowest mode, just ahead of thousands."""
    back, leaves = np.full(size, rate), np.arange(1, size + 1)
    back[:2], back[-300:] = rate * (1 - less), np.linspace(0.3, 0.9, 300)
    places = np.r_[leaves, leaves, 0 * leaves], np.r_[0 * leaves, leaves, leaves]
    chances = np.r_[back, 1 - back, np.full(size, 1 / size)]
    return mx.MarkovChain(sparse.coo_array((chances, places))), back[0]


def random_links(rng, size):
    ring = sparse.csr_array(np.roll(np.eye(size), 1, axis=1))
    return ring + sparse.random_array((size, size), density=3 / size, rng=rng)


def undirected(rng, size):
    links = random_links(rng, size)
    return links + links.T


def rounded(weights):
    """Dividing in floats leaves a chain that is reversible only up to rounding."""
    return sparse.diags_array(1 / weights.sum(axis=1)) @ weights


def wells(rng, bridge):
    parts = sparse.block_diag([undirected(rng, 40) for _ in range(3)])
    return parts + bridge * undirected(rng, 120)


def bipartite(rng, stay):
    return sparse.kron([[0, 1], [1, 0]], undirected(rng, 60)) + stay * sparse.eye_array(120)


def leaky(links):
    """Return the chain with one more state, which every other may fall into."""
    return sparse.block_array([[links, np.full((links.shape[0], 1), 0.01)], [None, [[1]]]])


def twice(links):
    """Two independent copies, so that the second eigenvalue is repeated."""
    return sparse.kronsum(rounded(links), rounded(links))


def queue(size, moves):
    """A walk on 0, 1, ..., whose `moves` map jumps to weights and stop short at the ends."""
    states = np.arange(size)
    jumps = (
        (np.full(size, x), (states, np.clip(states + k, 0, size - 1))) for k, x in moves.items()
    )
    return sum(sparse.csr_array(jump, shape=(size, size)) for jump in jumps)


def tandem(size, rates):
    arrive, leave = (sparse.eye_array(size, k=k) for k in (1, -1))
    pairs = (arrive, sparse.eye_array(size)), (leave, arrive), (sparse.eye_array(size), leave)
    moves = sum(rate * sparse.kron(*pair) for rate, pair in zip(rates, pairs, strict=True))
    return moves + sparse.diags_array(np.maximum(sum(rates) - moves.sum(axis=1), 0))


def batches(rng, stay):
    return queue(90, {1: rng.uniform(0.5, 1.2), -2: 1, 0: stay})


FAMILIES = {
    "graph": ("lanczos", lambda rng: undirected(rng, 120)),
    "rounded graph": ("lanczos", lambda rng: rounded(undirected(rng, 120))),
    "wells": ("lanczos", lambda rng: wells(rng, 10 ** -rng.uniform(5, 15))),
    "rounded wells": ("lanczos", lambda rng: rounded(wells(rng, 10 ** -rng.uniform(5, 8)))),
    "nearly periodic": ("lanczos", lambda rng: bipartite(rng, 10 ** -rng.uniform(2, 14))),
    "leaky graph": ("lanczos", lambda rng: leaky(undirected(rng, 120))),
    "repeated, reversible": ("lanczos", lambda rng: twice(undirected(rng, 11))),
    "directed": ("arnoldi", lambda rng: random_links(rng, 120)),
    "leaky, directed": ("arnoldi", lambda rng: leaky(random_links(rng, 120))),
    "repeated, directed": ("arnoldi", lambda rng: twice(random_links(rng, 11))),
    "tandem": ("shift-invert", lambda rng: tandem(11, rng.uniform(0.1, 1, 3))),
    "tandem, by products": ("arnoldi", lambda rng: tandem(11, rng.uniform(0.1, 1, 3))),
    "batches": ("shift-invert", lambda rng: batches(rng, 1)),
    "batches, periodic but for the ends": ("shift-invert", lambda rng: batches(rng, 0)),
    "leaky batches": ("shift-invert", lambda rng: leaky(batches(rng, 1))),
}


def check_family(name, seed):
    method, family = FAMILIES[name]
    weights = sparse.csr_array(family(np.random.default_rng(seed)))
    expected = mx.MarkovChain(weights, normalize=True).spectral_gap(digits=12).midpoint
    with forcing(radius=method):
        gap, again = (mx.MarkovChain(weights, normalize=True).spectral_gap() for _ in range(2))
        assert_digits(mx.MarkovChain(weights, normalize=True).slem(), 1 - expected)
    assert_digits(gap, expected)
    assert gap == again


@pytest.mark.parametrize("name", FAMILIES)
def test_each_method_agrees_with_the_proof_and_repeats_its_digits(name):
    check_family(name, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_each_method_agrees_with_the_proof_on_many_seeds(name):
    for seed in range(1, 12):
        check_family(name, seed)


def beside_a_queue(small, size=40):
    """Step a `small` chain and a queue at once. Return that, and the queue's slem."""
    slem = 2 * math.sqrt(3 * 7) * math.cos(math.pi / size) / 10
    weights = sparse.kron(queue(size, {1: 3, -1: 7}) + 10 * sparse.eye_array(size), small)
    return mx.MarkovChain(weights, normalize=True), (1 + slem) / 2


@pytest.mark.parametrize(("turn", "by"), [(2, -1e-2), (3, -1e-2), slow(2, 1e-7), (3, 1e-7)])
def test_a_negative_or_complex_eigenvalue_that_shifts_miss_is_not_passed_over(turn, by):
    """The small chain turns or is drawn afresh, so its moduli lie `by` beyond the queue's."""
    cycle, directed = np.roll(np.eye(turn), 1, axis=1), np.roll(np.eye(3), 1, axis=1) + np.eye(3)
    modulus = beside_a_queue(cycle)[1] + by
    small = np.kron(modulus * cycle + (1 - modulus) / turn, directed)
    chain, slem = beside_a_queue(small)
    with forcing(radius="shift-invert"), suppress(mx.FloatRangeError):
        assert_digits(chain.slem(), max(slem, modulus))
        return
    assert by > -1e-3  # it may give up, but only if the rival is close or ahead


def test_a_long_queue_that_is_sometimes_emptied():
    """Its stationary law spans far more than floats do."""
    size = 6000
    resets = queue(size, {-size: 1})
    chain = mx.MarkovChain(queue(size, {1: 29.0, -1: 70.0}) + resets, normalize=True)
    assert_digits(chain.slem(), 2 * math.sqrt(70 * 29) * math.cos(math.pi / size) / 100)


def test_a_tandem_queue_needs_no_dense_matrix():
    size, rates = 50, (0.2, 0.3, 0.5)
    matrix = tandem(size, rates)
    root = np.kron((2 / 3) ** (np.arange(size) / 2), 0.4 ** (np.arange(size) / 2))
    values = eigs(sparse.diags_array(root) @ matrix @ sparse.diags_array(1 / root), 4, rng=0)[0]
    found = mx.explain(mx.MarkovChain(matrix).spectral_gap)
    assert_digits(found.value, 1 - np.sort(np.abs(values))[-2])
    assert found.methods == ["shift-invert"]


@pytest.mark.parametrize("partner", [0, 1])
def test_pagerank_with_many_sinks(partner):
    """Each sink, or pair of pages that link only to each other, repeats the damping factor."""
    size, sinks = 700, 46
    links = random_links(np.random.default_rng(0), size).tolil()
    links[:sinks] = np.eye(size)[np.arange(sinks) ^ partner]
    links[sinks : 2 * sinks, :sinks] = np.eye(sinks)
    home = sparse.csr_array(np.outer(np.ones(size), np.arange(size) == 100))
    chain = mx.MarkovChain(0.85 * rounded(links.tocsr()) + 0.15 * home)
    with forcing(radius="arnoldi"):
        assert_digits(chain.spectral_gap(), 0.15)


def test_a_jump_below_the_range_of_floats_still_counts():
    """Against so strong a drift, it closes a cycle that raises the slem from 2e-15 to 1e-10."""
    size = 41
    rows = {x: {max(x - 1, 0): 10**400, min(x + 1, size - 1): 10**370} for x in range(size)}
    rows[0][size - 1] = 1
    chain = mx.MarkovChain(rows, normalize=True)
    for method in ("inertia", "lanczos", "shift-invert", "arnoldi"):
        with forcing(radius=method), pytest.raises(mx.FloatRangeError):
            chain.to_float().slem()
    assert chain.slem(digits=3).lower > 1e-11


@pytest.mark.parametrize("method", [method.name for method in DENSE_RADIUS.methods])
def test_each_dense_proof_encloses_the_slem_of_a_directed_ring(method):
    size = 13
    chain = mx.MarkovChain(
        np.eye(size, dtype=int) + np.roll(np.eye(size, dtype=int), 1, 1), normalize=True
    )
    with forcing(dense_radius=method):
        found = mx.explain(chain.slem, digits=20)
    assert found.methods == ["dense", method]
    with ctx.workprec(200):
        assert mx.Interval.from_ball((arb.pi() / size).cos()) in found.value


@pytest.mark.parametrize("method", ["lanczos", "shift-invert", "arnoldi"])
def test_a_randomised_test_never_gives_an_interval(method):
    chain = mx.MarkovChain(tandem(11, (0.2, 0.3, 0.5)))
    with forcing(radius="arnoldi"):
        chain.spectral_gap()  # what this leaves behind must not serve either
    with forcing(radius=method), pytest.raises(mx.TooLargeError, match="does not suit"):
        chain.spectral_gap(digits=6)


def test_a_cluster_of_eigenvalues():
    chain, gap = star(20_000, 1 / 8, 1e-8)
    found = mx.explain(chain.spectral_gap)
    assert_digits(found.value, gap)
    assert "lanczos" in found.methods


def test_a_cluster_that_floats_cannot_resolve_is_refused():
    with pytest.raises(mx.FloatRangeError, match="crowded"):
        star(40_000, 2.0**-40, 1e-6)[0].spectral_gap()


@pytest.mark.slow
def test_a_crowded_edge_behind_isolated_eigenvalues_is_refused():
    """A hub feeds a short one-way ring, whose modes stand out, and a long one, whose modes lead."""
    n, m, a, b = 12_000, 9, 2**-14, 2**-7
    moves = [(0, 1, 1 - 2**-10), (0, n + 1, 2**-10)]
    for i in range(n):
        moves += [(1 + i, 1 + i, (1 - a) / 2), (1 + i, 1 + (i + 1) % n, (1 - a) / 2), (1 + i, 0, a)]
    for j in range(m):
        moves += [(1 + n + j, 1 + n + (j + 1) % m, 1 - b), (1 + n + j, 0, b)]
    rows, columns, values = zip(*moves, strict=True)
    with pytest.raises(mx.FloatRangeError, match="crowded"):
        mx.MarkovChain(sparse.coo_array((values, (rows, columns)))).spectral_gap()


def test_a_large_directed_torus():
    side = 75
    ring = sparse.csr_array(np.roll(np.eye(side), 1, axis=1))
    weights = sparse.kronsum(2 * ring + ring.T, ring + 3 * ring.T) + sparse.eye_array(side**2)
    turns = np.exp(2j * np.pi * np.arange(side) / side)
    values = np.add.outer(2 * turns + 1 / turns, turns + 3 / turns) + 1
    gap = mx.MarkovChain(weights, normalize=True).spectral_gap()
    assert_digits(gap, 1 - np.sort(np.abs(values), axis=None)[-2] / 8)


@pytest.mark.parametrize("beta", [1.0, 80.0])
def test_an_annealer_with_thirteen_equal_modes(beta):
    """The bits are independent. When it is cold, floats cannot hold its stationary law."""
    chain = mx.SimulatedAnnealing(mx.landscapes.onemax(13), beta).chain()
    assert_digits(chain.spectral_gap(), (1 + math.exp(-beta)) / 13)


def test_a_cold_ising_ring():
    # Glauber's closed form, 1 - tanh(2 beta) over the number of spins.
    chain = mx.SimulatedAnnealing(mx.landscapes.ising_lattice(1, 13), 7.0, "barker").chain()
    assert_digits(chain.relaxation_time(), 13 * (math.exp(28) + 1) / 2)


@pytest.mark.slow
def test_the_critical_ising_lattice_without_a_matrix():
    # Random updates of one spin; the second eigenvalue is from ARPACK on the stored matrix.
    lattice, beta = mx.landscapes.ising_lattice(4), math.log(1 + math.sqrt(2)) / 2
    energies, states = lattice.levels.floats()[lattice.ranks], np.arange(2**16)
    flips = states[:, None] ^ (1 << np.arange(16))
    rises = beta * (energies[flips] - energies[:, None])
    places = np.repeat(states, 16), flips.ravel()
    moves = sparse.csr_array(((1 / np.cosh(rises / 2) / 32).ravel(), places))
    stays = sparse.diags_array((1 / (1 + np.exp(-rises))).mean(axis=1))
    second = eigsh(moves + stays, 2, which="LA", rng=0)[0].min()
    assert_digits(mx.SimulatedAnnealing(lattice, beta, "barker").chain().spectral_gap(), 1 - second)


@pytest.mark.parametrize(
    ("J", "h", "rule", "is_lumped"),
    [(1, 0, "barker", 1), (1, 0.3, "barker", 1), (-1, 0, "barker", 0), (1, 0, "metropolis", 0)],
)
def test_only_a_monotone_chain_is_lumped_for_its_gap(J, h, rule, is_lumped):
    """The slowest mode of the antiferromagnet changes sign under a translation."""
    lattice = mx.landscapes.ising_lattice(2, 6, J=J, h=h)
    table = lattice.levels.floats()[lattice.ranks]  # which states no symmetry
    found = mx.explain(mx.SimulatedAnnealing(lattice, 0.4, rule).chain().spectral_gap)
    assert_digits(found.value, mx.SimulatedAnnealing(table, 0.4, rule).chain().spectral_gap())
    assert ("4,096 states" not in repr(found)) == is_lumped


def test_ill_conditioned_modes_of_a_step_without_a_matrix_are_weighted():
    size, up, down = 20, 0.1, 0.6
    step = MatrixStep(queue(size, {1: up, -1: down, 0: 1 - up - down}).toarray(), 0)
    found = leading_modulus(step, 2, lambda _: 1e-10, Risk(), 25_000)
    assert 1 - up - down + 2 * math.sqrt(up * down) * math.cos(math.pi / size) in found


def test_an_urn_with_resets_needs_no_dense_proof():
    """Resets scale every other eigenvalue of the lazy urn, of which 1 - 1/n is the largest."""
    n, reset, ones = 1200, 2.0**-9, np.arange(1201)
    urn = (np.diag(ones[1:], -1) + n * np.eye(n + 1) + np.diag(n - ones[:-1], 1)) / (2 * n)
    rows = (1 - reset) * urn + reset * np.eye(1, n + 1)
    found = mx.explain(mx.MarkovChain(rows).spectral_gap)
    assert found.methods == ["shift-invert"]
    assert found.value == pytest.approx(1 - (1 - reset) * (1 - 1 / n), rel=1e-9)
