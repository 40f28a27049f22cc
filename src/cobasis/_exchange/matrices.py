"""Dense and sparse matrices of numbers, which are large, and so are copied only once."""

from typing import Any

import numpy as np
from scipy import sparse

from .._util.job import parallel_map
from .forms import in_form, in_type, note_form
from .place import Place
from .rvalue import LARGEST_WHOLE, NA_INTEGER, CannotCross, RValue, integer, named

MOST_ENTRIES = 2**31 - 1

_USUAL = {"logical": "bool", "integer": "int32", "double": "float64", "complex": "complex128", "raw": "uint8"}
_USUAL_SPARSE = "csc_matrix"
#: Entries copied at a time: few enough to be checked while they are still in the cache.
_RUN = 2**16
_RUNS_PER_TASK = 64


def is_numeric(array: Any) -> bool:
    """Tell whether `matrix_to_r` takes something."""
    return (sparse.issparse(array) or type(array) in (np.ndarray, np.matrix, np.memmap)) and array.dtype.kind in "biufc"


def whole_number_type(numbers: np.ndarray) -> str | None:
    """Name the narrowest R type that holds some integers exactly."""
    size = 0 if numbers.itemsize < 4 else max(-int(numbers.min(initial=0)), int(numbers.max(initial=0)))
    return "integer" if size < -NA_INTEGER else "double" if size <= LARGEST_WHOLE else None


def matrix_to_r(array: Any, at: Place) -> RValue:
    """Convert an array of any shape, or a sparse matrix. Nothing is copied if that is CSC with sorted indices."""
    if not sparse.issparse(array):
        return in_type(in_form(_numbers_to_r(np.asarray(array), at), at), at)
    if array.ndim != 2 or array.dtype.kind == "c":
        raise CannotCross("R's sparse matrices are real and have two dimensions")
    if array.nnz > MOST_ENTRIES:
        raise ValueError(
            f"{at} has {array.nnz:,} entries, and R's sparse matrices hold at most {MOST_ENTRIES:,}. "
            "Take a subset, or pass assays=False to send everything else."
        )
    if (kind := f"{array.format}_{'array' if isinstance(array, sparse.sparray) else 'matrix'}") != _USUAL_SPARSE:
        at.note("sparse", kind)
    columns = array.tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy() if columns is array else columns
        columns.sum_duplicates()
    parts = {"i": integer(columns.indices), "p": integer(columns.indptr), "Dim": integer(columns.shape)}
    return in_form(named([("x", _numbers_to_r(columns.data, at, integers=False)), *parts.items()], "sparse"), at)


def matrix_from_r(value: RValue, at: Place) -> Any:
    """Convert an array or a sparse matrix. Integers and logicals with NA become floats with NaN."""
    if value.type != "sparse":
        array = _numbers_from_r(value, at)
        note_form(value, _numbers_to_r(array, Place()), at)
        return array
    if at.borrows and value["x"].type == "double":
        parts = tuple(value[name].data for name in "xip")
    else:
        parts = (_numbers_from_r(value["x"], at), *(copied(value[name].data, np.int32) for name in "ip"))
    note_form(value, named(value.items(), "sparse"), at)
    format_, _, kind = at.noted("sparse", _USUAL_SPARSE).partition("_")
    make = sparse.csc_array if kind == "array" else sparse.csc_matrix
    return make(parts, shape=tuple(value["Dim"].data.tolist())).asformat(format_)


def copy_into(target: np.ndarray, source: np.ndarray, check: bool = False) -> bool:
    """Copy and cast on the job's threads. With `check`, tell whether every value stayed the same."""
    target, source = target.T, source.T  # R's arrays run down their first axis
    step = max(1, _RUN * len(source) // max(source.size, 1))

    def task(first: int) -> bool:
        for start in range(first, min(first + step * _RUNS_PER_TASK, len(source)), step):
            new, old = target[start : start + step], source[start : start + step]
            with np.errstate(invalid="ignore", over="ignore"):
                if old.dtype == new.dtype == np.float64:
                    np.multiply(old, 1, out=new)  # which quiets NA
                else:
                    np.copyto(new, old, casting="unsafe")
                if check and not ((new == old).all() or np.array_equal(new, old, equal_nan=True)):
                    return False
        return True

    return all(parallel_map(task, range(0, len(source), step * _RUNS_PER_TASK)))


def copied(source: np.ndarray, dtype: Any) -> np.ndarray:
    """Copy out of R's memory."""
    target = np.empty(source.shape, dtype, order="F")
    copy_into(target, source)
    return target


def _numbers_to_r(numbers: np.ndarray, at: Place, integers: bool = True) -> RValue:
    type_ = {"b": "logical", "f": "double", "c": "complex"}.get(numbers.dtype.kind) or whole_number_type(numbers)
    if type_ is None:
        raise CannotCross("R has no type for whole numbers above 2**53")
    type_ = "double" if type_ == "integer" and not integers else type_
    if not np.can_cast(numbers.dtype, np.complex128):
        at.lose("rounded to double precision")
    if numbers.dtype != _USUAL[type_]:
        at.note("dtype", numbers.dtype.name)
    return RValue(type_, numbers)


def _numbers_from_r(value: RValue, at: Place) -> np.ndarray:
    numbers = value.data
    if value.type in ("integer", "logical") and numbers.min(initial=0) == NA_INTEGER:
        return np.where(numbers == NA_INTEGER, np.nan, numbers)
    if (dtype := at.noted("dtype")) and (np.dtype(dtype).kind == "c") == (value.type == "complex"):
        typed = np.empty(numbers.shape, dtype, order="F")
        if copy_into(typed, numbers, check=True):
            return typed
        del typed
    return copied(numbers, _USUAL[value.type])
