"""The numbering of multisets, against itertools."""

from itertools import combinations_with_replacement, product

import pytest

from markov_exact.models.genetic.populations import Multisets


@pytest.mark.parametrize(("L", "M"), [(1, 1), (1, 6), (2, 4), (3, 3), (7, 1)])
def test_blocks_are_the_multisets(L, M):
    partition = Multisets(L, M)
    expected = list(combinations_with_replacement(range(2**L), M))
    assert list(map(tuple, partition.genomes.tolist())) == expected
    blocks = [expected.index(tuple(sorted(x))) for x in product(range(2**L), repeat=M)]
    assert partition.assignment().tolist() == blocks
    for block, size in enumerate(partition.sizes):
        members = [state for state, found in enumerate(blocks) if found == block]
        assert (list(partition.members(block)), size) == (members, len(members))
