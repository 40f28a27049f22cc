"""A MuData as the parts of a MultiAssayExperiment.

A MuData pairs samples by name, so each modality's rows take the names of their primaries. A column's own
name is kept in `obs['colname']` where it differs. Replicates, which share a primary within one experiment,
keep their own names and stay unpaired, because choosing one could pair a tumour with a normal sample.
"""

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from mudata import MuData

from .._util.messages import listing, warn
from . import annotations, joint
from .alt_exps import lose_alternatives
from .experiment import Options, experiment_from_r, experiment_to_r, metadata_from_r, metadata_to_r
from .labels import labels_from_r, names_to_r
from .place import Place, unused
from .rvalue import RValue, character, named


def multi_assay_to_r(data: MuData, at: Place, options: Options) -> RValue:
    """Convert a MuData. With axis=1, no two experiments have a sample in common."""
    rows, samples = joint.rows_of(data), joint.sample_slots(data)
    primaries = make_index_unique(data.obs_names.astype(str))  # batches may repeat barcodes
    if (column := at.noted("primary")) in samples.obs:
        primaries = pd.Index(samples.obs.pop(column))
        samples = _one_row_each(samples, primaries, at)

    experiments, links = [], []
    for name, piece in data.mod.items():
        place = at / "mod" / name
        if not piece.obs_names.is_unique:
            raise ValueError(f"{name!r} repeats sample names, which R cannot map. Call obs_names_make_unique() on it.")
        value = experiment_to_r(piece, place, options)
        if (column := place.noted("colname")) in piece.obs and piece.obs[column].is_unique:
            others = [item for item in value["colData"].items() if item[0] != column]
            colnames = character(piece.obs[column].astype(str))
            value = value.updated(colnames=colnames, colData=value["colData"].with_elements(others))
        experiments.append((name, value))
        links.append(([name] * piece.n_obs, primaries[rows[name]], value["colnames"].data))

    assay, primary, colname = (character(np.concatenate(parts, dtype=object)) for parts in zip(*links, strict=True))
    parts = {
        "experiments": named(experiments),
        "colnames": names_to_r(primaries.unique(), at / "obs_names"),
        "colData": annotations.table_to_r(samples.obs, samples.obsm, at / "obs", at / "obsm"),
        "sampleMap": named([("assay", assay), ("primary", primary), ("colname", colname)]),
        "metadata": joint.with_rest(metadata_to_r(data, at), data, data.obsp, at),
    }
    return named(parts.items(), "multi_assay")


def multi_assay_from_r(value: RValue, at: Place, options: Options) -> MuData:
    """Convert the parts of a MultiAssayExperiment."""
    for part in value["unpacked"].data:
        (at / part).lose("left behind, as MuData has no place for it")
    primaries = labels_from_r(value["colnames"], at / "obs_names")
    links = pd.DataFrame({name: column.data for name, column in value["sampleMap"].items()})
    are_batches, rows = at.noted("axis") == 1, {}

    def convert(experiment: RValue, place: Place) -> AnnData:
        lose_alternatives(experiment, place)
        piece = experiment_from_r(experiment, place, options)
        own = links[links["assay"] == place.path[-1]].set_index("colname")["primary"].loc[piece.obs_names]
        if not are_batches:
            _name_by_primary(piece, own.to_numpy(), primaries, place)
        rows[place.path[-1]] = pd.Series(primaries.get_indexer(own), piece.obs_names)
        return piece

    modalities = dict((at / "mod").each(convert, value["experiments"].items()))
    if not modalities:
        raise ValueError("No experiment can be converted. Give matrices or SummarizedExperiments.")
    metadata, rest = joint.without_rest(value["metadata"], at)
    obs, obsm = annotations.table_from_r(value["colData"], primaries, at / "obs", at / "obsm")
    taken = pd.concat(rows.values())
    taken = taken if are_batches else taken[~taken.index.duplicated()].sort_values(kind="stable")
    if len(unused_rows := primaries.delete(taken.to_numpy())):
        (at / "obs").lose(f"{listing(unused_rows)} are left behind, as no experiment that crossed has them")
    names = taken.index.rename(primaries.name)
    obs = obs.iloc[taken].set_axis(names)
    if not taken.is_unique:
        at.note("primary", column := unused("primary", obs.columns))
        obs[column] = primaries[taken]
    obsm = {k: x.iloc[taken].set_axis(names) if isinstance(x, pd.DataFrame) else x[taken] for k, x in obsm.items()}
    return joint.assemble(modalities, AnnData(obs=obs, obsm=obsm, uns=metadata_from_r(metadata, at)), rest, at)


def _name_by_primary(piece: AnnData, own: np.ndarray, primaries: pd.Index, at: Place) -> None:
    names, replicated = own.copy(), pd.Index(own).duplicated(keep=False)
    if replicated.any():
        warn(
            f"{at} has several columns for {listing(pd.unique(own[replicated]))}. They keep their own names, unpaired "
            "with the other experiments. To pair them, choose or merge replicates in R first."
        )
        names[replicated] = [
            f"{at.path[-1]}:{name}" if name in primaries else name for name in piece.obs_names[replicated]
        ]
    if (names != piece.obs_names).any():
        at.note("colname", column := unused("colname", piece.obs.columns))
        piece.obs[column] = piece.obs_names
        piece.obs_names = pd.Index(names, dtype=piece.obs_names.dtype)


def _one_row_each(samples: AnnData, primaries: pd.Index, at: Place) -> AnnData:
    """Keep the first row of each primary, and list what differs between its replicates."""
    first = np.flatnonzero(~primaries.duplicated())
    spread = first[primaries.unique().get_indexer(primaries)]
    for slot in ("obs", "obsm"):
        for key, values in getattr(samples, slot).items():
            table = pd.DataFrame(values).reset_index(drop=True)
            if not table.equals(table.iloc[spread].reset_index(drop=True)):
                (at / slot / key).lose("colData has one row for each primary, so only its first replicate's is kept")
    return samples[first].copy()
