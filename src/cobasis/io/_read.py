"""Choosing a reader by a path's name."""

import os
from collections.abc import Sequence
from pathlib import Path

import anndata
import mudata
import zarr
from anndata import AnnData
from mudata import MuData

from .._util.messages import listing
from ._orientation import GenesIn, Shared, orient
from ._table import read_table
from ._tenx import read_10x_folder, read_10x_h5

_TABLES = (".csv", ".tsv", ".txt", ".tab")


def read(
    path: str | os.PathLike, *, obs_columns: Sequence[str] = (), genes_in: GenesIn | None = None
) -> AnnData | MuData:
    """Read h5ad, h5mu, zarr, a 10x folder or h5 file, or a CSV or TSV table, into memory.

    Parameters
    ----------
    path
        The file or folder. Tables and the files of a 10x folder may be gzipped.
    obs_columns
        In a table, columns that describe the samples even if they hold numbers, such as a batch or a target.
    genes_in
        Whether a table has its genes in 'rows' or in 'columns'. Needed only where its labels do not tell.
    """
    return _read_all([Path(path)], obs_columns, genes_in, "genes")[0]


def read_batches(
    paths: Sequence[str | os.PathLike], *, obs_columns: Sequence[str] = (), genes_in: GenesIn | None = None
) -> dict[str, AnnData]:
    """Read one batch from each path, as `read` does, into a dict for the `tl` functions.

    Batches are named after their files, or after their folders where the files have the same name.
    """
    return _read_named(paths, obs_columns, genes_in, "genes")


def read_views(
    paths: Sequence[str | os.PathLike], *, obs_columns: Sequence[str] = (), genes_in: GenesIn | None = None
) -> dict[str, AnnData]:
    """Read one view of the same samples from each path, named as in `read_batches`."""
    return _read_named(paths, obs_columns, genes_in, "samples")


def _read_named(
    paths: Sequence[str | os.PathLike], obs_columns: Sequence[str], genes_in: GenesIn | None, shared: Shared
) -> dict[str, AnnData]:
    files = [Path(path) for path in paths]
    if len({file.resolve() for file in files}) < len(files):
        raise ValueError("The same input is given twice. Give each once.")
    pieces = _read_all(files, obs_columns, genes_in, shared)
    if several := [file for file, piece in zip(files, pieces, strict=True) if isinstance(piece, MuData)]:
        raise ValueError(f"{listing(several)} holds a MuData, not one matrix. Give it as the only input.")
    return dict(zip(_names(files), pieces, strict=True))


def _read_all(
    paths: list[Path], obs_columns: Sequence[str], genes_in: GenesIn | None, shared: Shared
) -> list[AnnData | MuData]:
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder {str(path)!r}.")
    obs_columns = [obs_columns] if isinstance(obs_columns, str) else obs_columns
    data = {path: _read_one(path, obs_columns) for path in paths}
    tables = {path: table for path, table in data.items() if _suffix(path) in _TABLES}
    return list((data | orient(tables, obs_columns, genes_in, shared)).values())


def _read_one(path: Path, obs_columns: Sequence[str]) -> AnnData | MuData:
    suffix = _suffix(path)
    try:
        if is_zarr(path):
            return _read_zarr(path)
        if path.is_dir():
            return read_10x_folder(path)
        if suffix in _TABLES:
            return read_table(path, obs_columns)
        if reader := {".h5ad": anndata.read_h5ad, ".h5mu": mudata.read_h5mu, ".h5": read_10x_h5}.get(suffix):
            return reader(path)
    except PermissionError:
        raise
    except (OSError, EOFError, KeyError, TypeError) as error:
        raise ValueError(f"{str(path)!r} is damaged, or is not what its name says: {error}") from error
    except ValueError as error:
        raise ValueError(f"Cannot read {str(path)!r}: {error}") from error
    raise ValueError(
        f"Cannot tell the format of {str(path)!r}. Give .h5ad, .h5mu, .zarr, .h5, .csv, .tsv or a 10x folder."
    )


def _read_zarr(path: Path) -> AnnData | MuData:
    store = zarr.open_group(path, mode="r")
    if "mod" not in store:
        return anndata.read_zarr(path)
    data = mudata.read_zarr(path)
    if data.axis == store.attrs.get("axis", 0):
        return data
    # mudata 0.3 writes the axis but does not read it back.
    slots = {name: anndata.io.read_elem(store[name]) for name in store if name != "mod"}
    return MuData(dict(data.mod), axis=store.attrs["axis"], **slots)


def is_zarr(path: Path) -> bool:
    """Tell whether a path is a zarr store, of either version."""
    return any((path / marker).is_file() for marker in ("zarr.json", ".zgroup"))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _names(paths: list[Path]) -> list[str]:
    """Name each path by the last part of it that tells all of them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  # a link keeps its own name
    stems = [
        path.name if path.is_dir() and not is_zarr(path) else Path(path.name.removesuffix(".gz")).stem for path in whole
    ]
    folders = zip(*(reversed(path.parent.parts) for path in whole), strict=False)
    return next((list(names) for names in (stems, *folders) if len(set(names)) == len(paths)), list(map(str, paths)))
