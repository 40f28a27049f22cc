"""Stored results as estimators and as tables."""

from ._results import loadings, model

__all__ = ["loadings", "model"]
