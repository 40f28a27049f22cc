"""Every layout of the same batches gives the same result, in the documented slots."""

import anndata
import numpy as np
import pandas as pd
import pytest
from mudata import MuData

import cobasis as cb
from helpers import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def split(adata):
    """Batches out of order, each with its genes shuffled and one gene of its own."""
    rng, batches = np.random.default_rng(0), {}
    for label in reversed(adata.obs["batch"].cat.categories):
        part = adata[adata.obs["batch"] == label]
        own = anndata.AnnData(part.X[:, :1] + part.X[:, 1:2], obs=part.obs[[]], var=pd.DataFrame(index=[label]))
        joined = anndata.concat([part, own], axis=1, merge="first")
        batches[label] = joined[:, rng.permutation(joined.n_vars)].copy()
    return batches


def with_protein(adata):
    """Two modalities that share feature names, and differ in their cells and in the order of them."""
    protein = adata[::-1, :5][10:].copy()
    protein.obs, protein.obsm = protein.obs[[]], {}
    extra = protein[:3].copy()
    extra.obs_names = ["x", "y", "z"]
    with pytest.warns(UserWarning, match="var_names"):
        return MuData({"protein": anndata.concat([extra, protein]), "rna": adata})


def test_default_and_given_keys(case, adata):
    assert case.run(adata) is None
    case.run(adata, key_added="mine")
    assert {"X_" + case.name, "mine"} <= set(adata.obsm)
    assert set(adata.uns) == {case.name, "mine"}
    assert set(adata.varm) == ({case.name, "mine"} if case.reads_features else set())
    np.testing.assert_array_equal(adata.obsm["mine"], case.scores(adata))


def test_copy_leaves_the_original(case, adata):
    assert_close(case.scores(case.run(adata, copy=True)), case.expected, 0)
    assert not adata.uns
    batches = split(adata)
    assert case.name in case.run(batches, copy=True)["batch0"].uns
    assert not batches["batch0"].uns


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_view_leaves_its_parent(case, adata):
    case.run(adata)
    before, view = adata.copy(), adata[20:]
    assert_close(case.fit(view, rng=1), case.fit(adata[20:].copy(), rng=1), 0)
    np.testing.assert_array_equal(case.scores(adata), case.scores(before))
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    assert adata.uns[case.name]["seed"] == 0


def test_interleaved_batches(case, adata):
    order = np.argsort(adata.obs.groupby("batch", observed=True).cumcount().to_numpy(), kind="stable")
    assert_close(case.fit(adata[order].copy()), case.expected[order])


@pytest.mark.parametrize("batch_key", [None, "batch"])
@pytest.mark.parametrize("as_mudata", [False, True])
def test_members_as_batches(case, adata, as_mudata, batch_key):
    batches = split(adata)
    data = MuData(batches, axis=1) if as_mudata else batches
    case.run(data, batch_key=batch_key)
    case.run(adata)
    for holder in [*batches.values(), *([data] if as_mudata else [])]:
        assert_close(case.scores(holder), case.scores(adata[holder.obs_names]))
        if case.reads_features:
            expected = pd.DataFrame(adata.varm[case.name], adata.var_names).reindex(holder.var_names, fill_value=0)
            assert_close(holder.varm[case.name], expected)


@pytest.mark.filterwarnings("ignore:.*(unique|Duplicated)")
def test_batches_may_repeat_barcodes(case, adata):
    batches = split(adata)
    for part in batches.values():
        part.obs_names = [f"barcode{i}" for i in range(part.n_obs)]
    mdata = MuData(batches, axis=1)
    case.run(mdata, batch_key=None)
    for label in batches:
        assert_close(case.scores(mdata)[np.ravel(mdata.obsm[label])], case.expected[adata.obs["batch"] == label])


@pytest.mark.parametrize("labels_in", ["rna", "global"])
def test_modalities_are_paired_by_name(case, adata, labels_in):
    mdata = with_protein(adata)
    mdata.obs = mdata.obs[[]]
    if labels_in == "global":
        mdata.obs["batch"] = adata.obs.pop("batch")
    case.run(mdata)
    scores = pd.DataFrame(case.scores(mdata), mdata.obs_names)
    assert_close(scores.loc[adata.obs_names], case.expected, 0)
    assert scores.loc[["x", "y", "z"]].isna().all(axis=None)
    assert_close(case.scores(mdata["rna"]), case.expected, 0)
    assert not mdata["protein"].obsm


def test_labels_come_from_another_modality(case, adata):
    other = anndata.AnnData(adata.X[::-1, :3], obs=adata.obs[::-1].copy())
    del adata.obs["batch"]
    mdata = MuData({"first": other, "second": adata})
    case.run(mdata, modality="second")
    assert_close(case.scores(adata), case.expected, 0)


def test_unclear_modality_is_refused(case, adata):
    mdata = MuData({label: part.copy() for label, part in (("a", adata[:100, :50]), ("b", adata[100:, 50:]))})
    with pytest.raises(ValueError, match=r"'a', 'b' with modality=.*axis=1"):
        case.run(mdata)


def test_mudata_that_cannot_take_results(case, adata):
    mdata = MuData({"rna": adata})
    with pytest.raises(ValueError, match="names a modality"):
        case.run(mdata, key_added="rna")
    with pytest.raises(ValueError, match="copy=True"):
        case.run(mdata[:200])
    assert case.scores(case.run(mdata[:200], copy=True)).shape[0] == 200
    mdata.mod["rna"] = adata[::-1].copy()
    mdata.mod["rna"].obs_names = "new" + mdata.mod["rna"].obs_names
    with pytest.raises(ValueError, match=r"update\(\)"):
        case.run(mdata)


def test_layer_is_read_and_raw_is_not(feature_case, adata):
    adata.layers["counts"] = adata.X.copy()
    adata.X = adata.X[::-1]
    adata.raw = adata.copy()
    assert_close(feature_case.fit(adata, layer="counts"), feature_case.expected, 0)
    assert_close(feature_case.fit(MuData({"rna": adata}), layer={"rna": "counts"}), feature_case.expected, 0)
    adata.X = adata.layers["counts"]
    assert_close(feature_case.fit(adata), feature_case.expected, 0)


def test_rerun_removes_the_last_results(adata):
    cb.tl.inmf(adata, batch_key="batch", n_comps=4, key_added="k")
    cb.tl.align(adata, batch_key="batch", use_rep="k", method="quantile", key_added="k")
    assert (set(adata.varm), set(adata.obs) - {"batch", "cell_type"}) == (set(), {"k_cluster"})
    cb.tl.align(adata, batch_key="batch", use_rep="X_raw", key_added="k")
    assert set(adata.obs) == {"batch", "cell_type"}


def test_batches_that_share_few_genes(feature_case, adata):
    with pytest.raises(ValueError, match=r"no feature in common.*'gene60'.*'gene0'"):
        feature_case.run({"a": adata[:140, :60].copy(), "b": adata[140:, 60:].copy()})
    with pytest.warns(cb.CobasisWarning, match="share only 30 features"):
        feature_case.run({"a": adata[:140, :75].copy(), "b": adata[140:, 45:].copy()}, mask_var=None)
