"""Scoring and predicting new samples from a stored model."""

from typing import Any

import numpy as np
from mudata import MuData

from .._matrix import ops
from .._model import CountsMethod, ViewMethod
from .._util.job import job
from .matching import feature_columns
from .members import Container, Members
from .project_views import project_views
from .read import BatchKey, batch_keys, read_features
from .record import decode, restore, stored_record
from .votes import Results, reference_labels, votes
from .write import check_writable, placed

AS_FITTED = "as_fitted"
#: A method on batches refuses a query that lacks genes with more than this share of its weight.
_MOST_MISSING = 0.8


def project(
    query: Container, reference: Container, key: str, labels: str | None, own_scaling: bool, layer: Any, batch_key: Any
) -> None:
    """Write the query's scores, and predictions if there are any."""
    model, record = restore(reference, key), stored_record(reference, key)
    fitted = {name: decode(value) for name, value in record["params"].items() if name in ("layer", "batch_key")}
    layer = fitted.get("layer") if _is_as_fitted(layer) else layer
    if isinstance(model, ViewMethod):
        batch_key = fitted.get("batch_key") if _is_as_fitted(batch_key) else batch_key
        return project_views(query, reference, model, key, labels, own_scaling, layer, batch_key)
    if not isinstance(model, CountsMethod):
        raise ValueError(f"{model.spec.name} results cannot be projected with tl.project.")

    modality = record["params"]["modality"]
    members = Members.of(query, modality if isinstance(query, MuData) and modality in query.mod else None, None)
    if _is_as_fitted(batch_key):
        batch_key = [name for name in batch_keys(fitted["batch_key"]) if _has_column(members, name)]
    if isinstance(layer, dict) and not layer.keys() & members.pieces.keys():  # it was by the reference's batches
        layer = layer.get(modality, next(iter(layer.values())))
    given = None if labels is None else reference_labels(reference, labels, model.scores_)
    _project_batches(members, model, record["slots"]["scores"], key, given, own_scaling, layer, batch_key)


def _project_batches(
    members: Members,
    model: Any,
    scores_key: str,
    key: str,
    labels: Any,
    own_scaling: bool,
    layer: Any,
    batch_key: BatchKey,
) -> None:
    block, sites = read_features(members, batch_key, layer, None, need_batches=False)
    check_writable([site.data for site in sites], key)
    weights = np.abs(model.loadings_).sum(axis=1)
    columns = feature_columns(model.feature_names_in_, block, weights, "the reference", "unobserved", _MOST_MISSING)
    with job("project"):
        scores = model.project(block, columns, own_scaling)
        results: Results = {}
        if labels is not None:
            # A cell without any of the genes has a place in the embedding, but it says nothing.
            genes = block.matrix.astype(np.float32).columns(columns[(columns >= 0) & (weights > 0)])
            empty = genes.map(lambda chunk: ops.empty_rows(chunk.values), n_columns=1).to_dense()
            results = votes(np.where(empty, np.nan, scores), model.scores_, labels, model.unexplained(block, columns))
    values = {(slot, key + suffix): value for (slot, suffix), value in results.items()} | {("obsm", scores_key): scores}
    for site in sites:
        for (slot, name), value in values.items():
            getattr(site.data, slot)[name] = placed(slot, value, site)
        site.data.uns[key + "_projection"] = {
            "batches": block.matrix.batches.labels,
            "missing_features": model.feature_names_in_[(columns < 0) & (weights > 0)],
        }


def _is_as_fitted(value: Any) -> bool:
    return isinstance(value, str) and value == AS_FITTED


def _has_column(members: Members, name: str) -> bool:
    on_parent = members.parent is not None and name in members.parent.obs
    return on_parent or all(name in piece.obs.columns for piece in members.pieces.values())
