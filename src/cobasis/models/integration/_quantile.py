"""LIGER's quantile normalisation."""

import numpy as np
from numba import njit

from ..._matrix import Batches
from ..._solve.counts import reciprocal
from ..._solve.neighbors import nearest
from ..._util.job import parallel_map, report
from ._centroid import nonnegative_parts


def factor_clusters(embedding: np.ndarray, batches: Batches, n_neighbors: int, center: bool) -> np.ndarray:
    """Label each cell by its largest factor, from 1, then by a vote of its neighbours in its batch."""
    parts = nonnegative_parts(embedding)
    clusters = np.empty(len(embedding), np.int32)
    for label, rows in zip(batches.labels, batches.rows, strict=True):
        report(f"clustering {label}")
        factors = parts[rows] - center * parts[rows].mean(axis=0)
        factors *= reciprocal(np.linalg.norm(factors, axis=0))
        clusters[rows] = np.where(factors.max(axis=1) > 0, factors.argmax(axis=1) + 1, -1)
        if n_neighbors > 1:
            clusters[rows] = voted(clusters[rows], nearest(embedding[rows], n_neighbors))
    return clusters


def voted(labels: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Give each cell in turn its neighbours' commonest label; later cells see earlier changes."""
    # LIGER breaks ties by the labels' order as text.
    names, codes = np.unique(labels.astype(str), return_inverse=True)
    _vote(codes, neighbors, np.zeros(len(names), np.intp))
    return names.astype(labels.dtype)[codes]


@njit(nogil=True, cache=True)
def _vote(codes: np.ndarray, neighbors: np.ndarray, votes: np.ndarray) -> None:
    for i in range(len(codes)):
        for j in neighbors[i]:
            votes[codes[j]] += 1
        most = 0
        for code in range(len(votes)):
            if votes[code] > most:
                codes[i], most = code, votes[code]
            votes[code] = 0


def align_quantiles(
    embedding: np.ndarray,
    clusters: np.ndarray,
    batches: Batches,
    reference: int,
    n_quantiles: int,
    min_cells: int,
) -> np.ndarray:
    """Within each cluster, map every batch's quantiles of every factor onto the reference's."""
    report("matching quantiles")
    levels = np.linspace(0, 1, n_quantiles + 1)
    out = embedding.copy()

    def align(cluster: int) -> None:
        groups = [rows[clusters[rows] == cluster] for rows in batches.rows]
        if len(groups[reference]) < min_cells:
            return
        targets = _quantiles(embedding[groups[reference]], levels)
        for rows in groups:
            if len(rows) >= min_cells:
                sources = _quantiles(embedding[rows], levels)
                out[rows] = np.column_stack(list(map(_mapped, embedding[rows].T, sources, targets)))

    list(parallel_map(align, np.unique(clusters[clusters > 0])))
    return out


def _quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give each column's quantiles. Ranks count from 1, as in R, since their rounding decides which are tied."""
    ranks, wanted = np.arange(1, len(values) + 1), 1 + (len(values) - 1) * levels
    return np.array([np.interp(wanted, ranks, column) for column in np.sort(values.T)])


def _mapped(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    if source[0] == source[-1] or target[0] == target[-1]:
        return np.zeros_like(values)
    knots, which, repeats = np.unique(source, return_inverse=True, return_counts=True)
    return np.interp(values, knots, np.bincount(which, target) / repeats)
