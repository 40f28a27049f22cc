"""Make the package's small example from the pancreas data. Run it from the repository's root."""

import anndata
import numpy as np

rng = np.random.default_rng(0)
full = anndata.read_h5ad("data/pancreas_baron_human.h5ad")
cells = [rng.choice(rows, 250, replace=False) for rows in full.obs.groupby("batch", observed=True).indices.values()]
subset = full[np.sort(np.concatenate(cells))]
genes = np.argsort(-np.ravel(subset.X.sum(axis=0)), kind="stable")[:2500]
subset = subset[:, np.sort(genes)].copy()
subset.X.sort_indices()
subset.obs = subset.obs[["batch", "cell_type"]]
subset.write_h5ad("src/cobasis/datasets/pancreas.h5ad", compression="gzip", compression_opts=9)
