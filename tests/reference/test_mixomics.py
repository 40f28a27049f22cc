"""Agreement with mixOmics 6.35, to 1e-6 and with the same selected features."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.base import clone

import cobasis as cb
from helpers import assert_close
from mixomics import assert_same_up_to_sign, breast, load, result, signs

DISTANCES = {"max": "max.dist", "centroid": "centroids.dist"}


def split(data, expected):
    test = expected.get("test_mask", np.zeros(data.n_obs, bool))
    return data[~test].copy(), data[test].copy() if test.any() else None


def assert_same_blocks(model, expected, names):
    """Compare weights, scores and explained variance, with one sign for all blocks of a component."""
    first, theirs = next(iter(names.items()))
    turn = signs(model.loadings_[first], expected["loadings." + theirs])
    for name, theirs in names.items():
        order = slice(None)
        if name == "Y" and "classes" in expected:
            order = np.argsort(np.argsort(expected["classes"]))
        assert_close(model.loadings_[name][order] * turn, expected["loadings." + theirs], 1e-6)
        np.testing.assert_array_equal(model.loadings_[name][order] == 0, expected["loadings." + theirs] == 0)
        if name in model.block_scores_:
            assert_close(model.block_scores_[name] * turn, expected["variates." + theirs], 1e-6)
        shares = expected.get("prop_expl_var." + theirs, expected.get(f"prop_expl_var.{theirs}.all"))
        assert_close(model.explained_variance_[name], shares, 1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"pls_nutrimouse_{mode}", {"mode": mode}) for mode in ("regression", "canonical", "invariant", "classic")),
        ("pls_nutrimouse_unscaled", {"scale": False}),
        ("pls_nutrimouse_missing", {}),
        ("spls_nutrimouse_canonical", {"mode": "canonical", "keep": {"gene": [15, 10, 20], "lipid": [5, 8, 6]}}),
        ("pls_liver_regression", {}),
        ("spls_liver_regression", {"keep": {"gene": [50, 30, 20], "clinic": [5, 4, 3]}}),
    ],
)
def test_pls(name, options):
    expected, study = result(name), name.split("_")[1]
    y = {"nutrimouse": "lipid", "liver": "clinic"}[study]
    data = load(study, "gene", y)
    if "na_mask" in expected:
        data["gene"].X[expected["na_mask"]] = np.nan
    train, test = split(data, expected)
    cb.tl.pls(train, x="gene", y=y, n_comps=3, **options)
    model = cb.get.model(train, "pls")
    assert_same_blocks(model, expected, {"gene": "X", y: "Y"})
    assert_close(cb.get.vip(train, "pls")["vip"].to_numpy().reshape(-1, 3), expected["vip"], 1e-6)
    if test is not None:
        cb.tl.project(test, train, key="pls")
        assert_same_up_to_sign(test["gene"].obsm["X_pls"], expected["test.variates"])
        assert_close(test.obsm["pls_predicted"], expected["test.predict"][..., -1], 1e-6)
    if "test.B_hat" in expected:
        standardised = cb.get.coefficients(train, "pls") / model.scales_["gene"].T * model.scales_[y]
        assert_close(standardised, expected["test.B_hat"][..., -1], 1e-6)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plsda_srbct", {"n_comps": 3}),
        ("splsda_srbct", {"n_comps": 3, "keep": [20, 30, 40]}),
        ("splsda_breast_mirna", {"n_comps": 3, "keep": [15, 10, 5]}),
        ("mint_splsda_stemcells", {"keep": [24, 45], "batch_key": "study"}),
        ("mint_splsda_stemcells_newstudy", {"keep": [30, 20], "batch_key": "study"}),
    ],
)
def test_plsda(name, options, distance):
    expected = result(name)
    if "breast" in name:
        train, test = load("breast_train", "mirna"), load("breast_test", "mirna")
    else:
        train, test = split(load("srbct" if "srbct" in name else "stemcells", "gene"), expected)
    target, part, test = train.obs.columns[0], "train" if test is None else "test", test or train.copy()
    train.obs[target] = train.obs[target].replace("hiPS", "hiPSC")
    cb.tl.plsda(train, target=target, distance=distance, **options)
    model = cb.get.model(train, "plsda")
    assert_same_blocks(model, expected, {"X": "X", "Y": "Y"})
    if "vip" in expected:
        assert_close(model.vip_["X"], expected["vip"], 1e-6)
    cb.tl.project(test, train, key="plsda")
    assert_same_up_to_sign(test.obsm["X_plsda"], expected[f"{part}.variates"])
    assert list(test.obs["plsda_predicted"]) == list(expected[f"{part}.class.{DISTANCES[distance]}"][:, -1])


def test_mahalanobis_rule_is_the_textbook_one():
    expected, train, test = result("splsda_breast_mirna"), load("breast_train", "mirna"), load("breast_test", "mirna")
    residuals = (
        expected["variates.X"]
        - expected["test.centroids"][pd.Index(expected["classes"]).get_indexer(train.obs["subtype"])]
    )
    distances = cdist(
        expected["test.variates"], expected["test.centroids"], "mahalanobis", VI=np.linalg.inv(residuals.T @ residuals)
    )
    model = cb.models.PLSDA(n_comps=3, keep=[15, 10, 5], distance="mahalanobis").fit(train.X, train.obs["subtype"])
    assert list(model.predict(test.X)) == list(expected["classes"][distances.argmin(axis=1)])
    assert (model.predict(test.X) != expected["test.class.mahalanobis.dist"][:, -1]).sum() == 7


@pytest.mark.parametrize(("name", "ridge"), [("ridge", {"gene": 0.064, "lipid": 0.008}), ("shrinkage", "auto")])
def test_rcc(name, ridge):
    expected, data = result("rcc_nutrimouse_" + name), load("nutrimouse", "gene", "lipid")
    cb.tl.cca(data, n_comps=3, ridge=ridge)
    model = cb.get.model(data, "cca")
    # For rcc alone, mixOmics divides by the sum of squares of the block before centring.
    for block, theirs in (("gene", "X"), ("lipid", "Y")):
        x = data[block].X
        expected["prop_expl_var." + theirs] *= np.square(x).sum() / np.square(x - x.mean(axis=0)).sum()
    assert_same_blocks(model, expected, {"gene": "X", "lipid": "Y"})
    assert_close(model.singular_values_, expected["cor"][:3], 1e-6)
    assert_close(list(model.ridges_.values()), expected["lambda"], 1e-6)


def mixomics_start(data, expected):
    """Each block's first principal axis, before and after deflation, in the order that mixOmics was given.

    Their signs are arbitrary, and decide the second component. In the stored fit, LAPACK happened to make the
    second scores of mirna and protein correlate negatively.
    """

    def residuals(x, block):
        scores = expected["variates." + block][:, :1]
        return x - scores @ np.linalg.lstsq(scores, x)[0]

    start, scores = {}, {}
    for block in ("mrna", "mirna", "protein"):
        x = zscore(data[block].X, ddof=1)
        deflated = (residuals(x, "mrna") + residuals(x, "mirna")) / 2 if block == "protein" else residuals(x, block)
        start[block] = np.column_stack([np.linalg.svd(stage)[2][0] for stage in (x, deflated)])
        scores[block] = np.column_stack([x @ start[block][:, 0], deflated @ start[block][:, 1]])
    start["protein"] *= signs(scores["protein"], scores["mirna"]) * [1, -1]
    return start


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("block_pls_breast_regression", {}),
        ("block_pls_breast_canonical", {"mode": "canonical"}),
        (
            "block_spls_breast",
            {"keep": {"mrna": [20, 10], "mirna": [10, 15], "protein": [12, 8]}},
        ),
    ],
)
def test_block_pls(name, options):
    expected, data = result(name), breast()
    cb.tl.gcca(data, y="protein", init=mixomics_start(data, expected) if "keep" in options else None, **options)
    model = cb.get.model(data, "gcca")
    assert_same_blocks(model, expected, {"mrna": "mrna", "mirna": "mirna", "protein": "Y"})
    for block in ("mrna", "mirna") if "test.predict.mrna" in expected else ():
        assert_close(model.predict({block: breast("test")[block].X}), expected["test.predict." + block][..., -1], 1e-6)


def test_default_start_finds_a_higher_optimum_than_mixomics():
    expected, data = result("block_spls_breast"), breast()
    cb.tl.gcca(data, y="protein", keep={"mrna": [20, 10], "mirna": [10, 15], "protein": [12, 8]})
    a, b, c = (data[block].obsm["X_gcca"] for block in data.mod)
    criterion = 2 * (a * b + a * c + b * c).sum(axis=0) / (data.n_obs - 1)
    assert criterion[0] == pytest.approx(expected["crit_final"][0])
    assert criterion[1] > 1.05 * expected["crit_final"][1]


KEEP = {"mrna": [8, 25], "mirna": [14, 5], "protein": [10, 5]}


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("name", "keep"),
    [("diablo_breast", KEEP), ("diablo_breast_keepx16", {"mrna": [16, 17], "mirna": [18, 5], "protein": [5, 5]})],
)
def test_diablo(name, keep, distance):
    expected, train, test = result(name), breast(), breast("test")
    cb.tl.diablo(train, target="subtype", keep=keep, distance=distance)
    model = cb.get.model(train, "diablo")
    assert_same_blocks(model, expected, {block: block for block in (*keep, "Y")})
    assert_close([model.readouts_[block]["weight"] for block in keep], expected["weights"].mean(axis=1), 1e-6)
    cb.tl.project(test, train, key="diablo")
    assert list(test.obs["diablo_predicted"]) == list(expected["test.WeightedVote." + DISTANCES[distance]][:, -1])
    for block in test.mod:
        assert_same_up_to_sign(test[block].obsm["X_diablo"], expected["test.variates." + block])
        assert list(model.predict({block: test[block].X})) == list(
            expected[f"test.class.{DISTANCES[distance]}.{block}"][:, -1]
        )


def test_diablo_gets_65_of_70_without_protein():
    train, test = breast(), breast("test")
    cb.tl.diablo(train, target="subtype", keep=KEEP, design=pd.DataFrame(0.1, list(KEEP), list(KEEP)))
    cb.tl.project(test, train, key="diablo")
    assert (test.obs["diablo_predicted"] == test.obs["subtype"]).sum() == 65


@pytest.mark.parametrize(("combine", "theirs"), [("weighted_vote", "WeightedVote"), ("majority_vote", "MajorityVote")])
def test_diablo_votes_of_three_blocks(combine, theirs):
    train, expected = breast(), result("diablo_breast")[f"train.{theirs}.centroids.dist"][:, -1]
    blocks = {name: train[name].X for name in KEEP}
    model = clone(cb.models.DIABLO(keep=KEEP, combine=combine)).fit(blocks, train.obs["subtype"])
    assert list(model.predict(blocks)[expected != ""]) == list(expected[expected != ""])
