"""Making a method's function from its declaration."""

import inspect
from collections.abc import Callable
from typing import Any

from .._container import Container, arguments, bound, run
from .._model import Method, outputs
from .._model.fields import numpydoc_section

_DATA = "An AnnData, a MuData, or a dict of AnnData. Its X is not changed."


def make_function(method: type[Method]) -> Callable[..., Container | None]:
    """Give a method a function with a real signature and a full docstring."""
    name, kinds = method.spec.name, inspect.Parameter
    signature = inspect.Signature(
        [
            kinds("data", kinds.POSITIONAL_OR_KEYWORD, annotation=Container),
            *(kinds(p.name, kinds.KEYWORD_ONLY, default=p.default, annotation=p.type) for p in arguments(method)),
        ],
        return_annotation=Container | None,
    )

    def function(data: Container, **options: Any) -> Container | None:
        return run(method, data, bound(method, options))

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = __package__, docstring(method)
    vars(function)["__signature__"] = signature
    return function


def docstring(method: type[Method]) -> str:
    """Document a method's function: its arguments, and the slots that it writes."""
    name = method.spec.name
    description, heading, references = method.summary.partition("\n\nReferences\n")
    slots = [(output.place(name), output.doc) for output in outputs(method)]
    sections = [
        description,
        numpydoc_section("Parameters", [("data", _DATA), *((p.name, p.doc) for p in arguments(method))]),
        numpydoc_section("Returns", [("None", "Or the copy, with `copy=True`. These are written:"), *slots]),
    ]
    return "\n\n".join(sections) + heading + references + "\n"
