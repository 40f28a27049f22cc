"""A MuData whose modalities have the same samples, as a SingleCellExperiment with `altExps`.

The first modality is the main experiment, and shares its `colData`, `reducedDims`, `colPairs` and `metadata`
with the MuData's own slots. An entry that both have alike is stored once, so whatever was made in R goes to both.
"""

from dataclasses import replace

import numpy as np
from anndata import AnnData
from mudata import MuData

from .._container.members import copied
from . import joint
from .experiment import Options, alternatives, experiment_from_r, experiment_to_r, n_rows
from .place import Place, unused
from .rvalue import NULL, RValue, character, integer, named

_SHARED = ("colData", "reducedDims", "colPairs", "metadata")
_MAIN = "main"


def alt_exps_to_r(data: MuData, at: Place, options: Options) -> RValue:
    """Convert a MuData."""
    rows = joint.rows_of(data)
    if data.axis == 1 or any(len(own) != data.n_obs for own in rows.values()):
        raise ValueError("A SingleCellExperiment needs the same samples in every modality. Use to_mae.")
    experiments = []
    for name, piece in data.mod.items():
        if (np.diff(rows[name]) < 0).any():
            (at / "mod" / name).note("order", rows[name].tolist())
            piece = copied(piece[np.argsort(rows[name])])
        experiments.append((name, experiment_to_r(piece, at / "mod" / name, options)))
    (name, main), *others = experiments
    if dict(others).keys() & main["altExps"].texts("names"):
        raise ValueError(f"The modality 'raw' and the raw of {name!r} would have one name in R. Rename the former.")
    if not (others and at.noted("altExps")):
        at.note("MuData")

    own = experiment_to_r(joint.sample_slots(data), at, options)
    shared = {part: _merged(own[part], main[part], name, at / part) for part in _SHARED}
    shared["metadata"] = joint.with_rest(shared["metadata"], data, {}, at)
    main_name = NULL if at.noted("unnamed") == name else character([name])
    alt_exps = named([*main["altExps"].items(), *(at / "mod").by_name(others).items()])
    return main.updated(**shared, altExps=alt_exps, mainExpName=main_name)


def main_name(value: RValue) -> str:
    """Name the main experiment."""
    return next(iter(value["mainExpName"].data), None) or unused(_MAIN, value["altExps"].texts("names"))


def has_modalities(value: RValue, at: Place) -> bool:
    """Tell whether an experiment stands for a MuData."""
    return bool(at.noted("MuData") or alternatives(value, at).data)


def alt_exps_from_r(value: RValue, at: Place, options: Options) -> MuData:
    """Convert an experiment with alternatives."""
    name = main_name(value)
    if value["mainExpName"].type == "NULL":
        at.note("unnamed", name)
    if not at.noted("MuData"):
        at.note("altExps")
    metadata, rest = joint.without_rest(value["metadata"], at)
    value = value.updated(metadata=metadata, mainExpName=NULL)
    own, main = ({part: _share(value[part], owner, at / part) for part in _SHARED} for owner in ("joint", _MAIN))

    experiments = {name: value.updated(**main)}
    others = (at / "mod").by_key(alternatives(value, at / "mod" / name), "altExp", taken=[name])
    experiments |= {key: other.updated(colnames=value["colnames"]) for key, other in others.items()}
    modalities = dict((at / "mod").each(lambda x, place: _modality(x, place, name, options), experiments.items()))
    no_features = value["rowData"].with_elements([]).having({"row.names": integer(np.arange(0))})
    empty = dict.fromkeys(["assays", "rowPairs", "altExps", "unpacked"], named([]))
    own_parts = value.updated(**own, **empty, rownames=NULL, rowRanges=NULL, rowData=no_features, **{"class": NULL})
    return joint.assemble(modalities, experiment_from_r(own_parts, at, Options()), rest, at)


def _modality(value: RValue, at: Place, main: str, options: Options) -> AnnData:
    if at.path[-1] != main:
        lose_alternatives(value, at)
    piece, order = experiment_from_r(value, at, options), at.noted("order", [])
    return piece[order].copy() if order and len(order) == n_rows(value["colData"]) else piece


def lose_alternatives(value: RValue, at: Place) -> None:
    """List the `altExps` of an experiment that is a modality itself."""
    for name in alternatives(value, at).texts("names") if value.type == "experiment" else ():
        (at / "altExps" / name).lose("left behind, as a modality cannot hold others")


def _merged(own: RValue, main: RValue, name: str, at: Place) -> RValue:
    """Join the MuData's entries to the main modality's, which takes a prefix where the two differ."""
    theirs, merged = own.items(), []
    for key, value in main.items():
        # Only the modality's copy of an embedding has its loadings.
        alike = (x for x in theirs if x[0] == key and (value.same_as(x[1]) or _is_copy(x[1], value, at)))
        if (twin := next(alike, None)) is not None:
            theirs.remove(twin)
            merged.append((key, value))
            continue
        label = unused(f"{name}:{key}", own.texts("names") + main.texts("names")) if key in own.texts("names") else key
        (at / label).note("owner", [_MAIN, key])
        merged.append((label, value))
    for key, _ in theirs:
        (at / key).note("owner", ["joint", key])
    return main.with_elements([*merged, *theirs]) if merged or theirs else main


def _is_copy(own: RValue, main: RValue, at: Place) -> bool:
    return at.path[-1] == "reducedDims" and own.is_atomic and not own.attributes and own.holds_same(main)


def _share(merged: RValue, owner: str, at: Place) -> RValue:
    items = []
    for name, value in merged.items():
        whose, key = (at / name).noted("owner", [None, name])
        if whose is None and owner != _MAIN and at.path[-1] == "reducedDims" and value.is_atomic:
            value = replace(value, attributes={})
        if whose in (None, owner):
            items.append((key, value))
    return merged.with_elements(items)
