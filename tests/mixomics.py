"""mixOmics' data sets and its results on them. data/README.md says where they come from."""

from functools import cache

import anndata
import numpy as np
import pandas as pd
from mudata import MuData

from helpers import DATA, assert_close

FOLDER = DATA / "mixomics"


@cache
def _table(name):
    return pd.read_csv(FOLDER / "inputs" / f"{name}.csv.gz").rename(index=lambda i: f"s{i}")


def load(study, *blocks):
    """Give one block as an AnnData, and several as a MuData."""
    has_obs = (FOLDER / "inputs" / f"{study}_obs.csv.gz").exists()
    pieces = {block: anndata.AnnData(_table(f"{study}_{block}").astype(float)) for block in blocks}
    data = MuData(pieces) if len(blocks) > 1 else pieces[blocks[0]]
    for name, column in _table(f"{study}_obs").items() if has_obs else ():
        data.obs[name] = column
    return data


def breast(part="train"):
    return load(f"breast_{part}", "mrna", "mirna", *["protein"] * (part == "train"))


def result(name):
    return dict(np.load(FOLDER / "results" / f"{name}.npz"))


def signs(actual, expected):
    return np.sign((np.asarray(actual) * expected).sum(axis=0))


def assert_same_up_to_sign(actual, expected, share=1e-6):
    """Also that the same entries are zero, which for weights means the same selected features."""
    assert_close(actual * signs(actual, expected), expected, share)
    np.testing.assert_array_equal(np.asarray(actual) == 0, expected == 0)
