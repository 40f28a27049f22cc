"""Which batch each row belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Batches:
    """Batch labels as text, in sorted order, and each row's index into them.

    Work and random draws go batch by batch in this order, so that results do not depend on the
    order in which batches were given, or on how their rows are interleaved.
    """

    labels: np.ndarray
    codes: np.ndarray
    #: The covariates whose combinations these are, if there are several.
    crossed: tuple["Batches", ...] = ()

    @classmethod
    def of(cls, labels: Any) -> Self:
        """Group rows by their labels, none of which may be missing."""
        codes, found = pd.factorize(pd.Series(labels))
        text, recode = np.unique(np.array([str(label) for label in found], object), return_inverse=True)
        return cls(text, recode[codes])

    @classmethod
    def crossing(cls, covariates: Sequence["Batches"]) -> Self:
        """Group rows by their combination of labels."""
        combinations, codes = np.unique(np.column_stack([c.codes for c in covariates]), axis=0, return_inverse=True)
        labels = [" | ".join(c.labels[i] for c, i in zip(covariates, row, strict=True)) for row in combinations]
        order = np.argsort(labels, kind="stable")
        return cls(np.array(labels, object)[order], np.argsort(order)[codes.ravel()], tuple(covariates))

    @classmethod
    def single(cls, n_rows: int) -> Self:
        """Put every row in one batch."""
        return cls(np.array(["all"], object), np.zeros(n_rows, np.intp))

    def __len__(self) -> int:
        return len(self.labels)

    def covariates(self) -> list["Batches"]:
        """List the groupings that make up the batches, the coarsest first."""
        return sorted(self.crossed, key=lambda c: (len(c), list(c.labels))) or [self]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of rows in each batch."""
        return np.bincount(self.codes, minlength=len(self))

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The rows of each batch, ascending."""
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    def sample(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw up to `n_rows` rows uniformly, in random order."""
        order = np.concatenate(self.rows)
        return order[rng.choice(len(order), min(n_rows, len(order)), replace=False)]
