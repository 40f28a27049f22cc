"""Putting a fit's results into a container."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from mudata import MuData

from .._model import Method, Output, outputs
from ..models import METHODS
from .read import Site


def check_sites(sites: list[Site], method: type[Method], key_added: str | None, batch_key: str | None) -> None:
    """Refuse, before any work, a key or a container that cannot take the results."""
    if key_added is not None and (key_added in ("", ".", "..") or "/" in key_added):
        raise ValueError(f"key_added={key_added!r} could not be saved to a file. Use a name without '/'.")
    if any(o.slot == "obs" and o.key(key_added, method.spec.name) == batch_key for o in outputs(method)):
        raise ValueError(f"The results would overwrite obs[{batch_key!r}]. Choose another key_added.")
    for site in sites:
        is_mudata = isinstance(site.data, MuData)
        if is_mudata and (key_added or method.spec.name) in site.data.mod:
            raise ValueError(f"The key {key_added or method.spec.name!r} names a modality. Choose another key_added.")
        if site.data.is_view and (is_mudata or site.data.isbacked):
            raise ValueError("A view of a MuData or of a backed AnnData cannot take results. Pass copy=True.")


def write(sites: list[Site], model: Method, key_added: str | None, record: Mapping[str, Any]) -> None:
    """Replace the last results under this key. Every value is ready before the first is written."""
    name = model.spec.name
    results = [(o, getattr(model, o.name + "_")) for o in outputs(type(model)) if o.slot != "uns"]
    planned = [
        {
            o: _placed(o, value, site)
            for o, value in results
            if value is not None and (o.slot != "varm" or site.columns is not None)
        }
        for site in sites
    ]
    for site, values in zip(sites, planned, strict=True):
        _forget(site.data, key_added or name)
        for output, value in values.items():
            getattr(site.data, output.slot)[output.key(key_added, name)] = value
        slots = {output.name: output.key(key_added, name) for output in values}
        site.data.uns[key_added or name] = {
            **(record if site.holds_model else {"method": name}),
            "slots": slots,
        }


def _placed(output: Output, value: np.ndarray, site: Site) -> Any:
    """Arrange a result by a site's own rows: zero for unused features, missing for unused samples."""
    index = site.columns if output.slot == "varm" else site.rows
    assert index is not None
    if output.slot == "obs":
        if value.dtype.kind not in "bf":
            return pd.Categorical(value).take(index, allow_fill=True)
        return value[index] if index.min() >= 0 else pd.array(value).take(index, allow_fill=True)
    placed = value.take(index, axis=0)
    placed[index < 0] = 0 if output.slot == "varm" else np.nan
    return placed


def _forget(data: Any, key: str) -> None:
    earlier = data.uns.get(key)
    if isinstance(earlier, Mapping) and "slots" in earlier and earlier.get("method") in METHODS:
        for output in outputs(METHODS[earlier["method"]]):
            name = earlier["slots"].get(output.name)
            if name is not None and name in getattr(data, output.slot):
                del getattr(data, output.slot)[name]
