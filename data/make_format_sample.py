"""Store every method's result in the current format. Run it from the repository's root, once per format version."""

from anndata import AnnData
from mudata import MuData

import cobasis as cb
from cobasis._container import FORMAT_VERSION

adata = cb.datasets.simulate_batches((40, 30), n_genes=40)
cb.tl.integrate(adata, batch_key="batch", n_comps=3)
cb.tl.inmf(adata, batch_key="batch", n_comps=3)
cb.tl.align(adata, batch_key="batch", use_rep="X_inmf", method="quantile", min_cells=5)
cb.io.write(adata, f"data/formats/version{FORMAT_VERSION}.h5ad")

mdata = MuData({name: AnnData(adata.X[:, i::8], adata.obs[[]], adata.var[i::8]) for i, name in enumerate("ab")})
mdata.obs["type"] = adata.obs["cell_type"]
for method in (cb.tl.pls, cb.tl.pcr, cb.tl.gcca, cb.tl.smbpls):
    method(mdata, x="a", y="b")
for method in (cb.tl.plsda, cb.tl.mvda):
    method(mdata, x="a", target="type")
for method in (cb.tl.cca, cb.tl.mcca, cb.tl.mcia):
    method(mdata)
cb.tl.diablo(mdata, target="type", keep={"a": [3, 2], "b": 3})
cb.io.write(mdata, f"data/formats/version{FORMAT_VERSION}.h5mu")
