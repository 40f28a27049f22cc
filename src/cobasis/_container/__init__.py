"""Reading a method's input from AnnData and MuData, and writing its results back."""

from .arguments import arguments, bound
from .members import Container
from .record import FORMAT_VERSION, restore, stored_record
from .run import run

__all__ = ["FORMAT_VERSION", "Container", "arguments", "bound", "restore", "run", "stored_record"]
