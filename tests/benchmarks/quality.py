"""How well an embedding keeps known cell types and mixes batches."""

import random
import warnings

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import cobasis as cb

from . import peers

K, FEWEST_CELLS, SEEDS = 15, 20, range(3)
RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0, 1.4)


def cluster_agreement(z, types):
    """NMI and ARI of the Leiden clustering with the best NMI."""
    import igraph

    graph = igraph.Graph(len(z), np.transpose(kneighbors_graph(z, K).nonzero())).simplify()
    random.seed(0)
    partitions = (graph.community_leiden("modularity", resolution=r, n_iterations=3).membership for r in RESOLUTIONS)
    return max((normalized_mutual_info_score(types, p), adjusted_rand_score(types, p)) for p in partitions)


def label_transfer(z, types, batches):
    """Accuracy of each batch's types as predicted from the other batches, averaged over types."""
    correct = pd.Series(np.nan, types)
    for batch in np.unique(batches):
        held_out = batches == batch
        counts = pd.Series(types[~held_out]).value_counts()
        scored = held_out & np.isin(types, counts.index[counts >= FEWEST_CELLS])
        if scored.any():
            correct[scored] = 1.0 * (
                KNeighborsClassifier(K).fit(z[~held_out], types[~held_out]).predict(z[scored]) == types[scored]
            )
    return correct.groupby(level=0).mean().mean()


def mixing(z, types, batches):
    """Neighbours from other batches within each type, as a share of those expected by chance."""
    shares = []
    for kind in np.unique(types):
        own = batches[types == kind]
        n, sizes = len(own), np.unique(own, return_counts=True)[1]
        if n - sizes.max() >= FEWEST_CELLS:
            rows, columns = kneighbors_graph(z[types == kind], K).nonzero()
            shares.append(min(1, (own[rows] != own[columns]).mean() * n * (n - 1) / (sizes @ (n - sizes))))
    return np.mean(shares)


def score(z, obs):
    """Give the total, with scIB's weights, and its biological part."""
    z, (types, batches) = np.asarray(z, float), (pd.factorize(obs[column])[0] for column in ("cell_type", "batch"))
    bio = np.mean([*cluster_agreement(z, types), label_transfer(z, types, batches)])
    return 0.6 * bio + 0.4 * mixing(z, types, batches), bio


def embeddings(adata, seed):
    cb.tl.integrate(adata, batch_key="batch", rng=seed)
    yield "integrate", adata.obsm["X_integrate"]
    cb.tl.inmf(adata, batch_key="batch", rng=seed)
    for method in ("anchored", "quantile", "centroid"):
        cb.tl.align(adata, batch_key="batch", use_rep="X_inmf", method=method, rng=seed)
        yield f"inmf + {method}", adata.obsm["X_align"]
    yield "harmonypy", peers.harmony(adata.copy(), seed)


def table(paths):
    warnings.simplefilter("ignore")
    cb.settings.progress = False
    means = []
    for path in paths:
        adata = anndata.read_h5ad(path)
        runs = [(tool, *score(z, adata.obs)) for seed in SEEDS for tool, z in embeddings(adata, seed)]
        means.append(pd.DataFrame(runs, columns=["tool", "total", "bio"]).groupby("tool", sort=False).mean())
        yield {"Data": path.stem} | formatted(means[-1])
    yield {"Data": "**mean**"} | formatted(sum(means) / len(means))


def formatted(scores):
    return {tool: f"{total:.3f} ({bio:.3f})" for tool, total, bio in scores.itertuples()}
