"""Validation against plain refits, and on data where any leak would show."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import cobasis as cb
from cobasis.tune import _search
from cobasis.tune._grid import best_point
from helpers import views_example

FOLDS = np.arange(90) // 3 % 5


def noise(seed, n=40, p=5000):
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"kind": np.arange(n) % 2, "dose": rng.normal(size=n)}, [f"s{i}" for i in range(n)])
    return anndata.AnnData(rng.normal(size=(n, p)), obs)


def subjects(seed):
    """Four similar samples of each subject, whose label is drawn at random."""
    adata, rng = noise(seed, 80, 300), np.random.default_rng(seed + 100)
    adata.obs["subject"] = np.arange(80) // 4
    adata.obs["kind"] = rng.permutation(np.arange(20) % 2).repeat(4)
    adata.X += 2 * rng.normal(size=(20, 300)).repeat(4, axis=0)
    return adata


@pytest.mark.parametrize("missing", [0, 0.2])
def test_scores_equal_those_of_plain_refits(supervised_case, missing):
    case, data = supervised_case, views_example()
    data["a"].X[np.random.default_rng(0).random(data["a"].shape) < missing] = np.nan
    x, y = case.arrays(data)
    sparse = {"keep": [5, 3]} if "keep" in case.method().get_params() else {}
    model, splitter = case.method(**case.params, **sparse), PredefinedSplit(FOLDS)
    found = cb.tune.evaluate(data, case.name, folds=FOLDS, **case.options, **sparse)
    predicted = cross_val_predict(model, x, y, cv=splitter)
    if case.y:
        assert found.score == pytest.approx(r2_score(y, predicted), abs=1e-4)
    else:
        assert found.score == pytest.approx(balanced_accuracy_score(y, predicted))
        assert found.scores["balanced_error"] == pytest.approx(1 - found.score)
        probabilities = cross_val_predict(model, x, y, cv=splitter, method="predict_proba")
        assert found.scores["auc"] == pytest.approx(
            roc_auc_score(y.astype(str), probabilities, multi_class="ovr"), abs=1e-3
        )
        assert list(found.predictions.loc[0].loc[data.obs_names, "predicted"]) == list(predicted)


def test_every_row_of_a_search_equals_its_own_evaluation():
    data, options = views_example(), {"target": "kind", "folds": FOLDS, "x": ["a", "b"]}
    grid = {"n_comps": [1, 2], "keep": {"a": [1, 6], "b": [2, 8]}, "design": [0.1, 1]}
    found = cb.tune.search(data, "diablo", grid=grid, refit=True, metric="auc", **options)
    assert len(found.table) == 16
    assert found.score == found.table["auc"].max()
    for design, table in found.table.groupby("design"):
        first = table.loc[table.query("n_comps == 1")["auc"].idxmax()]
        for _, row in table.iterrows():
            keep = {b: [first[f"keep[{b}]"], row[f"keep[{b}]"]][-int(row["n_comps"]) :] for b in "ab"}
            alone = cb.tune.evaluate(data, "diablo", n_comps=row["n_comps"], keep=keep, design=design, **options)
            assert alone.scores["auc"] == pytest.approx(row["auc"])
    assert cb.get.model(data, "diablo").get_params().items() >= found.params.items()


def test_search_recovers_a_planted_sparsity_and_stability_its_features():
    adata = noise(0, 120, 1000)
    adata.X[:, :10] += 0.9 * adata.obs[["kind"]].to_numpy()
    found = cb.tune.search(adata, "plsda", target="kind", grid={"n_comps": [1, 2, 3], "keep": [1, 12, 1000]}, repeats=3)
    assert found.params["keep"][0] == 12
    assert {"balanced_accuracy_sd", "balanced_error", "auc"} <= set(found.table)
    stable = cb.tune.stability(adata, "plsda", target="kind", n_comps=1, keep=12, repeats=3)
    assert set(stable["feature"][:10]) == set(adata.var_names[:10])
    assert stable["frequency"].sum() == pytest.approx(12)


def test_ridge_is_tuned_for_cca_and_mvda():
    data, ridges = views_example(40, (30, 30, 5)), [1e-6, 10.0]
    assert cb.tune.search(data, "cca", x=["a", "b"], grid={"ridge": {"a": ridges, "b": ridges}}).params["ridge"] == {
        "a": 10,
        "b": 10,
    }
    assert cb.tune.search(data, "mvda", x="a", target="kind", grid={"ridge": ridges}).params["ridge"] == 10


def test_pure_noise_scores_at_chance():
    grid = {"n_comps": [1, 2], "keep": [5, 20, 100]}
    classes = [cb.tune.evaluate(noise(seed), "plsda", target="kind", grid=grid).score for seed in range(8)]
    assert abs(np.mean(classes) - 0.5) < 0.1
    assert np.mean([cb.tune.evaluate(noise(seed), "pls", target="dose", grid=grid).score for seed in range(4)]) < 0


def test_labels_drawn_per_subject_score_at_chance_only_with_groups():
    def score(**groups):
        return np.mean(
            [
                cb.tune.evaluate(subjects(s), "plsda", target="kind", grid={"keep": [10, 100]}, **groups).score
                for s in range(8)
            ]
        )

    assert abs(score(groups="subject") - 0.5) < 0.12
    assert score() > 0.9


def test_batches_are_the_default_groups():
    adata = noise(0, 60, 20)
    adata.obs["study"] = np.arange(60) // 20
    table = cb.tune.evaluate(adata, "plsda", target="kind", batch_key="study").predictions.loc[0]
    assert table.groupby(adata.obs["study"])["fold"].nunique().tolist() == [1, 1, 1]


def test_permutation_test():
    real = cb.tune.permutation_test(
        views_example(), "diablo", target="kind", n_permutations=19, grid={"n_comps": [1, 2]}
    )
    assert (real.p_value, len(real.null)) == (0.05, 19)
    assert abs(real.null.mean() - 1 / 3) < 0.06
    by_subject = cb.tune.permutation_test(subjects(0), "plsda", target="kind", groups="subject", n_permutations=39)
    assert by_subject.p_value > 0.05
    assert by_subject.null.std() > 0.07  # that of 20 subjects, not of 80 samples


def test_results_depend_neither_on_threads_nor_on_kept_folds(monkeypatch):
    def run():
        options = {"target": "kind", "grid": {"keep": [2, 4]}, "repeats": 2}
        return cb.tune.search(views_example(), "diablo", **options).table, cb.tune.evaluate(
            views_example(), "diablo", **options
        ).predictions

    with cb.settings.override(n_threads=1):
        expected = run()
    monkeypatch.setattr(_search, "_KEPT_BYTES", 0)
    with cb.settings.override(n_threads=3):
        for found, table in zip(run(), expected, strict=True):
            pd.testing.assert_frame_equal(found, table, check_exact=True)


def test_many_blocks_are_searched_one_at_a_time():
    found = cb.tune.search(
        views_example(widths=[10, 10, 10, 10, 8]), "diablo", target="kind", n_comps=1, grid={"keep": [1, 2, 4, 7, 10]}
    )
    assert len(found.table) <= 3 * 5 * 4 + 1 < 5**5
    assert best_point([9] * 6, lambda points: [-np.square(np.array(p) - np.arange(6)).sum() for p in points]) == tuple(
        range(6)
    )


def test_folds_in_every_form_agree():
    data = views_example()
    data.obs["fold"] = FOLDS
    forms = ["fold", list(FOLDS), data.obs["fold"][::-1], PredefinedSplit(FOLDS), PredefinedSplit(FOLDS).split()]
    assert len({cb.tune.evaluate(data, "pls", x="a", y="b", folds=folds).score for folds in forms}) == 1


def test_a_class_missing_from_a_training_fold_is_just_wrong():
    data = views_example()
    data.obs["kind"] = np.where(np.arange(90) < 2, "rare", data.obs["kind"])
    table = cb.tune.evaluate(data, "diablo", target="kind", folds=FOLDS).predictions
    assert "rare" not in set(table.query("fold == 0")["predicted"])
    assert (table["observed"] == table["predicted"]).mean() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": [(range(50), range(40, 90))]}, "sample on both sides"),
        ({"folds": FOLDS, "groups": np.arange(90) // 6}, "group on both sides"),
        ({"folds": 1}, "folds=1 is not valid"),
        ({"groups": [1, 2]}, "one label for each of the 90"),
        ({"groups": [None] + [1] * 89}, "groups is missing for sample 's0'"),
        ({"grid": {"kep": [1]}}, "Did you mean 'keep'"),
        ({"grid": {"keep": {"A": [1]}}}, "Did you mean 'a'"),
        ({"grid": {"keep": []}}, "no values"),
        ({"init": {"a": np.ones((12, 2))}}, "would leak"),
        ({"metric": "q2"}, "'q2' is not in the metrics"),
    ],
)
def test_unusable_requests(options, message):
    with pytest.raises(ValueError, match=message):
        cb.tune.evaluate(views_example(), "diablo", target="kind", **options)
