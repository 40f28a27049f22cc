"""What a method on views solves, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._solve.spectra import completed
from .._solve.tables import Incomplete, Table
from .views import Views


@dataclass(frozen=True)
class Problem:
    """The views' standardised tables, without unused features. Lists follow the order of `views.blocks`."""

    views: Views
    tables: list[Table]
    #: Each table's features, as positions in its block, and the sum of squares of each.
    features: list[np.ndarray]
    squares: list[np.ndarray]

    @cached_property
    def totals(self) -> list[float]:
        """Each table's sum of squares."""
        return [float(squares.sum()) for squares in self.squares]

    @property
    def names(self) -> list[str]:
        """The blocks' names."""
        return list(self.views.blocks)

    @property
    def has_response(self) -> bool:
        """Whether the last table is a response."""
        return self.views.response is not None

    @property
    def predictors(self) -> list[Table]:
        """The tables that are not the response."""
        return self.tables[: len(self.views.predictors)]

    def completed(self) -> Self:
        """Fill in missing entries, for a solver that cannot skip them."""
        return replace(self, tables=[completed(t) if isinstance(t, Incomplete) else t for t in self.tables])

    def check_rank(self, n_comps: int, blocks: Sequence[int]) -> None:
        """Refuse more components than the shapes of some blocks allow."""
        n_free = self.views.n_samples - len(self.views.first.matrix.batches)
        for j in blocks:
            if n_comps > (rank := min(n_free, self.tables[j].shape[1])):
                raise rank_error(n_comps, self.names[j], f"at most {rank}")


class Solution(NamedTuple):
    """For each table, with a column for each component; None where a table has none.

    `projections` give the scores from the standardised table. The joint scores are the predictors'
    scores times `mixture`, blocks by components, or else their mean.
    """

    weights: Sequence[np.ndarray | None]
    scores: Sequence[np.ndarray | None]
    projections: Sequence[np.ndarray | None]
    mixture: np.ndarray | None = None


def rank_error(n_comps: int, block: str, rank: object) -> ValueError:
    """Say that a block has too few dimensions."""
    return ValueError(f"n_comps={n_comps} is more than the rank of block {block!r}, which is {rank}. Lower it.")
