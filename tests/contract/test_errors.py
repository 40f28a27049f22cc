"""Unusable input gets an error that names the cause, and nothing is written."""

import pickle

import numpy as np
import pandas as pd
import pytest
from mudata import MuData
from scipy import sparse

from helpers import dense


def refused(case, adata, error, match, **options):
    before = {slot: list(getattr(adata, slot)) for slot in ("obs", "obsm", "varm", "uns")}
    with pytest.raises(error, match=match):
        case.run(adata, **options)
    assert {slot: list(getattr(adata, slot)) for slot in before} == before


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (np.inf, "infinite"), (-np.inf, "infinite")])
def test_entries_that_are_not_finite(case, adata, storage, value, word):
    values = dense(case.input(adata)).astype(float)
    values[150, 2] = value
    adata = adata.copy()
    if case.reads_features:
        adata.layers["bad"] = storage(values)
        refused(case, adata, ValueError, f"layer 'bad' has an? {word} .*'cell150', feature 'gene2'", layer="bad")
    else:
        case.set_input(adata, storage(values))
        refused(case, adata, ValueError, f"X_raw.* {word} .*'cell150', feature '2'")


def test_bad_entry_names_its_batch(feature_case, adata):
    batches = {"a": adata[:100].copy(), "b": adata[100:].copy()}
    batches["b"].X = batches["b"].X.astype(float)
    batches["b"].X.data[0] = np.nan
    with pytest.raises(ValueError, match=r"X of 'b' has a missing value .* 'cell100'"):
        feature_case.run(batches)
    assert not batches["a"].uns


@pytest.mark.parametrize("dtype", ["category", "object", "string"])
def test_missing_batch_label(case, adata, dtype):
    adata.obs["batch"] = adata.obs["batch"].astype(dtype).where(adata.obs_names != "cell7")
    refused(case, adata, ValueError, r"obs\['batch'\] is missing for sample 'cell7'")


def test_batch_key_that_names_no_batches(case, adata):
    adata.obs["depth"] = np.arange(adata.n_obs) / 7
    refused(case, adata, ValueError, "280 different values", batch_key="depth")
    refused(case, adata, ValueError, "Pass batch_key.*'batch', 'cell_type'", batch_key=None)


def test_misspelt_names_list_close_matches(case, adata):
    refused(case, adata, KeyError, "'Batch' is not in obs. Did you mean 'batch'", batch_key="Batch")
    refused(case, adata, TypeError, "Did you mean 'key_added'", key_add="k")
    with pytest.raises(ValueError, match="Did you mean 'rna'") as caught:
        case.run(MuData({"rna": adata}), modality="RNA")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    if case.reads_features:
        adata.layers["counts"], adata.var["chosen"] = adata.X, True
        refused(case, adata, KeyError, "Did you mean 'counts'", layer="count")
        refused(case, adata, KeyError, "Did you mean 'chosen'", mask_var="choosen")
        refused(case, adata, KeyError, "'Gene1' is not in var_names.*'gene1'", mask_var=["gene0", "Gene1"])
    else:
        refused(case, adata, KeyError, "Did you mean 'X_raw'", use_rep="raw")


def test_unusable_masks(feature_case, adata):
    adata.var["partly"] = pd.array([None] + [True] * (adata.n_vars - 1))
    for mask in ("partly", np.ones(5, bool), np.arange(adata.n_vars), []):
        refused(feature_case, adata, ValueError, "True or False for each of the 120", mask_var=mask)
    refused(feature_case, adata, ValueError, "No feature of X within mask_var", mask_var=np.zeros(120, bool))


def test_more_components_than_the_data_has(counts_case, adata):
    refused(counts_case, adata, ValueError, "n_comps=4 is more than the 3 usable", mask_var=adata.var_names[:3])
    refused(counts_case, adata[:3].copy(), ValueError, "n_comps=4 is more than the 3 samples")


def test_nothing_to_fit(case, adata):
    refused(case, adata[:0].copy(), ValueError, "must be a matrix with rows and columns")
    case.set_input(adata, np.ones(case.input(adata).shape))
    refused(case, adata, ValueError, "varies between samples")


def test_each_parameter_is_checked(any_case):
    case, adata = any_case, any_case.example()
    for name, default in case.method().get_params().items():
        wrong = [] if isinstance(default, str | bool | None) else ["many", np.nan]
        for value in [object(), *wrong, *([2.5, -1] if type(default) is int else [])]:
            refused(case, adata, ValueError, f"^{name}=.* is not valid", **{name: value})


def test_keys_that_would_do_harm(case, adata):
    refused(case, adata, ValueError, "without '/'", key_added="CD4/CD8")
    for output in case.outputs:
        if output.slot == "obs":
            adata.obs["k" + output.suffix] = adata.obs["batch"]
            refused(case, adata, ValueError, "would overwrite", key_added="k", batch_key="k" + output.suffix)


def test_arrays_are_sent_to_the_estimators(case, adata):
    with pytest.raises(TypeError, match=r"cobasis\.models"):
        case.run(adata.X)
