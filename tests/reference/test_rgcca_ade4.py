"""Agreement with RGCCA 3.0.3 and ade4 1.7, on every second sample of the breast data."""

import numpy as np
import pytest

import cobasis as cb
from helpers import assert_close
from mixomics import assert_same_up_to_sign, breast, result

BLOCKS = ("mirna", "mrna", "protein")


@pytest.fixture
def data():
    return breast()[::2].copy()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("factorial.tau_1", {}),
        ("factorial.tau_0.5", {"tau": 0.5}),
        ("sgcca", {"sparsity": dict(zip(BLOCKS, (0.3, 0.3, 0.4), strict=True))}),
    ],
)
def test_rgcca(data, name, options):
    expected = result("rgcca")
    cb.tl.gcca(data, scheme="factorial", scale_blocks=True, ddof=0, **options)
    for block in BLOCKS:
        assert_same_up_to_sign(data[block].varm["gcca"], expected[f"breast.{name}.a.{block}"])
        assert_same_up_to_sign(data[block].obsm["X_gcca"], expected[f"breast.{name}.Y.{block}"])
        projections = cb.get.model(data, "gcca").projections_[block] * np.sqrt(data[block].n_vars)
        assert_same_up_to_sign(projections, expected[f"breast.{name}.astar.{block}"])


@pytest.mark.parametrize("weighting", ["inertia", "lambda1", "uniform"])
def test_mcoa(data, weighting):
    expected = result("mcoa")
    cb.tl.mcia(data, n_comps=3, weighting=weighting)
    assert_same_up_to_sign(data.obsm["X_mcia"], expected[weighting + ".SynVar"])
    assert_same_up_to_sign(np.vstack([data[b].varm["mcia"] for b in BLOCKS]), expected[weighting + ".axis"])
    assert_same_up_to_sign(np.vstack([data[b].obsm["X_mcia"] for b in BLOCKS]), expected[weighting + ".Tli"])
    assert_close(data.uns["mcia"]["squared_covariances"], expected[weighting + ".cov2"], 1e-6)
