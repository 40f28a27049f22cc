"""Scoring and predicting new samples from a stored model."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from .._matrix import Batches, Matrix
from .._model import Block, Classifier, Predictor, ViewMethod
from .._model.block import checked_batches
from .._model.readout import Prediction
from .._solve.neighbors import nearest_among
from .._util.job import job
from .._util.messages import listing, warn
from .members import Container, Members, column_by_name
from .read import stored_array
from .read_views import view_members
from .record import decode, restore, stored_record
from .write import check_writable

AS_FITTED = "as_fitted"
_N_VOTERS = 15

#: Values for each sample, by their slot and the end of their key.
_Results = dict[tuple[str, str], Any]


def project(
    query: Container, reference: Container, key: str, labels: str | None, own_scaling: bool, layer: Any
) -> None:
    """Write the query's scores, and predictions if there are any."""
    model, record = restore(reference, key), stored_record(reference, key)
    if not isinstance(model, ViewMethod):
        raise ValueError(f"{model.spec.name} results cannot be projected with tl.project.")
    members = Members({"": query}) if isinstance(query, AnnData) else view_members(query)
    pieces = _matched(members, model)
    holders = [query] if isinstance(query, AnnData | MuData) else []
    check_writable([*holders, *(members.pieces[piece] for piece in pieces.values())], key)
    if len(pieces) > 1 and not all(members.pieces[piece].obs_names.is_unique for piece in pieces.values()):
        raise ValueError("The query repeats sample names, so its blocks cannot be paired. Make obs_names unique.")
    own_names = {name: members.pieces[piece].obs_names for name, piece in pieces.items()}
    samples = holders[0].obs_names if holders else reduce(lambda a, b: a.append(b[~b.isin(a)]), own_names.values())

    batch_key, scores = record["params"].get("batch_key"), {}
    layer = decode(record["params"]["layer"]) if isinstance(layer, str) and layer == AS_FITTED else layer
    with job("project"):
        for name, piece in pieces.items():
            block = _block(members, piece, layer.get(name) if isinstance(layer, Mapping) else layer, batch_key, model)
            scores[name] = model.project_block(name, block, _columns(model, name, block), own_scaling)
    spread = {name: _reindexed(scores[name], own_names[name], samples) for name in pieces}
    joint = model.joint_scores(spread)
    known = np.any([~np.isnan(spread[name][:, 0]) for name in model.blocks_ if name in spread], axis=0)
    joint[~known] = np.nan

    results: _Results = {}
    if labels is not None:
        results = _votes(reference, model, labels, joint, known)
    elif isinstance(model, Predictor) and model.response_ is not None:
        batches = block.matrix.batches  # only a model of one block has several
        codes = np.nan_to_num(_reindexed(batches.codes, own_names[name], samples)).astype(int)
        results = _predictions(model, model.predict_scores(spread, Batches(batches.labels, codes), own_scaling), known)

    scores_key = record["slots"].get("scores") or record["slots"]["block_scores"]
    results = {(slot, key + suffix): value for (slot, suffix), value in results.items()} | {("obsm", scores_key): joint}
    for holder in holders or [members.pieces[piece] for piece in pieces.values()]:
        rows = np.arange(len(samples)) if holders else samples.get_indexer(holder.obs_names)
        for (slot, name), value in results.items():
            getattr(holder, slot)[name] = value[rows]
        holder.uns[key + "_projection"] = {
            "scaling": "own" if own_scaling else "frozen",
            "blocks": np.array(list(pieces), object),
        }
    for name, piece in pieces.items() if not isinstance(query, AnnData) else ():
        members.pieces[piece].obsm[scores_key] = scores[name]


def _predictions(model: Predictor, prediction: Prediction, known: np.ndarray) -> _Results:
    values = np.where(known[:, None], prediction.values, np.nan)
    if isinstance(model, Classifier) and prediction.codes is not None:
        return _labelled(prediction.codes, model.classes_, values, known)
    return {("obsm", "_predicted"): values} | ({("obs", "_predicted"): values[:, 0]} if values.shape[1] == 1 else {})


def _labelled(codes: np.ndarray, classes: Any, shares: np.ndarray, known: np.ndarray) -> _Results:
    return {
        ("obs", "_predicted"): pd.Categorical.from_codes(np.where(known, codes, -1), classes),
        ("obs", "_confidence"): np.where(known, shares[np.arange(len(codes)), codes], np.nan),
    }


def _matched(members: Members, model: ViewMethod) -> dict[str, str]:
    """Find the piece of the query for each block of the model: by name, or for a lone one by its features."""
    projectable = model.projectable()
    if matched := {name: name for name in projectable if name in members.pieces}:
        return matched
    if len(members.pieces) == 1:
        ((piece, data),) = members.pieces.items()
        shares = {
            name: data.var_names.isin(model.feature_names_[name]).sum() / len(model.feature_names_[name])
            for name in model.blocks_
        }
        fitting = list(shares) if len(shares) == 1 else [name for name, share in shares.items() if share > 0.25]
        if len(fitting) == 1:
            return {fitting[0]: piece}
    raise ValueError(f"Cannot tell which block the query is. Give a MuData with any of {listing(projectable, 12)}.")


def _block(members: Members, piece: str, layer: str | None, batch_key: str | None, model: ViewMethod) -> Block:
    data, (array, place) = members.pieces[piece], stored_array(members, piece, layer)
    if batch_key is not None:
        batches = checked_batches(members.obs_column(batch_key, piece), f"obs[{batch_key!r}]", data.obs_names)
    else:
        batches = Batches.of(np.full(data.n_obs, model.batches_[0] if len(model.batches_) == 1 else "(query)"))
    return Block(Matrix.of(array, batches), {place: data.n_obs}, None, data.obs_names, data.var_names)


def _columns(model: ViewMethod, name: str, block: Block) -> np.ndarray:
    """Find the model's features in the query, and say how much of its weight the missing ones carry."""
    fitted, given = pd.Index(model.feature_names_[name]), pd.Index(block.feature_names())
    if fitted.equals(given):
        return np.arange(len(fitted))
    if not (fitted.is_unique and given.is_unique):
        raise ValueError(
            f"The features of {name!r} repeat, so they cannot be matched by name. Call var_names_make_unique()."
        )
    columns, weight = given.get_indexer(fitted), np.abs(model.projections_[name]).sum(axis=1)
    missing = (columns < 0) & (weight > 0)
    share = weight[missing].sum() / weight.sum()
    problem = f"The query lacks {listing(fitted[missing])} of block {name!r}, which carry {share:.0%} of its weight."
    if share > 0.5:
        raise ValueError(f"{problem} Name its features, such as {listing(given)}, as in the reference.")
    if missing.any():
        warn(f"{problem} They are taken to be at their mean.")
    return columns


def _reindexed(values: np.ndarray, names: pd.Index, wanted: pd.Index) -> np.ndarray:
    if names.equals(wanted):
        return values
    rows = names.get_indexer(wanted)
    out = values[rows].astype(float)
    out[rows < 0] = np.nan
    return out


def _votes(reference: Container, model: ViewMethod, labels: str, scores: np.ndarray, known: np.ndarray) -> _Results:
    """Give each sample the commonest label of its nearest reference samples, and that label's share."""
    if isinstance(reference, Mapping) and not isinstance(reference, MuData):
        raise TypeError("labels= needs a reference that is an AnnData or a MuData.")
    holders = [reference, *(reference.mod.values() if isinstance(reference, MuData) else ())]
    given = pd.Categorical(
        reference.obs[labels]
        if labels in reference.obs
        else column_by_name(labels, holders, reference.obs_names, "the reference's obs")
    )
    usable = (given.codes >= 0) & ~np.isnan(model.scores_[:, 0])
    if not usable.any():
        raise ValueError(f"No fitted sample of the reference has a label in obs[{labels!r}].")
    k = min(_N_VOTERS, max(1, round(np.sqrt(usable.sum()))))
    votes = given.codes[usable][nearest_among(np.nan_to_num(scores), model.scores_[usable], k)]
    shares = np.column_stack([(votes == code).mean(axis=1) for code in range(len(given.categories))])
    return _labelled(shares.argmax(axis=1), given.categories, shares, known)
