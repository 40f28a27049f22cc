"""LIGER's centroid alignment."""

import numpy as np

from ..._matrix import Batches
from ..._solve.counts import reciprocal


def nonnegative_parts(embedding: np.ndarray) -> np.ndarray:
    """Split each axis of a signed embedding into its positive and its negative part."""
    return embedding if embedding.min() >= 0 else np.maximum(np.hstack([embedding, -embedding]), 0)


def align_centroids(embedding: np.ndarray, batches: Batches, lam: float) -> np.ndarray:
    """Standardise, then remove each batch's ridge-penalised offset within each factor."""
    weights = nonnegative_parts(embedding)
    weights = weights * reciprocal(weights.sum(axis=1, keepdims=True))
    out = (embedding - embedding.mean(axis=0)) / embedding.std(axis=0, ddof=1)
    sizes = np.array([weights[rows].sum(axis=0) for rows in batches.rows])[..., None]
    sums = np.array([weights[rows].T @ out[rows] for rows in batches.rows])
    # The weighted ridge regression on an intercept and batch indicators, solved in closed form.
    centres = (sums / (sizes + lam)).sum(axis=0) * reciprocal((sizes / (sizes + lam)).sum(axis=0))
    for rows, offsets in zip(batches.rows, (sums - sizes * centres) / (sizes + lam), strict=True):
        out[rows] -= weights[rows] @ offsets
    return out
