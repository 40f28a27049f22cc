"""Putting a fit's results into a container."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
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
    check_writable([site.data for site in sites], key_added or method.spec.name)


def check_writable(holders: list[AnnData | MuData], key: str) -> None:
    """Refuse objects that cannot take results under a key."""
    for data in holders:
        if isinstance(data, MuData) and key in data.mod:
            raise ValueError(f"The key {key!r} names a modality. Choose another key_added.")
        if data.is_view and (isinstance(data, MuData) or data.isbacked):
            raise ValueError("A view of a MuData or of a backed AnnData cannot take results. Pass copy=True.")


def write(sites: list[Site], model: Method, key_added: str | None, record: Mapping[str, Any]) -> None:
    """Replace the last results under this key. Every value is ready before the first is written."""
    name = model.spec.name
    for site, values in [(site, _results_for(site, model)) for site in sites]:
        _forget(site.data, key_added or name)
        for output, value in values.items():
            getattr(site.data, output.slot)[output.key(key_added, name)] = value
        own: dict[str, Any] = {"slots": {output.name: output.key(key_added, name) for output in values}}
        own |= {} if site.block is None else {"block": site.block}
        site.data.uns[key_added or name] = {**(record if site.holds_model else {"method": name}), **own}


def _results_for(site: Site, model: Method) -> dict[Output, Any]:
    results = {}
    for output in outputs(type(model)):
        value = getattr(model, output.name + "_")
        value = value.get(site.block) if isinstance(value, dict) else value if site.joint else None
        if value is not None and output.slot != "uns" and (output.slot != "varm" or site.columns is not None):
            results[output] = _placed(output, value, site)
    return results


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
