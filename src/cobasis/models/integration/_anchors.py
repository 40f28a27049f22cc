"""Mutual nearest neighbours between batches, and the shift and scale that bring them together."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..._matrix import Batches
from ..._solve.neighbors import mutual, nearest_among
from ..._util.job import parallel_map, report

_N_NEIGHBORS = 15
#: Cells drawn from each batch: fewer when there are many batches, so that they cost about the same in all.
_SAMPLE_RANGE, _SAMPLE_TOTAL = (250, 1000), 8000
#: Variances are compared as if each side had this many more cells with their common variance.
_PRIOR_CELLS = 10
#: A cell's noise is its squared distance to this neighbour in its own batch.
_NOISE_NEIGHBOR = 5
#: A pair is trusted by half at this multiple of the lower quartile of distances, and hardly at all beyond.
_REACH, _SHARPNESS = 1.5, 8


def evidence(observed: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Give the James-Stein weight of an effect: the share of its squared size that is not noise."""
    return np.maximum(observed - noise, 0) / np.maximum(observed, np.finfo(float).tiny)


class Pairs(NamedTuple):
    """Anchors of one batch in the rest, as positions in a `Sample`."""

    own: np.ndarray
    other: np.ndarray
    #: Their weights, which add up to one.
    trust: np.ndarray
    #: How many distinct cells they rest on, which sets their noise.
    n_cells: int
    #: The share of the way that this batch should go, since the others come towards it.
    share: float


class Sample(NamedTuple):
    """Some rows of every batch, shuffled."""

    rows: np.ndarray
    owner: np.ndarray
    n_batches: int
    size: int

    @classmethod
    def of(cls, batches: Batches, rng: np.random.Generator) -> Self:
        """Draw the same number from each batch, where it has that many."""
        size = int(np.clip(_SAMPLE_TOTAL // len(batches), *_SAMPLE_RANGE))
        rows = rng.permutation(np.concatenate([rng.permutation(own)[:size] for own in batches.rows]))
        return cls(rows, batches.codes[rows], len(batches), size)

    def noise(self, cells: np.ndarray) -> np.ndarray:
        """Measure how far each of the sample's `cells` lies from its like."""

        def measure(batch: int) -> np.ndarray:
            own = cells[self.owner == batch]
            return np.square(own - own[nearest_among(own, own, min(_NOISE_NEIGHBOR + 1, len(own)))[:, -1]]).sum(axis=1)

        noise = np.empty(len(cells))
        noise[np.argsort(self.owner, kind="stable")] = np.concatenate(
            list(parallel_map(measure, range(self.n_batches)))
        )
        return np.where(noise > 0, noise, noise.max() or 1)

    def pairs(self, cells: np.ndarray, noise: np.ndarray, batch: int) -> Pairs:
        """Find a batch's anchors among the sample's `cells`."""
        own, others = np.flatnonzero(self.owner == batch), np.flatnonzero(self.owner != batch)[: 2 * self.size]
        rows, columns = mutual(cells[own], cells[others], _N_NEIGHBORS)
        rows, columns = own[rows], others[columns]
        # Types that only one side has find partners too, but farther than their noise explains.
        reach = np.square(cells[rows] - cells[columns]).sum(axis=1) / np.minimum(noise[rows], noise[columns])
        trust = 1 / (1 + np.minimum(reach / max(_REACH * np.quantile(reach, 0.25), 1e-6), 100) ** _SHARPNESS)
        n_cells = min(len(np.unique(rows)), len(np.unique(columns)))
        return Pairs(rows, columns, trust / trust.sum(), n_cells, 1 - len(own) / len(cells))


def anchor(
    cells: np.ndarray, noise: np.ndarray, sample: Sample, n_rounds: int, scaled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Find the scale along each axis, and then the shift, that match each batch to its anchors.

    Matching batch means instead would push shared cell types apart wherever batches differ in
    composition. Mutual neighbours come mostly from the types that are shared.
    """
    scale = np.ones((sample.n_batches, cells.shape[1]), cells.dtype)
    shift = np.zeros_like(scale)
    for round_ in range(n_rounds):
        report("anchoring batches")
        moved = cells * scale[sample.owner] + shift[sample.owner]
        centre = moved.mean(axis=0)
        # Before the first shift, the pairs join the batches' edges, whose spread says nothing.
        step = partial(_step, moved - centre, noise, sample, scaled and round_ > 0)
        for batch, (factor, offset) in enumerate(parallel_map(step, range(sample.n_batches))):
            scale[batch] *= factor
            shift[batch] = (shift[batch] - centre) * factor + offset + centre
    return scale, shift


def _step(
    cells: np.ndarray, noise: np.ndarray, sample: Sample, scaled: bool, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the factor and offset that take one batch its share of the way to the others."""
    pairs = sample.pairs(cells, noise, batch)
    own, others, weights = cells[pairs.own].astype(np.float64), cells[pairs.other].astype(np.float64), pairs.trust
    own_mean, others_mean = weights @ own, weights @ others
    gap = others_mean - own_mean
    gap *= evidence(gap @ gap, weights @ np.square(others - own).sum(axis=1) / pairs.n_cells)

    factor = np.ones(cells.shape[1])
    if scaled:
        variances = np.array([weights @ np.square(others - others_mean), weights @ np.square(own - own_mean)])
        variances += variances.mean(axis=0) * _PRIOR_CELLS / pairs.n_cells + np.finfo(float).tiny
        log_ratio = np.log(variances[0] / variances[1])
        factor = np.exp(pairs.share * log_ratio / 2 * evidence(np.square(log_ratio).mean(), 4 / pairs.n_cells))
    return factor, own_mean * (1 - factor) + pairs.share * gap
