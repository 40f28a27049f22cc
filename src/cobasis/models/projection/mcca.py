"""Canonical correlation analysis of several views, or of batches."""

from itertools import combinations

import numpy as np

from ..._model import Problem, Solution, Spec, Views, fitted, param
from ..._model.counts_method import VALUES_DOC
from ..._model.readout import correlations
from ..._model.survey import ValueKind, ValuesOption
from ..._solve.spectra import top_eigenpairs
from ..._solve.tables import check_product, unit
from ._batch_cca import batch_cca
from ._whitened import WhitenedMethod


class MCCA(WhitenedMethod):
    """Find what several views, or several batches, have in common.

    On views it maximises the sum of the covariances between all pairs of scores, under one constraint on the
    sum of their regularised variances (SUMCOR), then rescales each block. Two views give `cca`.

    With `batch_key`, a dict or a MuData with axis=1, it is Seurat's CCA: genes are the shared axis, each batch's
    genes and then each cell are standardised, and the cells' scores are the leading eigenvectors of
    the products between batches. That result does not project new cells.

    References
    ----------
    Kettenring (1971), Biometrika 58, 433-451. Butler et al. (2018), Nature Biotechnology 36, 411-420.
    """

    spec = Spec("mcca", "views", batched=True)

    scale: bool = param(
        default=False, doc="Views: scale each feature to unit variance, which matters only with regularisation."
    )
    values: ValuesOption = param(default="auto", doc="Batches only. " + VALUES_DOC)
    n_genes: int = param(
        default=2000, ge=1, doc="Batches: number of variable genes to select, unless a mask gives them."
    )

    eigenvalues_: np.ndarray = fitted("The eigenvalue of each component. These are not correlations.")
    correlations_: np.ndarray | None = fitted("Views: components by blocks by blocks, the correlations of the scores.")
    values_: ValueKind | None = fitted("Batches: what the input was taken to hold.")

    def _fit(self, views: Views, rng: np.random.Generator) -> None:
        if len(views.blocks) > 1:
            return super()._fit(views, rng)
        if len(self.batches_) == 1:
            raise ValueError("mcca needs several views, or one view with several batches. Pass a MuData, or batch_key.")
        if self.ridge or self.n_pcs:
            raise ValueError("ridge and n_pcs apply to views, not to batches, which are not whitened.")
        ((name, block),) = views.blocks.items()
        self.values_ = block.kind(self.values)
        self.eigenvalues_, self.scores_, loadings = batch_cca(block, self.values_, self.n_genes, self.n_comps)
        self.loadings_, self.block_scores_ = {name: loadings}, {name: self.scores_}

    def _solve(self, problem: Problem) -> Solution:
        blocks = self._whitened(problem)
        edges = np.cumsum([0, *(block.whitening.basis.shape[1] for block in blocks)])
        check_product(edges[-1], edges[-1])
        between = np.zeros((edges[-1], edges[-1]))
        for (j, a), (k, b) in combinations(enumerate(blocks), 2):
            between[edges[j] : edges[j + 1], edges[k] : edges[k + 1]] = (
                a.whitening.cross(b.whitening) * a.trust * b.trust
            )
        between = (between + between.T) / (problem.views.n_samples - 1)
        self.eigenvalues_, vectors = top_eigenpairs(len(between), self.n_comps, between.dot, lambda: between)
        return self._solution(problem, blocks, [unit(part) for part in np.split(vectors, edges[1:-1])])

    def _finish(self, problem: Problem) -> None:
        scores = np.array(list(self.block_scores_.values()))
        self.correlations_ = correlations(scores[:, None], scores[None]).transpose(2, 0, 1)
