"""The alignment of `integrate`: whole batches first, then small clusters."""

from functools import partial

import numpy as np

from ..._matrix import Batches
from ..._solve.neighbors import mutual
from ..._util.job import parallel_map, report
from ._local import align_locally, evidence

_ROUNDS = 5
_N_NEIGHBORS = 15
#: Cells drawn from each batch: fewer when there are many batches, so that they cost about the same in all.
_SAMPLE_RANGE, _SAMPLE_TOTAL = (250, 1000), 8000
#: Variances are compared as if each side had this many more cells with their common variance.
_PRIOR_CELLS = 10


def align_anchored(embedding: np.ndarray, batches: Batches, rng: np.random.Generator) -> np.ndarray:
    """Align the batches of an embedding, in its own units."""
    if len(batches) == 1:
        return embedding
    # Distances are taken in single precision, which needs values near zero and of moderate size.
    origin = embedding.mean(axis=0, dtype=np.float64).astype(embedding.dtype)
    cells = embedding - origin
    unit = max(cells.max(), -cells.min())
    cells /= unit
    cells = align_locally(_align_globally(cells.astype(np.float32, copy=False), batches, rng), batches, rng)
    return cells * unit + origin


def _align_globally(embedding: np.ndarray, batches: Batches, rng: np.random.Generator) -> np.ndarray:
    """Give each batch the shift and per-axis scale that match its mutual nearest neighbours in the rest.

    Matching batch means instead would push shared cell types apart wherever batches differ in
    composition. Mutual neighbours come mostly from the types that are shared.
    """
    size = int(np.clip(_SAMPLE_TOTAL // len(batches), *_SAMPLE_RANGE))
    samples = [embedding[rng.permutation(rows)[:size]] for rows in batches.rows]
    owner = np.repeat(np.arange(len(batches)), [len(sample) for sample in samples])
    order = rng.permutation(len(owner))
    cells, owner = np.vstack(samples)[order], owner[order]

    scale = np.ones((len(batches), embedding.shape[1]), embedding.dtype)
    shift = np.zeros_like(scale)
    for round_ in range(_ROUNDS):
        report("anchoring batches")
        moved = cells * scale[owner] + shift[owner]
        centre = moved.mean(axis=0)
        # Before the first shift, the pairs join the batches' edges, whose spread says nothing.
        step = partial(_step, moved - centre, owner, 2 * size, round_ > 0)
        for batch, (factor, offset) in enumerate(parallel_map(step, range(len(batches)))):
            scale[batch], shift[batch] = (
                scale[batch] * factor,
                (shift[batch] - centre) * factor + offset + centre,
            )
    return embedding * scale[batches.codes] + shift[batches.codes]


def _step(
    cells: np.ndarray, owner: np.ndarray, n_others: int, scaled: bool, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the factor and offset that take one batch its share of the way to the others."""
    own, others = cells[owner == batch], cells[owner != batch][:n_others]
    share = 1 - len(own) / len(cells)
    rows, columns = mutual(own, others, _N_NEIGHBORS)
    n_cells = min(len(np.unique(rows)), len(np.unique(columns)))
    own, others = own[rows].astype(np.float64), others[columns].astype(np.float64)

    # Types that only one side has find partners too, but distant ones, which get little weight.
    distances = np.square(others - own).sum(axis=1)
    weights = 1 / (1 + np.square(distances / max(np.quantile(distances, 0.25), 1e-12)))
    weights /= weights.sum()
    own_mean, others_mean = weights @ own, weights @ others
    gap = others_mean - own_mean
    gap *= evidence(gap @ gap, weights @ distances / n_cells)

    factor = np.ones(cells.shape[1])
    if scaled:
        variances = np.array([weights @ np.square(others - others_mean), weights @ np.square(own - own_mean)])
        variances += variances.mean(axis=0) * _PRIOR_CELLS / n_cells + np.finfo(float).tiny
        log_ratio = np.log(variances[0] / variances[1])
        factor = np.exp(share * log_ratio / 2 * evidence(np.square(log_ratio).mean(), 4 / n_cells))
    return factor, own_mean * (1 - factor) + share * gap
