"""The peers, called as their documentation recommends."""

import os
import time

from scipy import sparse


def logged(adata):
    import scanpy as sc

    if adata.X.max() > 30:
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    return adata


def principal_components(adata, scale=True):
    """Run scanpy's preprocessing and PCA. It changes `adata`."""
    import scanpy as sc

    if logged(adata).n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, batch_key="batch", subset=True)
    if scale:
        sc.pp.scale(adata, max_value=10)
    return sc.pp.pca(adata.X, n_comps=30, svd_solver="arpack" if scale else "covariance_eigh")


def harmony(adata, seed=0, scale=True):
    """Run harmonypy on scanpy's principal components. It changes `adata`."""
    import harmonypy

    pcs = principal_components(adata, scale)
    if adata.obs["batch"].nunique() == 1:
        return pcs
    return harmonypy.run_harmony(pcs, adata.obs, "batch", random_state=seed, verbose=False).Z_corr


def ingest(query, reference):
    """Transfer cell types as scanpy's tutorial does. It changes both."""
    import scanpy as sc

    sc.pp.highly_variable_genes(logged(reference), n_top_genes=min(2000, reference.n_vars), subset=True)
    query = logged(query)[:, reference.var_names].copy()
    sc.pp.pca(reference, n_comps=30)
    sc.pp.neighbors(reference)
    sc.tl.ingest(query, reference, obs="cell_type", embedding_method="pca")
    return query.obs["cell_type"]


def pyplanc(adata, n_comps, n_threads):
    """Time 30 iterations of rliger's engine, and give its objective. It prints, so give it its own process."""
    import pyplanc

    os.dup2(quiet := os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(quiet, 2)
    blocks = [sparse.csc_matrix(adata.X[rows].T) for rows in adata.obs.groupby("batch", observed=True).indices.values()]
    start = time.perf_counter()
    fit = pyplanc.bppinmf(blocks, n_comps, 5.0, 30, False, n_threads)
    return time.perf_counter() - start, fit.objErr
