"""Store every method's result in the current format. Run it from the repository's root, once per format version."""

import cobasis as cb
from cobasis._container import FORMAT_VERSION

adata = cb.datasets.simulate_batches((40, 30), n_genes=40)
cb.tl.integrate(adata, batch_key="batch", n_comps=3)
cb.tl.inmf(adata, batch_key="batch", n_comps=3)
cb.tl.align(adata, batch_key="batch", use_rep="X_inmf", method="quantile", min_cells=5)
cb.io.write(adata, f"data/formats/version{FORMAT_VERSION}.h5ad")
