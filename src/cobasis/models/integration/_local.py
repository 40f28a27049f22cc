"""Removing the batch offsets that remain within small, soft clusters."""

import numpy as np

from ..._matrix import Batches, Chunk, Matrix
from ..._solve.counts import reciprocal
from ..._solve.neighbors import squared_distances
from ..._util.job import report

_ROUNDS = 15
_MOST_CLUSTERS = 100
_CELLS_PER_CLUSTER = 20
#: Clusters are placed on a sample of this many cells, in this many steps.
_SAMPLE, _PLACING_STEPS = 4000, 3
#: The width of a cluster's soft edge, as a share of the mean squared distance to the nearest centre.
_SOFTNESS = 0.2
#: A batch with this share of its expected cells in a cluster is corrected there by about half.
_HALF_PRESENCE = 0.3


def evidence(observed: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Give the James-Stein weight of an effect: the share of its squared size that is not noise."""
    return np.maximum(observed - noise, 0) / np.maximum(observed, np.finfo(float).tiny)


def align_locally(embedding: np.ndarray, batches: Batches, rng: np.random.Generator) -> np.ndarray:
    """Cluster the cells afresh in each round, and remove the batch offsets that the clusters support."""
    cells = Matrix.of(embedding, batches).persist()
    n_clusters = int(np.clip(len(embedding) // _CELLS_PER_CLUSTER, 1, _MOST_CLUSTERS))
    for round_ in range(_ROUNDS):
        report(f"aligning, round {round_ + 1} of {_ROUNDS}")
        cells = _corrected(cells, *_place_clusters(cells.take(batches.sample(_SAMPLE, rng)).to_dense(), n_clusters))
    return cells.to_dense()


def _corrected(cells: Matrix, centres: np.ndarray, width: float) -> Matrix:
    weights = cells.map(lambda chunk: _memberships(chunk.values, centres, width), n_columns=len(centres)).persist()
    sizes, weight_squares, sums, squares = cells.sum_by_batch(_cluster_moments, weights)
    offsets = _supported_offsets(sizes, weight_squares, sums, squares, cells.batches.sizes).astype(np.float32)
    return cells.map(lambda chunk, weights: chunk.values - weights @ offsets[chunk.batch], weights).persist()


def _place_clusters(sample: np.ndarray, n_clusters: int) -> tuple[np.ndarray, float]:
    """Run a few steps of soft k-means from the first cells of a shuffled sample.

    Hard assignments would let a rounding error change the clusters, and so every later round.
    """
    centres = sample[:n_clusters]
    for _ in range(_PLACING_STEPS):
        width = _SOFTNESS * float(squared_distances(centres, sample).min(axis=0).mean())
        weights = _memberships(sample, centres, width / 4)
        centres = weights.T @ sample * reciprocal(weights.sum(axis=0))[:, None]
    return centres, width


def _memberships(cells: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    weights = squared_distances(centres, cells)
    weights -= weights.min(axis=0)
    weights *= -1 / max(width, 1e-7)
    np.exp(np.maximum(weights, -30, out=weights), out=weights)  # the floor avoids slow subnormal numbers
    weights /= weights.sum(axis=0)
    return weights.T


def _cluster_moments(chunk: Chunk, weights: np.ndarray) -> tuple:
    cells = chunk.values
    moments = (
        weights.T @ np.column_stack([np.ones(len(cells), cells.dtype), np.einsum("ij,ij->i", cells, cells), cells])
    ).astype(np.float64)
    return (
        moments[:, 0],
        np.einsum("ij,ij->j", weights, weights).astype(np.float64),
        moments[:, 2:],
        moments[:, 1],
    )


def _supported_offsets(
    sizes: np.ndarray,
    weight_squares: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    batch_sizes: np.ndarray,
) -> np.ndarray:
    """Shrink each batch's offset from each cluster's mean. Arguments are batches by clusters."""
    totals = sizes.sum(axis=0)
    means = sums / sizes[..., None]
    offsets = means - sums.sum(axis=0) / totals[:, None]

    # An offset no larger than sampling would give is no batch effect.
    variance = np.maximum(squares - sizes * np.square(means).sum(axis=2), 0).sum(axis=0) / totals
    noise = variance * (weight_squares / sizes**2 * (1 - 2 * sizes / totals) + weight_squares.sum(axis=0) / totals**2)
    support = evidence(np.square(offsets).sum(axis=2), noise) * sizes / (sizes + 1)

    # Where a batch, or the rest, is nearly absent, the few cells present are likely another type.
    share, expected = sizes / totals, (batch_sizes / batch_sizes.sum())[:, None]
    presence = np.minimum(share / expected, (1 - share) / (1 - expected)) ** 2
    support *= (1 + _HALF_PRESENCE**2) * presence / (presence + _HALF_PRESENCE**2)
    return offsets * support[..., None]
