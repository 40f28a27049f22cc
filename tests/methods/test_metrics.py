"""The scores of an integration, where the right answer is known."""

import anndata
import numpy as np
import pandas as pd
import pytest
from mudata import MuData

import cobasis as cb

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def clouds(sizes, shifts):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    points = np.random.default_rng(0).normal(size=(len(codes), 3))
    obs = pd.DataFrame({"batch": codes}, np.arange(len(codes)).astype(str))
    return anndata.AnnData(obs=obs, obsm={"own": points, "moved": points + np.array(shifts)[codes, None]})


def test_alignment_runs_from_apart_to_mixed_whatever_the_sizes():
    data = clouds((2000, 400, 600), (0, 0, 100))
    assert cb.metrics.alignment(data, use_rep="own", batch_key="batch") == pytest.approx(1, abs=0.03)
    by_batch = cb.metrics.alignment(data, use_rep="moved", batch_key="batch", by="batch")
    assert by_batch.to_dict() == pytest.approx({"0": 0.75, "1": 0.75, "2": 0}, abs=0.05)
    by_cell = cb.metrics.alignment(data, use_rep="moved", batch_key="batch", by="cell")
    assert list(data.obs["batch"][by_cell.index].value_counts()) == [400] * 3
    assert ((by_cell == 0) == (data.obs["batch"][by_cell.index] == 2)).all()


def test_identical_cells_count_as_mixed():
    data = clouds((500, 500), (0, 0))
    data.obsm["tied"] = np.arange(1000)[:, None] % 20
    assert cb.metrics.alignment(data, use_rep="tied", batch_key="batch") == pytest.approx(1, abs=0.1)


def test_scores_beyond_the_exact_search():
    data = clouds((17_000, 17_000), (0, 100))
    assert cb.metrics.alignment(data, use_rep="own", batch_key="batch", n_neighbors=10) == pytest.approx(1, abs=0.01)
    assert cb.metrics.agreement(data, use_rep="moved", reference_rep="own", batch_key="batch") > 0.99


def test_agreement_ignores_shifts_and_sees_shuffling():
    data = clouds((300, 200), (0, 100))
    data.obsm["moved"][300:] = data.obsm["moved"][300:][::-1].copy()
    scores = cb.metrics.agreement(data, use_rep="moved", reference_rep="own", batch_key="batch", by="batch")
    assert scores.to_dict() == pytest.approx({"0": 1, "1": 15 / (2 * 200 - 15)}, abs=0.02)


def test_agreement_prefers_a_real_embedding_to_noise(adata):
    adata.obsm["noise"] = np.random.default_rng(0).random((adata.n_obs, 6))
    real, noise = (cb.metrics.agreement(adata, use_rep=k, batch_key="batch", n_comps=6) for k in ("X_raw", "noise"))
    assert real > 3 * noise
    # More factors than a batch has cells.
    assert 0 < cb.metrics.agreement(adata[:240], use_rep="X_raw", batch_key="batch") < 1


@pytest.mark.parametrize("metric", ["alignment", "agreement"])
def test_every_layout_scores_the_same(adata, metric):
    score = getattr(cb.metrics, metric)
    batches = {label: adata[adata.obs["batch"] == label].copy() for label in ("batch2", "batch0", "batch1")}
    expected = score(adata, use_rep="X_raw", batch_key="batch", by="cell")
    for data, batch_key in [(batches, None), (MuData(batches, axis=1), None), (MuData({"rna": adata}), "batch")]:
        pd.testing.assert_series_equal(score(data, use_rep="X_raw", batch_key=batch_key, by="cell"), expected)


@pytest.mark.parametrize("metric", ["alignment", "agreement"])
def test_bad_input_is_named(adata, metric):
    adata.obsm["holed"] = np.where(np.arange(280)[:, None] == 7, np.nan, adata.obsm["X_raw"])
    for options, message in [
        ({"use_rep": "raw"}, "Did you mean 'X_raw'"),
        ({"use_rep": "holed"}, "missing value .*'cell7'"),
        ({"batch_key": None}, "Pass batch_key"),
        ({"by": "donor"}, "by='donor' is not valid"),
        ({"n_neighbors": 0}, "n_neighbors=0 is not valid"),
        ({"n_neighbors": 180}, "'batch2' has 60 cells"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(cb.metrics, metric)(adata, **{"use_rep": "X_raw", "batch_key": "batch"} | options)


def test_specificity_points_to_the_batch_with_extra_genes():
    rng, codes, kinds = np.random.default_rng(0), np.arange(300) // 100, np.arange(300) % 2
    x = (np.arange(40) // 10 == kinds[:, None]) * 1.0
    x[(codes == 1) & (kinds == 0), 20:] = 1
    data = anndata.AnnData(x + 0.01 * rng.random(x.shape), pd.DataFrame({"batch": codes}, np.arange(300).astype(str)))
    cb.tl.inmf(data, batch_key="batch", n_comps=2, lam=0.01, values="as_is", max_iter=2000)
    factor = data.obsm["X_inmf"][kinds == 0].mean(axis=0).argmax()
    scores = cb.metrics.dataset_specificity(data)
    lengths = [
        np.linalg.norm(cb.get.loadings(data, "inmf") + cb.get.loadings(data, "inmf", batch=b), axis=0) for b in "012"
    ]
    np.testing.assert_allclose(scores["1"], 100 * (1 - (lengths[0] + lengths[2]) / 2 / lengths[1]), atol=1e-3)
    assert scores.stack().idxmax() == (factor, "1")
    against = cb.metrics.dataset_specificity(data, reference=0)
    np.testing.assert_allclose(against.T, 100 * (1 - lengths[0] / np.array(lengths)), atol=1e-3)


def test_fits_that_cannot_be_compared(adata):
    alone = {"only": adata}
    cb.tl.inmf(alone, n_comps=4)
    with pytest.raises(ValueError, match="one batch"):
        cb.metrics.dataset_specificity(alone)
    with pytest.raises(ValueError, match="there is only 'only'"):
        cb.metrics.alignment(alone, use_rep="X_inmf")
    cb.tl.inmf(adata, batch_key="batch", n_comps=4)
    with pytest.raises(ValueError, match="Did you mean 'batch1'"):
        cb.metrics.dataset_specificity(adata, reference="Batch1")
    cb.tl.align(adata, batch_key="batch", use_rep="X_raw")
    with pytest.raises(ValueError, match="Use one of inmf"):
        cb.metrics.dataset_specificity(adata, "align")


def test_overcorrection_points_at_types_that_were_joined():
    cells = cb.datasets.simulate_batches([800, 800], n_types=5)
    cells = cells[cells.obs["cell_type"] != np.where(cells.obs["batch"] == "batch0", "type0", "type1")].copy()
    cb.tl.integrate(cells, batch_key="batch")
    assert cb.metrics.overcorrection(cells, batch_key="batch")["suspect"].mean() < 0.02

    def joined(first, second):
        z, kinds = cells.obsm["X_integrate"].copy(), cells.obs["cell_type"].to_numpy()
        z[kinds == first] += z[kinds == second].mean(axis=0) - z[kinds == first].mean(axis=0)
        cells.obsm["forced"] = z
        table = cb.metrics.overcorrection(
            cells, use_rep="forced", before_rep="X_integrate_unaligned", batch_key="batch"
        )
        return table.groupby(np.isin(kinds, [first, second])).mean()

    across, within = joined("type0", "type1"), joined("type2", "type3")
    for table in (across, within):
        assert table["suspect"][False] < 0.05 < 0.8 < table["suspect"][True]
    assert across["stretch"][True] < 1.25 < within["stretch"][True]
