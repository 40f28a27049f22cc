"""The shared engines against SciPy and NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import cobasis as cb
from cobasis._matrix import Matrix
from cobasis._solve.neighbors import mutual, nearest, squared_distances
from cobasis._solve.nnls import EXACT, nnls
from cobasis._solve.svd import leading_axes, varimax
from helpers import assert_close


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 70), st.booleans())
def test_nnls_matches_scipy(seed, k, n, warm):
    rng = np.random.default_rng(seed)
    design, targets = rng.random((30, k)) * rng.lognormal(0, 3, k), rng.normal(0.5, 1, (n, 30))
    design[:, 1:] *= rng.random(k - 1) > 0.2
    found = nnls(design.T @ design, targets @ design, rng.random((n, k)) if warm else None, EXACT)
    expected = np.array([scipy.optimize.nnls(design, target)[0] for target in targets])
    np.testing.assert_allclose(found @ design.T, expected @ design.T, atol=1e-9)
    assert (found >= 0).all()
    assert not found[:, ~design.any(axis=0)].any()


@pytest.mark.parametrize(("shape", "rank"), [((300, 120), 120), ((40, 500), 40), ((200, 6), 6), ((200, 80), 3)])
def test_leading_axes_match_the_full_svd(shape, rank):
    rng = np.random.default_rng(0)
    array = rng.normal(size=(shape[0], rank)) * 0.9 ** np.arange(rank) @ rng.normal(size=(rank, shape[1]))
    values, axes = leading_axes(Matrix.of(array), 10, rng)
    _, expected, right = np.linalg.svd(array)
    k = min(10, rank)
    np.testing.assert_allclose(values, expected[:k], rtol=1e-4)
    np.testing.assert_allclose(np.abs(right[:k] @ axes), np.eye(k), atol=0.02)


def test_varimax_undoes_a_rotation_of_sparse_columns():
    rng = np.random.default_rng(0)
    parts = np.kron(np.eye(4), np.ones((10, 1))) / np.sqrt(10)
    found = varimax(parts @ np.linalg.qr(rng.normal(size=(4, 4)))[0], 30)
    assert_close(found[:, (parts.T @ found).argmax(axis=1)], parts, 1e-6)


def test_neighbours_match_a_full_sort():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(700, 5)), rng.normal(size=(50, 5))
    np.testing.assert_array_equal(np.sort(nearest(a, 4)), np.sort(cdist(a, a).argsort()[:, :4]))
    distances = cdist(a, b)
    expected = (distances.argsort(1).argsort(1) < 3) & (distances.argsort(0).argsort(0) < 3)
    np.testing.assert_array_equal(sorted(zip(*mutual(a, b, 3), strict=True)), np.argwhere(expected))
    np.testing.assert_allclose(squared_distances(a, b), distances**2)


def test_many_points_find_nearly_all_their_neighbours():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 2, (10, 12))[rng.integers(10, size=40_000)] + rng.normal(size=(40_000, 12))
    found, exact = nearest(points, 10)[:200], cdist(points[:200], points).argsort()[:, :10]
    assert np.mean([np.isin(*pair) for pair in zip(found, exact, strict=True)]) > 0.95


def test_kernels_mean_the_same_without_the_compiler(tmp_path):
    code = (
        "import sys, numpy, cobasis as cb; data = cb.datasets.simulate_batches((40, 30), n_genes=40);"
        "cb.tl.inmf(data, batch_key='batch', n_comps=3); numpy.save(sys.argv[1], data.obsm['X_inmf'])"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "h.npy"], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
    data = cb.datasets.simulate_batches((40, 30), n_genes=40)
    cb.tl.inmf(data, batch_key="batch", n_comps=3)
    assert_close(np.load(tmp_path / "h.npy"), data.obsm["X_inmf"])
