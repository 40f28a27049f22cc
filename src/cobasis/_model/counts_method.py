"""The base class of methods that factorize counts."""

import numpy as np

from .._util.messages import warn
from .batch_method import BatchMethod
from .block import Block
from .fields import fitted, param
from .survey import ValueKind, ValuesOption

VALUES_DOC = (
    "What the input holds. 'counts' are normalised; 'log' values are not normalised again; 'as_is' "
    "means no normalising, scaling or gene selection. 'auto' decides from the data."
)


class CountsMethod(BatchMethod):
    """A method that normalises counts and selects genes itself, unless that has been done."""

    values: ValuesOption = param(default="auto", doc=VALUES_DOC)

    values_: ValueKind = fitted("What the input was taken to hold.")
    features_: np.ndarray = fitted("Positions of the features that were used.")
    counted_: np.ndarray = fitted("Which features count towards a cell's total: all that are not constant.")
    empty_: np.ndarray = fitted("True for cells that gave the factors nothing to go on.", "obs", suffix="_empty")

    def _inspect(self, block: Block) -> None:
        self.features_, self.counted_, self.values_ = block.selected(), block.varying, block.kind(self.values)

    def _check_size(self, n_comps: int, n_samples: int) -> None:
        for count, what, remedy in (
            (n_samples, "samples", ""),
            (len(self.features_), "usable features", ", or give more features with mask_var"),
        ):
            if n_comps > count:
                raise ValueError(f"n_comps={n_comps} is more than the {count} {what}. Lower it{remedy}.")

    def _over_all_features(self, loadings: np.ndarray) -> np.ndarray:
        out = np.zeros((self.n_features_in_, loadings.shape[1]), loadings.dtype)
        out[self.features_] = loadings
        return out

    def _flag(self, empty: np.ndarray, reason: str) -> None:
        self.empty_ = empty
        if empty.any():
            warn(f"{empty.sum()} of {len(empty)} cells {reason}. They keep their rows, and are flagged as empty.")
