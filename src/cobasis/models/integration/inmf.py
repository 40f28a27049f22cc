"""LIGER's integrative non-negative matrix factorization."""

from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._matrix import Matrix, ops
from ..._model import Block, CountsMethod, Spec, fitted, param
from ..._solve import counts
from ..._util.job import job, report
from ..._util.messages import UnknownName, warn
from . import _inmf_solver as solver


class INMF(CountsMethod):
    """Factorize batches into shared and batch-specific gene programmes, as LIGER does.

    Minimises the sum over batches of ``|X_i - H_i (W + V_i)'|^2 + lam |H_i V_i'|^2``, with every
    factor non-negative. Counts are divided by each cell's total, genes that vary more than Poisson
    noise are selected, and each is scaled within its batch without centring. The scores H are not
    yet aligned: follow with `align`.

    References
    ----------
    Welch et al. (2019), Cell 177, 1873-1887.
    """

    spec = Spec("inmf", nonnegative=True)

    n_comps: int = param(default=20, ge=1, doc="Number of factors.")
    lam: float = param(default=5.0, ge=0, doc="Penalty on the batch-specific part. Higher values mix batches more.")
    solver: Literal["fast", "exact"] = param(
        default="fast",
        doc="'fast' takes extrapolated steps in single precision and sorts the factors by size. 'exact' "
        "solves every step to rounding in double precision, and follows LIGER from the same start.",
    )
    tol: float | None = param(
        default=None,
        ge=0,
        doc="Stop when the objective falls by less than this share per iteration. By default 3e-5 for "
        "the fast solver, and 0 for the exact one.",
    )
    max_iter: int | None = param(
        default=None,
        ge=1,
        doc="Most iterations. By default 300 for the fast solver, and LIGER's 30 for the exact one.",
    )
    var_threshold: float = param(
        default=0.1,
        doc="Select genes whose variance exceeds Poisson noise by 10 to this power. For counts only.",
    )
    n_genes: int | None = param(
        default=None,
        ge=1,
        doc="Select this many genes in each batch instead. For log values, the number in all, by default 2000.",
    )
    combine: Literal["union", "intersection"] = param(default="union", doc="How to join the batches' selections.")
    w_init: np.ndarray | None = param(
        default=None, doc="W to start from, with a row for every feature or for every feature used."
    )
    v_init: dict[str, np.ndarray] | None = param(
        default=None, doc="V to start from, by batch label, shaped like `w_init`. Zero by default."
    )

    scores_: np.ndarray = fitted("H: cells by factors.", "obsm")
    loadings_: np.ndarray = fitted("W: genes by factors, zero for genes that were not used.", "varm")
    batch_loadings_: np.ndarray = fitted("V: batches by used genes by factors.")
    scales_: np.ndarray = fitted("What each used gene was multiplied by, in each batch.")
    objective_: float = fitted("The final value of the objective.")
    history_: np.ndarray = fitted("The objective at each iteration.")
    n_iter_: int = fitted("Number of iterations.")
    converged_: bool = fitted("Whether `tol` was reached.")

    def _fit(self, block: Block, rng: np.random.Generator) -> None:
        exact = self.solver == "exact"
        tol = (0 if exact else 3e-5) if self.tol is None else self.tol
        max_iter = self.max_iter or (30 if exact else 300)
        dtype = np.float64 if exact else np.float32
        matrix = block.matrix.astype(dtype)

        self._inspect(block)
        if block.mask is None:
            self._select_genes(matrix)
        self._check_size(self.n_comps, matrix.shape[0])
        start = self._given_start()
        matrix, self.scales_ = self._prepared(matrix)

        problem = solver.Problem(matrix, self.lam, dtype)
        start = start or problem.spectral_start(self.n_comps, rng)
        fit = (solver.exact if exact else solver.fast)(problem, *start, tol, max_iter)

        self.scores_, self.loadings_, self.batch_loadings_ = fit.h, self._over_all_features(fit.w), fit.v
        self.history_, self.objective_, self.n_iter_ = (
            np.array(fit.history),
            fit.history[-1],
            len(fit.history),
        )
        self.converged_ = fit.converged
        if tol > 0 and not fit.converged:
            warn(f"inmf did not converge in {max_iter} iterations. Raise max_iter.")
        if n_unused := int((~fit.h.any(axis=0)).sum()):
            warn(f"{n_unused} of {self.n_comps} factors are zero: the data has a lower rank. Lower n_comps.")
        self._flag(~fit.h.any(axis=1), "load on no factor")

    def transform(self, X: Any, *, batch: Any = None) -> np.ndarray:
        """Find H for new cells, with W and V fixed.

        Cells of a batch that the model knows use its gene scales and its V. Any other batch is scaled
        by its own statistics and fitted with W alone, as in LIGER's projection.

        Parameters
        ----------
        X
            Cells by the same genes, holding the same kind of values, as in `fit`.
        batch
            Each cell's batch label.
        """
        check_is_fitted(self)
        with job(self.spec.name):
            matrix = self._new_samples(X, batch).matrix.astype(self.loadings_.dtype)
            known = {label: i for i, label in enumerate(self.batches_)}
            stored = np.array([known.get(label, -1) for label in matrix.batches.labels])
            matrix, _ = self._prepared(matrix, {i: self.scales_[j] for i, j in enumerate(stored) if j >= 0})
            v = np.where(stored[:, None, None] >= 0, self.batch_loadings_[stored], 0)
            return solver.Problem(matrix, self.checked().lam, v.dtype).project(self.loadings_[self.features_], v)

    def _select_genes(self, matrix: Matrix) -> None:
        report("selecting genes")
        if self.values_ == "log":
            self.features_ = counts.above_trend(matrix, self.counted_, self.n_genes or 2000)
        elif self.values_ == "counts":
            everywhere = self.combine == "intersection"
            self.features_ = counts.above_poisson(
                matrix,
                self.counted_,
                threshold=self.var_threshold,
                n_genes=self.n_genes,
                everywhere=everywhere,
            )

    def _prepared(self, matrix: Matrix, frozen: dict[int, np.ndarray] | None = None) -> tuple[Matrix, np.ndarray]:
        """Normalise, and scale each gene to a unit mean square within each batch that is not `frozen`."""
        report("scaling")
        if self.values_ == "counts":
            matrix = counts.normalized(matrix, self.counted_, self.features_).persist()
        else:
            matrix = matrix.columns(self.features_).persist()
        if self.values_ == "as_is":
            return matrix, np.ones((len(matrix.batches), matrix.n_columns))
        scales = np.sqrt(counts.reciprocal(matrix.moments()[1]) * np.maximum(matrix.batches.sizes - 1, 1)[:, None])
        for batch, stored in (frozen or {}).items():
            scales[batch] = stored
        return matrix.map(lambda chunk: ops.rescale(chunk.values, columns=scales[chunk.batch])).persist(), scales

    def _given_start(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.w_init is None:
            if self.v_init is not None:
                raise ValueError("v_init needs w_init too.")
            return None
        w = self._checked_start("w_init", self.w_init)
        given = {label: self._checked_start(f"v_init[{label!r}]", v) for label, v in (self.v_init or {}).items()}
        for label in given.keys() - set(self.batches_):
            raise UnknownName(label, "the batches, for v_init", self.batches_)
        return w, np.stack([given.get(label, np.zeros_like(w)) for label in self.batches_])

    def _checked_start(self, name: str, start: np.ndarray) -> np.ndarray:
        if start.shape == (self.n_features_in_, self.n_comps):
            start = start[self.features_]
        if start.shape != (len(self.features_), self.n_comps) or not (np.isfinite(start) & (start >= 0)).all():
            raise ValueError(
                f"{name} must be finite and not negative, with {self.n_comps} columns and a row for each of the "
                f"{self.n_features_in_} features or the {len(self.features_)} used. Its shape is {start.shape}."
            )
        return start
