"""What a method declares, and what it is given."""

from .block import Block
from .counts_method import CountsMethod
from .fields import Output, Parameter, fitted, outputs, param, parameters
from .method import Method, Spec

__all__ = [
    "Block",
    "CountsMethod",
    "Method",
    "Output",
    "Parameter",
    "Spec",
    "fitted",
    "outputs",
    "param",
    "parameters",
]
