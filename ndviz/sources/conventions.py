"""What the attributes of the CF conventions say of a variable and its coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ndviz.sources.meaning import Axis, step_between

_OPPOSITES = {"north": "south", "east": "west", "up": "down", "down": "up"}


def text_attribute(attrs: Mapping[Any, Any], name: str) -> str | None:
    value = attrs.get(name)
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    return value if isinstance(value, str) and value else None


def coordinate_axis(name: str, coordinates: Any, attrs: Mapping[Any, Any]) -> Axis:
    is_number = isinstance(coordinates, np.ndarray) and coordinates.dtype.kind in "iuf"
    if not is_number:
        return Axis(name, coordinates)
    unit, direction = text_attribute(attrs, "units"), _towards_greater(name, attrs)
    if direction and (coordinates[1:] < coordinates[:-1]).all():
        direction = _OPPOSITES[direction]
    elif not (coordinates[1:] > coordinates[:-1]).all():
        direction = None
    return Axis(name, coordinates, step_between(coordinates), unit, direction)


def _towards_greater(name: str, attrs: Mapping[Any, Any]) -> str | None:
    """Which way the greater coordinates lie."""
    unit = (text_attribute(attrs, "units") or "").lower()
    names = {name.lower(), text_attribute(attrs, "standard_name")}
    if (positive := (text_attribute(attrs, "positive") or "").lower()) in ("up", "down"):
        return positive
    bearing = unit.removeprefix("degree").lstrip("s_") if unit.startswith("degree") else None
    if bearing in ("n", "north") or names & {"lat", "latitude"}:
        return "north"
    if bearing in ("e", "east") or names & {"lon", "longitude"}:
        return "east"
    return None


def coarsest_times(values: Any) -> Any:
    """Times in the coarsest unit that loses nothing. Other values are as they were."""
    if values.dtype.kind in "mM":
        for unit in ("D", "m", "s", "ms"):
            coarse = values.astype(f"{values.dtype.kind}8[{unit}]")
            if np.array_equal(coarse, values, equal_nan=True):
                return coarse
    return values
