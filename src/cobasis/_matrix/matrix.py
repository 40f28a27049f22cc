"""A matrix as a sequence of row chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from .._util.job import parallel_map
from .._util.settings import check_memory
from . import ops
from .batches import Batches
from .source import Source

T = TypeVar("T")


class Chunk(NamedTuple):
    """Some rows of one batch: their values, that batch's index, and where they lie in the matrix."""

    values: Any
    batch: int
    rows: np.ndarray


class _Part(NamedTuple):
    load: Callable[[], Any]
    batch: int
    rows: np.ndarray


@dataclass(frozen=True)
class Matrix:
    """Samples by features, which an algorithm can only visit chunk by chunk.

    An algorithm passes in pure functions of a `Chunk` and gets back small sums or another `Matrix`,
    so it cannot tell where the chunks live or what runs them. A function given further matrices
    receives their values for the same rows; those must derive from this one, or lie `side_by_side`.

    Chunks do not depend on the number of threads and are combined in order, so results do not either.
    """

    _parts: tuple[_Part, ...]
    n_columns: int
    batches: Batches

    @classmethod
    def stack(cls, sources: Sequence[Source], batches: Batches) -> Self:
        """Put sources one below another, without reading or copying them."""
        starts = np.cumsum([0, *(source.shape[0] for source in sources)])
        parts = []
        for batch, rows in enumerate(batches.rows):
            pieces = np.split(rows, np.searchsorted(rows, starts[1:-1]))
            for source, start, piece in zip(sources, starts, pieces, strict=False):
                for run in np.array_split(piece, source.n_chunks(piece - start)) if len(piece) else ():
                    parts.append(_Part(partial(source.read, run - start), batch, run))
        return cls(tuple(parts), sources[0].shape[1], batches)

    @classmethod
    def side_by_side(cls, sources: Sequence[Source], batches: Batches) -> list[Self]:
        """Wrap sources of the same rows, in the same chunks, so that a function can visit them together."""
        runs = [
            (batch, run)
            for batch, rows in enumerate(batches.rows)
            for run in np.array_split(rows, max(source.n_chunks(rows) for source in sources))
        ]
        return [
            cls(tuple(_Part(partial(source.read, run), batch, run) for batch, run in runs), source.shape[1], batches)
            for source in sources
        ]

    @classmethod
    def of(cls, array: Any, batches: Batches | None = None) -> Self:
        """Wrap one dense or sparse array."""
        source = Source(array)
        return cls.stack([source], batches or Batches.single(source.shape[0]))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.batches.codes), self.n_columns

    def map(self, function: Callable[..., Any], *others: "Matrix", n_columns: int | None = None) -> Self:
        """Transform each chunk whenever it is visited. Nothing is computed yet."""
        parts = (part._replace(load=partial(self._apply, function, others, i)) for i, part in enumerate(self._parts))
        return replace(self, _parts=tuple(parts), n_columns=self.n_columns if n_columns is None else n_columns)

    def persist(self) -> Self:
        """Compute the chunks once, for an algorithm that is about to visit them many times."""
        return self._holding(list(self.visit(lambda chunk: chunk.values)))

    def visit(self, function: Callable[..., T], *others: "Matrix") -> Iterator[T]:
        """Yield a function's result for each chunk, in order."""
        return parallel_map(partial(self._apply, function, others), range(len(self._parts)))

    def sum(self, function: Callable[..., Any], *others: "Matrix") -> np.ndarray:
        """Add up a function's results over all chunks, in double precision."""
        results = self.visit(function, *others)
        total = np.array(next(results), np.float64)
        for result in results:
            total += result
        return total

    def sum_by_batch(self, function: Callable[..., tuple], *others: "Matrix") -> tuple[np.ndarray, ...]:
        """Add up each of a function's results within batches, along a new first axis."""
        return self._batch_totals(self.visit(function, *others))

    def scan(
        self, function: Callable[..., tuple[Any, tuple]], state: "Matrix"
    ) -> tuple["Matrix", tuple[np.ndarray, ...]]:
        """Do one pass of an iteration that keeps a state for each row.

        `function` takes a chunk and its rows' state. It returns their next state, and results
        that are added up as in `sum_by_batch`.
        """
        states = []

        def results() -> Iterator[tuple]:
            for next_state, result in self.visit(function, state):
                states.append(next_state)
                yield result

        totals = self._batch_totals(results())
        return state._holding(states), totals

    def rows(self, rows: np.ndarray) -> Self:
        """Select distinct rows in the given order, lazily."""
        place = np.full(self.shape[0], -1)
        place[rows] = np.arange(len(rows))
        present, codes = np.unique(self.batches.codes[rows], return_inverse=True)

        def pick(part: _Part) -> _Part:
            kept, batch = np.flatnonzero(place[part.rows] >= 0), int(np.searchsorted(present, part.batch))
            return _Part(lambda: ops.take_rows(part.load(), kept), batch, place[part.rows[kept]])

        parts = (pick(part) for part in self._parts if place[part.rows].max() >= 0)
        return replace(self, _parts=tuple(parts), batches=Batches(self.batches.labels[present], codes))

    def take(self, rows: np.ndarray) -> Self:
        """Bring distinct rows into memory as a matrix of their own, in the given order."""
        return self.rows(rows).persist()

    def to_dense(self) -> np.ndarray:
        """Collect the matrix as one array, if the memory limit allows."""
        out = None
        for part, values in zip(self._parts, self.visit(lambda chunk: ops.to_dense(chunk.values)), strict=True):
            if out is None:
                size = self.shape[0] * self.n_columns * values.itemsize
                check_memory(size, "A dense {:,} x {:,} array".format(*self.shape), "Use fewer columns")
                out = np.empty(self.shape, values.dtype)
            out[part.rows] = values
        assert out is not None  # a source has at least one row
        return out

    def astype(self, dtype: Any) -> Self:
        """Convert the entries, lazily."""
        return self.map(lambda chunk: ops.astype(chunk.values, dtype))

    def columns(self, columns: np.ndarray) -> Self:
        """Select columns by position, lazily."""
        return self.map(lambda chunk: ops.take_columns(chunk.values, columns), n_columns=len(columns))

    def dot(self, b: np.ndarray) -> Self:
        """Multiply by a thin matrix, lazily."""
        return self.map(lambda chunk: ops.dot(chunk.values, b), n_columns=b.shape[1])

    def tdot(self, a: np.ndarray) -> np.ndarray:
        """Compute ``X.T @ a`` for a thin `a`."""
        return self.sum(lambda chunk: ops.tdot(chunk.values, a[chunk.rows]))

    def gram_dot(self, b: np.ndarray) -> np.ndarray:
        """Compute ``X.T @ (X @ b)`` in one pass."""
        return self.sum(lambda chunk: ops.tdot(chunk.values, ops.dot(chunk.values, b)))

    def cross(self, other: "Matrix") -> np.ndarray:
        """Compute ``X.T @ other`` in one pass. Each thread holds one array of that size."""

        def product(i: int) -> np.ndarray:
            values = self._parts[i].load()
            return ops.cross(values, values if other is self else other._parts[i].load())

        return reduce(iadd, parallel_map(product, range(len(self._parts)), per_thread=1))

    def centred(self, means: np.ndarray) -> Self:
        """Subtract from each batch its row of `means`, lazily. Sparse chunks stay sparse."""
        return self.map(
            lambda chunk: ops.subtract(chunk.values, np.ones((len(chunk.rows), 1)), means[chunk.batch, :, None])
        )

    def peek(self) -> Any:
        """Get the values of the first chunk, to see how the matrix is stored."""
        return self._parts[0].load()

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Sum each column and its squares within batches: two arrays of batches by columns."""
        sums, squares = self.sum_by_batch(lambda chunk: ops.column_moments(chunk.values))
        return sums, squares

    def _apply(self, function: Callable[..., T], others: Sequence["Matrix"], i: int) -> T:
        load, batch, rows = self._parts[i]
        return function(Chunk(load(), batch, rows), *(other._parts[i].load() for other in others))

    def _holding(self, values: list[Any]) -> Self:
        parts = (part._replace(load=partial(values.__getitem__, i)) for i, part in enumerate(self._parts))
        return replace(self, _parts=tuple(parts))

    def _batch_totals(self, results: Iterator[tuple]) -> tuple[np.ndarray, ...]:
        totals: tuple[np.ndarray, ...] = ()
        for part, result in zip(self._parts, results, strict=True):
            totals = totals or tuple(np.zeros((len(self.batches), *np.shape(x)), np.result_type(x)) for x in result)
            for total, x in zip(totals, result, strict=True):
                total[part.batch] += x
        return totals
