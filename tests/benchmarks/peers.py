"""The peers, called as their documentation recommends."""

import os
import time

from scipy import sparse


def harmony(adata, seed=0, scale=True):
    """Run scanpy's preprocessing and PCA, then harmonypy. It changes `adata`."""
    import harmonypy
    import scanpy as sc

    if adata.X.max() > 30:
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    if adata.n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, batch_key="batch", subset=True)
    if scale:
        sc.pp.scale(adata, max_value=10)
    pcs = sc.pp.pca(adata.X, n_comps=30, svd_solver="arpack" if scale else "covariance_eigh")
    return harmonypy.run_harmony(pcs, adata.obs, "batch", random_state=seed, verbose=False).Z_corr


def pyplanc(adata, n_comps, n_threads):
    """Time 30 iterations of rliger's engine, and give its objective. It prints, so give it its own process."""
    import pyplanc

    os.dup2(quiet := os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(quiet, 2)
    blocks = [sparse.csc_matrix(adata.X[rows].T) for rows in adata.obs.groupby("batch", observed=True).indices.values()]
    start = time.perf_counter()
    fit = pyplanc.bppinmf(blocks, n_comps, 5.0, 30, False, n_threads)
    return time.perf_counter() - start, fit.objErr
