"""Dates, times and durations, which pandas counts in ticks and R in fractional days or seconds."""

import zoneinfo
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from .rvalue import LARGEST_WHOLE, NA_INTEGER, NA_REAL, RValue, character

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_zones = cache(zoneinfo.available_timezones)


def time_to_r(values: pd.Series) -> RValue | None:
    """Make a POSIXct or a difftime, unless a double is too coarse for the values."""
    zone = getattr(values.dtype, "tz", None)
    ticks = (values if zone is None else values.dt.tz_convert(None)).to_numpy()
    known = ~np.isnat(ticks)
    seconds = np.where(known, _seconds(ticks.view(np.int64), _TICKS[values.dt.unit]), NA_REAL)
    back = _ticks(seconds, ticks.dtype.kind)
    if back is None or (back != ticks)[known].any():
        return None
    if ticks.dtype.kind == "m":
        return RValue("double", seconds, {"class": character(["difftime"]), "units": character(["secs"])})
    name = str(zone) if str(zone) in _zones() else "UTC"
    return RValue("double", seconds, {"class": character(["POSIXct", "POSIXt"]), "tzone": character([name])})


def time_from_r(value: RValue) -> pd.Series | None:
    """Read a Date, a POSIXct or a difftime. Give None for anything else, or for what pandas cannot hold."""
    classes = value.texts("class")
    if not {"Date", "POSIXct", "difftime"} & set(classes) or value.type not in ("integer", "double"):
        return None
    with np.errstate(invalid="ignore"):
        numbers = np.where(value.data == NA_INTEGER, np.nan, value.data) if value.type == "integer" else value.data
        ticks = _ticks(numbers * float(_unit(value)), "m" if "difftime" in classes else "M")
    if ticks is None or "POSIXct" not in classes:
        return None if ticks is None else pd.Series(ticks)
    zone = next((name for name in value.texts("tzone")[:1] if name in _zones()), "UTC")
    return pd.Series(ticks).dt.tz_localize("UTC").dt.tz_convert(zone)


def in_own_unit(value: RValue) -> RValue:
    """Turn seconds into the unit that the value's attributes state."""
    return value if _unit(value) == 1 else replace(value, data=value.data / _unit(value))


def _unit(value: RValue) -> int:
    if "difftime" in value.texts("class"):
        return _SECONDS.get("".join(value.texts("units")), 1)
    return _SECONDS["days"] if "Date" in value.texts("class") else 1


def _seconds(ticks: np.ndarray, per_second: int) -> np.ndarray:
    whole, part = np.divmod(ticks, per_second)
    return np.where(np.abs(ticks) <= LARGEST_WHOLE, ticks / per_second, whole + part / per_second)


def _ticks(seconds: np.ndarray, kind: str) -> np.ndarray | None:
    """Count in the coarsest unit that is exact, or else in the finest that is in range."""
    missing, found = np.isnan(seconds), None
    seconds = np.where(missing, 0, seconds)
    whole = np.trunc(seconds)
    for unit, per_second in _TICKS.items():
        if np.abs(whole).max(initial=0) + 1 >= min(2**63 / per_second, LARGEST_WHOLE):
            break
        ticks = whole.astype(np.int64) * per_second + np.rint((seconds - whole) * per_second).astype(np.int64)
        found = np.where(missing, np.iinfo(np.int64).min, ticks).view(f"{kind}8[{unit}]")
        if (_seconds(ticks, per_second) == seconds).all():
            break
    return found
