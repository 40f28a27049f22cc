"""Awkward but usable data, and the user's own choices."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cobasis as cb
from helpers import assert_close, dense, log_normalized


@pytest.mark.parametrize("constant", [0, 7])
@pytest.mark.parametrize("mask_var", ["auto", None])
def test_constant_features_change_nothing(feature_case, adata, constant, mask_var):
    padded = sparse.hstack([np.full((adata.n_obs, 300), constant), adata.X], "csr")
    padded = anndata.AnnData(padded, obs=adata.obs)
    assert_close(feature_case.fit(padded, mask_var=mask_var), feature_case.fit(adata, mask_var=mask_var))
    assert not padded.varm[feature_case.name][:300].any()
    assert_close(padded.varm[feature_case.name][300:], adata.varm[feature_case.name])


def test_cells_without_signal_stay_and_are_flagged(counts_case, adata):
    counts = adata.X.toarray()
    counts[3], counts[200, :100] = 0, 0
    adata.X = sparse.csr_matrix(counts)
    with pytest.warns(cb.CobasisWarning, match="2 of 280 cells") as caught:
        scores = counts_case.fit(adata, mask_var=np.arange(adata.n_vars) < 100)
    assert caught[0].filename.endswith("helpers.py")
    assert np.isfinite(scores).all()
    assert list(np.flatnonzero(adata.obs[counts_case.name + "_empty"])) == [3, 200]


@pytest.mark.parametrize("sizes", [(279, 1), (275, 3, 2), (280,), (7,) * 40])
def test_batches_of_any_size(case, adata, sizes):
    adata.obs["batch"] = np.repeat(np.arange(len(sizes)), sizes)
    assert np.isfinite(case.fit(adata)).all()


def test_feature_seen_in_one_batch_only(case, adata):
    values = dense(case.input(adata)).copy()
    values[adata.obs["batch"] != "batch1", 0] = 0
    case.set_input(adata, values)
    assert np.isfinite(case.fit(adata, **({"mask_var": None} if case.reads_features else {}))).all()


def test_repeated_cells(case, adata):
    scores = case.fit(anndata.concat([adata[::10]] * 10, index_unique="-"))
    assert_close(scores[:28], scores[-28:])


def test_log_values_are_not_normalised_again(counts_case, adata):
    adata.X = log_normalized(adata.X)
    scores = counts_case.fit(adata)
    assert adata.uns[counts_case.name]["values"] == "log"
    assert_close(scores, counts_case.fit(adata, values="log"), 0)
    assert np.abs(scores - counts_case.fit(adata, values="counts")).max() > 0.01 * np.abs(scores).max()


@pytest.mark.parametrize(
    "fractional",
    [
        lambda x: x * np.random.default_rng(0).uniform(0.9, 1, x.shape),
        lambda x: np.minimum(x, 15) + 0.25 * (x == 3),
        lambda x: x / x.sum(axis=1, keepdims=True),
    ],
    ids=["decontaminated", "shallow", "proportions"],
)
def test_fractional_counts_are_counts(counts_case, adata, fractional):
    adata = anndata.AnnData(fractional(adata.X.toarray()), obs=adata.obs)
    counts_case.run(adata, mask_var=None)
    assert adata.uns[counts_case.name]["values"] == "counts"


@pytest.mark.parametrize(
    "logged",
    [
        lambda x: np.log2(1 + x // 3),
        lambda x: np.log2(1 + x / x.sum(axis=1, keepdims=True) * 1e6),
        lambda x: 20.5 + np.log2(1 + x),
    ],
    ids=["unnormalised", "per_million", "intensities"],
)
def test_other_logarithms_are_recognised(counts_case, adata, logged):
    adata = anndata.AnnData(logged(adata.X.toarray()), obs=adata.obs)
    counts_case.run(adata)
    assert adata.uns[counts_case.name]["values"] == "log"


def test_counts_beside_log_values_are_refused(counts_case, adata):
    batches = {"raw": adata[:100].copy(), "done": adata[100:].copy()}
    batches["done"].X = log_normalized(batches["done"].X)
    with pytest.raises(ValueError, match="'raw' holds counts, but batch 'done' seems to hold log values"):
        counts_case.run(batches, batch_key=None)


def test_scaled_values(counts_case, adata):
    logged = log_normalized(adata.X).toarray()
    adata.layers["scaled"] = (logged - logged.mean(axis=0)) / logged.std(axis=0)
    if counts_case.method.spec.nonnegative:
        with pytest.raises(ValueError, match=r"layer 'scaled' goes down to -.*Pass layer="):
            counts_case.run(adata, layer="scaled")
    else:
        counts_case.run(adata, layer="scaled")
        assert adata.uns[counts_case.name]["values"] == "as_is"
        with pytest.raises(ValueError, match="does not hold counts"):
            counts_case.run(adata, layer="scaled", values="counts")


@pytest.mark.parametrize("form", ["mask", "list", "index", "series", "column", "nullable", "highly_variable"])
def test_own_selection_is_used_as_given(feature_case, adata, form):
    mask = np.arange(adata.n_vars) % 3 == 0
    adata.var[form] = pd.array(mask) if form == "nullable" else mask
    given = {
        "mask": mask,
        "list": list(adata.var_names[mask])[::-1],
        "index": adata.var_names[mask],
        "series": adata.var[form][::-1],
        "highly_variable": "auto",
    }
    feature_case.run(adata, mask_var=given.get(form, form))
    np.testing.assert_array_equal(adata.varm[feature_case.name].any(axis=1), mask)


def test_no_mask_overrides_highly_variable(feature_case, adata):
    adata.var["highly_variable"] = np.arange(adata.n_vars) < 30
    feature_case.run(adata, mask_var=None)
    assert adata.varm[feature_case.name].any(axis=1).all()


def test_numbers_as_r_sends_them(case, adata):
    defaults = case.method(**case.params).get_params()
    as_floats = {name: float(value) for name, value in defaults.items() if type(value) is int}
    assert_close(case.fit(adata, **as_floats), case.expected, 0)
    assert_close(case.fit(adata, **{name: np.int32(value) for name, value in as_floats.items()}), case.expected, 0)
