"""Agreement with R's pls 2.8, ade4 1.7 and cancor, on the nutrimouse data."""

import numpy as np
import pytest

import cobasis as cb
from helpers import DATA, assert_close
from mixomics import assert_same_up_to_sign, load

GENE, LIPID = (load("nutrimouse", block).X for block in ("gene", "lipid"))


def result(name):
    return np.loadtxt(DATA / "r_packages" / f"{name}.txt")


@pytest.mark.parametrize(
    ("name", "model"), [("simpls", cb.models.PLS(n_comps=3, algorithm="simpls")), ("svdpc", cb.models.PCR(n_comps=3))]
)
def test_pls_package(name, model):
    scores = (model.fit_transform(GENE, LIPID), result(name + "_scores"))
    assert_same_up_to_sign(*(t / np.linalg.norm(t, axis=0) for t in scores))
    assert_close((model.predict(GENE) - LIPID.mean(axis=0)) / LIPID.std(axis=0, ddof=1), result(name + "_fitted"), 1e-6)


@pytest.mark.parametrize("keep", [None, 120], ids=["at_once", "by_deflation"])
def test_coinertia(keep):
    model = cb.models.PLS(n_comps=3, algorithm="svd", keep=keep).fit(GENE, LIPID)
    assert_same_up_to_sign(np.vstack(list(model.loadings_.values())), result("coinertia_weights"))


def test_cancor():
    model, expected = cb.models.CCA(n_comps=3).fit({"a": GENE[:, :10], "b": LIPID[:, :8]}), result("cancor")
    assert_close(model.correlations_, expected[0], 1e-9)
    assert_same_up_to_sign(np.vstack(list(model.loadings_.values())) / np.sqrt(39), expected[1:])
