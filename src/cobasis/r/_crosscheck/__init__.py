"""Checking a stored result against the R package that defines it."""

from collections.abc import Callable

import pandas as pd

from ..._container import Container, stored_record
from ._align import check_align
from ._inmf import check_inmf
from ._mixomics import check_mixomics
from ._stored import Stored

_CHECKS: dict[str, Callable[[Stored], pd.DataFrame]] = {
    **dict.fromkeys(["pls", "plsda", "cca", "gcca", "diablo"], check_mixomics),
    "inmf": check_inmf,
    "align": check_align,
}


def crosscheck(data: Container, key: str) -> pd.DataFrame:
    """Refit a stored result with mixOmics or rliger, from the same input and parameters, and compare the two.

    mixOmics checks `pls`, `plsda`, `cca`, `gcca` and `diablo`. rliger checks `inmf` and `align`; without
    rliger, its engine pyplanc checks `inmf`. A result that they cannot express is refused.

    Parameters
    ----------
    data
        The container that holds the result and its input. It is not changed.
    key
        The result's key in `uns`: the method's name, or the `key_added`.

    Returns
    -------
    A row for each component, and for each block if there are blocks. `verdict` is 'agrees', 'other optimum',
    'worse optimum' or 'differs'; the first two have `passed`, and `reason` names what is not the same. The other
    columns measure the agreement, give both objectives and timings, and name the peer.
    """
    method = stored_record(data, key)["method"]
    if method not in _CHECKS:
        raise ValueError(
            f"uns[{key!r}] holds a result of {method}, which neither mixOmics nor rliger defines. "
            f"These can be checked: {', '.join(_CHECKS)}."
        )
    return _CHECKS[method](Stored(data, key))
