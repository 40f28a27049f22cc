"""Agreement with rliger 2.2.1. data/README.md says how its outputs were made."""

import anndata
import numpy as np
import pytest
from scipy import sparse

import cobasis as cb
from cobasis._model import Block
from cobasis.models.integration._quantile import align_quantiles, factor_clusters, voted
from helpers import DATA, assert_close

BATCHES = ("ctrl", "stim")
PREPROCESS, INMF, ALIGN, ONLINE = (
    dict(np.load(DATA / "liger" / f"{name}.npz")) for name in ("preprocess", "inmf", "align", "online")
)
SCALED = sparse.csr_matrix(tuple(PREPROCESS["scaled_" + part] for part in ("data", "indices", "indptr")))
LABELS = np.repeat(BATCHES, 400)
H = np.vstack([INMF["iter30_H_" + batch] for batch in BATCHES])


@pytest.fixture
def counts():
    return anndata.read_h5ad(DATA / "liger" / "input.h5ad")


@pytest.mark.parametrize("solver", ["fast", "exact"])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("", {}),
        ("_intersection", {"combine": "intersection"}),
        ("_thresh03", {"var_threshold": 0.3}),
        ("_n200", {"n_genes": 200}),
    ],
)
@pytest.mark.filterwarnings("ignore::cobasis.CobasisWarning")
def test_same_genes(counts, suffix, options, solver):
    cb.tl.inmf(counts, batch_key="dataset", n_comps=2, max_iter=1, solver=solver, **options)
    assert set(cb.get.loadings(counts, "inmf").index) == set(PREPROCESS["selected_genes" + suffix])


def test_same_scaled_matrix(counts):
    model = cb.models.INMF(n_comps=2, max_iter=1, solver="exact").fit(counts.X, batch=LABELS)
    scaled, _ = model._prepared(Block.of(counts.X, LABELS).matrix.astype(float))
    order = counts.var_names[model.features_].get_indexer(PREPROCESS["selected_genes"])
    assert_close(scaled.to_dense()[:, order], SCALED.toarray(), 1e-13)


@pytest.mark.parametrize("n_iter", [1, 30])
def test_exact_solver_from_counts_and_the_given_start(counts, n_iter):
    genes = counts.var_names.get_indexer(PREPROCESS["selected_genes"])

    def spread(rows):
        out = np.zeros((counts.n_vars, 10))
        out[genes] = rows
        return out

    starts = {"w_init": spread(INMF["init_W"]), "v_init": {b: spread(INMF["init_V_" + b]) for b in BATCHES}}
    cb.tl.inmf(counts, batch_key="dataset", n_comps=10, solver="exact", max_iter=n_iter, **starts)
    assert_close(counts.varm["inmf"], spread(INMF[f"iter{n_iter}_W"]), 1e-9)
    for batch in BATCHES:
        assert_close(counts.obsm["X_inmf"][batch == LABELS], INMF[f"iter{n_iter}_H_{batch}"], 1e-9)
        v = cb.get.loadings(counts, "inmf", batch=batch).loc[PREPROCESS["selected_genes"]]
        assert_close(v, INMF[f"iter{n_iter}_V_{batch}"], 1e-9)
    np.testing.assert_allclose(counts.uns["inmf"]["history"], INMF["objective_trace"][:n_iter], rtol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_default_solver_is_as_low_as_rliger(counts, seed):
    cb.tl.inmf(counts, batch_key="dataset", n_comps=10, rng=seed)
    assert counts.uns["inmf"]["objective"] <= 1.001 * np.median(INMF["objective_seeds"])


def test_projection_of_a_new_batch():
    model = cb.models.INMF(n_comps=10, values="as_is", solver="exact", max_iter=1).fit(SCALED, batch=LABELS)
    model.loadings_ = ONLINE["base_W"]
    assert_close(model.transform(SCALED[400:], batch=["new"] * 400), ONLINE["s3_H_stim"], 1e-9)


@pytest.mark.parametrize(
    ("name", "options"),
    [("exact", {}), ("norefine", {"n_neighbors": 1}), ("center", {"center": True, "reference": "stim"})],
)
def test_quantile_normalisation(counts, name, options):
    counts.obsm["H"] = H
    cb.tl.align(counts, batch_key="dataset", use_rep="H", method="quantile", **options)
    np.testing.assert_array_equal(counts.obs["align_cluster"], ALIGN[f"qn_{name}_clusters"])
    assert_close(counts.obsm["X_align"], ALIGN[f"qn_{name}_H"], 1e-12)


def test_quantile_normalisation_from_rligers_approximate_neighbours():
    batches = Block.of(H, LABELS).matrix.batches
    first = np.split(factor_clusters(H, batches, n_neighbors=1, center=False), 2)
    clusters = np.concatenate([voted(own, ALIGN["qn_default_knn_" + b]) for own, b in zip(first, BATCHES, strict=True)])
    np.testing.assert_array_equal(clusters, ALIGN["qn_default_clusters"])
    assert_close(align_quantiles(H, clusters, batches, 0, 50, 20), ALIGN["qn_default_H"], 1e-12)


def test_centroid_alignment():
    assert_close(cb.models.Align(method="centroid").fit_transform(H, batch=LABELS), ALIGN["centroid_H"], 1e-12)
