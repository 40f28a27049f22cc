"""Whole containers, with the notes that travel with them."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import anndata
from anndata import AnnData
from mudata import MuData

from .._util.job import job
from .alt_exps import alt_exps_from_r, alt_exps_to_r, has_modalities
from .experiment import Options, check_x_name, experiment_from_r, experiment_to_r
from .multi_assay import multi_assay_from_r, multi_assay_to_r
from .place import NOTES, Place
from .rvalue import RValue, character


def container_to_r(data: AnnData | MuData, options: Options, multi_assay: bool | None) -> RValue:
    """Give the parts of a SingleCellExperiment or a MultiAssayExperiment, and warn of what cannot cross."""
    notes = data.uns.get(NOTES)
    at = Place(json.loads(notes) if isinstance(notes, str) else {})
    multi_assay = not at.noted("altExps") if multi_assay is None else multi_assay
    with _converting(at):
        if isinstance(data, AnnData):
            value = experiment_to_r(data, at, options)
        else:
            value = (multi_assay_to_r if multi_assay else alt_exps_to_r)(data, at, options)
    return value.updated(notes=character(at.notes.values()).having({"names": character(at.notes)}))


def container_from_r(value: RValue, options: Options, borrows: bool = False) -> AnnData | MuData:
    """Convert the parts of either container, and warn of what cannot cross."""
    at = Place(dict(zip(value["notes"].texts("names")[::-1], value["notes"].data[::-1], strict=True)), borrows=borrows)
    with _converting(at):
        if value.type == "multi_assay":
            check_x_name(value["experiments"].data, options)
            data = multi_assay_from_r(value, at, options)
        else:
            check_x_name([value, *value["altExps"].data], options)
            data = (alt_exps_from_r if has_modalities(value, at) else experiment_from_r)(value, at, options)
    if at.notes:
        data.uns[NOTES] = json.dumps(at.notes)
    return data


@contextmanager
def _converting(at: Place) -> Iterator[None]:
    with job("converting"), anndata.settings.override(remove_unused_categories=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names are not unique")  # they are the user's, and stay as they are
        yield
    at.report()
