"""Columns of every pandas type, and R's vectors, with their missing values."""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from .dtypes import TEXT, as_type, type_name
from .forms import in_form, in_type, note_form
from .matrices import whole_number_type
from .place import Place
from .rvalue import NA_INTEGER, NA_REAL, STORAGE, CannotCross, RValue, character
from .times import in_own_unit, time_from_r, time_to_r

_NA_INTEGER64 = np.iinfo(np.int64).min
#: What a column of Python objects may hold, to be a vector in R rather than a list.
_UNIFORM = {"string": object, "empty": object, "boolean": "boolean", "integer": "Int64", "floating": float}


def is_vector(values: pd.Series) -> bool:
    """Tell whether a column's entries are scalars of one type."""
    return not pd.api.types.is_object_dtype(values) or _uniform(values) is not None


def column_to_r(values: pd.Series, at: Place) -> RValue:
    """Convert a column. Values that no R type holds exactly, such as periods, become text."""
    value = _encoded(values)
    if at.noted("form"):
        candidate = _as_in_r(value, values, at)
        value = candidate if _encoded(_decoded(candidate)).holds_same(value) else value
    if value.type == "double" and not at.noted("NaN") and "integer64" not in value.texts("class"):
        value = replace(value, data=np.where(np.isnan(value.data), NA_REAL, value.data))
    note_type(values, value, at)
    return value


def column_from_r(value: RValue, at: Place) -> pd.Series:
    """Convert a vector."""
    values = _decoded(value)
    candidate = typed(values, at.noted("dtype"))
    if candidate is not None and _encoded(candidate).holds_same(_encoded(values)):
        values = candidate
    if None in value.texts("levels"):
        at.lose("its level NA became a missing value")
    if values.dtype == float and (values.isna() & (values.to_numpy().view(np.uint64) != NA_REAL.view(np.uint64))).any():
        at.note("NaN")
    note_form(value, _encoded(values), at)
    return values


def note_type(values: pd.Series, value: RValue, at: Place) -> None:
    """Note a column's type if its R value does not tell it, and list it if it would not come back the same."""
    usual = _decoded(value)
    if (name := type_name(values)) != type_name(usual):
        at.note("dtype", name)
    elif not isinstance(values.dtype, pd.CategoricalDtype) and values.dtype != object:
        return
    back = typed(usual, name)
    if back is None or not back.equals(values.reset_index(drop=True)):
        at.lose(f"its values, of type {values.dtype}, will come back as {usual.dtype}")


def typed(values: pd.Series, name: str | None) -> pd.Series | None:
    """Give a column a noted type, unless that type cannot hold it."""
    with suppress(ArithmeticError, AttributeError, ImportError, TypeError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a cast that changes values, which the caller then rejects
        return None if name is None else as_type(values, name)
    return None


def _uniform(values: pd.Series) -> pd.Series | None:
    """Give a column of Python objects the dtype that they share."""
    known = values.dropna()
    kind = pd.api.types.infer_dtype(known)
    with suppress(OverflowError, TypeError, ValueError):
        if kind == "date":
            return pd.to_datetime(values)
        return values.where(values.notna(), None).astype(_UNIFORM[kind]) if kind in _UNIFORM else None
    return None


def _encoded(values: pd.Series) -> RValue:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _factor(values.array)
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    elif pd.api.types.is_object_dtype(values) and (uniform := _uniform(values)) is not None:
        values = uniform
    kind, missing = values.dtype.kind, values.isna().to_numpy()
    if kind in "biu":
        numbers = values.to_numpy(bool if kind == "b" else f"{kind}8", na_value=0)
        type_ = "logical" if kind == "b" else whole_number_type(numbers)
        if type_ is not None:
            stored = numbers.astype(STORAGE[type_])
            return RValue(type_, np.where(missing, NA_REAL if type_ == "double" else NA_INTEGER, stored))
    elif kind in "fc":
        type_ = "double" if kind == "f" else "complex"
        return RValue(type_, values.astype(STORAGE[type_]).to_numpy())
    elif kind in "Mm" and (time := time_to_r(values)) is not None:
        return time
    return as_text(values)


def as_text(values: pd.Series) -> RValue:
    """Spell out a column's values."""
    objects = values.astype(object).to_numpy(copy=True)
    objects[values.isna()] = None
    if pd.api.types.infer_dtype(objects) == "string":
        return character(objects)
    return character(None if entry is None else str(entry) for entry in objects)


def _factor(values: pd.Categorical) -> RValue:
    levels = as_text(pd.Series(values.categories))
    if len(set(levels.data)) < len(levels.data):
        raise CannotCross("two of its categories are spelt alike")
    codes = np.where(values.codes < 0, NA_INTEGER, values.codes.astype(np.int32) + 1)
    classes = ["ordered", "factor"] if values.ordered else ["factor"]
    return RValue("integer", codes, {"levels": levels, "class": character(classes)})


def _as_in_r(usual: RValue, values: pd.Series, at: Place) -> RValue:
    value = in_form(usual, at)
    if "integer64" in value.texts("class") and values.dtype.kind == "i":  # bit64 keeps them in the bits of doubles
        return replace(value, type="double", data=values.to_numpy(np.int64, na_value=_NA_INTEGER64).view(np.float64))
    return in_type(in_own_unit(value), at)


def _decoded(value: RValue) -> pd.Series:
    data, classes = value.data, value.texts("class")
    if (time := time_from_r(value)) is not None:
        return time
    if value.type == "character":
        return pd.Series(np.where(pd.isna(data), np.nan, data), dtype=TEXT)
    if value.type == "integer" and "factor" in classes:
        codes, levels = pd.factorize(pd.Series(value.texts("levels"), dtype=TEXT))
        codes = np.append(-1, codes)[np.where(data == NA_INTEGER, 0, data)]
        return pd.Series(pd.Categorical.from_codes(codes, levels, "ordered" in classes))
    if value.type == "double" and "integer64" in classes:
        return _masked(data.view(np.int64).copy(), data.view(np.int64) == _NA_INTEGER64)
    if value.type in ("integer", "logical"):
        return _masked(data.astype(bool if value.type == "logical" else np.int32), data == NA_INTEGER)
    with np.errstate(invalid="ignore"):
        return pd.Series(data * 1.0 if value.type == "double" else data.copy())  # which quiets NA


def _masked(values: np.ndarray, missing: np.ndarray) -> pd.Series:
    kind = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
    return pd.Series(kind(values, missing) if missing.any() else values)
