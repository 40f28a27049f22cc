"""Cell Ranger's count matrices."""

import csv
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy.io import mmread
from scipy.sparse import csr_matrix

from .._util.messages import listing, warn

_RNA = "Gene Expression"


def read_10x_folder(folder: Path) -> AnnData:
    """Read a Matrix Market file with its barcodes and features, whose names may share a prefix."""

    def find(*names: str) -> Path:
        for name in names:
            found = [*folder.glob(f"[!.]*{name}*"), *folder.glob(f"{name}*")]
            if len(samples := {path.name.removesuffix(".gz") for path in found}) > 1:
                raise ValueError(f"it holds several samples: {listing(sorted(samples))}. Put each in its own folder.")
            if found:
                return min(found)
        raise ValueError(f"it has no {' or '.join(names)}. Give the 10x folder that holds the matrix itself.")

    def lines(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False, quoting=csv.QUOTE_NONE)

    matrix, features, barcodes = (
        find("matrix.mtx"),
        lines(find("features.tsv", "genes.tsv")),
        lines(find("barcodes.tsv")),
    )
    counts = csr_matrix(mmread(matrix, spmatrix=False).T)
    return _assemble(counts, barcodes[0], features[0], features.get(1, features[0]), features.get(2))


def read_10x_h5(path: Path) -> AnnData:
    """Read the HDF5 form, from Cell Ranger 3 and later or from version 2 with one genome."""
    with h5py.File(path, "r") as file:
        if "matrix" in file:
            group, keys = file["matrix"], ("features/id", "features/name", "features/feature_type")
        elif len(file) == 1:
            (group,), keys = file.values(), ("genes", "gene_names", "feature_type")
        else:
            raise ValueError(f"it is not a 10x matrix of one genome, but holds {listing(file)}.")
        ids, names, kinds = (group[key].asstr()[:] if key in group else None for key in keys)
        counts = csr_matrix((group["data"][:], group["indices"][:], group["indptr"][:]), tuple(group["shape"][:][::-1]))
        return _assemble(counts, group["barcodes"].asstr()[:], ids, names, kinds)


def _assemble(counts: csr_matrix, barcodes: Any, ids: Any, names: Any, kinds: Any) -> AnnData:
    if counts.shape != (len(barcodes), len(ids)):
        raise ValueError(
            "its matrix is {1} x {0}, but it lists {2} features and {3} barcodes.".format(
                *counts.shape, len(ids), len(barcodes)
            )
        )
    counts.check_format(full_check=True)
    var = pd.DataFrame({"gene_ids": list(ids)}, index=list(names))
    if kinds is not None and (is_rna := np.asarray(kinds) == _RNA).any() and not is_rna.all():
        warn(f"Only {_RNA!r} was read; left out: {listing(np.unique(np.asarray(kinds)[~is_rna]))}.")
        counts, var = counts[:, is_rna], var[is_rna]
    var.index = make_index_unique(var.index)
    return AnnData(counts, obs=pd.DataFrame(index=list(barcodes)), var=var)
