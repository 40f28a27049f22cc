"""What the R package calls. R is running already, so nothing here imports rpy2."""

from .names import r_name
from .serve import PROTOCOL, serve

__all__ = ["PROTOCOL", "r_name", "serve"]
