"""Nearest neighbours in an embedding."""

import numpy as np
from scipy.spatial import KDTree

from .._util.job import parallel_map


def nearest(points: np.ndarray, n_neighbors: int) -> np.ndarray:
    """Find each point's nearest points exactly, itself included."""
    tree, k = KDTree(points, leafsize=32), min(n_neighbors, len(points))
    blocks = np.array_split(points, -(-len(points) // 512))
    return np.vstack(list(parallel_map(lambda block: tree.query(block, k)[1].reshape(len(block), k), blocks)))


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute all squared distances between rows. Centre both first, or digits are lost."""
    # With the norms as two more columns it is one matrix product, and no pass over the result.
    left = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a), a.dtype)])
    right = np.column_stack([b, np.ones(len(b), b.dtype), np.einsum("ij,ij->i", b, b)])
    return left @ right.T


def mutual(distances: np.ndarray, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the rows and columns of a distance matrix that are among each other's nearest."""

    def radius(distances: np.ndarray) -> np.ndarray:
        kth = min(n_neighbors, distances.shape[1]) - 1
        copy = distances.copy()
        copy.partition(kth, axis=1)
        return copy[:, kth]

    rows, columns = np.divmod(np.flatnonzero(distances <= radius(distances)[:, None]), distances.shape[1])
    kept = distances[rows, columns] <= radius(distances.T)[columns]
    return rows[kept], columns[kept]
