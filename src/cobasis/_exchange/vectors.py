"""Scalars, arrays and flat collections outside tables. To R, they are all vectors."""

import datetime
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .columns import column_from_r, column_to_r, is_vector
from .dtypes import TEXT
from .matrices import is_numeric, matrix_from_r, matrix_to_r, whole_number_type
from .place import Place
from .rvalue import RValue, integer

COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}

_PLAIN = (bool, int, float, complex, str)
_SCALARS = (*_PLAIN, datetime.date, datetime.timedelta, pd.Period, pd.Interval, type(pd.NA))
#: How a column becomes each class that is not what a vector from R gives by default.
_FROM_COLUMN: dict[str, Callable[[pd.Series], Any]] = {
    **{name: lambda values, kind=kind: kind(values.tolist()) for name, kind in COLLECTIONS.items()},
    "bytes": lambda values: values.to_numpy().tobytes(),
    "Index": lambda values: pd.Index(values, dtype=values.dtype),
    "ExtensionArray": lambda values: values.array,
    "int": lambda values: int(values.item()),
    "NAType": lambda values: values.item(),
    "datetime": lambda values: values.item().to_pydatetime(),
    "timedelta": lambda values: values.item().to_pytimedelta(),
}


def is_flat(entries: Iterable[Any]) -> bool:
    """Tell whether a collection's entries are plain scalars of one type."""
    return {*map(type, entries)} in [{plain} for plain in _PLAIN]


def vector_to_r(item: Any, at: Place) -> RValue | None:
    """Convert anything that an R vector or array can hold. Give None for the rest."""
    if sparse.issparse(item):
        return matrix_to_r(item, at)
    if isinstance(item, np.generic | np.ndarray):
        return _numpy_to_r(item, at)
    kind = type(item).__name__
    if isinstance(item, _SCALARS):
        small = isinstance(item, int) and not isinstance(item, bool) and abs(item) < 2**31
        huge = isinstance(item, int) and abs(item) >= 2**63
        values = pd.Series([str(item) if huge else item], dtype=np.int32 if small else None)
        if kind in _FROM_COLUMN and not small:
            at.note("class", kind)
        return column_to_r(values, at)
    if isinstance(item, bytes):
        values = pd.Series(np.frombuffer(item, np.uint8))
    elif isinstance(item, pd.Index | pd.api.extensions.ExtensionArray):
        values, kind = pd.Series(item, dtype=item.dtype), "Index" if isinstance(item, pd.Index) else "ExtensionArray"
    elif kind in COLLECTIONS and not at.noted("list") and is_flat(item):
        values = pd.Series(list(item))
    else:
        return None
    if not is_vector(values):
        return None
    if not isinstance(item, pd.Categorical) and not at.noted("array"):
        at.note("class", kind)
    if getattr(item, "name", None) is not None:
        at.note("title", str(item.name))
    return column_to_r(values, at)


def vector_from_r(value: RValue, at: Place) -> Any:
    """Convert a vector or an array. One entry without a dimension is a scalar."""
    if value.type == "sparse":
        return matrix_from_r(value, at)
    kind, dtype, shape = at.noted("class"), at.noted("numpy"), value.data.shape
    is_scalar = shape == (1,) and "dim" not in value.attributes
    value = value.having({"dim": None}) if shape == (1,) else value
    is_plain = value.type != "character" and (len(shape) > 1 or not value.texts("class"))
    if is_plain and not (kind or dtype or is_scalar):
        return matrix_from_r(value, at)

    values = column_from_r(replace(value, data=value.data.ravel("F")), at)
    with suppress(AttributeError, TypeError, ValueError):  # if R has changed it so that a note no longer fits
        if kind is not None:
            item = _FROM_COLUMN[kind](values)
            return item.rename(at.noted("title")) if kind == "Index" else item
        if dtype is not None:
            array = _as_numpy(values, dtype).reshape(shape, order="F")
            return (array[0] if at.noted("scalar") else array.reshape(())) if is_scalar else array
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    if is_scalar and (values.dtype == float or values.notna().all()):
        return values.tolist()[0]
    if values.dtype == TEXT or isinstance(values.dtype, np.dtype):
        if is_scalar:  # a missing one, whose type only an array keeps
            at.note("missing scalar")
        return values.to_numpy(object if values.dtype == TEXT else None, copy=True).reshape(shape, order="F")
    at.note("array")
    return values.array


def _numpy_to_r(item: np.generic | np.ndarray, at: Place) -> RValue | None:
    if np.ma.isMaskedArray(item) or item.dtype.kind == "V":
        return None
    if item.ndim and is_numeric(item) and (item.dtype.kind not in "iu" or whole_number_type(item)):  # type: ignore[arg-type]
        value = matrix_to_r(item, at)
    else:
        flat = np.ravel(item, "F")
        flat = np.strings.decode(flat, "latin1") if flat.dtype.kind == "S" else flat
        is_text = flat.dtype.kind in "UTO" and all(isinstance(entry, str) for entry in flat)
        values = pd.Series(flat.astype(object), dtype=TEXT) if is_text else pd.Series(flat)
        values = pd.Series(flat, dtype=object) if flat.dtype == object and not is_text else values
        if not is_vector(values):
            return None
        value = column_to_r(values, at)
        if not (is_text and item.dtype == object and item.ndim):
            at.note("numpy", "T" if item.dtype.kind == "T" else item.dtype.str)
        if isinstance(item, np.generic):
            at.note("scalar")
        value = replace(value, data=value.data.reshape(item.shape or 1, order="F"))
    return value.having({"dim": integer(1)}) if item.shape == (1,) and not at.noted("missing scalar") else value


def _as_numpy(values: pd.Series, dtype: str) -> np.ndarray:
    kind, array = np.dtype(dtype).kind, values.to_numpy(copy=True)
    if kind in "UST":
        if values.dtype != TEXT or values.hasnans:
            raise ValueError(dtype)
        text = array.astype("T" if kind == "T" else str)
        text = np.strings.encode(text, "latin1") if kind == "S" else text
        return text if kind == "T" else text.astype(np.promote_types(text.dtype, dtype))
    return array.astype(dtype) if kind == "O" or (kind in "Mm" and (array.astype(dtype) == array).all()) else array
