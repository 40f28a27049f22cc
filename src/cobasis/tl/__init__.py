"""One function per method. Each writes its results into the container that it is given."""

from ..models import METHODS
from ._factory import make_function

globals().update({name: make_function(method) for name, method in METHODS.items()})
__all__ = list(METHODS)
