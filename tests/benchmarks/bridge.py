"""The two bridges to R. These need R and rpy2, anndata2ri as the peer, and the R package installed."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import cobasis as cb
from r_helpers import assert_identical, r

from . import inputs
from .speed import be_quiet, isolated, peak_gb, seconds

RUN_INTEGRATE = """
x <- readRDS(commandArgs(TRUE))
cat(median(replicate(4, system.time(cobasis::runIntegrate(x, batch = "batch", seed = 0))[["elapsed"]])[-1]))
"""


def converters(tool):
    if tool == "cobasis":
        return cb.r.to_sce, cb.r.from_sce
    import anndata2ri
    from rpy2.robjects.conversion import localconverter

    def within_converter(direction):
        def convert(value):
            with localconverter(anndata2ri.converter) as converter:
                return getattr(converter, direction)(value)

        return convert

    return within_converter("py2rpy"), within_converter("rpy2py")


def cross(path, tool, to_r):
    there, back = converters(tool)
    adata = anndata.read_h5ad(path)
    back(there(adata[:100].copy()))
    convert, value = (there, adata) if to_r else (back, cb.r.to_sce(adata))
    Path("/proc/self/clear_refs").write_text("5")  # which resets this process's peak
    before, start = peak_gb(), time.perf_counter()
    convert(value)
    return time.perf_counter() - start, peak_gb() - before


def sizes(path):
    real = anndata.read_h5ad(path)
    with tempfile.TemporaryDirectory() as folder:
        for n_cells in (20_000, 200_000):
            adata = inputs.enlarged(real, n_cells, 10)
            adata.write_h5ad(file := Path(folder, "counts.h5ad"))
            yield adata, file


def crossing(path):
    for adata, file in sizes(path):
        for direction, to_r, entry_bytes in (("To R", True, 12), ("From R", False, 8)):
            theirs, ours = (isolated(cross, file, tool, to_r) for tool in ("anndata2ri", "cobasis"))
            yield {
                "Cells": f"{adata.n_obs:,}",
                "Direction": direction,
                "One copy of X": f"{adata.X.nnz * entry_bytes / 1e9:.2f} GB",
                "anndata2ri": "{:.2f} s, {:.2f} GB".format(*theirs),
                "cobasis": "{:.2f} s, {:.2f} GB".format(*ours),
                "Ratio": f"{theirs[0] / ours[0]:.1f}x",
            }


def integrate_in_python(path):
    adata = anndata.read_h5ad(path)
    return np.median([seconds(cb.tl.integrate, adata, batch_key="batch") for _ in range(4)][1:])


def from_r(path):
    for adata, file in sizes(path):
        isolated(cb.r.write_rds, adata, rds := file.with_suffix(".rds"))
        environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
        in_r = float(subprocess.check_output(["Rscript", "-e", RUN_INTEGRATE.strip(), rds], env=environment))
        in_python = isolated(integrate_in_python, file)
        yield {
            "Cells": f"{adata.n_obs:,}",
            "`cb.tl.integrate`": f"{in_python:.2f} s",
            "`runIntegrate`": f"{in_r:.2f} s",
            "Added": f"{in_r / in_python - 1:+.0%}",
        }


def kept(_):
    """Send each feature to R and back on its own, and see what returns."""
    be_quiet()
    eye, names = np.eye(3), list("abc")
    features = {
        "Sparse X as float32": ("X", sparse.csr_matrix(eye, dtype="f4")),
        "Layers of integers": ("layers", {"counts": eye.astype("i4")}),
        "Categories": ("obs", pd.DataFrame({"x": pd.Categorical(["u", None, "v"], ["v", "u", "w"])}, names)),
        "Ordered categories": ("obs", pd.DataFrame({"x": pd.Categorical(names, ordered=True)}, names)),
        "Booleans": ("obs", pd.DataFrame({"x": [True, False, True]}, names)),
        "Integers with gaps": ("obs", pd.DataFrame({"x": pd.array([1, None, 3], "Int64")}, names)),
        "Text with gaps": ("obs", pd.DataFrame({"x": ["u", np.nan, "NA"]}, names)),
        "Times": ("obs", pd.DataFrame({"x": pd.date_range("2020", periods=3, tz="Asia/Tokyo")}, names)),
        "`obsm`": ("obsm", {"X_pca": eye}),
        "`varm`": ("varm", {"PCs": eye}),
        "`obsp`": ("obsp", {"connectivities": sparse.csr_matrix(eye)}),
        "`varp`": ("varp", {"network": sparse.csr_matrix(eye)}),
        "`raw`": ("raw", anndata.AnnData(eye, pd.DataFrame(index=names))),
        "Nested `uns`": ("uns", {"fit": {"k": 3, "layer": None, "w": eye[0], "names": names}}),
    }
    r("NULL")
    for feature, (slot, value) in features.items():
        adata = anndata.AnnData(eye.copy(), pd.DataFrame(index=names), pd.DataFrame(index=list("xyz")))
        setattr(adata, slot, value)
        yield {"In Python": feature} | {tool: outcome(adata, slot, tool) for tool in ("anndata2ri", "cobasis")}


def outcome(adata, slot, tool):
    def content(data):
        value = data.raw and data.raw.X if slot == "raw" else getattr(data, slot)
        is_mapping = slot in ("layers", "obsm", "varm", "obsp", "varp", "uns")
        return {key: item for key, item in value.items() if key is not None} if is_mapping else value

    there, back = converters(tool)
    try:
        returned = content(back(there(adata.copy())))
    except Exception:  # noqa: BLE001
        return "error"
    try:
        assert_identical(returned, content(adata))
    except AssertionError:
        return "dropped" if returned is None or (isinstance(returned, dict) and not returned) else "changed"
    return "kept"
