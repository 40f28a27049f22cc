"""iNMF against its own definition, computed densely."""

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.exceptions import NotFittedError

import cobasis as cb
from helpers import assert_close

LABELS = np.repeat(["a", "b", "c"], [150, 100, 50])


def planted(noise=0.1):
    rng = np.random.default_rng(0)
    h, w = (rng.gamma(1, size=(n, 5)) * (rng.random((n, 5)) < share) for n, share in ((300, 0.5), (80, 0.3)))
    h[np.arange(300), np.arange(300) % 5] += 0.5
    v = rng.random((3, 80, 5)) * (rng.random((3, 80, 5)) < 0.05)
    x = np.einsum("ik,ijk->ij", h, w + v[np.unique(LABELS, return_inverse=True)[1]])
    return x + noise * rng.random(x.shape), w


def objective_and_gradients(model, x):
    total, steps, w_gradient = 0, [], 0
    for label, v in zip(model.batches_, model.batch_loadings_.astype(float), strict=True):
        h, both = model.scores_[label == LABELS].astype(float), model.loadings_ + v
        residual = h @ both.T - x[label == LABELS]
        total += np.square(residual).sum() + model.lam * np.square(h @ v.T).sum()
        w_gradient += residual.T @ h
        steps.append((h, residual @ both + model.lam * h @ v.T @ v, x[label == LABELS] @ both))
        steps.append((v, residual.T @ h + model.lam * v @ h.T @ h, x[label == LABELS].T @ h))
    return total, [*steps, (model.loadings_, w_gradient, x.T @ model.scores_)]


@pytest.mark.parametrize("lam", [0.5, 5])
@pytest.mark.parametrize(("options", "slack"), [({}, 1e-3), ({"solver": "exact", "max_iter": 400}, 1e-4)])
def test_reported_objective_is_true_and_the_point_is_stationary(lam, options, slack):
    x, _ = planted()
    model = cb.models.INMF(n_comps=5, lam=lam, values="as_is", **options).fit(x, batch=LABELS)
    objective, conditions = objective_and_gradients(model, x)
    assert model.objective_ == pytest.approx(objective, rel=1e-4)
    for factor, gradient, scale in conditions:
        assert factor.min() >= 0
        violation = np.where(factor > 0, gradient, np.minimum(gradient, 0))
        assert np.linalg.norm(violation) < slack * np.linalg.norm(scale)


def test_exact_solver_never_rises():
    model = cb.models.INMF(n_comps=7, values="as_is", solver="exact").fit(planted()[0], batch=LABELS)
    assert model.n_iter_ == 30
    assert (np.diff(model.history_) <= 0).all()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_planted_factors_are_found_at_any_scale(scale):
    x, w = planted()
    model = cb.models.INMF(n_comps=5, values="as_is").fit(x * scale, batch=LABELS)
    match = np.corrcoef(w.T, model.loadings_.T)[:5, 5:]
    assert match[scipy.optimize.linear_sum_assignment(-match)].min() > 0.98
    assert (np.diff(np.linalg.norm(model.scores_, axis=0)) < 0.02 * np.linalg.norm(model.scores_)).all()


def test_one_batch_is_plain_nmf():
    x, _ = planted()
    plain = NMF(5, init="nndsvd", tol=1e-6, max_iter=2000).fit(x).reconstruction_err_ ** 2
    assert cb.models.INMF(n_comps=5, values="as_is").fit(x).objective_ <= 1.002 * plain


def test_unfinished_fit_warns_and_says_so(adata):
    with pytest.warns(cb.CobasisWarning, match="did not converge in 2"):
        cb.tl.inmf(adata, batch_key="batch", n_comps=4, max_iter=2)
    assert (adata.uns["inmf"]["converged"], adata.uns["inmf"]["n_iter"]) == (False, 2)


def test_low_rank_is_reported():
    x = np.outer(np.arange(1, 41), np.arange(1, 11.0))
    with pytest.warns(cb.CobasisWarning, match="2 of 3 factors are zero"):
        model = cb.models.INMF(n_comps=3, values="as_is").fit(x)
    assert_close(model.scores_ @ model.loadings_.T, x)


def test_transform_uses_a_known_batchs_frozen_scales(adata):
    model = cb.models.INMF(n_comps=4)
    with pytest.raises(NotFittedError):
        model.transform(adata.X)
    frame = pd.DataFrame(adata.X.toarray(), columns=adata.var_names)
    model.fit(frame, batch=adata.obs["batch"])
    assert_close(model.transform(adata.X[[140]], batch=["batch1"]), model.scores_[[140]])
    for wrong in (adata.X[:, :100], frame.iloc[:, ::-1]):
        with pytest.raises(ValueError, match="120 features of the fit, in the same order"):
            model.transform(wrong)


def test_starts_are_checked_and_stored(adata, tmp_path):
    adata.obs["batch"] = adata.obs["batch"].cat.rename_categories(["z/1", "b", "a"])
    w = np.random.default_rng(0).random((120, 4))
    for options, message in [
        ({"w_init": w[:5]}, "row for each of the 120"),
        ({"w_init": -w}, "not negative"),
        ({"v_init": {"a": w}}, "needs w_init"),
        ({"w_init": w, "v_init": {"A": w}}, "Did you mean 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            cb.tl.inmf(adata, batch_key="batch", n_comps=4, **options)
    cb.tl.inmf(adata, batch_key="batch", n_comps=4, w_init=w, v_init={"z/1": w / 2, "a": w / 3})
    cb.io.write(adata, tmp_path / "fit.zarr")
    again = clone(cb.get.model(cb.io.read(tmp_path / "fit.zarr"), "inmf"))
    assert_close(again.fit_transform(adata.X, batch=adata.obs["batch"]), adata.obsm["X_inmf"], 0)
