"""The arguments that a method has on a container, around its own parameters."""

from collections.abc import Mapping, Sequence
from inspect import Parameter as _Signature

import numpy as np

from .._model import Method, Parameter, parameters

REQUIRED = _Signature.empty

BATCH_KEY = Parameter(
    "batch_key",
    str | None,
    None,
    "Column of `obs` that names the batches. Not needed where the members of a dict, or the modalities "
    "of a MuData with axis=1, are the batches.",
)
_MODALITY = Parameter(
    "modality",
    str | None,
    None,
    "The modality to use, in a MuData with axis=0. By default the only one, or 'rna'.",
)
_INPUTS = {
    "features": [
        Parameter("layer", str | Mapping[str, str | None] | None, None, "The layer to read instead of X."),
        Parameter(
            "mask_var",
            str | Sequence[str] | Sequence[bool] | np.ndarray | Mapping[str, object] | None,
            "auto",
            "The features to use: a column of `var`, a mask, a list of names, or None for all. 'auto' takes "
            "`var['highly_variable']` if it is there, and otherwise lets the method select.",
        ),
    ],
    "embedding": [Parameter("use_rep", str, REQUIRED, "The entry of `obsm` to read.")],
}
KEY_ADDED = Parameter(
    "key_added", str | None, None, "The key for the results, in every slot. By default the method's name."
)
COPY = Parameter("copy", bool, False, "Write to a copy and return it, instead of changing `data`.")


def arguments(method: type[Method]) -> list[Parameter]:
    """List the keyword arguments of a method's function, in order."""
    return [BATCH_KEY, *_INPUTS[method.spec.reads], _MODALITY, *parameters(method), KEY_ADDED, COPY]
