"""Sparse LU factors, in each kind of order, against a dense solve."""

import numpy as np
import pytest
import scipy.sparse as sp

from markov_exact.linalg.sparse_factors import SparseFactors

SIZE = 700


def dominant(links):
    return sp.csr_array(sp.diags_array(1 + links.sum(axis=0) + links.sum(axis=1)) - links)


def band():
    return sp.eye_array(SIZE, k=1) + sp.eye_array(SIZE, k=-2)


def scattered():
    order = np.random.default_rng(0).permutation(SIZE)
    return band().tocsr()[order][:, order]


def with_hubs():
    links = scattered().tolil()
    links[3, :] = links[:, 5] = links[400, :] = 1
    return links.tocsr()


def only_hubs():
    return sp.csr_array(np.tril(np.ones((SIZE, SIZE)))[::-1] + np.eye(SIZE)).minimum(1)


@pytest.mark.parametrize("links", [band, scattered, with_hubs, only_hubs])
@pytest.mark.parametrize("order", [None, np.arange(SIZE)[::-1]], ids=["own", "given"])
def test_solutions_agree_with_numpy(links, order):
    matrix, rhs = dominant(links()), np.random.default_rng(1).random((SIZE, 2))
    factors = SparseFactors(matrix, order)
    assert np.allclose(factors.solve(rhs), np.linalg.solve(matrix.toarray(), rhs))
    assert np.allclose(factors.solve(rhs, "T"), np.linalg.solve(matrix.toarray().T, rhs))


def test_hubs_do_not_fill_the_factors():
    assert SparseFactors(dominant(with_hubs())).n_entries < 20 * SIZE


def test_a_singular_matrix_is_reported_as_numpy_would():
    with pytest.raises(np.linalg.LinAlgError):
        SparseFactors(sp.csr_array(np.ones((2, 2))))
