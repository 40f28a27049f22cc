"""Containers to and from R, in memory and in files."""

import os
from pathlib import Path
from typing import Any

from anndata import AnnData
from mudata import MuData

from .._exchange import Options, RValue, container_from_r, container_to_r
from .._exchange.rvalue import character
from ..io._write import check_destination, replacing
from . import _session

_SINGLE, _MULTI = "SingleCellExperiment", "MultiAssayExperiment"


def to_sce(data: AnnData | MuData, *, x_name: str | None = None, assays: bool = True, linear: bool = False) -> Any:
    """Make a SingleCellExperiment. A `CobasisWarning` lists anything that cannot cross.

    Parameters
    ----------
    data
        An AnnData, or a MuData whose modalities have the same samples. The first modality becomes the main
        experiment, and the others its `altExps`.
    x_name
        The assay that X becomes. By default 'X', or the one that it came from.
    assays
        Whether to send X, the layers and `raw`. Without them, results cross quickly at any size.
    linear
        Make each embedding that has loadings a `LinearEmbeddingMatrix`, not a matrix with a `rotation`.

    Returns
    -------
    An rpy2 object that shares no memory with `data`.
    """
    return _session.build(_parts(data, Options(x_name, assays, linear), multi_assay=False))


def to_mae(data: MuData, *, x_name: str | None = None, assays: bool = True, linear: bool = False) -> Any:
    """Make a MultiAssayExperiment of a MuData, whose modalities may differ in their samples.

    Each modality becomes a SingleCellExperiment, as in `to_sce`. The MuData's own `obs` and `obsm` become
    columns of the `colData`.
    """
    if not isinstance(data, MuData):
        raise TypeError(f"to_mae takes a MuData, not {type(data).__name__}. For an AnnData, use to_sce.")
    return _session.build(_parts(data, Options(x_name, assays, linear), multi_assay=True))


def from_sce(sce: Any, *, x_name: str | None = None) -> AnnData | MuData:
    """Convert a SingleCellExperiment or a SummarizedExperiment. A `CobasisWarning` lists anything left behind.

    Parameters
    ----------
    sce
        An rpy2 object.
    x_name
        The assay that becomes X; the others become layers. By default 'X', or else the first.

    Returns
    -------
    An AnnData, or a MuData if there are `altExps`. It shares no memory with `sce`.
    """
    return _container(_taken_apart(sce), "sce", {"experiment": _SINGLE}, x_name)


def from_mae(mae: Any, *, x_name: str | None = None) -> MuData:
    """Convert a MultiAssayExperiment to a MuData, each experiment as in `from_sce`.

    Samples take the names of their primaries, so that they pair up. Their own names go to `obs['colname']`.
    """
    return _container(_taken_apart(mae), "mae", {"multi_assay": _MULTI}, x_name)


def read_rds(path: str | os.PathLike, *, x_name: str | None = None) -> AnnData | MuData:
    """Read a file that holds what `from_sce` or `from_mae` takes.

    R itself reads it, and R can run code that such a file holds, so read only files that you trust.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {os.fspath(path)!r}.")
    _session.require(_SINGLE)
    try:
        value = _session.evaluate("read_rds", character([str(Path(path).resolve())]))
    except RuntimeError as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r} as a file from saveRDS(). {error}") from error
    return _container(value, repr(os.fspath(path)), {"experiment": _SINGLE, "multi_assay": _MULTI}, x_name)


def write_rds(
    data: AnnData | MuData,
    path: str | os.PathLike,
    *,
    multi_assay: bool | None = None,
    compress: bool = True,
    x_name: str | None = None,
    assays: bool = True,
    linear: bool = False,
) -> None:
    """Write a file for R's `readRDS`. If it fails, an existing file is left as it was.

    Parameters
    ----------
    data, x_name, assays, linear
        As in `to_sce`.
    path
        It must end in .rds.
    multi_assay
        Whether a MuData becomes a MultiAssayExperiment, or a SingleCellExperiment with `altExps`. By default
        the former, unless it came from the latter.
    compress
        Whether to gzip the file, which takes most of the time.
    """
    if Path(path).suffix.lower() != ".rds":
        raise ValueError(f"The output {os.fspath(path)!r} must end in .rds.")
    check_destination(Path(path))
    value = _parts(data, Options(x_name, assays, linear), multi_assay)
    with replacing(Path(path)) as new:
        _session.evaluate("save_rds", value, character([str(new)]), character(["gzip" if compress else "none"]))


def _parts(data: AnnData | MuData, options: Options, multi_assay: bool | None) -> RValue:
    if not isinstance(data, AnnData | MuData):
        raise TypeError(f"data must be an AnnData or a MuData, not {type(data).__name__}.")
    _session.require(_SINGLE)
    value = container_to_r(data, options, multi_assay)
    _session.require(*[_MULTI] * (value.type == "multi_assay"))
    return value


def _taken_apart(sexp: Any) -> RValue:
    if not _session.is_r_object(sexp):
        raise TypeError(f"Expected an R object from rpy2, not {type(sexp).__name__}. For a file, use read_rds.")
    _session.require(_SINGLE)
    return _session.evaluate("identity", sexp)


def _container(value: RValue, name: str, classes: dict[str, str], x_name: str | None) -> Any:
    if value.type not in classes:
        found = {"experiment": f"a {_SINGLE}; use from_sce", "multi_assay": f"a {_MULTI}; use from_mae"}
        raise TypeError(
            f"{name} must be a {' or a '.join(classes.values())}, but is {found.get(value.type, value.description)}."
            + (" Convert it with Seurat::as.SingleCellExperiment()." if "Seurat" in value.description else "")
        )
    return container_from_r(value, Options(x_name))
