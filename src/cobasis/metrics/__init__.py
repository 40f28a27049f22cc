"""Scores of an integration."""

from ._neighborhoods import agreement, alignment
from ._overcorrection import overcorrection
from ._specificity import dataset_specificity

__all__ = ["agreement", "alignment", "dataset_specificity", "overcorrection"]
