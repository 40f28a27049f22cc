"""A correct result passes against the live peers, and one that was changed does not."""

import anndata
import mudata
import numpy as np
import pytest
from scipy import sparse

import cobasis as cb
from cobasis.r._crosscheck import _align, _inmf_peers, _mixomics_fit
from helpers import DATA
from mixomics import breast, load, result

pytestmark = pytest.mark.r

KEEP = {"mrna": [8, 25], "mirna": [14, 5], "protein": [10, 5]}
BATCHES = ("ctrl", "stim")


def nutrimouse():
    return load("nutrimouse", "gene", "lipid")


def mirna():
    data = load("breast_train", "mirna")
    data.obs["subject"] = (np.arange(data.n_obs) % 50).astype(str)
    return data


def with_gaps():
    data = nutrimouse()
    data["gene"].X[np.random.default_rng(0).random(data["gene"].shape) < 0.03] = np.nan
    return data


def unpaired():
    data = nutrimouse()
    return {"gene": data["gene"][3:].copy(), "lipid": data["lipid"][::-1].copy()}


def counts():
    return cb.datasets.simulate_batches((120, 90), n_genes=150, depth=300)


def fitted(data, method, /, **options):
    getattr(cb.tl, method)(data, **options)
    return data


def reasons(table):
    return {reason for listed in table["reason"] for reason in listed.split(", ") if reason}


def nudge_one(values):
    values[np.abs(values[:, 1]).argmax(), 1] *= 1.01


def swap_rows(values):
    rows = [np.abs(values[:, 1]).argmax(), np.abs(values[:, 1]).argmin()]
    values[rows, 1] = values[rows[::-1], 1]


def rescale(values):
    values[:, 1] *= 1.01


def add_noise(values):
    values[:, 1] *= np.random.default_rng(0).normal(1, 0.02, len(values))


def flip(values):
    values[:, 1] *= -1


def lose_one(values):
    values[0, 1] = np.nan


#: Each changes component 1 alone.
CHANGES = [nudge_one, swap_rows, rescale, add_noise, flip, lose_one]


@pytest.mark.parametrize(
    ("data", "method", "options"),
    [
        *((nutrimouse, "pls", {"y": "lipid", "mode": m}) for m in ("regression", "canonical", "invariant", "classic")),
        (nutrimouse, "pls", {"y": "lipid", "n_comps": 3, "keep": {"gene": [15, 10, 20], "lipid": 5}, "scale": False}),
        (nutrimouse, "pls", {"y": "lipid", "n_comps": 1, "mask_var": {"lipid": np.arange(21) < 9}}),
        (nutrimouse, "pls", {"y": "lipid", "keep": 10, "tol": 1e-6}),
        (with_gaps, "pls", {"y": "lipid"}),
        (unpaired, "pls", {"y": "lipid"}),
        (nutrimouse, "cca", {"ridge": {"gene": 0.064, "lipid": 0.008}}),
        (nutrimouse, "cca", {"ridge": 0.1, "scale": True}),
        (nutrimouse, "cca", {"ridge": "auto"}),
        (mirna, "plsda", {"target": "subtype"}),
        (mirna, "plsda", {"target": "subtype", "keep": [15, 10], "distance": "mahalanobis"}),
        (mirna, "plsda", {"target": "subtype", "batch_key": "subject", "repeated": True}),
        (lambda: load("stemcells", "gene"), "plsda", {"target": "celltype", "batch_key": "study", "keep": [24, 45]}),
        (counts, "plsda", {"target": "cell_type", "keep": 100, "mask_var": np.arange(150) < 50}),
        (breast, "gcca", {}),
        (breast, "gcca", {"y": "protein", "mode": "canonical", "design": 0.5}),
        (breast, "diablo", {"target": "subtype", "keep": KEEP}),
        (breast, "diablo", {"target": "subtype", "x": ["mrna", "protein"], "combine": "majority_vote"}),
        (breast, "diablo", {"target": "subtype", "x": "mrna", "combine": "average"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Fitting the 37 samples")
def test_mixomics_agrees(data, method, options):
    table = cb.r.crosscheck(fitted(data(), method, **options), method)
    assert set(table["verdict"]) == {"agrees"}
    assert table["passed"].all() and (table["selected_overlap"] == 1).all()
    np.testing.assert_allclose(table["objective"], table["peer_objective"], rtol=1e-4)


@pytest.fixture
def diablo():
    return fitted(breast(), "diablo", target="subtype", keep=KEEP)


def test_table(diablo):
    table = cb.r.crosscheck(diablo, "diablo").set_index(["block", "component"])
    assert list(table.index) == [(block, i) for block in ("mirna", "mrna", "protein", "Y") for i in range(2)]
    assert set(table["peer"]) == {"mixOmics"} and table["peer_version"].str.match(r"6\.\d+").all()
    assert (table["class_agreement"].xs(1, level="component") == 1).all()
    assert table.loc["Y", "score_error"].isna().all() and table[["seconds", "peer_seconds"]].notna().all(axis=None)
    criterion = result("diablo_breast")["crit_final"]
    np.testing.assert_allclose(2 * table.loc["Y", "objective"], criterion, rtol=1e-6)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("slot", "key", "reason"), [("obsm", "X_diablo", "scores"), ("varm", "diablo", "loadings")], ids=["obsm", "varm"]
)
def test_changed_block_differs(diablo, change, slot, key, reason):
    change(getattr(diablo["mrna"], slot)[key])
    table = cb.r.crosscheck(diablo, "diablo").set_index(["block", "component"])
    assert list(table.index[~table["passed"]]) == [("mrna", 1)]
    assert table.loc[("mrna", 1), "verdict"] == "differs" and reason in reasons(table)


def test_changed_joint_scores_or_model_differ(diablo):
    nudge_one(diablo.obsm["X_diablo"])
    nudge_one(diablo.uns["diablo"]["loadings"]["values"]["0"])
    diablo.uns["diablo"]["projections"]["values"]["0"] *= -1
    assert reasons(cb.r.crosscheck(diablo, "diablo")) == {"joint scores", "copy in uns", "predictions"}


def test_sign_of_a_whole_component_is_free(diablo):
    flip(diablo.obsm["X_diablo"])
    for block in diablo.mod.values():
        flip(block.obsm["X_diablo"])
        flip(block.varm["diablo"])
    assert set(cb.r.crosscheck(diablo, "diablo")["verdict"]) == {"agrees"}


def test_changed_data_differs(diablo):
    shifted, relabelled = diablo.copy(), diablo.copy()
    shifted["mrna"].X[:, np.abs(diablo["mrna"].varm["diablo"]).sum(axis=1).argmin()] += 1
    assert reasons(cb.r.crosscheck(shifted, "diablo")) == {"input"}
    relabelled.obs["subtype"] = np.roll(diablo.obs["subtype"], 1)
    assert set(cb.r.crosscheck(relabelled, "diablo")["verdict"]) == {"differs"}
    assert set(cb.r.crosscheck(diablo[1:].copy(), "diablo")["verdict"]) == {"differs"}
    with pytest.raises(ValueError, match=r"features .* have changed"):
        cb.r.crosscheck(diablo[:, diablo.var_names[1:]].copy(), "diablo")
    del diablo["mrna"].varm["diablo"]
    with pytest.raises(KeyError, match="not in varm"):
        cb.r.crosscheck(diablo, "diablo")


def test_saved_and_reordered_result_agrees(tmp_path):
    data = fitted(nutrimouse(), "pls", x=["gene"], y="lipid", keep={"gene": [5, 9]}, key_added="mine")
    data["gene"].var["highly_variable"] = np.arange(120) < 10
    data[::-1].copy().write(tmp_path / "fit.h5mu")
    assert set(cb.r.crosscheck(mudata.read_h5mu(tmp_path / "fit.h5mu"), "mine")["verdict"]) == {"agrees"}


def test_local_optima_are_ranked():
    """Which of them mixOmics finds depends on LAPACK's signs."""
    keep, rng, verdicts = {"mrna": 10, "mirna": 2, "protein": 2}, np.random.default_rng(0), set()
    for _ in range(4):
        data = breast()
        init = {name: rng.normal(size=(block.n_vars, 1)) for name, block in data.mod.items()}
        row = cb.r.crosscheck(fitted(data, "gcca", y="protein", n_comps=1, keep=keep, init=init), "gcca").iloc[0]
        gain = np.sign(round(row["objective"] - row["peer_objective"], 6))
        assert row["verdict"] == {1: "other optimum", 0: "agrees", -1: "worse optimum"}[gain]
        assert row["passed"] == (gain >= 0)
        verdicts.add(row["verdict"])
    assert "worse optimum" in verdicts


@pytest.fixture
def higher_optimum(monkeypatch):
    """A fit whose second component beats the recorded one of mixOmics, which stands in for a live one."""
    expected = result("block_spls_breast")
    answer = {"peer": ("mixOmics", "6.35.2", 1.0), "predictions": None}
    for ours, theirs in (("scores", "variates"), ("loadings", "loadings")):
        answer[ours] = [expected[f"{theirs}.{block}"] for block in ("mirna", "mrna", "Y")]
    monkeypatch.setattr(_mixomics_fit, "call", lambda *_: answer)
    return fitted(breast(), "gcca", y="protein", keep={"mrna": [20, 10], "mirna": [10, 15], "protein": [12, 8]})


def test_higher_optimum_passes(higher_optimum):
    table = cb.r.crosscheck(higher_optimum, "gcca")
    assert list(table["verdict"]) == ["agrees", "other optimum"] * 3 and table["passed"].all()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("slot", "key"), [("obsm", "X_gcca"), ("varm", "gcca")])
def test_changed_result_is_no_optimum(higher_optimum, change, slot, key):
    change(getattr(higher_optimum["protein"], slot)[key])
    assert list(cb.r.crosscheck(higher_optimum, "gcca")["verdict"]) == ["agrees", "differs"] * 3


def embedded():
    data = counts()
    data.obsm["H"] = np.random.default_rng(0).random((data.n_obs, 3))
    data.obsm["signed"] = data.obsm["H"] - 0.5
    return data


ALIGN = {"batch_key": "batch", "use_rep": "H"}


@pytest.mark.parametrize(
    ("data", "method", "options", "cause"),
    [
        (breast, "mcia", {}, "mcia, which neither"),
        (nutrimouse, "pls", {"y": "lipid", "algorithm": "simpls"}, "no algorithm='simpls'"),
        (nutrimouse, "pls", {"y": "lipid", "tol": 0.01}, "tol=0.01"),
        (nutrimouse, "pls", {"y": "lipid", "keep": 5, "max_iter": 2}, "did not converge"),
        (with_gaps, "pls", {"y": "lipid", "keep": 1}, "bounds its score"),
        (with_gaps, "cca", {"ridge": 0.1}, "missing entries"),
        (nutrimouse, "cca", {"n_pcs": 5}, "n_pcs"),
        (nutrimouse, "cca", {"ridge": {"gene": "auto", "lipid": 0.1}}, "both blocks"),
        (nutrimouse, "gcca", {"tau": {"gene": 0.5}}, "tau="),
        (nutrimouse, "gcca", {"scheme": "factorial"}, "scheme="),
        (nutrimouse, "gcca", {"y": "lipid", "mode": "classic"}, "mode="),
        (embedded, "align", ALIGN, "method='anchored'"),
        (embedded, "align", ALIGN | {"use_rep": "signed", "method": "centroid"}, "signed"),
        (embedded, "align", ALIGN | {"method": "quantile", "n_neighbors": 100}, "fewer cells"),
        (lambda: counts()[:124].copy(), "inmf", {"batch_key": "batch", "n_comps": 5}, "fewer factors"),
    ],
)
@pytest.mark.filterwarnings("ignore:pls did not converge")
def test_refusal_comes_before_any_work(data, method, options, cause, monkeypatch):
    data = fitted(data(), method, **options)
    for module, name in ((_mixomics_fit, "require"), (_align, "require"), (_inmf_peers, "is_installed")):
        monkeypatch.delattr(module, name)
    with pytest.raises(ValueError, match=f"{cause}.*can be checked"):
        cb.r.crosscheck(data, method)


def test_dense_copy_respects_the_memory_limit():
    data = fitted(counts(), "plsda", target="cell_type")
    with cb.settings.override(max_memory_gb=1e-4), pytest.raises(MemoryError, match="dense 210 x 150"):
        cb.r.crosscheck(data, "plsda")


@pytest.fixture
def pbmc():
    return anndata.read_h5ad(DATA / "liger" / "input.h5ad")


def recorded(name):
    return dict(np.load(DATA / "liger" / f"{name}.npz"))


@pytest.fixture
def replayed_inmf(pbmc, monkeypatch):
    """Our fit from rliger's recorded start, with rliger's recorded end in place of a live one."""
    inmf, preprocess = recorded("inmf"), recorded("preprocess")
    genes = pbmc.var_names.get_indexer(preprocess["selected_genes"])
    order, peer = np.argsort(genes), ("rliger", "2.2.1", 1.0)
    answers = {
        "crosscheck_genes": {"genes": genes + 1, "peer": peer},
        "crosscheck_inmf": {
            "h": [inmf["iter30_H_" + batch] for batch in BATCHES],
            "w": inmf["iter30_W"][order],
            "v": [inmf["iter30_V_" + batch][order] for batch in BATCHES],
            "objective": inmf["objective_trace"][-1],
            "squares": np.square(preprocess["scaled_data"]).sum(),
            "peer": peer,
        },
    }
    monkeypatch.setattr(_inmf_peers, "is_installed", lambda _: True)
    monkeypatch.setattr(_inmf_peers, "call", lambda function, *_: answers[function])
    starts = {"w_init": inmf["init_W"][order], "v_init": {batch: inmf["init_V_" + batch][order] for batch in BATCHES}}
    return fitted(pbmc, "inmf", batch_key="dataset", n_comps=10, solver="exact", **starts)


def test_inmf_agrees_with_recorded_rliger(replayed_inmf):
    table = cb.r.crosscheck(replayed_inmf, "inmf")
    assert list(table["verdict"]) == ["agrees"] * 10 and (table["selected_overlap"] == 1).all()


@pytest.mark.parametrize("change", CHANGES)
def test_changed_inmf_differs_from_recorded_rliger(replayed_inmf, change):
    change(replayed_inmf.obsm["X_inmf"])
    change(replayed_inmf.varm["inmf"])
    table = cb.r.crosscheck(replayed_inmf, "inmf")
    assert list(table["component"][~table["passed"]]) == [1] and reasons(table) >= {"scores", "loadings"}


@pytest.mark.parametrize(("method", "name"), [("quantile", "qn_exact"), ("centroid", "centroid")])
def test_alignment_against_recorded_rliger(pbmc, method, name, monkeypatch):
    outputs = recorded("align")
    answer = {"scores": outputs[name + "_H"], "clusters": outputs["qn_exact_clusters"], "peer": ("rliger", "2.2.1", 1)}
    monkeypatch.setattr(_align, "require", lambda _: None)
    monkeypatch.setattr(_align, "call", lambda *_: answer)
    pbmc.obsm["H"] = np.vstack([recorded("inmf")["iter30_H_" + batch] for batch in BATCHES])
    cb.tl.align(pbmc, batch_key="dataset", use_rep="H", method=method)
    assert cb.r.crosscheck(pbmc, "align")["passed"].all()
    nudge_one(pbmc.obsm["X_align"])
    assert list(cb.r.crosscheck(pbmc, "align").query("not passed")["component"]) == [1]
    if method == "quantile":
        pbmc.obs["align_cluster"] = np.roll(pbmc.obs["align_cluster"], 1)
        assert "clusters" in reasons(cb.r.crosscheck(pbmc, "align"))


def test_inmf_without_any_peer_says_what_to_install(monkeypatch):
    monkeypatch.setattr(_inmf_peers, "is_installed", lambda _: False)
    monkeypatch.setattr(_inmf_peers, "find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"rliger.*pyplanc"):
        cb.r.crosscheck(fitted(counts(), "inmf", batch_key="batch", n_comps=4), "inmf")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.peer(name)) for name in ("rliger", "pyplanc")])
def peer(request, monkeypatch):
    monkeypatch.setattr(_inmf_peers, "is_installed", lambda name: name == request.param)
    return request.param


def untidy():
    """Interleaved batches, an empty cell, and constant genes."""
    data = counts()
    values = data.X.toarray()
    values[3], values[:, 7], values[:, 9] = 0, 0, 2
    data.X = values
    return data[np.random.default_rng(0).permutation(data.n_obs)].copy()


def logged():
    data = counts()
    data.X = data.X.log1p()
    return data


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (untidy, {}),
        (logged, {"mask_var": np.arange(150) < 60}),
        (counts, {"values": "as_is", "lam": 1}),
        (counts, {"solver": "exact", "n_genes": 40}),
        (counts, {"solver": "exact", "max_iter": 3, "w_init": np.random.default_rng(0).random((150, 4))}),
    ],
)
@pytest.mark.filterwarnings("ignore:1 of 210 cells")
def test_live_inmf_agrees(peer, data, options, capfd):
    table = cb.r.crosscheck(fitted(data(), "inmf", batch_key="batch", n_comps=4, **options), "inmf")
    assert set(table["verdict"]) == {"agrees"} and set(table["peer"]) == {peer}
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:inmf did not converge")
def test_live_inmf_differs(peer):
    data = fitted(counts(), "inmf", batch_key="batch", n_comps=4)
    moved, recounted = data.copy(), data.copy()
    for loadings in (moved.varm["inmf"], moved.uns["inmf"]["loadings"]):
        add_noise(loadings)
    assert "scores" in reasons(cb.r.crosscheck(moved, "inmf"))
    recounted.X = data.X + sparse.csr_matrix(([5], ([0], [data.varm["inmf"][:, 0].argmax()])), data.shape)
    assert reasons(cb.r.crosscheck(recounted, "inmf")) >= {"scores", "input"}
    unfinished = fitted(counts(), "inmf", batch_key="batch", n_comps=4, max_iter=1)
    assert "objective" in reasons(cb.r.crosscheck(unfinished, "inmf"))


@pytest.mark.peer("rliger")
@pytest.mark.parametrize(
    "options",
    [
        {"method": "centroid", "lam": 3},
        {"method": "quantile"},
        {"method": "quantile", "reference": "batch1", "center": True, "n_neighbors": 1, "min_cells": 5},
    ],
)
def test_live_alignment_agrees_and_leaves_the_seed(options):
    from rpy2.rinterface import evalr

    data = embedded()[np.random.default_rng(0).permutation(210)].copy()
    data.obsm["H"] = np.column_stack([data.obsm["H"], np.full(210, 2)])
    seed = list(evalr("set.seed(7); .Random.seed"))
    table = cb.r.crosscheck(fitted(data, "align", **ALIGN, **options), "align")
    assert list(table["verdict"]) == ["agrees"] * 4
    assert list(evalr(".Random.seed")) == seed
