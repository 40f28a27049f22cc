"""Bringing backed and lazy arrays into memory, within the memory limit."""

import math
from typing import Any

import numpy as np
import pandas as pd
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from .._util.settings import check_memory

_INDEX_BYTES = 4


def in_memory(array: Any, name: str) -> Any:
    """Give any array that AnnData can hold as a dense or sparse array in memory."""
    if isinstance(array, np.ndarray | pd.DataFrame) or sparse.issparse(array):
        return array

    def check(n_bytes: float) -> None:
        check_memory(n_bytes, f"Loading {name}", "Fit a subset of the samples")

    if isinstance(array, CSRDataset | CSCDataset):
        check(array.group["data"].size * (array.dtype.itemsize + _INDEX_BYTES))
        return array.to_memory()
    dense_bytes = math.prod(array.shape) * array.dtype.itemsize
    if hasattr(array, "compute"):  # dask, which knows a chunk's size only by computing it
        first = array.blocks[(0,) * array.ndim].compute()
        if sparse.issparse(first):
            dense_bytes *= first.nnz / max(math.prod(first.shape), 1) * (1 + _INDEX_BYTES / array.dtype.itemsize)
        check(dense_bytes)
        return array.compute()
    check(dense_bytes)
    return array[...]
