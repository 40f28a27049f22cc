"""What one pass over a matrix tells about its values."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._matrix import Chunk, ops

ValueKind = Literal["counts", "log", "as_is"]
ValuesOption = Literal["auto", "counts", "log", "as_is"]

#: Just above log2 of a million, the most that any usual normalisation of counts gives.
_LARGEST_LOG = 20.0
#: Log intensities, which unlike counts are never zero, go higher.
_LARGEST_LOG_INTENSITY = 64.0


class ChunkSurvey(NamedTuple):
    """Each column's range, counts of nonzero and of whole entries, and the range of the rows' totals."""

    batch: int
    low: np.ndarray
    high: np.ndarray
    n_nonzero: int
    n_whole: int
    totals: tuple[float, float]


def survey_chunk(chunk: Chunk) -> ChunkSurvey:
    """Survey a chunk whose entries are finite."""
    entries = ops.stored(chunk.values)
    n_nonzero, n_fractional, extremes = int(np.count_nonzero(entries != 0)), 0, (np.inf, 0.0)
    if entries.dtype.kind == "f" and (n_fractional := int(np.count_nonzero(entries != np.rint(entries)))):
        totals = ops.row_totals(chunk.values)
        extremes = totals.min(where=totals > 0, initial=np.inf), totals.max()
        # log2(1 + counts) is mostly whole too, but shows itself by the counts of two.
        if n_fractional < n_nonzero and 10 * np.count_nonzero(np.abs(entries - np.log2(3)) < 1e-3) > n_fractional:
            n_fractional = n_nonzero
    return ChunkSurvey(chunk.batch, *ops.column_range(chunk.values), n_nonzero, n_nonzero - n_fractional, extremes)


@dataclass(frozen=True)
class Survey:
    """The surveys of some chunks, taken together."""

    chunks: list[ChunkSurvey]

    def column_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each column's least and greatest value."""
        return np.min([c.low for c in self.chunks], axis=0), np.max([c.high for c in self.chunks], axis=0)

    def of_batch(self, batch: int) -> "Survey":
        """Keep one batch."""
        return Survey([c for c in self.chunks if c.batch == batch])

    def all_whole(self) -> bool:
        """Tell whether there are only whole numbers, and not only zeros."""
        return sum(c.n_whole for c in self.chunks) == sum(c.n_nonzero for c in self.chunks) > 0

    def looks_like_counts(self, columns: np.ndarray) -> bool:
        """Tell counts, even fractional or normalised ones, from logarithms, by a mask of columns."""
        if 2 * sum(c.n_whole for c in self.chunks) >= sum(c.n_nonzero for c in self.chunks):
            return True
        low, high = (extreme[columns] for extreme in self.column_range())
        if low.min() > 0 and high.max() > 1:
            return bool(high.max() > _LARGEST_LOG_INTENSITY)
        equal_totals = max(c.totals[1] for c in self.chunks) <= 1.001 * min(c.totals[0] for c in self.chunks)
        return bool(high.max() > _LARGEST_LOG or equal_totals)
