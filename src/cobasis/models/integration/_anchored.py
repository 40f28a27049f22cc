"""The alignment of `integrate`: whole batches first, then small clusters."""

import numpy as np

from ..._matrix import Batches
from ..._util.messages import UnknownName
from ._anchors import Sample, anchor
from ._local import align_locally

_ANCHOR_ROUNDS, _LOCAL_ROUNDS = 5, 15


def align_anchored(
    embedding: np.ndarray,
    batches: Batches,
    rng: np.random.Generator,
    reference: str | None = None,
    local_rounds: int = _LOCAL_ROUNDS,
) -> np.ndarray:
    """Align an embedding in its own units, by each covariate in turn. The cells of `reference` stay in place."""
    held, covariates = rows_of(reference, batches), [c for c in batches.covariates() if len(c) > 1]
    if not covariates:
        return embedding
    # Distances are taken in single precision, which needs values near zero and of moderate size.
    origin = embedding.mean(axis=0, dtype=np.float64).astype(embedding.dtype)
    cells = embedding - origin
    unit = max(cells.max(), -cells.min()) or 1
    cells /= unit
    cells = cells.astype(np.float32, copy=False)
    for covariate in covariates:
        cells = _align_by(cells, covariate, held, rng, local_rounds)
    cells = cells.astype(embedding.dtype, copy=False)
    cells *= unit
    cells += origin
    cells[held] = embedding[held]
    return cells


def rows_of(reference: str | None, batches: Batches) -> np.ndarray:
    """Mark the cells of a batch, or of a level of any covariate."""
    if reference is None:
        return np.zeros(len(batches.codes), bool)
    found = [c.codes == list(c.labels).index(reference) for c in batches.covariates() if reference in c.labels]
    if not found:
        raise UnknownName(reference, "the batches", (label for c in batches.covariates() for label in c.labels))
    if len(found) > 1:
        raise ValueError(f"reference={reference!r} is a label in several columns of batch_key. Rename one of them.")
    return found[0]


def _align_by(
    cells: np.ndarray, batches: Batches, held: np.ndarray, rng: np.random.Generator, local_rounds: int
) -> np.ndarray:
    fixed = None
    if held.any():  # they are one batch, whatever else divides them
        present, codes = np.unique(np.where(held, -1, batches.codes), return_inverse=True)
        batches, fixed = Batches(present, codes), 0
        if len(batches) == 1:
            return cells
    sample = Sample.of(batches, rng)
    scale, shift = anchor(cells[sample.rows], sample.noise(cells[sample.rows]), sample, _ANCHOR_ROUNDS, scaled=True)
    if fixed is not None:
        scale, shift = scale / scale[fixed], (shift - shift[fixed]) / scale[fixed]
    for rows, factor, offset in zip(batches.rows, scale, shift, strict=True):
        cells[rows] = cells[rows] * factor + offset
    return align_locally(cells, batches, rng, fixed, local_rounds)
