"""Simulated counts with known cell types and batch effects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

_ROWS_AT_ONCE = 2000


def simulate_batches(
    sizes: Sequence[int] = (300, 300),
    *,
    n_genes: int = 500,
    n_types: int = 4,
    batch_effect: float = 0.5,
    depth: float = 1000,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate sparse UMI counts, with ``obs["batch"]`` and ``obs["cell_type"]``.

    Parameters
    ----------
    sizes
        Cells in each batch.
    n_genes
        Number of genes. Each type has a tenth of them as markers.
    n_types
        Number of cell types, equally common.
    batch_effect
        Standard deviation of a gene's log fold change in a batch. It differs by a third of that between types.
    depth
        Typical counts per cell.
    rng
        Seed or generator.
    """
    rng = np.random.default_rng(rng)
    markers = (rng.random((n_types, n_genes)) < 0.1) * rng.uniform(1, 3, (n_types, n_genes))
    profiles = rng.normal(0, 1, n_genes) + markers
    blocks, types = [], []
    for size in sizes:
        rates = np.exp(profiles + batch_effect * (rng.normal(size=n_genes) + rng.normal(size=profiles.shape) / 3))
        rates /= rates.sum(axis=1, keepdims=True)
        types.append(rng.integers(n_types, size=size))
        for chunk in np.array_split(types[-1], -(-size // _ROWS_AT_ONCE)):
            counts = rng.poisson(rates[chunk] * depth * rng.lognormal(0, 0.3, (len(chunk), 1)))
            blocks.append(sparse.csr_matrix(counts.astype(np.int32)))

    def named(prefix: str, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical(codes).rename_categories(lambda code: f"{prefix}{code}")

    obs = pd.DataFrame(
        {
            "batch": named("batch", np.repeat(np.arange(len(sizes)), sizes)),
            "cell_type": named("type", np.concatenate(types)),
        },
        index=[f"cell{i}" for i in range(sum(sizes))],
    )
    return AnnData(sparse.vstack(blocks, "csr"), obs=obs, var=pd.DataFrame(index=[f"gene{j}" for j in range(n_genes)]))
