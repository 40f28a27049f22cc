"""The default pipeline, from counts to a corrected embedding."""

from functools import partial

import numpy as np

from ..._matrix import Matrix, ops
from ..._model import Block, CountsMethod, Spec, fitted, param
from ..._solve import counts
from ..._solve.svd import leading_axes
from ..._util.job import report
from ._anchored import align_anchored

_CEILING_SDS = 10
#: Scores are multiplied by their standard deviation to this power, so that minor axes are heard.
_FLATTENING = -0.3


class Integrate(CountsMethod):
    """Embed the cells of several batches together, from raw counts or log values.

    Counts are log-normalised and variable genes selected. One set of gene loadings is fitted to the
    variation within batches, so that no component is spent on the differences between them. The
    scores are then aligned as `align` does, which corrects only where batches share cells and the
    offset exceeds noise. Batches with no cell type in common cannot be told from a batch effect.
    """

    spec = Spec("integrate")

    n_comps: int | None = param(
        default=None, ge=1, doc="Number of components. By default 30, or the rank of the data if lower."
    )
    n_genes: int = param(default=2000, ge=1, doc="Number of variable genes to select, unless a mask gives them.")

    scores_: np.ndarray = fitted("The corrected embedding: cells by components.", "obsm")
    loadings_: np.ndarray = fitted("Orthonormal gene loadings, zero for genes that were not used.", "varm")
    variance_: np.ndarray = fitted("Variance within batches along each component, before alignment.")
    ceilings_: np.ndarray = fitted("Where each used gene's log values were capped.")
    scales_: np.ndarray = fitted("What each used gene was then multiplied by.")
    means_: np.ndarray = fitted("Each used gene's mean after that, over all cells.")

    def _fit(self, block: Block, rng: np.random.Generator) -> None:
        self._inspect(block)
        matrix = self._prepared(block)
        batches, n_cells = matrix.batches, matrix.shape[0]

        report("factorizing")
        sums, _ = matrix.moments()
        within = matrix.centred(sums / batches.sizes[:, None])
        singular_values, axes = leading_axes(within, self.n_comps or 30, rng)
        if len(singular_values) < (self.n_comps or 1):
            raise ValueError(
                f"n_comps={self.n_comps or 1} is more than the rank of {block.name} within batches, "
                f"{len(singular_values)}. Lower it, or check that the batches hold different cells."
            )
        self.loadings_ = self._over_all_features(axes.astype(np.float32))
        self.variance_, self.means_ = singular_values**2 / n_cells, sums.sum(axis=0) / n_cells

        weights = axes * (singular_values / singular_values[0]) ** _FLATTENING
        scores = matrix.centred(np.tile(self.means_, (len(batches), 1))).dot(weights).astype(np.float32).to_dense()
        self.scores_ = _softly_normalized(align_anchored(scores, batches, rng))
        self._flag(matrix.empty_rows(), "express none of the selected genes")

    def _prepared(self, block: Block) -> Matrix:
        """Log-normalise, select genes, cap outliers, and divide by the root of the standard deviation."""
        if self.values_ == "as_is":
            self._check_size(self.n_comps or 1, block.matrix.shape[0])
            self.ceilings_, self.scales_ = (
                block.column_range[1][self.features_],
                np.ones(len(self.features_)),
            )
            return block.matrix.astype(np.float64).columns(self.features_).persist()

        log_values = partial(
            counts.log_values, block.matrix.astype(np.float32), self.values_ == "counts", self.counted_
        )
        if block.mask is None:
            report("selecting genes")
            self.features_ = counts.above_trend(log_values(), self.counted_, self.n_genes)
        self._check_size(self.n_comps or 1, block.matrix.shape[0])

        report("scaling")
        matrix = log_values(self.features_).persist()
        sums, squares = matrix.moments()
        sd = np.sqrt(counts.within_batch_variance(sums, squares, matrix.batches.sizes))
        self.ceilings_ = (sums / matrix.batches.sizes[:, None]).max(axis=0).clip(0) + _CEILING_SDS * sd
        self.scales_ = np.sqrt(counts.reciprocal(sd))
        return matrix.map(
            lambda chunk: ops.rescale(ops.clip_columns(chunk.values, self.ceilings_), columns=self.scales_)
        ).persist()


def _softly_normalized(scores: np.ndarray) -> np.ndarray:
    """Draw far cells towards the unit sphere, without blowing up the noise of those near the centre."""
    scores = scores - scores.mean(axis=0, dtype=np.float64).astype(scores.dtype)
    squares = np.einsum("ij,ij->i", scores, scores)[:, None]
    return scores / np.sqrt(squares + squares.mean())
