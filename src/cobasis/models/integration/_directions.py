"""Choosing components that carry biology rather than batch.

A batch effect differs between cell types, but mostly within a few directions. Those are learned from the
main populations that batches share, and then damped for all cells, rare and private types included.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._matrix import Batches
from ..._solve.clusters import Clusters
from ..._solve.counts import reciprocal
from ..._util.job import parallel_map, report
from ._anchors import Sample, anchor, evidence

#: Scores are multiplied by their standard deviation to this power, so that minor axes are heard.
_FLATTENING = -0.35
#: Cells are compared on this many axes, and the variance along the next is the unit of noise.
_NOISE_AXIS = 30
_SHIFT_ROUNDS, _OFFSET_ROUNDS = 3, 5
#: So few, that a pair of small types, each of one batch, cannot pass for a batch effect.
_N_CLUSTERS = 3
#: A cluster's offset is believed by half when it rests on this many cells.
_PRIOR_CELLS = 20
#: A direction whose batch variance is b noise units is divided by the root of 1 + `_DAMPING` b, unless b is
#: well under `_LEAST_EFFECT`.
_DAMPING, _LEAST_EFFECT = 3, 0.3
#: Among this many populations, two are kept apart if their squared distance exceeds this many noise units
#: and damping would leave less than this share of it.
_N_POPULATIONS, _DISTINCT, _LEAST_LEFT = 12, 20, 0.45


class Components(NamedTuple):
    """Axes by components: the components themselves, and what turns scores on the axes into their scores."""

    rotation: np.ndarray
    projection: np.ndarray
    variance: np.ndarray


def flattening(variance: np.ndarray) -> np.ndarray:
    """Give the factor for each component's scores."""
    return (variance / variance[0]) ** (_FLATTENING / 2)


def choose_components(
    scores: np.ndarray, variance: np.ndarray, batches: Batches, rng: np.random.Generator
) -> Components:
    """Damp the directions of the batch effect, and find the principal components of what is left.

    `scores` are on the principal axes within batches, whose `variance` is given.
    """
    noise, damper = np.sqrt(variance[min(_NOISE_AXIS, len(variance) - 1)]), np.eye(len(variance))
    for covariate in batches.covariates():
        if len(covariate) > 1:
            sample = Sample.of(covariate, rng)
            cells = scores[sample.rows] @ damper / noise
            moved = _moved_together(cells, flattening(variance), sample)
            damper = damper @ _sparing(_damper(moved - cells), moved)
    remaining, rotation = np.linalg.eigh(damper.T * variance @ damper)
    remaining, rotation = remaining[::-1], rotation[:, ::-1]
    return Components(rotation, damper @ rotation * flattening(remaining), remaining)


def _damper(moves: np.ndarray) -> np.ndarray:
    sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(moves, rowvar=False, bias=True)))
    return directions * (1 + _DAMPING * sizes.clip(0) ** 3 / (sizes**2 + _LEAST_EFFECT**2)) ** -0.5 @ directions.T


def _sparing(damper: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Restore the directions between populations that damping would merge.

    Ambient RNA, for one, shifts a batch along the markers of its commonest type.
    """
    centred = (cells - cells.mean(axis=0)).astype(np.float32)
    centres = Clusters.of(centred, _N_POPULATIONS).centres
    first, second = np.triu_indices(len(centres), 1)
    gaps = (centres[first] - centres[second]).astype(np.float64)
    before, after = np.square(gaps).sum(axis=1), np.square(gaps @ damper).sum(axis=1)
    at_risk = before**6 / (before**6 + _DISTINCT**6) / (1 + (after * reciprocal(before) / _LEAST_LEFT) ** 12)
    spared = gaps.T * (at_risk**2 * reciprocal(before)) @ gaps
    share = np.linalg.solve(spared + 0.1 * np.eye(len(spared)), spared)
    return damper + share @ (np.eye(len(share)) - damper)


def _moved_together(scores: np.ndarray, weights: np.ndarray, sample: Sample) -> np.ndarray:
    """Move the sample's batches by a shift, and then by an offset for each of a few large clusters."""
    weights = weights[:_NOISE_AXIS]

    def measured(cells: np.ndarray) -> np.ndarray:
        return ((cells - cells.mean(axis=0))[:, : len(weights)] * weights).astype(np.float32)

    noise, moved = sample.noise(measured(scores)), scores.copy()
    _, shift = anchor(measured(scores), noise, sample, _SHIFT_ROUNDS, scaled=False)
    moved[:, : len(weights)] += shift[sample.owner] / weights
    for round_ in range(_OFFSET_ROUNDS):
        report("finding the batch effect's directions")
        cells = measured(moved)
        members = Clusters.of(np.roll(cells, -round_ * _N_CLUSTERS, axis=0), _N_CLUSTERS).memberships(cells)
        step = partial(_offsets, cells, noise, moved.copy(), members, sample)
        for batch, offsets in enumerate(parallel_map(step, range(sample.n_batches))):
            moved[sample.owner == batch] += members[sample.owner == batch] @ offsets
    return moved


def _offsets(
    cells: np.ndarray, noise: np.ndarray, scores: np.ndarray, members: np.ndarray, sample: Sample, batch: int
) -> np.ndarray:
    """Find the step that takes one batch its share of the way to its anchors, in each cluster."""
    pairs = sample.pairs(cells, noise, batch)
    gaps = scores[pairs.other] - scores[pairs.own]
    lengths, common = np.square(gaps).sum(axis=1), pairs.trust @ gaps
    common *= evidence(common @ common, pairs.trust @ lengths / pairs.n_cells)

    trust = members[pairs.own] * pairs.trust[:, None] * pairs.n_cells
    sizes = trust.sum(axis=0) + 1e-9
    own = trust.T @ (gaps - common) / sizes[:, None]
    support = evidence(np.square(own).sum(axis=1), lengths @ trust / sizes**2) * sizes / (sizes + _PRIOR_CELLS)
    return pairs.share * (common + own * support[:, None])
