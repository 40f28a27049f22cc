"""Inputs of a chosen size, made from real counts."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse


def enlarged(adata, n_cells, n_batches):
    """Draw cells with replacement. Each new batch comes from one real batch, and loses counts gene by gene."""
    rng = np.random.default_rng(0)
    real = list(adata.obs.groupby("batch", observed=True).indices.values())
    blocks, types = [], []
    for batch in range(n_batches):
        rows = rng.choice(real[batch % len(real)], n_cells // n_batches)
        block = sparse.csr_matrix(adata.X[rows])
        block.data = rng.binomial(block.data.astype(int), rng.uniform(0.7, 1, adata.n_vars)[block.indices]).astype("f4")
        block.eliminate_zeros()
        blocks.append(block)
        types.append(adata.obs["cell_type"].to_numpy()[rows])
    batches = np.repeat(np.arange(n_batches), n_cells // n_batches).astype(str)
    obs = pd.DataFrame({"batch": batches, "cell_type": np.concatenate(types)}, np.arange(len(batches)).astype(str))
    return anndata.AnnData(sparse.vstack(blocks, "csr"), obs=obs.astype("category"), var=adata.var[[]])


def variable_genes(adata):
    import scanpy as sc

    logged = adata.copy()
    sc.pp.normalize_total(logged, target_sum=1e4)
    sc.pp.log1p(logged)
    return sc.pp.highly_variable_genes(logged, n_top_genes=2000, batch_key="batch", inplace=False)["highly_variable"]


def scaled(adata, genes):
    """Normalise and scale as LIGER does, so that both solvers get the same matrix."""
    blocks, groups = [], adata.obs.groupby("batch", observed=True).indices
    for rows in groups.values():
        block = sparse.csr_array(adata.X[rows], dtype=float)
        block = (block / block.sum(axis=1)[:, None]).tocsr()[:, np.flatnonzero(genes)]
        blocks.append(block / np.sqrt(block.power(2).sum(axis=0) / (len(rows) - 1)).clip(1e-300))
    return anndata.AnnData(
        sparse.csr_matrix(sparse.vstack(blocks)), obs=adata.obs.iloc[np.concatenate(list(groups.values()))]
    )
