"""The bridge to R: SingleCellExperiment and MultiAssayExperiment, and checks against R's own packages."""

from ._convert import from_mae, from_sce, read_rds, to_mae, to_sce, write_rds

__all__ = ["from_mae", "from_sce", "read_rds", "to_mae", "to_sce", "write_rds"]
