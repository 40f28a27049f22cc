"""The base class of methods on batches: samples that share their features."""

from typing import Any, Self

import numpy as np

from .block import Block
from .fields import fitted
from .method import Method


class BatchMethod(Method):
    """A method whose `_fit` takes one `Block`."""

    n_features_in_: int = fitted("Number of features in the input.")
    feature_names_in_: np.ndarray | None = fitted("Their names, if they had any.")

    def fit(self, X: Any, y: Any = None, *, batch: Any = None, mask_var: Any = None) -> Self:
        """Fit to a dense or sparse matrix of samples by features.

        Parameters
        ----------
        X
            Samples by features. It is not changed.
        y
            Ignored.
        batch
            Each sample's batch label, or a table with a column for each covariate. By default one batch.
        mask_var
            True for the features to use, in place of the method's own selection.
        """
        return self.fit_input(Block.of(X, batch, mask_var))

    def fit_transform(self, X: Any, y: Any = None, *, batch: Any = None, mask_var: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return the samples' scores."""
        return self.fit(X, y, batch=batch, mask_var=mask_var).scores_

    def _begin(self, block: Block) -> None:
        self.batches_, self.n_features_in_ = block.matrix.batches.labels, block.matrix.n_columns
        self.feature_names_in_ = block.feature_names()
        self._check_values(block)

    def _check_values(self, block: Block) -> None:
        if block.signed and self.spec.nonnegative:
            raise ValueError(
                f"{self.spec.name} needs values that are not negative, but {block.name} goes down to "
                f"{block.column_range[0].min():.3g}, as scaled data does. Pass layer= with counts or log values."
            )

    def _new_samples(self, X: Any, batch: Any) -> Block:
        """Wrap the input of `transform`, which must have the features of the fit."""
        block = Block.of(X, batch)
        named = block.var_names is not None and self.feature_names_in_ is not None
        renamed = named and list(X.columns.astype(str)) != list(np.asarray(self.feature_names_in_))
        if block.matrix.n_columns != self.n_features_in_ or renamed:
            raise ValueError(f"X must have the {self.n_features_in_} features of the fit, in the same order.")
        self._check_values(block)
        return block
