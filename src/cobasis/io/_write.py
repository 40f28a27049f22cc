"""Writing a container so that the old file is whole until the new one is."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anndata
from anndata import AnnData
from mudata import MuData

from ._read import is_zarr


def write(data: AnnData | MuData, path: str | os.PathLike) -> None:
    """Write h5ad, h5mu or zarr, by the path's ending. If it fails, an existing file is left as it was."""
    check_output(Path(path), type(data))
    if isinstance(data, MuData):
        data._axis = int(data.axis)  # mudata 0.4 reads it from h5mu as a NumPy integer, which zarr cannot store
    with replacing(Path(path)) as new, anndata.settings.override(allow_write_nullable_strings=True):
        data.write_zarr(new) if new.suffix == ".zarr" else data.write(new)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a place to write to, and move what was written there to `path` once it is whole."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        new, old = Path(folder, "new" + path.suffix.lower()), Path(folder, "old")
        yield new
        if target.exists():
            shutil.copymode(target, new)
        try:
            if target.is_dir():
                target.rename(old)  # no rename replaces a folder that has files in it
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def check_output(path: Path, kind: type | None = None) -> None:
    """Refuse a path that `write` could not use, for this kind of container if it is known."""
    endings = [".h5ad", ".h5mu"] if kind is None else [".h5mu" if issubclass(kind, MuData) else ".h5ad"]
    if path.suffix.lower() not in (*endings, ".zarr"):
        raise ValueError(f"The output {str(path)!r} must end in {', '.join(endings)} or .zarr.")
    check_destination(path)


def check_destination(path: Path) -> None:
    """Refuse a path that cannot be written to, or that holds something other than an earlier output."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"The output's folder {str(folder)!r} does not exist. Make it first.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"The output's folder {str(folder)!r} cannot be written to.")
    is_store = path.suffix.lower() == ".zarr"
    if path.exists() and not (is_zarr(path) if is_store else path.is_file()):
        raise FileExistsError(f"{str(path)!r} exists and is not an earlier output. Choose another name.")
