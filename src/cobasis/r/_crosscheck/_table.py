"""Measuring agreement component by component, and the table that reports it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._model.readout import correlations
from ..._solve.counts import reciprocal

#: How far apart two results in double precision may be, as a share of the largest entry.
TOLERANCE = 1e-6

_MEASURES = [
    *("score_correlation", "score_error", "loading_correlation", "loading_error", "selected_overlap"),
    *("objective", "peer_objective", "prediction_error", "class_agreement"),
]


class Peer(NamedTuple):
    """What ran, and for how long."""

    name: str
    version: str
    seconds: float


def errors(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Give each column's largest difference, as a share of its largest entry. NaN counts as infinitely far."""
    with np.errstate(invalid="ignore"):
        shares = np.abs(ours - theirs).max(axis=0) * reciprocal(np.maximum(np.abs(ours), np.abs(theirs)).max(axis=0))
    return np.where(np.isnan(shares), np.inf, shares)


def agreement(what: str, ours: np.ndarray, theirs: np.ndarray, used: Any = slice(None)) -> dict[str, np.ndarray]:
    """Measure scores or loadings. Rows that were not `used` should be zero, which is no sign of correlation."""
    with np.errstate(invalid="ignore"):
        return {f"{what}_correlation": correlations(ours[used], theirs[used]), f"{what}_error": errors(ours, theirs)}


def overlap(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Give the Jaccard index of two masks of features, column by column."""
    return (ours & theirs).sum(axis=0) / np.maximum((ours | theirs).sum(axis=0), 1)


def judged(measures: Mapping[str, Any], failures: Mapping[str, Any]) -> pd.DataFrame:
    """Make a row for each component. `failures` says for each check which components failed it."""
    rows = pd.DataFrame(measures).reindex(columns=_MEASURES).astype(float)
    failed = pd.DataFrame(failures, rows.index)
    rows.insert(0, "reason", [", ".join(failed.columns[row]) for row in failed.to_numpy(bool)])
    rows.insert(0, "verdict", np.where(failed.any(axis=1), "differs", "agrees"))
    return rows.reset_index(names="component")


def report(rows: pd.DataFrame, seconds: float, peer: Peer) -> pd.DataFrame:
    """Finish the table."""
    table = rows.assign(seconds=seconds, peer_seconds=peer.seconds, peer=peer.name, peer_version=peer.version)
    table.insert(table.columns.get_loc("verdict"), "passed", table["verdict"].isin(["agrees", "other optimum"]))
    return table
