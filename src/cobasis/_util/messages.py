"""Building blocks of errors and warnings."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable
from itertools import islice


class CobasisWarning(UserWarning):
    """A result was written, but something about it needs a look."""


class UnknownName(KeyError, ValueError):
    """An argument names something that the data does not hold."""

    __str__ = ValueError.__str__  # KeyError would put the whole message in quotes

    def __init__(self, name: object, place: str, known: Iterable[object]) -> None:
        names = [str(other) for other in known if other is not None]
        folded = {other.casefold(): other for other in names}
        if close := difflib.get_close_matches(str(name).casefold(), folded):
            hint = f"Did you mean {' or '.join(repr(folded[other]) for other in close)}?"
        else:
            hint = f"There are: {listing(names, 12)}." if names else "There is nothing there."
        super().__init__(f"{name!r} is not in {place}. {hint}")
        self._arguments = (name, place, names)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), self._arguments  # so that it can leave a worker process


def listing(names: Collection[object], most: int = 3) -> str:
    """Quote the first few names and count the rest."""
    shown = ", ".join(repr(str(name)) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def warn(message: str) -> None:
    """Warn, pointing at the caller's line outside cobasis."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "cobasis":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CobasisWarning, stacklevel=level)
