"""Every method as a scikit-learn style estimator on arrays."""

from .._model import Method
from .integration.align import Align
from .integration.inmf import INMF
from .integration.integrate import Integrate

#: Functions, commands, stubs and contract tests are all made by walking this list.
METHODS: dict[str, type[Method]] = {method.spec.name: method for method in (Integrate, INMF, Align)}

__all__ = ["INMF", "METHODS", "Align", "Integrate"]
