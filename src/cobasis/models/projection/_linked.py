"""What the methods with a design matrix share."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from ..._model import Problem, SequentialMethod, param
from ..._util.messages import UnknownName, listing

Design: TypeAlias = float | pd.DataFrame
DESIGN_DOC = (
    "The link between any two blocks of x, or a DataFrame of links by block. "
    "Links to the response are 1 unless it gives them."
)


class LinkedMethod(SequentialMethod):
    """A method whose blocks covary as far as a design links them."""

    design: Design = param(default=1.0, doc=DESIGN_DOC)
    mixomics_order: list[str] | None = param(
        default=None,
        doc="The blocks of x in the order given to mixOmics, to start and proceed as it does. A sparse fit can have "
        "several local optima, and mixOmics' depends on that order. The default start does not.",
    )

    def _needs_samples(self) -> bool:
        return self.mixomics_order is not None

    def _order(self, problem: Problem) -> list[int] | None:
        if self.mixomics_order is None:
            return None
        if sorted(self.mixomics_order) != problem.views.predictors:
            raise ValueError(f"mixomics_order must list each of {listing(problem.views.predictors, 12)} once.")
        return [
            problem.names.index(name) for name in (*self.mixomics_order, *problem.names[len(self.mixomics_order) :])
        ]

    def _links(self, problem: Problem) -> np.ndarray:
        names, predictors = problem.names, problem.views.predictors
        links = pd.DataFrame(1.0, names, names)
        if isinstance(self.design, pd.DataFrame):
            design = self.design.rename(index=str, columns=str)
            for name in {*design.index, *design.columns} - set(names):
                raise UnknownName(name, "the blocks, for design", names)
            if set(design.index) != set(design.columns) or not set(predictors) <= set(design.index):
                raise ValueError(f"design needs a row and a column for each of {listing(predictors, 12)}.")
            links.loc[design.index, design.columns] = design.astype(float)
        else:
            links.loc[predictors, predictors] = self.design
        matrix = np.where(np.eye(len(names), dtype=bool), 0, links.to_numpy())
        if not (np.isfinite(matrix).all() and matrix.min() >= 0 and np.allclose(matrix, matrix.T)):
            raise ValueError("design must be symmetric and finite, and not negative.")
        if not matrix.any(axis=1).all():
            raise ValueError(
                f"design links block {listing(np.array(names)[~matrix.any(axis=1)])} to nothing. Link or drop it."
            )
        return matrix
