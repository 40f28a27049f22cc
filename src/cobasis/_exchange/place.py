"""Where a value lies in its container, and what a conversion has to say about it.

Neither language can express all of the other's types. Each conversion therefore leaves notes for the way
back, such as 'this was float32' or 'this was a Date'. A note is followed only if that changes no value,
so it does no harm once the data has been edited.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from .._util.messages import warn
from .rvalue import CannotCross, RValue, named

#: The entry of `uns` that holds the notes of an object from R.
NOTES = "r_notes"

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Place:
    """A path in a container. All the places of one conversion share its notes and its list of losses."""

    #: The notes of the conversion that this one undoes, and those for the next. Each is JSON.
    given: Mapping[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    path: tuple[str, ...] = ()
    #: Whether a sparse matrix may go on using R's memory, because it will only be read.
    borrows: bool = False

    def __truediv__(self, key: object) -> Self:
        return replace(self, path=(*self.path, str(key)))

    def __str__(self) -> str:
        first, *rest = self.path or ("the object",)
        return first + "".join(f"[{key!r}]" for key in rest)

    def noted(self, subject: str, default: Any = None) -> Any:
        """Get what the last conversion noted here."""
        note = self.given.get(json.dumps([*self.path, subject]))
        return default if note is None else json.loads(note)

    def note(self, subject: str, value: Any = True) -> None:
        """Leave a note for the way back."""
        self.notes[json.dumps([*self.path, subject])] = json.dumps(value)

    def lose(self, reason: object) -> None:
        """List something that does not cross as it is."""
        self.losses.append(f"{self}: {reason}")

    def report(self) -> None:
        """Warn of all that was lost."""
        if self.losses:
            warn("\n- ".join(["Not everything could cross as it is:", *dict.fromkeys(self.losses)]))

    def each(self, convert: Callable[[T, Self], R], items: Iterable[tuple[str, T]]) -> Iterator[tuple[str, R]]:
        """Convert named values, listing and leaving out those that cannot cross."""
        for key, value in items:
            try:
                yield key, convert(value, self / key)
            except CannotCross as reason:
                (self / key).lose(f"left behind, as {reason}")

    def by_key(self, value: RValue, stem: str = "", taken: Collection[str] = ()) -> dict[str, RValue]:
        """Give an R list's elements distinct keys, although their names may be empty, repeat or be `taken`."""
        keyed: dict[str, RValue] = {}
        for position, (name, element) in enumerate(value.items(), 1):
            key = name
            if not name or name in keyed or name in taken:
                key = unused(f"{name or stem}{position}", {*value.texts("names"), *keyed, *taken})
                (self / key).note("name", name)
            keyed[key] = element
        return keyed

    def by_name(self, items: Iterable[tuple[str, RValue]]) -> RValue:
        """Undo `by_key`."""
        return named(((self / key).noted("name", key), value) for key, value in items)


def unused(name: str, taken: Collection[str]) -> str:
    """Lengthen a name until it is free."""
    return unused(name + "_", taken) if name in taken else name
