"""Any value of `uns` or `metadata`: vectors, and the lists, dicts and tables that hold them, to any depth."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .columns import column_from_r, column_to_r, is_vector
from .dtypes import TEXT
from .forms import in_form, note_form
from .labels import labels_from_r, labels_to_r, names_from_r, names_to_r
from .place import Place
from .rvalue import NULL, CannotCross, RValue, character, integer, named
from .vectors import COLLECTIONS, is_flat, vector_from_r, vector_to_r

#: The column of a table that stands for a vector with names.
_VALUES = "(values)"
_AXES = _INDEX, _COLUMNS = "(index)", "(columns)"


def to_r(item: Any, at: Place) -> RValue:
    """Convert any value."""
    if item is None:
        return NULL
    if isinstance(item, Mapping):
        keys = pd.Index(list(item), dtype=None if item else TEXT, tupleize_cols=False)
        names = labels_to_r(keys, at / "(keys)").data
        return in_form(at.by_name(at.each(to_r, zip(names, item.values(), strict=True))), at)
    if isinstance(item, pd.Series):
        at.note("class", "Series")
        return frame_to_r(item.to_frame(_VALUES if item.name is None else item.name), at)
    if isinstance(item, pd.DataFrame):
        return _labelled_to_r(item, at) or frame_to_r(item, at)
    if (value := vector_to_r(item, at)) is not None:
        return value
    if isinstance(item, np.ndarray) and item.dtype.names and item.ndim == 1 and not np.ma.isMaskedArray(item):
        at.note("class", type(item).__name__)
        return frame_to_r(pd.DataFrame(index=range(len(item))), at).with_elements(
            at.each(to_r, ((name, np.asarray(item[name])) for name in item.dtype.names))
        )
    if type(item).__name__ in COLLECTIONS or (type(item) is np.ndarray and item.ndim == 1):
        if not isinstance(item, list):
            at.note("class", type(item).__name__)
        return _list_to_r(item, at)
    raise CannotCross(f"R has nothing like this {type(item).__name__}")


def from_r(value: RValue, at: Place) -> Any:
    """Convert any value. A named list becomes a dict, and a vector or matrix with names becomes a table."""
    kind = at.noted("class")
    if value.type == "NULL":
        return None
    if value.is_atomic or value.type == "sparse":
        frame = _labelled_from_r(value, at)
        return vector_from_r(value, at) if frame is None else frame
    refuse_unless_list(value)
    if is_frame(value):
        if kind in ("recarray", "ndarray"):
            names, fields = zip(*at.each(from_r, value.items()), strict=True)
            return np.asanyarray(records := np.rec.fromarrays(fields, names=names)).view(
                records.dtype.descr, np.recarray if kind == "recarray" else np.ndarray
            )
        frame = frame_from_r(value, at)
        if kind == "Series" and frame.shape[1] == 1:
            return frame.iloc[:, 0].rename(None if frame.columns[0] == _VALUES else frame.columns[0])
        return frame
    if "names" in value.attributes:
        items = dict(at.each(from_r, at.by_key(value).items()))
        note_form(value.having({"names": None}), RValue("list"), at)
        return dict(zip(labels_from_r(character(items), at / "(keys)").tolist(), items.values(), strict=True))
    entries = _list_from_r(value, at)
    if kind is None and is_flat(entries):
        at.note("list")  # or it would go back as a vector
    return np.fromiter(entries, object) if kind == "ndarray" else COLLECTIONS.get(kind, list)(entries)


def is_frame(value: RValue) -> bool:
    """Tell whether a value is a table."""
    return value.type == "list" and "data.frame" in value.texts("class")


def frame_to_r(frame: pd.DataFrame, at: Place, index: bool = True) -> RValue:
    """Convert a table. An index that is not text, as row names are, goes into its first columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise CannotCross("R's tables have one level of column names")
    names = labels_to_r(frame.columns, at / _COLUMNS).data if frame.shape[1] else []
    columns = list(zip(names, (column for _, column in frame.items()), strict=True))
    rows, labels = integer(np.arange(1, len(frame) + 1)), frame.index
    if index and labels.inferred_type == "string" and labels.is_unique and not labels.hasnans:
        rows = labels_to_r(labels, at / _INDEX)
    elif index and not (
        isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(frame))) and not labels.name
    ):
        at.note("index", [None if name is None else str(name) for name in labels.names])
        columns[:0] = [(f"(index {i})", labels.get_level_values(i).to_series()) for i in range(labels.nlevels)]
    value = at.by_name(at.each(_series_to_r, columns))
    return in_form(value.having({"class": character(["data.frame"]), "row.names": rows}), at)


def frame_from_r(value: RValue, at: Place, index: pd.Index | None = None) -> pd.DataFrame:
    """Convert a data.frame or a DataFrame."""
    rows = value.attributes["row.names"]
    columns = dict(at.each(_series_from_r, at.by_key(value, "column").items()))
    levels = [columns.pop(f"(index {i})", None) for i in range(len(at.noted("index", ())))]
    if index is None and levels and all(level is not None for level in levels):
        arrays = [
            pd.Index(level, dtype=level.dtype, name=name) for level, name in zip(levels, at.noted("index"), strict=True)
        ]
        index = arrays[0] if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays)
    elif index is None:
        index = labels_from_r(rows, at / _INDEX) if rows.type == "character" else pd.RangeIndex(len(rows.data))
    frame = pd.DataFrame(columns, pd.RangeIndex(len(rows.data)), copy=False).set_axis(index)
    if columns:
        frame.columns = labels_from_r(character(columns), at / _COLUMNS)
    usual = RValue("list", value.data, {"class": character(["data.frame"])})
    is_usual = rows.type == "character" or np.array_equal(rows.data, np.arange(1, len(frame) + 1))
    note_form(value.having({"names": None, "row.names": None if is_usual else rows}), usual, at)
    return frame


def refuse_unless_list(value: RValue) -> None:
    """Refuse functions, environments, and objects that mean nothing outside their place."""
    if value.type != "list":
        raise CannotCross(f"it is {value.description}")


def _series_to_r(values: pd.Series, at: Place) -> RValue:
    return column_to_r(values, at) if is_vector(values) and not at.noted("list") else _list_to_r(values, at)


def _series_from_r(value: RValue, at: Place) -> pd.Series:
    if value.is_atomic and value.data.ndim == 1:
        return column_from_r(value, at)
    if is_frame(value) or value.type == "sparse" or value.is_atomic:
        raise CannotCross("a column of this table cannot hold columns of its own")
    refuse_unless_list(value)
    values = pd.Series(np.fromiter(_list_from_r(value, at), object), dtype=object)
    if is_vector(values):
        at.note("list")
    return values


def _list_to_r(entries: Any, at: Place) -> RValue:
    converted = dict(at.each(to_r, ((str(i), entry) for i, entry in enumerate(entries))))
    return in_form(RValue("list", [converted.get(str(i), NULL) for i in range(len(entries))]), at)


def _list_from_r(value: RValue, at: Place) -> list[Any]:
    note_form(value, RValue("list", value.data), at)
    converted = dict(at.each(from_r, ((str(i), element) for i, element in enumerate(value.data))))
    return [converted.get(str(i)) for i in range(len(value.data))]


def _labelled_from_r(value: RValue, at: Place) -> pd.DataFrame | None:
    """Make a table of a plain vector or matrix with names, which an array would hide."""
    if not value.is_atomic or (value.data.ndim, *value.attributes) not in ((1, "names"), (2, "dimnames")):
        return None
    (names,) = value.attributes.values()
    is_matrix = value.data.ndim == 2
    at.note("labelled", {"matrix": is_matrix, "titles": names.texts("names") if is_matrix else []})
    values = vector_from_r(RValue(value.type, value.data if is_matrix else value.data[:, None]), at)
    axes = zip(names.data if is_matrix else [names, character([_VALUES])], values.shape, _AXES, strict=True)
    return pd.DataFrame(values, *(names_from_r(labels, size, at / axis) for labels, size, axis in axes))


def _labelled_to_r(frame: pd.DataFrame, at: Place) -> RValue | None:
    note = at.noted("labelled")
    if note is None or len(set(frame.dtypes)) != 1 or not (note["matrix"] or frame.shape[1] == 1):
        return None
    if (value := vector_to_r(frame.to_numpy(), at)) is None:
        return None
    labels = [names_to_r(names, at / axis) for names, axis in zip(frame.axes, _AXES, strict=True)]
    if not note["matrix"]:
        return replace(value, data=value.data[:, 0]).having({"names": labels[0]})
    dimnames = named(zip(note["titles"], labels, strict=True)) if note["titles"] else RValue("list", labels)
    return value.having({"dimnames": dimnames})
