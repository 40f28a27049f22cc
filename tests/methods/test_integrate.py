"""The default pipeline, on real and simulated batches."""

import anndata
import numpy as np
import pytest
import scanpy as sc
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import cobasis as cb
from cobasis._matrix import source
from helpers import DATA, assert_close, log_normalized, same_neighbours


@pytest.fixture(scope="module")
def pancreas():
    adata = anndata.read_h5ad(DATA / "pancreas_baron_human.h5ad")
    cb.tl.integrate(adata, batch_key="batch")
    return adata


def test_labels_carry_across_donors(pancreas):
    z, labels, held_out = pancreas.obsm["X_integrate"], pancreas.obs["cell_type"], pancreas.obs["batch"] == "human3"
    assert KNeighborsClassifier(15).fit(z[~held_out], labels[~held_out]).score(z[held_out], labels[held_out]) > 0.94


@pytest.mark.parametrize("kind", ["alpha", "beta", "ductal"])
def test_donors_mix_within_a_type(pancreas, kind):
    cells = pancreas[pancreas.obs["cell_type"] == kind]
    by_chance = 1 - np.square(cells.obs["batch"].value_counts(normalize=True)).sum()
    assert 1 - same_neighbours(cells.obsm["X_integrate"], cells.obs["batch"]).mean() > 0.8 * by_chance


def test_scanpy_takes_the_result(pancreas):
    sc.pp.neighbors(pancreas, use_rep="X_integrate")
    rows, columns = pancreas.obsp["distances"].nonzero()
    labels = pancreas.obs["cell_type"].to_numpy()
    assert (labels[rows] == labels[columns]).mean() > 0.93


def test_marker_genes_are_selected(pancreas):
    assert {"INS", "GCG", "SST", "PPY", "KRT19", "PRSS1", "COL1A1"} <= set(cb.get.loadings(pancreas, "integrate").index)


def test_chunk_size_does_not_matter(pancreas, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_ROWS", 300)
    z = cb.models.Integrate().fit_transform(pancreas.X, batch=pancreas.obs["batch"])
    assert np.linalg.norm(z - pancreas.obsm["X_integrate"]) < 0.01 * np.linalg.norm(z)


def test_random_batches_keep_their_neighbours(pancreas):
    counts = pancreas[pancreas.obs["batch"] == "human1"].X
    labels = np.random.default_rng(0).integers(3, size=counts.shape[0])
    one, three = (
        NearestNeighbors(n_neighbors=15)
        .fit(cb.models.Integrate().fit_transform(counts, batch=batch))
        .kneighbors_graph()
        for batch in (None, labels)
    )
    assert one.multiply(three).nnz / one.nnz > 0.85


def test_batches_of_very_different_composition(pancreas):
    kept = {
        "human1": ["beta", "delta", "ductal"],
        "human2": ["alpha", "ductal"],
        "human3": ["acinar", "alpha", "delta"],
    }
    cells = pancreas[[kind in kept.get(batch, []) for batch, kind in pancreas.obs[["batch", "cell_type"]].to_numpy()]]
    z = cb.models.Integrate().fit_transform(cells.X, batch=cells.obs["batch"])
    assert same_neighbours(z, cells.obs["cell_type"]).mean() > 0.9
    assert same_neighbours(z, cells.obs["batch"])[cells.obs["cell_type"] == "alpha"].mean() < 0.65


def test_loadings_are_the_principal_axes_within_batches(adata):
    cb.tl.integrate(adata, batch_key="batch", n_comps=3)
    x, codes = log_normalized(adata.X).toarray(), adata.obs["batch"].cat.codes.to_numpy()
    within = x - np.array([x[codes == b].mean(axis=0) for b in range(3)])[codes]
    _, values, axes = np.linalg.svd(within / np.sqrt(within.std(axis=0)))
    assert_close(np.abs(axes[:3] @ adata.varm["integrate"]), np.eye(3), 0.01)
    assert_close(adata.uns["integrate"]["variance"], values[:3] ** 2 / adata.n_obs)


def test_log_values_give_the_result_of_their_counts(adata):
    from_counts = cb.models.Integrate(n_genes=60).fit_transform(adata.X, batch=adata.obs["batch"])
    assert_close(
        cb.models.Integrate(n_genes=60).fit_transform(log_normalized(adata.X), batch=adata.obs["batch"]), from_counts
    )


def test_rank_is_detected():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 50))
    assert cb.models.Integrate().fit_transform(x, batch=np.arange(100) % 2).shape == (100, 3)
    with pytest.raises(ValueError, match="n_comps=5 is more than the rank of X within batches, 3"):
        cb.models.Integrate(n_comps=5).fit(x)


def test_packaged_example():
    adata = cb.datasets.pancreas()
    cb.tl.integrate(adata, batch_key="batch")
    assert adata.obsm["X_integrate"].shape == (1000, 30)
    assert same_neighbours(adata.obsm["X_integrate"], adata.obs["cell_type"]).mean() > 0.88
