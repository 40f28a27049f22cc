"""Integrate four human pancreases, and draw them before and after. Run it with `make demo`."""

from pathlib import Path

import matplotlib.pyplot as plt
import scanpy as sc

import cobasis as cb

out = Path("build/demo")
out.mkdir(parents=True, exist_ok=True)

adata = cb.io.read("data/pancreas_baron_human.h5ad")  # raw counts
cb.tl.integrate(adata, batch_key="batch")

# Before: scanpy's usual PCA, with no correction.
before = adata.copy()
sc.pp.normalize_total(before, target_sum=1e4)
sc.pp.log1p(before)
sc.pp.highly_variable_genes(before, n_top_genes=2000, batch_key="batch")
sc.pp.pca(before, n_comps=30)

figure, axes = plt.subplots(2, 2, figsize=(11, 9), layout="constrained")
for column, (title, data, embedding) in enumerate([("Before", before, "X_pca"), ("After", adata, "X_integrate")]):
    sc.pp.neighbors(data, use_rep=embedding)
    sc.tl.umap(data)
    shuffled = sc.pp.sample(data, fraction=1, copy=True, rng=0)  # so that no batch is drawn on top
    for row, (color, name) in enumerate([("batch", "donor"), ("cell_type", "cell type")]):
        legend = "right margin" if data is adata else None
        sc.pl.umap(
            shuffled,
            color=color,
            title=f"{title}, by {name}",
            size=14,
            legend_loc=legend,
            ax=axes[row, column],
            show=False,
        )

figure.savefig(out / "pancreas.png", dpi=90)
cb.io.write(adata, out / "pancreas.h5ad")
print(f"Wrote {out / 'pancreas.h5ad'} and {out / 'pancreas.png'}")
