"""The PLS and CCA family beside mixOmics, Seurat, scikit-learn, ikpls and cca-zoo."""

import subprocess
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import io, linalg, sparse

import cobasis as cb
import mixomics

from . import inputs
from .speed import isolated, peak_gb, seconds

R_PEERS = Path(__file__).with_name("peers.R")
KEEP_GENES, KEEP_BLOCKS = [*range(1, 11), *range(20, 101, 10)], [5, 10, 20]


def r_peer(*arguments):
    return [float(word) for word in subprocess.check_output(["Rscript", R_PEERS, *arguments], text=True).split()[-2:]]


def our_tuning(job, n_threads):
    if job == "splsda":
        data, method = mixomics.load("srbct", "gene"), "plsda"
        options = {"target": "class", "grid": {"n_comps": [1, 2, 3, 4], "keep": KEEP_GENES}, "repeats": 10}
    else:
        data, method, options = (
            mixomics.breast(),
            job,
            {"target": "subtype", "grid": {"n_comps": [1, 2], "keep": KEEP_BLOCKS}},
        )
    with cb.settings.override(n_threads=n_threads):
        error = 1 - cb.tune.search(data, method, **options).score
        return np.median([seconds(cb.tune.search, data, method, **options) for _ in range(3)]), error


def tuning(_):
    for job, name in (
        ("splsda", "sPLS-DA: srbct, 4 components, 19 sizes, 5 folds x 10"),
        ("diablo", "DIABLO: breast, 2 components, 27 points, 5 folds"),
    ):
        (theirs, their_error), (one, _), (two, error) = r_peer(job), *(isolated(our_tuning, job, n) for n in (1, 2))
        yield {
            "Job": name,
            "mixOmics": f"{theirs:.1f} s",
            "cobasis, one thread": f"{one:.2f} s ({theirs / one:.0f}x)",
            "Two threads": f"{two:.2f} s ({theirs / two:.0f}x)",
            "Best balanced error, theirs and ours": f"{their_error:.3f}, {error:.3f}",
        }


def two_blocks(n, p, q, density):
    rng = np.random.default_rng(0)
    if density is None:
        x = rng.normal(size=(n, p))
    else:  # in pieces, or drawing it would set the peak memory
        x = sparse.vstack([sparse.random_array((n // 50, p), density=density, rng=rng) for _ in range(50)], "csr")
    return x, x @ (rng.normal(size=(p, q)) * 0.8 ** np.arange(q).clip(max=10)) + np.sqrt(p) / 10 * rng.normal(
        size=(n, q)
    )


def fitters(method, is_wide, k=10):
    from cca_zoo import linear
    from ikpls.numpy import PLS
    from sklearn import cross_decomposition

    if method == "pls":
        return {
            "cobasis": cb.models.PLS(n_comps=k).fit,
            "scikit-learn": cross_decomposition.PLSRegression(k).fit,
            "ikpls 1": lambda x, y: PLS(algorithm=1).fit(x, y, k),
        } | ({} if is_wide else {"ikpls 2": lambda x, y: PLS(algorithm=2).fit(x, y, k)})
    if method == "pls, svd":
        return {
            "cobasis": cb.models.PLS(n_comps=k, algorithm="svd").fit,
            "scikit-learn": cross_decomposition.PLSSVD(k).fit,
            "cca-zoo": lambda x, y: linear.PLS(k).fit([x, y]),
        }
    return {  # scikit-learn's CCA has no ridge, and is far slower
        "cobasis": lambda x, y: cb.models.CCA(n_comps=k, ridge=1.0).fit({"x": x, "y": y}),
        "cca-zoo": lambda x, y: linear.RidgeCCA(k, shrinkage=0.5).fit([x, y]),
    }


def time_fit(method, shape, tool):
    """The peers take only dense input. Making it is left out of their time, but not of their memory."""
    fit, (x, y) = fitters(method, shape[0] < shape[1])[tool], two_blocks(*shape)
    x = x.toarray() if sparse.issparse(x) and tool != "cobasis" else x
    first = seconds(fit, x, y)
    return first if first > 5 else min(seconds(fit, x, y) for _ in range(5)), peak_gb()


def fits(_):
    for shape in ((100_000, 200, 20, None), (200, 20_000, 20, None), (100_000, 2000, 20, 0.05)):
        for method in ("pls", "pls, svd", "cca"):
            runs = {tool: isolated(time_fit, method, shape, tool) for tool in fitters(method, shape[0] < shape[1])}
            ours, best = runs.pop("cobasis"), min(runs, key=runs.get)
            yield {
                "X": "{:,} x {:,}, {}".format(*shape[:2], "sparse" if shape[3] else "dense"),
                "Method": method,
                "Fastest peer": "{}: {:.3f} s, {:.1f} GB".format(best, *runs[best]),
                "cobasis": "{:.3f} s, {:.1f} GB".format(*ours),
                "Ratio": f"{runs[best][0] / ours[0]:.1f}x",
            }


def our_batch_cca(adata):
    cb.tl.mcca(adata, batch_key="batch", n_comps=20)
    return seconds(cb.tl.mcca, adata, batch_key="batch", n_comps=20), adata.obsm["X_mcca"]


def seurat(path):
    adata = anndata.read_h5ad(path)
    adata = anndata.concat([adata[adata.obs["batch"] == label] for label in adata.obs["batch"].unique()[:2]])
    in_both = [
        np.ravel(adata.X[rows].sum(axis=0)) > 0 for rows in adata.obs.groupby("batch", observed=True).indices.values()
    ]
    adata.var["highly_variable"] = inputs.variable_genes(adata) & np.all(in_both, axis=0)
    with tempfile.TemporaryDirectory() as folder:
        io.mmwrite(f"{folder}/counts.mtx", adata.X.T)
        np.savetxt(f"{folder}/genes.txt", np.flatnonzero(adata.var["highly_variable"]) + 1, "%d")
        np.savetxt(f"{folder}/batch.txt", pd.factorize(adata.obs["batch"])[0], "%d")
        theirs, their_scores = r_peer("cca", folder)[0], np.loadtxt(f"{folder}/scores.txt")
    ours, scores = isolated(our_batch_cca, adata)
    yield {
        "Cells": f"{adata.n_obs:,}",
        "Seurat's `RunCCA`": f"{theirs:.1f} s",
        "`mcca`, from counts": f"{ours:.2f} s",
        "Ratio": f"{theirs / ours:.0f}x",
        "Least cosine between the subspaces": f"{np.cos(linalg.subspace_angles(scores, their_scores).max()):.6f}",
    }


def russett(path):
    """Compare with RGCCA on the Russett data, from an npz file of its inputs and results."""
    stored, names = np.load(path), ["agric", "ind", "polit"]
    blocks, design = (
        {name: stored["russett.X." + name] for name in names},
        pd.DataFrame(stored["russett.connection"], names, names),
    )
    for scheme in ("horst", "factorial", "centroid"):
        for tau, label in ((0, "0"), (1, "1"), ("auto", "optimal")):
            model, gaps = cb.models.GCCA(scheme=scheme, tau=tau, design=design, ddof=0).fit(blocks), []
            for name in names:
                for ours, key in ((model.loadings_[name], "a"), (model.block_scores_[name], "Y")):
                    theirs = stored[f"russett.{scheme}.tau_{label}.{key}.{name}"]
                    gaps.append(np.abs(ours * mixomics.signs(ours, theirs) - theirs).max() / np.abs(theirs).max())
            yield {"Scheme": scheme, "tau": tau, "Largest difference": f"{max(gaps):.0e}"}
