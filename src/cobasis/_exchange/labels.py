"""Indexes and keys of any type, as the text that R's names are."""

import pandas as pd

from .columns import as_text, note_type, typed
from .dtypes import TEXT
from .place import Place
from .rvalue import NULL, RValue, character


def labels_to_r(labels: pd.Index, at: Place) -> RValue:
    """Convert labels."""
    values = pd.Series(labels, dtype=labels.dtype)
    value = as_text(values)
    note_type(values, value, at)
    if labels.name is not None:
        at.note("title", str(labels.name))
    return value


def labels_from_r(value: RValue, at: Place) -> pd.Index:
    """Convert names."""
    values = pd.Series(value.data, dtype=TEXT)
    candidate = typed(values, at.noted("dtype"))
    values = candidate if candidate is not None and as_text(candidate).holds_same(value) else values
    return pd.Index(values, dtype=values.dtype, name=at.noted("title"))


def names_to_r(names: pd.Index, at: Place) -> RValue:
    """Convert the names of an axis. Those that only stood in for R's lack of any stay behind."""
    stood_in = at.noted("unnamed") and names.equals(_numbered(len(names)))
    return NULL if stood_in or names.empty else labels_to_r(names, at)


def names_from_r(names: RValue, length: int, at: Place) -> pd.Index:
    """Convert the names of an axis, or number it."""
    if names.type == "NULL":
        if length:
            at.note("unnamed")
        return _numbered(length)
    if pd.isna(names.data).any():
        at.lose("a missing name became 'NA'")
    return labels_from_r(character("NA" if name is None else name for name in names.data), at)


def _numbered(length: int) -> pd.Index:
    return pd.RangeIndex(length).astype(str)
