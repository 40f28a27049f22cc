"""The base class of every method."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator

from .._util.job import job
from .block import Block
from .fields import fitted, numpydoc_section, outputs, param, parameters


@dataclass(frozen=True)
class Spec:
    """What the shared machinery must know about a method, beyond its parameters and results."""

    #: The name of its function, its command and its default key.
    name: str
    #: Whether it reads X or a layer, or an entry of `obsm`.
    reads: Literal["features", "embedding"] = "features"
    #: Whether negative values are refused.
    nonnegative: bool = False


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(param, fitted))
class _Declared(BaseEstimator):
    """Turns annotated fields into a scikit-learn constructor and a docstring."""

    #: The docstring as written, without the generated sections.
    summary: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.summary = inspect.cleandoc(cls.__doc__ or cls.__name__)
        dataclass(cls, kw_only=True, repr=False, eq=False)
        arguments = numpydoc_section("Parameters", ((p.name, p.doc) for p in parameters(cls)))
        attributes = numpydoc_section("Attributes", ((o.name + "_", o.doc) for o in outputs(cls)))
        cls.__doc__ = f"{cls.summary}\n\n{arguments}\n\n{attributes}\n"


class Method(_Declared):
    """A method: a `spec`, fields made by `param` and `fitted`, and a `_fit` that sets the latter."""

    spec: ClassVar[Spec]

    rng: int | np.random.Generator | None = param(
        default=0, doc="Seed, or a generator to draw one from. None gives a fresh seed."
    )

    batches_: np.ndarray = fitted("Batch labels as text, sorted. Results for each batch follow this order.")
    n_features_in_: int = fitted("Number of features in the input.")
    feature_names_in_: np.ndarray | None = fitted("Their names, if they had any.")
    seed_: int = fitted("The seed that was used. As `rng`, it repeats the fit.")

    def fit(self, X: Any, y: Any = None, *, batch: Any = None, mask_var: Any = None) -> Self:
        """Fit to a dense or sparse matrix of samples by features.

        Parameters
        ----------
        X
            Samples by features. It is not changed.
        y
            Ignored.
        batch
            Each sample's batch label. Without it, all samples are one batch.
        mask_var
            True for the features to use, in place of the method's own selection.
        """
        return self.fit_block(Block.of(X, batch, mask_var))

    def fit_transform(self, X: Any, y: Any = None, *, batch: Any = None, mask_var: Any = None) -> np.ndarray:
        """Fit as `fit` does, and return the samples' scores."""
        return self.fit(X, y, batch=batch, mask_var=mask_var).scores_

    def fit_block(self, block: Block) -> Self:
        """Fit to input that has been read already. A fit that fails leaves the estimator as it was."""
        fit = self.checked()
        fit.batches_ = block.matrix.batches.labels
        fit.n_features_in_ = block.matrix.n_columns
        fit.feature_names_in_ = None if block.var_names is None else block.var_names.astype(str).to_numpy(object)
        fit.seed_ = fit.rng if isinstance(fit.rng, int) else int(np.random.default_rng(fit.rng).integers(2**31))
        with job(self.spec.name):
            self._check_values(block)
            fit._fit(block, np.random.default_rng(fit.seed_))
        results = {o.name + "_": getattr(fit, o.name + "_") for o in outputs(type(self))}
        for name, value in results.items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and not np.isfinite(value).all():
                raise FloatingPointError(
                    f"{self.spec.name} overflowed in {name}. Rescale {block.name} to moderate values."
                )
        self.__dict__.update(results)
        return self

    def checked(self) -> Self:
        """Give an unfitted copy whose parameters have their declared types, or say which is wrong."""
        values = {p.name: p.checked(getattr(self, p.name)) for p in parameters(type(self))}
        if isinstance(values["rng"], int) and not 0 <= values["rng"] < 2**63:
            raise ValueError(f"rng={values['rng']} is not valid: a seed lies between 0 and 2**63.")
        return type(self)(**values)

    def _fit(self, block: Block, rng: np.random.Generator) -> None:
        raise TypeError(f"{type(self).__name__} must define _fit.")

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
