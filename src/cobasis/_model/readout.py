"""From a block's scores to predictions.

Arrays have a leading axis of candidates, so that tuning judges a whole grid at once. Scores are
candidates by samples by components.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from .._solve.counts import reciprocal
from .problem import Problem

Distance = Literal["max", "centroid", "mahalanobis"]
Combination = Literal["weighted_vote", "majority_vote", "average"]


class Prediction(NamedTuple):
    """Predicted responses, or for classes their probabilities and the index of each sample's class."""

    values: np.ndarray
    codes: np.ndarray | None = None


class Readout(NamedTuple):
    """What one block's training scores say about the response.

    `slopes` regress the standardised response on them, and `weight` is the block's say in a vote.
    With classes there are `centroids`, and the `precision` pooled within classes.
    """

    slopes: np.ndarray
    weight: np.ndarray
    centroids: np.ndarray | None = None
    precision: np.ndarray | None = None

    @classmethod
    def of(
        cls, scores: np.ndarray, response_scores: np.ndarray | None, problem: Problem, singly: bool = False
    ) -> "Readout":
        """Summarise a block's scores on the training samples. With `singly`, each is regressed on alone."""
        (m, n, k), views = scores.shape, problem.views
        gram = scores.mT @ scores
        cross = np.zeros((m * k, views.blocks[problem.names[-1]].matrix.n_columns))
        cross[:, problem.features[-1]] = problem.tables[-1].tdot(scores.transpose(1, 0, 2).reshape(n, m * k)).T
        weight = np.ones(m) if response_scores is None else np.abs(correlations(scores, response_scores)).mean(axis=-1)
        slopes = np.linalg.solve(gram * np.eye(k) if singly else gram, cross.reshape(m, k, -1))
        if views.codes is None or views.classes is None:
            return cls(slopes, weight)

        members = views.codes == np.arange(len(views.classes))[:, None]
        sizes = members.sum(axis=1)[:, None]
        centroids = members.astype(float) @ scores / np.maximum(sizes, 1)
        # The small share of the total keeps a perfect separation invertible.
        within = ((1 + 1e-10) * gram - centroids.mT @ (centroids * sizes)) / max(n - np.count_nonzero(sizes), 1)
        return cls(slopes, weight, np.where(sizes > 0, centroids, np.nan), np.linalg.inv(within))

    def closeness(self, scores: np.ndarray, distance: Distance) -> np.ndarray:
        """Give minus half the squared distance to each centroid, up to a constant for each sample."""
        assert self.centroids is not None and self.precision is not None
        pulls = self.centroids @ self.precision if distance == "mahalanobis" else self.centroids
        closeness = scores @ pulls.mT - (pulls * self.centroids).sum(axis=-1)[:, None] / 2
        return np.where(np.isnan(closeness), -1e300, closeness)  # a class that a training fold lacked


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Correlate two arrays of scores, component by component."""
    a, b = a - a.mean(axis=-2, keepdims=True), b - b.mean(axis=-2, keepdims=True)
    return (a * b).sum(axis=-2) * np.sqrt(reciprocal((a * a).sum(axis=-2) * (b * b).sum(axis=-2)))


def predict(
    readouts: Sequence[Readout],
    scores: Sequence[np.ndarray],
    units: tuple[np.ndarray, np.ndarray],
    distance: Distance | None = None,
    combine: Combination = "average",
) -> Prediction:
    """Combine the blocks' predictions. `units` are the response's mean and standard deviation.

    A block has no say about a sample whose scores are NaN.
    """
    weights = np.array([r.weight[:, None, None] * ~np.isnan(t[..., :1]) for r, t in zip(readouts, scores, strict=True)])
    weights += weights.sum(axis=0) == 0
    weights /= weights.sum(axis=0)
    pairs = [(r, np.where(np.isnan(t), 0, t)) for r, t in zip(readouts, scores, strict=True)]
    values = np.array([t @ r.slopes for r, t in pairs]) * units[1] + units[0]
    if distance is None:
        return Prediction((weights * values).sum(axis=0))

    probabilities = softmax(np.array([r.closeness(t, "mahalanobis") for r, t in pairs]), axis=-1)
    support = values if distance == "max" else np.array([r.closeness(t, distance) for r, t in pairs])
    if combine == "average":
        tally = (weights * support).sum(axis=0)
    else:
        votes = support.argmax(axis=-1)[..., None] == np.arange(support.shape[-1])
        # The weights sum to one, so in a majority vote they only break ties.
        tally = (votes * (weights + (combine == "majority_vote") * (weights > 0))).sum(axis=0)
    return Prediction((weights * probabilities).sum(axis=0), tally.argmax(axis=-1))
