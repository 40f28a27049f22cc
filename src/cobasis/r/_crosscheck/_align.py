"""Judging an alignment by rliger's of the same embedding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._matrix import Batches
from ..._solve.neighbors import CANDIDATES
from .._session import call, require
from ._stored import Stored
from ._table import TOLERANCE, Peer, agreement, judged, report


def check_align(stored: Stored) -> pd.DataFrame:
    """Compare every column of the aligned embedding, and the clusters if there are any."""
    model, batches = stored.model, stored.input.matrix.batches
    embedding, varying = stored.input.matrix.astype(float).to_dense(), stored.input.selected()
    stored.refuse("rliger", _obstacles(model, embedding[:, varying], batches))
    require("rliger")
    by_batch = [embedding[rows][:, varying] for rows in batches.rows]
    found = call("crosscheck_align", by_batch, *_call(model, batches))
    _, seconds = stored.refit()

    # Constant columns take no part. They stay as they are, or are centred.
    order, theirs = np.concatenate(batches.rows), embedding * (model.method == "quantile")
    theirs[np.ix_(order, varying)] = found["scores"]
    measures: dict[str, Any] = agreement("score", stored.written("scores", theirs.shape), theirs)
    failures = {"scores": measures["score_error"] > TOLERANCE}
    if model.method == "quantile":
        measures["class_agreement"] = np.mean(stored.written("clusters", order.shape)[order] == found["clusters"])
        failures["clusters"] = measures["class_agreement"] < 1
    return report(judged(measures, failures), seconds, Peer(*found["peer"]))


def _call(model: Any, batches: Batches) -> tuple[str, dict[str, Any]]:
    if model.method == "centroid":
        return "centroidAlign", {"lambda": model.lam}
    reference = batches.sizes.argmax() if model.reference is None else list(batches.labels).index(model.reference)
    return "quantileNorm", {
        "reference": int(reference) + 1,
        "quantiles": model.n_quantiles,
        "minCells": model.min_cells,
        "center": model.center,
        "nNeighbors": model.n_neighbors,
        "refineKNN": model.n_neighbors > 1,
        # As in cobasis: exact neighbours, and every cell.
        "eps": 0.0,
        "maxSample": len(batches.codes),
    }


def _obstacles(model: Any, embedding: np.ndarray, batches: Batches) -> Iterator[str]:
    if model.method == "anchored":
        yield "it has no method='anchored'. 'quantile' and 'centroid' can be checked"
    if embedding.min() < 0:
        yield "it does not align a signed embedding. One that is not negative, such as iNMF's, can be checked"
    if model.method == "quantile" and model.n_neighbors > 1:
        if batches.sizes.min() < model.n_neighbors:
            yield "a batch has fewer cells than n_neighbors. A lower n_neighbors can be checked"
        if batches.sizes.max() > CANDIDATES:
            yield f"neighbours in a batch of over {CANDIDATES:,} cells are approximate. n_neighbors=1 can be checked"
