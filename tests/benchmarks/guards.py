"""Overcorrection, mapping, and the field's own scores, beside the peers."""

import anndata
import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import cobasis as cb

from . import peers
from .quality import SEEDS, K
from .speed import be_quiet

#: Types to remove from the first batch and from the rest, for the files that have them.
PRIVATE = [("NK", "B"), ("CD16 Mono", "DC"), ("CD8 T", "NK"), ("alpha", "beta"), ("acinar", "ductal")]


def integrate(adata, seed):
    return cb.models.Integrate(rng=seed).fit_transform(adata.X, batch=adata.obs["batch"])


def harmony(adata, seed):
    return peers.harmony(adata.copy(), seed)


def liger(adata, seed):
    adata = cb.tl.inmf(adata, batch_key="batch", rng=seed, copy=True)
    return cb.models.Align(method="quantile").fit_transform(adata.obsm["X_inmf"], batch=adata.obs["batch"])


def kept_neighbours(adata, labels, embed, seed):
    """The share of neighbours that stay when one batch is divided by these labels."""
    top = np.sort(np.argsort(-np.ravel(adata.X.sum(axis=0)), kind="stable")[:2000])
    one, split = (
        kneighbors_graph(embed(anndata.AnnData(adata.X[:, top], pd.DataFrame({"batch": own.astype(str)})), seed), K)
        for own in (np.zeros(adata.n_obs, int), np.asarray(labels))
    )
    return [one.multiply(split).nnz / one.nnz]


def purity(adata, pair, embed, seed):
    types = adata.obs["cell_type"].to_numpy()
    kept = types != np.where(adata.obs["batch"] == adata.obs["batch"].min(skipna=True), *pair)
    graph, types = kneighbors_graph(embed(adata[kept].copy(), seed), K), types[kept]
    return [(graph[types == kind] @ (types == kind)).mean() / K for kind in pair]


def guards(paths):
    be_quiet()
    for path in paths:
        adata = anndata.read_h5ad(path)
        adata.obs["batch"] = adata.obs["batch"].astype(str)
        pairs = [pair for pair in PRIVATE if set(pair) <= set(adata.obs["cell_type"])]
        first = adata[adata.obs["batch"] == adata.obs["batch"].min()]
        checks = {"Fake batches": (kept_neighbours, first, np.random.default_rng(0).integers(3, size=first.n_obs))}
        checks |= {"Private: {} and {}".format(*pair): (purity, adata, pair) for pair in pairs}
        for name, (check, *arguments) in checks.items() if pairs else ():
            found = {
                embed.__name__: np.mean([check(*arguments, embed, seed) for seed in SEEDS], axis=0)
                for embed in (integrate, harmony)
            }
            yield {"Data": path.stem, "Guard": name} | {
                tool: ", ".join(f"{value:.2f}" for value in values) for tool, values in found.items()
            }


def held_out(adata, batch, seed):
    is_query = (adata.obs["batch"] == batch).to_numpy()
    reference, query = adata[~is_query].copy(), adata[is_query].copy()
    z = integrate(adata, seed)
    joint = KNeighborsClassifier(K).fit(z[~is_query], reference.obs["cell_type"]).predict(z[is_query])
    ingested = peers.ingest(query.copy(), reference.copy()) if seed == 0 else None
    cb.tl.integrate(reference, batch_key="batch", rng=seed)
    cb.tl.project(query, reference, key="integrate", labels="cell_type")
    truth = query.obs["cell_type"].to_numpy()
    known = np.isin(truth, reference.obs["cell_type"])
    guesses = {"project": query.obs["integrate_predicted"], "Integrating jointly": joint, "ingest": ingested}
    return {tool: (np.asarray(guess) == truth)[known].mean() for tool, guess in guesses.items() if guess is not None}


def mapping(paths):
    be_quiet()
    for path in paths:
        adata = anndata.read_h5ad(path)
        runs = [held_out(adata, batch, seed) for batch in adata.obs["batch"].unique() for seed in SEEDS]
        yield {"Data": path.stem} | pd.DataFrame(runs).mean().map("{:.3f}".format).to_dict()


def scib(paths):
    from scib_metrics.benchmark import Benchmarker

    be_quiet()
    columns, totals = ["Total", "Bio conservation", "Batch correction"], []
    for path in paths:
        adata = anndata.read_h5ad(path)
        adata.obsm = {embed.__name__: np.asarray(embed(adata, 0), "f4") for embed in (integrate, harmony, liger)}
        tools = list(adata.obsm)
        adata.obsm["before"] = peers.principal_components(adata.copy())
        scorer = Benchmarker(
            adata, "batch", "cell_type", tools, pre_integrated_embedding_obsm_key="before", progress_bar=False
        )
        scorer.benchmark()
        totals.append(scorer.get_results(min_max_scale=False).loc[tools, columns].astype(float))
        yield {"Data": path.stem} | formatted(totals[-1])
    yield {"Data": "**mean**"} | formatted(sum(totals) / len(totals))


def formatted(scores):
    return {tool: "{:.3f} ({:.3f}, {:.3f})".format(*values) for tool, *values in scores.itertuples()}
