"""Running R from a test, and comparing containers exactly."""

from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from helpers import ROOT


@cache
def _environment():
    from rpy2 import robjects

    robjects.r("suppressMessages({library(SingleCellExperiment); library(MultiAssayExperiment)})")
    environment = robjects.Environment()
    robjects.r["sys.source"](str(ROOT / "tests" / "bridge" / "objects.R"), environment)
    return environment


def r(code, **objects):
    """Evaluate R code that can see the given objects, and the functions of bridge/objects.R."""
    from rpy2 import rinterface, robjects

    scope = robjects.r["new.env"](parent=_environment())
    for name, value in objects.items():
        scope[name] = value
    return robjects.r["eval"](rinterface.parse(code), scope)


def holds(code, **objects):
    """Assert conditions in R."""
    r(f"stopifnot({code})", **objects)


def assert_identical(actual, expected, path="data"):
    """Same classes, dtypes, order and values, all the way down."""
    assert type(actual) is type(expected), path
    if isinstance(expected, AnnData | MuData):
        own = ["mod", "axis"] if isinstance(expected, MuData) else ["X", "layers"]
        for slot in [*own, "obs", "var", "obsm", "varm", "obsp", "varp", "uns"]:
            a, b = (_slot(data, slot) for data in (actual, expected))
            assert_identical(a, b, f"{path}.{slot}")
        if isinstance(expected, AnnData) and (expected.raw is not None or actual.raw is not None):
            for slot in ("X", "var", "varm"):
                assert_identical(_slot(actual.raw, slot), _slot(expected.raw, slot), f"{path}.raw.{slot}")
    elif isinstance(expected, dict):
        assert_identical(list(actual), list(expected), path + ".keys")
        for key, value in expected.items():
            assert_identical(actual[key], value, f"{path}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), path
        for i, (a, b) in enumerate(zip(actual, expected, strict=True)):
            assert_identical(a, b, f"{path}[{i}]")
    elif isinstance(expected, pd.DataFrame):
        strict = {
            "check_index_type": len(expected) > 0 and "equiv",
            "check_column_type": expected.shape[1] > 0 and "equiv",
        }
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, obj=path, **strict)
    elif isinstance(expected, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        pd.testing.assert_series_equal(pd.Series(actual), pd.Series(expected), check_exact=True, obj=path)
    elif sparse.issparse(expected):
        assert_identical(actual.toarray(), expected.toarray(), path)
    elif isinstance(expected, np.ndarray) and expected.dtype == object:
        assert actual.shape == expected.shape, path
        assert_identical(actual.tolist(), expected.tolist(), path)
    elif isinstance(expected, np.ndarray) and expected.dtype.names:
        assert actual.dtype == expected.dtype, path
        assert_identical(*({name: x[name] for name in x.dtype.names} for x in (actual, expected)), path)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True, err_msg=path)
    else:
        assert actual is expected or actual == expected or (actual != actual and expected != expected), path


def _slot(data, slot):
    value = getattr(data, slot)
    if slot == "axis":
        return int(value)
    if not hasattr(value, "keys") or isinstance(value, pd.DataFrame):
        return value
    # Only the modalities' order means anything. mudata makes its masks of membership afresh.
    keys = [key for key in value if key is not None and (slot == "mod" or key not in getattr(data, "mod", ()))]
    return {key: value[key] for key in (keys if slot == "mod" else sorted(keys))}
