"""The genes that define each iNMF factor, in all batches and in one."""

from typing import Any

import numpy as np
import pandas as pd

from .._container import Container, restore
from .._model import Parameter
from .._solve.counts import reciprocal
from ._results import _result

_N_GENES = Parameter("n_genes", int | None, 30, "", {"ge": 1})


def markers(data: Container, key: str, *, n_genes: int | None = 30) -> pd.DataFrame:
    """List each iNMF factor's shared genes, and the genes that it has more of in one batch than in any other.

    A gene's loading in a batch is W + V, put on one scale for all batches. Its shared part is the least of those
    loadings, and its part specific to a batch is what that batch has beyond the highest of the others.

    Parameters
    ----------
    data
        The container that holds the result.
    key
        The result's key in `uns`.
    n_genes
        The most genes in each list, or None for all with a positive part.

    Returns
    -------
    For each `component` (from 0), the shared list and then each batch's, the largest part first. `kind` is
    'shared', 'specific', or 'unshared' for a feature that some batch lacks; `batch` is missing in the shared list.
    `loading` is the `feature`'s part, and `share` is that over its highest loading in any batch.
    """
    fit: Any = restore(data, key)
    n_genes, own = _N_GENES.checked(n_genes), _result(fit, "batch_loadings")
    shared = np.ones(len(fit.features_), bool) if fit.shared_ is None else fit.shared_
    totals = (fit.loadings_[fit.features_] + own) * _to_one_scale(fit.scales_, shared)[:, :, None]
    ordered = np.sort(totals, axis=0)
    runner_up = ordered[max(len(ordered) - 2, 0)]

    # Components by lists by genes.
    parts = np.concatenate([ordered[:1], totals - runner_up]).transpose(2, 0, 1)
    ranked = np.argsort(-parts, axis=2, kind="stable")[..., :n_genes]
    component, group, rank = np.nonzero(np.take_along_axis(parts, ranked, axis=2) > 0)
    gene = ranked[component, group, rank]
    loading = parts[component, group, gene]
    kind = np.where(group == 0, 0, np.where(shared[gene], 1, 2))
    return pd.DataFrame(
        {
            "component": component,
            "kind": pd.Categorical.from_codes(kind, ["shared", "specific", "unshared"]),
            "batch": pd.Categorical.from_codes(group - 1, fit.batches_),
            "feature": fit.feature_names_in_[fit.features_[gene]],
            "loading": loading,
            "share": loading / ordered[-1, gene, component],
        }
    )


def _to_one_scale(scales: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Undo each batch's own scaling of the genes, which makes a gene look strong where it is nearly silent."""
    sizes = reciprocal(scales)
    sizes *= reciprocal(sizes[:, shared].sum(axis=1, keepdims=True))  # unshared features take a part of the totals
    return sizes * reciprocal(sizes.max(axis=0))
