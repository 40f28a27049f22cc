"""Notes of an R value's type and attributes, where its Python value does not tell them."""

import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .place import Place
from .rvalue import NA_INTEGER, NULL, STORAGE, CannotCross, RValue

#: These describe single entries, so they are wrong once the entries have been moved or changed.
_BY_ENTRY = ("names", "dim", "dimnames", "row.names", "tsp", "groups")


def note_form(original: RValue, usual: RValue, at: Place) -> None:
    """Note how a value from R differs from the `usual` one that its Python value would give."""
    changed = dict.fromkeys(usual.attributes.keys() - original.attributes.keys()) | dict(
        (at / "attributes").each(
            lambda value, _: _to_json(value),
            (
                (name, value)
                for name, value in original.attributes.items()
                if name != "levels" and not value.same_as(usual.attributes.get(name, NULL))
            ),
        )
    )
    if changed or original.type != usual.type:
        digest = _digest(usual) if changed.keys() & _BY_ENTRY else None
        at.note("form", {"of": _signature(usual), "type": original.type, "attributes": changed, "digest": digest})


def in_form(usual: RValue, at: Place) -> RValue:
    """Give a value the attributes that it had in R, as far as they still fit."""
    form = at.noted("form")
    if form is None or form["of"] != _signature(usual):
        return usual
    attributes = {name: None if tree is None else _from_json(tree) for name, tree in form["attributes"].items()}
    if form["digest"] is not None and form["digest"] != _digest(usual):
        attributes = {name: x for name, x in attributes.items() if name not in _BY_ENTRY or _fits_columns(x, usual)}
    return usual.having(attributes)


def in_type(value: RValue, at: Place) -> RValue:
    """Store whole numbers as the integers, logicals or bytes that they were in R."""
    wanted = at.noted("form", {}).get("type")
    if wanted == value.type or wanted not in ("integer", "logical", "raw") or value.type not in ("integer", "double"):
        return value
    missing = np.isnan(value.data)
    with np.errstate(invalid="ignore"):
        data = value.data.astype(bool if wanted == "logical" else STORAGE[wanted]).astype(STORAGE[wanted])
    if not ((data == value.data) | missing).all() or (wanted == "raw" and missing.any()):
        return value
    return replace(value, type=wanted, data=np.where(missing, NA_INTEGER, data) if missing.any() else data)


def _signature(value: RValue) -> list[str]:
    return [value.type, *value.texts("class")]


def _fits_columns(dimnames: RValue | None, value: RValue) -> bool:
    """Tell whether these are names for a matrix's columns alone, which outlast a choice of rows."""
    with suppress(AttributeError, IndexError, ValueError):
        rows, columns = dimnames.data  # type: ignore[union-attr]
        return rows.type == "NULL" and len(columns.data) == value.data.shape[1]
    return False


def _digest(value: RValue) -> int:
    if not value.is_atomic:
        return zlib.crc32(np.array([_digest(element) for element in value.data], np.int64))
    if value.type == "character":
        return zlib.crc32(repr(value.data.tolist()).encode())
    return zlib.crc32(np.asarray(value.data, STORAGE[value.type]).ravel("F"), len(value.data))


def _to_json(value: RValue) -> list[Any]:
    if value.type == "foreign":
        raise CannotCross(f"it is {value.description}")
    attributes = {name: _to_json(attribute) for name, attribute in value.attributes.items()}
    if not value.is_atomic:
        return [value.type, [_to_json(element) for element in value.data], attributes]
    data = value.data.tolist() if value.type == "character" else value.data.tobytes().hex()  # which keeps NA
    return [value.type, data, attributes, value.data.shape]


def _from_json(tree: list[Any]) -> RValue:
    type_, data, attributes, *shape = tree
    if type_ not in STORAGE:
        data = [_from_json(element) for element in data]
    elif type_ == "character":
        data = np.array(data, object).reshape(*shape)
    else:
        data = np.frombuffer(bytes.fromhex(data), STORAGE[type_]).reshape(*shape)
    return RValue(type_, data, {name: _from_json(attribute) for name, attribute in attributes.items()})
