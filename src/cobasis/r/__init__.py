"""The bridge to R: SingleCellExperiment and MultiAssayExperiment, and checks against R's own packages."""

from ._convert import from_mae, from_sce, read_rds, to_mae, to_sce, write_rds
from ._crosscheck import crosscheck

__all__ = ["crosscheck", "from_mae", "from_sce", "read_rds", "to_mae", "to_sce", "write_rds"]
