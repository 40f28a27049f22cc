"""The slots of a MuData itself, apart from its modalities."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import mudata
import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from .._container.members import parent_rows
from .experiment import Options, experiment_from_r, experiment_to_r
from .place import Place, unused
from .rvalue import RValue


def sample_slots(data: MuData) -> AnnData:
    """Gather `obs`, `obsm`, `obsp` and `uns`, without the masks that mudata keeps for itself."""
    obsm = {key: value for key, value in data.obsm.items() if key not in data.mod}
    return AnnData(obs=data.obs, obsm=obsm, obsp=dict(data.obsp), uns=dict(data.uns))


def rows_of(data: MuData) -> dict[str, np.ndarray]:
    """Find where each modality's samples lie in the MuData."""
    return {name: parent_rows(data, name) for name in data.mod}


def with_rest(metadata: RValue, data: MuData, obsp: Mapping[str, Any], at: Place) -> RValue:
    """Add to `metadata` what neither container has a place for, as one experiment without assays."""
    if data.axis != 0:
        at.note("axis", int(data.axis))
    varm = {key: value for key, value in data.varm.items() if key not in data.mod}
    if not (obsp or varm or len(data.varp) or data.var.shape[1] or data.var_names.name):
        return metadata
    obs = pd.DataFrame(index=data.obs_names) if obsp else None
    rest = AnnData(obs=obs, var=data.var, obsp=dict(obsp), varm=varm, varp=dict(data.varp))
    at.note("rest", name := unused("mudata", metadata.texts("names")))
    return metadata.with_elements([*metadata.items(), (name, experiment_to_r(rest, at / "(MuData)", Options()))])


def without_rest(metadata: RValue, at: Place) -> tuple[RValue, AnnData | None]:
    """Undo `with_rest`."""
    name = at.noted("rest")
    rest = dict(metadata.items()).get(name)
    if rest is None or rest.type != "experiment":
        return metadata, None
    others = [item for item in metadata.items() if item[0] != name]
    return metadata.with_elements(others), experiment_from_r(rest, at / "(MuData)", Options())


def assemble(modalities: dict[str, AnnData], samples: AnnData, rest: AnnData | None, at: Place) -> MuData:
    """Make a MuData whose rows are those of `samples`."""
    axis = at.noted("axis", 0)
    # Before 0.4, mudata copies its modalities' columns into its own unless it is told not to.
    with mudata.set_options(pull_on_update=False) if hasattr(mudata, "set_options") else nullcontext():
        data = MuData(modalities, axis=axis, obs=None if axis == 1 else pd.DataFrame(index=samples.obs_names))
    data.obs = samples.obs
    data.uns = dict(samples.uns)
    for key, value in samples.obsm.items():
        data.obsm[unused(key, modalities)] = value
    data.obsp.update(samples.obsp)
    if rest is None:
        return data

    if (features := _positions(rest.var_names, data.var_names)) is None:
        (at / "var").lose("the MuData's own var, varm and varp are left behind, as its features have been renamed")
    else:
        part = rest[:, features].copy()
        data.var = part.var
        data.varm.update(part.varm)
        data.varp.update(part.varp)
    if len(rest.obsp) and (rows := _positions(rest.obs_names, data.obs_names)) is None:
        (at / "obsp").lose("left behind, as the samples have been renamed")
    elif len(rest.obsp):
        data.obsp.update(rest[rows].copy().obsp)
    return data


def _positions(stored: pd.Index, wanted: pd.Index) -> Any:
    if stored.equals(wanted):
        return slice(None)
    return stored.get_indexer(wanted) if stored.is_unique and wanted.isin(stored).all() else None
