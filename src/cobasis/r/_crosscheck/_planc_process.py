"""A script that replaces the iNMF problem in a file by pyplanc's solution."""

import os
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads: pyplanc has threads of its own
    import numpy as np
    from scipy import sparse

    pyplanc, file = import_module("pyplanc"), Path(sys.argv[1])
    scaled, w, v, lam, n_iter = pickle.loads(file.read_bytes())
    blocks, k = [sparse.csc_matrix(batch.T).sorted_indices() for batch in scaled], w.shape[1]
    h = [np.zeros((batch.shape[0], k), order="F") for batch in scaled]
    start = time.perf_counter()
    fit = pyplanc.bppinmf(blocks, k, lam, n_iter, False, h, list(map(np.asfortranarray, v)), np.asfortranarray(w), 2)
    found = {"h": fit.HList, "w": fit.W, "v": fit.VList, "objective": fit.objErr}
    file.write_bytes(pickle.dumps(found | {"seconds": time.perf_counter() - start}))
