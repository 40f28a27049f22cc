"""Calling the R functions that run rliger."""

from typing import Any

from .._session import call


def call_rliger(function: str, *arguments: Any) -> Any:
    """Call in two steps. rliger logs R's outermost call as text, which takes minutes if that call holds the data."""
    call("crosscheck_hold", function, list(arguments))
    return call("crosscheck_call_held")
