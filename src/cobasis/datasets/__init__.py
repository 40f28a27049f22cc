"""A small real example and a simulator. Both work offline."""

from ._examples import pancreas
from ._simulate import simulate_batches

__all__ = ["pancreas", "simulate_batches"]
