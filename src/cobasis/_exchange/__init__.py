"""Converting between Python's containers and R's, for both bridges. Nothing here starts R."""

from . import wire
from .containers import container_from_r, container_to_r
from .experiment import Options
from .place import Place
from .rvalue import RValue
from .values import from_r, to_r

__all__ = ["Options", "Place", "RValue", "container_from_r", "container_to_r", "from_r", "to_r", "wire"]
