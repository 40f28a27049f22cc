"""Real data that ships with the package."""

from importlib.resources import as_file, files

from anndata import AnnData, read_h5ad


def pancreas() -> AnnData:
    """Load 1,000 human pancreas cells from four donors: UMI counts of 2,500 genes.

    ``obs["batch"]`` is the donor, and ``obs["cell_type"]`` holds the authors' labels. It is a
    subset of Baron et al. (2016), Cell Systems 3, 346-360, GEO GSE84133.
    """
    with as_file(files(__package__) / "pancreas.h5ad") as path:
        return read_h5ad(path)
