"""R's values as Python holds them, between a converter and whatever carries them to R."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

NA_INTEGER = np.iinfo(np.int32).min
#: The NaN that R reads as NA, in its quiet form, on which NumPy computes without warnings.
NA_REAL = np.uint64(0x7FF8_0000_0000_07A2).view(np.float64)
#: A double holds every whole number up to this.
LARGEST_WHOLE = 2**53

STORAGE: dict[str, type] = {
    "logical": np.int32,
    "integer": np.int32,
    "double": np.float64,
    "complex": np.complex128,
    "character": object,
    "raw": np.uint8,
}


class CannotCross(ValueError):
    """A value has no form on the other side. It is listed and left behind."""


@dataclass(frozen=True, eq=False)
class RValue:
    """A vector or array, a list, or an S4 object that `objects.R` has taken apart into a named list.

    An array's `data` has R's shape, and any dtype that casts exactly to the `STORAGE` of its type. Coming
    from R it is a view of R's memory. Missing text is None. Two attributes are ours: `.as` names classes
    to coerce to, and `.named` says that the value repeats the names of the experiment that holds it.
    """

    type: str
    data: Any = ()
    attributes: Mapping[str, "RValue"] = field(default_factory=dict)

    def __getitem__(self, name: str) -> "RValue":
        return dict(self.items())[name]

    @property
    def is_atomic(self) -> bool:
        """Whether `data` is an array."""
        return self.type in STORAGE

    @property
    def description(self) -> str:
        """What a value is, for a message."""
        return self.data[0].data[0] if self.type == "foreign" else f"an R {self.type}"

    def texts(self, attribute: str) -> list[str]:
        """Get an attribute that holds text, such as the class."""
        found = self.attributes.get(attribute, NULL)
        return list(found.data) if found.type == "character" else []

    def items(self) -> list[tuple[str, "RValue"]]:
        """Pair a list's elements with their names, which may be empty or repeat."""
        return list(zip([name or "" for name in self.texts("names")] or [""] * len(self.data), self.data, strict=True))

    def having(self, attributes: Mapping[str, "RValue | None"]) -> Self:
        """Set attributes, and remove those given as None."""
        merged = {**self.attributes, **attributes}
        return replace(self, attributes={name: value for name, value in merged.items() if value is not None})

    def with_elements(self, items: Iterable[tuple[str, "RValue"]]) -> Self:
        """Replace all the elements of a named list."""
        new = named(items)
        return replace(self, data=new.data).having(new.attributes)

    def updated(self, **elements: "RValue") -> Self:
        """Replace or add some elements of a list whose names are distinct."""
        return self.with_elements((dict(self.items()) | elements).items())

    def same_as(self, other: "RValue") -> bool:
        """Compare types, values and attributes."""
        return (
            self.holds_same(other)
            and self.attributes.keys() == other.attributes.keys()
            and all(value.same_as(other.attributes[name]) for name, value in self.attributes.items())
        )

    def holds_same(self, other: "RValue") -> bool:
        """Compare types and values, but not this value's own attributes."""
        if self.type != other.type or len(self.data) != len(other.data):
            return False
        if self.is_atomic:
            return np.array_equal(self.data, other.data, equal_nan=self.type in ("double", "complex"))
        return all(a.same_as(b) for a, b in zip(self.data, other.data, strict=True))


NULL = RValue("NULL")


def character(texts: Iterable[str | None]) -> RValue:
    """Make a character vector."""
    data = np.fromiter(texts, object)
    try:
        if b"\0" in "".join(filter(None, data)).encode():
            raise CannotCross("R's text cannot hold a NUL character")
    except UnicodeEncodeError:
        raise CannotCross("its text is not valid Unicode") from None
    return RValue("character", data)


def integer(values: Any) -> RValue:
    """Make an integer vector."""
    return RValue("integer", np.atleast_1d(values))


def named(items: Iterable[tuple[str, RValue]], type: str = "list") -> RValue:
    """Make a named list, or the parts of an S4 object."""
    items = list(items)
    return RValue(type, [value for _, value in items], {"names": character(name for name, _ in items)})
