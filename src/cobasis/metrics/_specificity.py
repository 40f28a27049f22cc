"""How much larger each iNMF factor is in one batch than in the others."""

import numpy as np
import pandas as pd

from .._container import Container, restore
from .._util.messages import UnknownName
from ..models import INMF


def dataset_specificity(data: Container, key: str = "inmf", *, reference: object = None) -> pd.DataFrame:
    """Score how specific each iNMF factor's loadings are to each batch, as LIGER does.

    The score is ``100 * (1 - a / b)``, where b is the length of the factor's W + V in the batch, over the
    shared features, and a is its mean length in the other batches. It is 0 for a factor that is as large in
    all, rises towards 100 as it is larger in this batch, and is NaN where b is zero.

    Parameters
    ----------
    data
        The container that holds the result.
    key
        The result's key in `uns`.
    reference
        Compare every batch with this one instead.

    Returns
    -------
    Components by batches.
    """
    fit = restore(data, key)
    if not isinstance(fit, INMF):
        raise ValueError(f"uns[{key!r}] is a {fit.spec.name} result, without loadings for each batch. Use one of inmf.")
    if len(fit.batches_) < 2:
        raise ValueError(f"uns[{key!r}] was fitted to one batch, and specificity compares at least two.")
    if reference is not None and str(reference) not in fit.batches_:
        raise UnknownName(reference, "the batches", fit.batches_)
    totals = fit.loadings_[fit.features_].astype(float) + fit.batch_loadings_
    lengths = pd.DataFrame(
        np.linalg.norm(totals if fit.shared_ is None else totals[:, fit.shared_], axis=1),
        pd.Index(fit.batches_, name="batch"),
        pd.RangeIndex(fit.n_comps, name="component"),
    )
    others = (lengths.sum() - lengths) / (len(lengths) - 1) if reference is None else lengths.loc[str(reference)]
    return (100 * (1 - others / lengths.where(lengths > 0))).T
