"""What the tests share: an example, and a way to drive any method from its declaration."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import cobasis as cb
from cobasis._model import outputs
from cobasis.models import METHODS

ROOT = Path(__file__).parents[1]
DATA = ROOT / "data"

__all__ = ["METHODS"]


@cache
def _example():
    adata = cb.datasets.simulate_batches((130, 90, 60), n_genes=120, depth=300)
    logged = log_normalized(adata.X).toarray()
    adata.obsm["X_raw"] = np.linalg.svd(logged - logged.mean(axis=0), full_matrices=False)[0][:, :6] * 50
    return adata


def example():
    return _example().copy()


def log_normalized(counts):
    return sparse.csr_matrix(sparse.diags(1e4 / np.ravel(counts.sum(axis=1))) @ counts).log1p()


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def assert_close(actual, expected, share=2e-3):
    """Compare arrays to a share of the largest entry. Single precision and iteration cost digits."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def same_neighbours(embedding, labels, k=15):
    """Each cell's share of nearest neighbours with its own label."""
    labels = np.asarray(labels)
    near = NearestNeighbors(n_neighbors=k).fit(embedding).kneighbors(return_distance=False)
    return (labels[near] == labels[:, None]).mean(axis=1)


@dataclass
class Case:
    method: type

    @property
    def name(self):
        return self.method.spec.name

    @property
    def function(self):
        return getattr(cb.tl, self.name)

    @property
    def reads_features(self):
        return self.method.spec.reads == "features"

    @property
    def params(self):
        return {"n_comps": 4} if "n_comps" in self.method().get_params() else {}

    @property
    def options(self):
        return {"batch_key": "batch"} | self.params | ({} if self.reads_features else {"use_rep": "X_raw"})

    @property
    def outputs(self):
        return outputs(self.method)

    def run(self, data, **options):
        return self.function(data, **self.options | options)

    def scores(self, data):
        return data.obsm["X_" + self.name]

    def fit(self, data, **options):
        self.run(data, **options)
        return self.scores(data)

    def input(self, adata):
        return adata.X if self.reads_features else adata.obsm["X_raw"]

    def set_input(self, adata, values):
        if self.reads_features:
            adata.X = values
        else:
            adata.obsm["X_raw"] = values

    @property
    def expected(self):
        """The scores on the example as it is."""
        return _expected(self.method).copy()


@cache
def _expected(method):
    return Case(method).fit(example())
