"""Values as nested lists of numbers and bytes, which rpy2 and reticulate both carry quickly and unchanged.

A node is ``[type, data]``, followed by its attributes' names and nodes if it has any. `wire.R` is the other end.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .rvalue import STORAGE, RValue, integer

#: Hands an array over in the given dtype: int32, float64 or uint8.
Leaf = Callable[[np.ndarray, type], Any]


def pack(value: RValue, leaf: Leaf) -> list[Any]:
    """Make a node."""
    data: Any
    if value.type == "character":
        data = _packed_text(value.data.ravel("F"), leaf)
    elif value.type == "complex":
        data = [leaf(part, np.float64) for part in (value.data.real, value.data.imag)]
    elif value.is_atomic:
        data = leaf(value.data, STORAGE[value.type])
    else:
        data = [pack(element, leaf) for element in value.data]
    if value.is_atomic and value.data.ndim > 1:
        value = value.having({"dim": integer(value.data.shape)})
    if not value.attributes:
        return [value.type, data]
    attributes = [pack(attribute, leaf) for attribute in value.attributes.values()]
    return [value.type, data, _packed_text(list(value.attributes), leaf), attributes]


def unpack(node: list[Any]) -> RValue:
    """Read a node, without copying its numbers."""
    type_, data, *rest = node
    attributes = dict(zip(_text(rest[0]), map(unpack, rest[1]), strict=True)) if rest else {}
    if type_ not in STORAGE:
        return RValue(type_, [unpack(element) for element in data], attributes)
    if type_ == "character":
        data = _text(data)
    elif type_ == "complex":
        data = np.column_stack([np.ravel(part, "F") for part in data]).view(np.complex128)
    data = np.ravel(data, "F")
    if "dim" in attributes and len(attributes["dim"].data) > 1:
        data = data.reshape(attributes.pop("dim").data, order="F")
    return RValue(type_, data, attributes)


def _packed_text(texts: Any, leaf: Leaf) -> list[Any]:
    # One buffer for all strings, since a call into R for each would take seconds on a large data set.
    joined = "\0".join([*(text or "" for text in texts), ""]).encode()
    return [leaf(np.frombuffer(joined, np.uint8), np.uint8), leaf(np.array([t is None for t in texts]), np.int32)]


def _text(data: list[Any]) -> np.ndarray:
    texts = np.array(bytes(data[0]).decode(errors="backslashreplace").split("\0")[:-1], object)
    texts[np.ravel(data[1]).astype(bool)] = None
    return texts
