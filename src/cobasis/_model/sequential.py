"""The base class of methods that find one sparse component after another."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._solve.deflation import Component, Extraction, calibration
from .._solve.tables import squared_lengths
from .._util.job import report
from .._util.messages import warn
from .fields import fitted, param
from .problem import Problem, Solution, rank_error
from .view_method import ViewMethod
from .views import Views

#: How many features each block keeps in one component; a block that is not named keeps all.
Keep = Mapping[str, int]


class SequentialMethod(ViewMethod):
    """A method that is defined by its `extraction`: which tables are linked, and how they are deflated."""

    keep: int | list[int] | dict[str, int | list[int]] | None = param(
        default=None,
        doc="How many features each component keeps: a number, a list with one for each component, or a "
        "dict of those by block. By default all.",
    )
    tol: float = param(default=1e-10, ge=0, doc="Stop when no block's weights move by more than this.")
    max_iter: int = param(default=2000, ge=1, doc="Most iterations for each component.")

    n_iter_: np.ndarray = fitted("Iterations for each component.")
    converged_: bool = fitted("Whether every component reached `tol`.")

    def extraction(self, problem: Problem) -> Extraction:
        """Set the problem up for its first component."""
        raise TypeError(f"{type(self).__name__} must define extraction.")

    def keeps(self, views: Views) -> list[dict[str, int]]:
        """Spell `keep` out for each component."""
        keeps: list[dict[str, int]] = [{} for _ in range(self.n_comps)]
        for name, counts in zip(views.blocks, views.per_block(self.keep, "keep", []), strict=True):
            counts = np.ravel(counts)
            if len(counts) not in (0, 1, self.n_comps):
                raise ValueError(
                    f"keep has {len(counts)} numbers for block {name!r}, but n_comps={self.n_comps}. Make them agree."
                )
            for keep, count in zip(keeps, np.resize(counts, self.n_comps) if len(counts) else (), strict=False):
                keep[name] = int(count)
        return keeps

    def propose(self, problem: Problem, extraction: Extraction, candidates: Sequence[Keep]) -> Component:
        """Find the next component for each candidate."""
        counts = np.empty((len(problem.names), len(candidates)), np.int64)
        for row, (name, block) in zip(counts, problem.views.blocks.items(), strict=True):
            row[:] = [keep.get(name, block.matrix.n_columns) for keep in candidates]
            if row.min() < 1 or row.max() > block.matrix.n_columns:
                raise ValueError(
                    f"keep must lie between 1 and the {block.matrix.n_columns} features of block {name!r}."
                )
        component = extraction.propose(counts, self.tol, self.max_iter)
        for j, name in enumerate(problem.views.predictors):
            rounding = 1e-22 * problem.totals[j] * squared_lengths(component.weights[j])
            if (squared_lengths(component.scores[j]) <= rounding).any():
                raise rank_error(self.n_comps, name, f"{len(extraction.components)} for this method")
        return component

    def _solve(self, problem: Problem) -> Solution:
        keeps, extraction = self.keeps(problem.views), self.extraction(problem)
        own = [j for j, how in enumerate(extraction.deflations) if how in ("scores", "weights", "loadings")]
        problem.check_rank(self.n_comps, own)
        for i, keep in enumerate(keeps):
            report(f"component {i + 1}")
            component = self.propose(problem, extraction, [keep])
            extraction.accept(component, last=i + 1 == self.n_comps)
        *arrays, n_iter, converged = zip(*extraction.components, strict=True)
        self.n_iter_, self.converged_ = np.array(n_iter), all(converged)
        if not self.converged_:
            warn(f"{self.spec.name} did not converge in {self.max_iter} iterations. Raise max_iter, or change keep.")
        weights, scores, projections = ([np.hstack(columns) for columns in zip(*x, strict=True)] for x in arrays)
        for j in filter(extraction.skips_missing, own):
            projections[j] = weights[j] @ calibration(scores[j], problem.tables[j].dot(weights[j]))
            self._incomplete |= {problem.names[j]}
        # A response that is deflated by the predictors has no scores without them.
        return Solution(weights, scores, [p if j in own else None for j, p in enumerate(projections)])
