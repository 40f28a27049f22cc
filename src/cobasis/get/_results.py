"""Reading stored results back."""

import numpy as np
import pandas as pd

from .._container import Container, restore
from .._model import Method
from .._util.messages import UnknownName


def model(data: Container, key: str) -> Method:
    """Rebuild the fitted estimator that a `tl` function stored.

    Parameters
    ----------
    data
        The container that holds the result. It may have been saved, read and subset since.
    key
        The result's key in `uns`: the method's name, or the `key_added`.

    Returns
    -------
    The estimator. Its results per sample are those that `data` holds now.
    """
    return restore(data, key)


def loadings(data: Container, key: str, *, batch: object = None) -> pd.DataFrame:
    """Tabulate a stored result's loadings: the features that it used, by components.

    Parameters
    ----------
    data
        The container that holds the result.
    key
        The result's key in `uns`.
    batch
        Give this batch's own loadings (iNMF's V) instead of the shared ones.
    """
    fit = restore(data, key)
    results = vars(fit)
    wanted = "loadings_" if batch is None else "batch_loadings_"
    if wanted not in results:
        raise ValueError(f"{fit.spec.name} has no {wanted.replace('_', ' ').strip()}.")
    features = results["features_"]
    if batch is None:
        values = results[wanted][features]
    elif str(batch) in fit.batches_:
        values = results[wanted][list(fit.batches_).index(str(batch))]
    else:
        raise UnknownName(batch, "the batches", fit.batches_)
    index = pd.Index(np.take(results["feature_names_in_"], features), name="feature")
    return pd.DataFrame(values, index, pd.RangeIndex(values.shape[1], name="component"))
