"""Checking a partition, and finding the coarsest lumping."""

import copy
import pickle
import random
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from chains import passage_reference as reference
from chains.passage_reference import assert_same, build, each_form
from helpers import random_rows, seeds

import markov_exact as mx


def planted(rng, n_blocks, size, density):
    """Return rows that lump into at most `n_blocks` blocks, and the block of each state."""
    small = random_rows(rng, n_blocks, density, largest=2)
    blocks = [*range(n_blocks), *(rng.randrange(n_blocks) for _ in range(size - n_blocks))]
    rng.shuffle(blocks)
    rows = np.full((size, size), Fraction(0))
    for x in range(size):
        for block, chance in enumerate(small[blocks[x]]):
            for y in rng.choices([y for y in range(size) if blocks[y] == block], k=3):
                rows[x, y] += chance / 3
    return rows.tolist(), blocks


def naive_lumping(rows, goal):
    keys, count = [x in goal for x in range(len(rows))], 0
    while True:
        groups = {}
        for x, key in enumerate(keys):
            groups.setdefault(key, []).append(x)
        if len(groups) == count:
            return list(map(tuple, groups.values()))
        count = len(groups)
        keys = [
            (key, *(sum(row[y] for y in group) for group in groups.values()))
            for key, row in zip(keys, rows, strict=True)
        ]


@each_form
@pytest.mark.parametrize("seed", seeds(3, 8))
def test_coarsest_lumping(form, seed):
    rng = random.Random(seed)
    rows, blocks = planted(rng, rng.randint(2, 7), 16, rng.choice([0.2, 1]))
    goal = [x for x, block in enumerate(blocks) if block == 0]
    chain, expected = build(rows, form, labels={"goal": goal}), naive_lumping(rows, goal)
    small = pickle.loads(pickle.dumps(chain.lump(keep=["goal"])))
    assert small.states == expected
    assert small.labels["goal"] == [block for block in expected if block[0] in goal]
    sums = [[sum(rows[block[0]][y] for y in other) for other in expected] for block in expected]
    assert_same(small.matrix(), sums)
    assert chain.is_lumpable(expected)
    assert_same(chain.lump(partition=expected[::-1]).matrix(), np.array(sums)[::-1, ::-1])


@each_form
@pytest.mark.parametrize("tiny", [Fraction(1, 10**20), Fraction(1, 10**400)])
def test_tiny_differences_keep_states_apart(form, tiny):
    half = Fraction(1, 2)
    rows = [[half - k * tiny, 0, 0, 0, half + k * tiny] for k in (0, 1, 2, 1)] + [[0] * 4 + [1]]
    chain = build(rows, form, labels={"goal": [4]})
    assert chain.lump().states == [(0,), (1, 3), (2,), (4,)]
    assert not chain.is_lumpable([[0, 1, 2, 3], "goal"])


def test_rounding_alone_does_not_decide():
    rows = [[0.7, 0, 0.1, 0.2], [0, 0.7, 0.3, 0], [0, 0, 1.0, 0], [0, 0, 0, 1.0]]
    chain, blocks = mx.MarkovChain(rows, labels={"end": [2, 3]}), [(0, 1), (2, 3)]
    for ask in (lambda: chain.is_lumpable(blocks), chain.lump):
        with pytest.raises(mx.UndecidedError, match="rtol="):
            ask()
    assert chain.is_lumpable(blocks, rtol=1e-14)
    assert chain.lump(rtol=1e-14).states == blocks
    assert chain.lump(rtol=0).n_states == 3
    assert chain.is_lumpable([[0], [1], [2, 3]])
    assert not chain.is_lumpable([[0, 2], [1, 3]])


def cube(length):
    return {x: {x ^ 2**k: Fraction(1, length) for k in range(length)} for x in range(2**length)}


def test_the_cube_lumps_to_ehrenfests_urn():
    urn = mx.MarkovChain(cube(8), range(256), labels={"empty": [0]}).lump("empty")
    assert [len(block) for block in urn.states] == [comb(8, k) for k in range(9)]
    assert_same(urn.stationary_distribution(), [Fraction(comb(8, k), 256) for k in range(9)])


def test_solvers_lump_by_themselves():
    times = mx.MarkovChain(cube(12), range(4096)).hitting_times([0])
    assert times.partition.n_blocks == 13
    assert times[1] == 4095  # one less than the mean return time


def test_lumping_in_a_solver_respects_rewards():
    rows = [[row.get(y, 0) for y in range(256)] for row in cube(8).values()]
    reward = [x % 2 for x in range(256)]
    found = mx.MarkovChain(rows).expected_rewards(reward, [0])
    assert found.partition.n_blocks < 64
    assert_same(found, reference.accumulated(rows, [0], reward))


def test_rewards_can_be_kept():
    reward = {x: x % 2 for x in range(8)}
    chain = mx.MarkovChain(cube(3), range(8), labels={"goal": [0]}, rewards={"odd": reward})
    assert chain.lump(["goal"]).n_states == 4
    assert chain.lump([]).states == [tuple(range(8))]
    expected = chain.expected_rewards("odd", "goal")[7]
    assert chain.lump().expected_rewards("odd", "goal")[(7,)] == expected


def test_a_reduced_model_agrees_with_its_matrix():
    model = mx.GeneticAlgorithm(mx.Landscape([2, 1, 1, 0]), M=3, mu="1/10", beta="log(2)").chain()
    full = mx.MarkovChain(model.matrix(), model.states, {"best": list(model.labels["has_optimum"])})
    found, expected = model.lump(["has_optimum"]), full.lump(["best"])
    assert found.states == expected.states
    assert np.array_equal(found.matrix(), expected.matrix())
    assert model.is_lumpable(expected.states)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": [[0], [1]]}, "leaves out"),
        ({"partition": [[0, 1], [1, 2]]}, "overlaps"),
        ({"partition": [[0, 1, 2], []]}, "empty"),
        ({"partition": [[0, 1], [2]]}, "not a lumping"),
        ({"partition": 3}, "lists blocks"),
        ({"partition": [[0, 1, 2]], "keep": []}, "not both"),
        ({"keep": ["goal"]}, "Unknown label"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).lump(**options)


@pytest.mark.parametrize("beta", [0.7, "0.123456789", "0.123456789 * log(2)"])
def test_a_model_lumps_whatever_the_length_of_beta(beta):
    chain = mx.GeneticAlgorithm(mx.landscapes.onemax(2), M=3, mu="1/10", beta=beta).chain()
    # A population is known by its members' counts of ones: 3 of {0, 1, 2}, with repeats.
    assert chain.lump().n_states == comb(5, 3)


def test_labels_and_rewards_that_are_assigned_later():
    chain = mx.MarkovChain([["1/2", "1/2", 0], [0, "1/2", "1/2"], [0, 0, 1]])
    chain.labels = {"first": [0]}
    chain.labels["goal"] = lambda state: state == 2
    chain.rewards["cost"] = [5, 7, 0]
    for each in (chain, chain.lump(), pickle.loads(pickle.dumps(chain))):
        assert each.expected_rewards("cost", "goal").largest() == 2 * 5 + 2 * 7
    with pytest.raises(mx.UnknownNameError):
        chain.labels["other"] = [3]
    chain.start = {0: 1}
    for shared in (chain.rewards["cost"], chain.start):
        with pytest.raises(mx.InputError, match="in place"):
            shared[1] = 9
    copy.copy(chain).labels["goal"] = [1]
    assert chain.to_float().labels == {"first": [0], "goal": [2]}
