"""Scores of held-out predictions, for every candidate at once. Higher is better."""

from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from .._model import Views
from .._model.readout import Prediction, correlations
from .._solve.counts import reciprocal


def metric_names(views: Views) -> list[str]:
    """List the scores that suit a response, the default first."""
    if views.response is None:
        return ["correlation"]
    return ["q2"] if views.codes is None else ["balanced_accuracy", "accuracy", "auc"]


def scores(views: Views, rows: np.ndarray, prediction: Prediction) -> dict[str, np.ndarray]:
    """Score the pooled predictions for some rows, so that small folds need not hold every class."""
    values, codes = prediction
    if views.response is None:
        pairs = combinations(np.moveaxis(values, -1, 0), 2)
        return {"correlation": np.mean([correlations(a, b).mean(axis=-1) for a, b in pairs], axis=0)}
    if views.codes is None or codes is None:
        block = views.blocks[views.response]
        columns = np.arange(values.shape[-1]) if block.mask is None else np.flatnonzero(block.mask)
        truth = block.matrix.columns(columns).to_dense()[rows].astype(float)
        total = np.nansum(np.square(truth - np.nanmean(truth, axis=0)), axis=0)
        varying = np.nanmax(truth, axis=0) > np.nanmin(truth, axis=0)
        residual = np.nansum(np.square(values[..., columns] - truth), axis=1)
        return {"q2": 1 - (residual * reciprocal(total))[:, varying].mean(axis=1)}

    truth = views.codes[rows]
    present, sizes = np.unique(truth, return_counts=True)
    members = truth[:, None] == present
    rank_sums = (rankdata(values[..., present], axis=1) * members).sum(axis=1)
    auc = (rank_sums - sizes * (sizes + 1) / 2) / np.maximum(sizes * (len(truth) - sizes), 1)
    correct = (codes == truth).astype(float)
    return {
        "balanced_accuracy": (correct @ members / sizes).mean(axis=1),
        "accuracy": correct.mean(axis=1),
        "auc": auc.mean(axis=1),
    }


def pooled(predictions: list[Prediction]) -> Prediction:
    """Join the folds' predictions."""
    values, codes = zip(*predictions, strict=True)
    return Prediction(np.concatenate(values, axis=1), None if codes[0] is None else np.concatenate(codes, axis=1))
