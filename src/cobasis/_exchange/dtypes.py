"""Naming a column's pandas type, and giving a column that type again."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

TEXT = pd.Series(["text"]).dtype  # `str` from pandas 3, `object` before

_CATEGORY, _OBJECT, _DATE = "category of ", "object with ", "date with "
_MISSING = {"nan": np.nan, "None": None, "<NA>": pd.NA, "NaT": pd.NaT}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "b": "True".__eq__,
    "i": int,
    "u": int,
    "f": float,
    "c": complex,
    "M": pd.Timestamp,
    "m": pd.Timedelta,
}


def type_name(values: pd.Series) -> str:
    """Name a column's type in full."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _CATEGORY + type_name(pd.Series(dtype.categories, dtype=dtype.categories.dtype))
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return f"string[{dtype.storage}]"
    if not pd.api.types.is_object_dtype(dtype):
        return str(dtype)
    missing = next(iter(values[values.isna()]), np.nan)
    return (_DATE if pd.api.types.infer_dtype(values) == "date" else _OBJECT) + str(missing)


def as_type(values: pd.Series, name: str) -> pd.Series:
    """Cast to a type that `type_name` named, parsing text if need be. The caller checks that nothing changed."""
    if name.startswith(_CATEGORY):
        levels = as_type(pd.Series(values.cat.categories), name.removeprefix(_CATEGORY))
        categories = pd.Index(levels, dtype=levels.dtype)
        return pd.Series(pd.Categorical.from_codes(values.cat.codes, categories, values.cat.ordered))
    if name.startswith((_OBJECT, _DATE)):
        objects = (values.dt.date if name.startswith(_DATE) else values).to_numpy(object, copy=True)
        objects[values.isna()] = _MISSING[name.rpartition(" ")[2]]
        return pd.Series(objects, dtype=object)
    dtype = pd.api.types.pandas_dtype(name)
    if values.dtype == TEXT:
        parse = _parser(dtype)
        return pd.Series([parse(text) if isinstance(text, str) else None for text in values], dtype=object).astype(
            dtype
        )
    if dtype.kind == "M" and getattr(dtype, "tz", None) is None and values.dt.tz is not None:
        values = values.dt.tz_convert(None)
    return values.astype(dtype)


def _parser(dtype: Any) -> Callable[[str], Any]:
    if isinstance(dtype, pd.IntervalDtype):
        return lambda text: pd.Interval(*map(_parser(dtype.subtype), text[1:-1].split(", ")), dtype.closed)
    return _PARSERS.get(dtype.kind, str)
