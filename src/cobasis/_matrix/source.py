"""Users' arrays, in any storage format, as something that reads rows."""

from typing import Any

import numpy as np
from scipy import sparse

from . import kernels, ops

#: Chunks are large enough to hide Python's overhead, and small enough to share among threads.
CHUNK_ROWS = 4096
CHUNK_ENTRIES = 2**23


class Source:
    """An array in memory, of which only `rows` and `columns` are used, in that order. It is never changed."""

    def __init__(
        self, array: Any, columns: np.ndarray | None = None, name: str = "X", rows: np.ndarray | None = None
    ) -> None:
        array = array if sparse.issparse(array) else np.asarray(array)
        if array.ndim != 2 or 0 in array.shape:
            raise ValueError(f"{name} must be a matrix with rows and columns, but has shape {array.shape}.")
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, but has dtype {array.dtype}. Convert it to float.")
        self._array = _summed_csr(array, name) if sparse.issparse(array) else array
        self._rows, self._columns = np.arange(array.shape[0]) if rows is None else rows, columns
        self.shape = (len(self._rows), array.shape[1] if columns is None else len(columns))

    def n_chunks(self, rows: np.ndarray) -> int:
        """Count the chunks that some rows should be divided into."""
        if isinstance(self._array, np.ndarray):
            n_entries = len(rows) * self._array.shape[1]
        else:
            indptr, stored = self._array.indptr, self._rows[rows]
            n_entries = int((indptr[stored + 1] - indptr[stored]).sum(dtype=np.int64))
        return min(len(rows), max(-(-len(rows) // CHUNK_ROWS), -(-n_entries // CHUNK_ENTRIES)))

    def read(self, rows: np.ndarray) -> ops.Values:
        """Read some rows."""
        values = ops.take_rows(self._array, self._rows[rows])
        return values if self._columns is None else ops.take_columns(values, self._columns)


def _summed_csr(array: Any, name: str) -> Any:
    """Give a sparse matrix as CSR with one entry per place, copying it only if it is not."""
    if array.format in ("csr", "csc"):
        # Neither SciPy nor the kernels check bounds, so a damaged file would crash the interpreter.
        n_minor = array.shape[array.format == "csr"]
        if (
            array.indices.view(f"u{array.indices.itemsize}").max(initial=0) >= n_minor
            or (np.diff(array.indptr) < 0).any()
        ):
            raise ValueError(f"{name} is a damaged sparse matrix: its indices are out of range. Make it again.")
    array = array.tocsr()
    if not array.has_canonical_format and kernels.has_duplicates(
        array.indices, array.indptr, np.full(array.shape[1], -1)
    ):
        array = array.copy()
        array.sum_duplicates()
    return array
