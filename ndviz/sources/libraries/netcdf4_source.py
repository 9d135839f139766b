"""netCDF4's variables, which decode themselves as they are sliced."""

from pathlib import Path
from typing import Any

import numpy as np

from ndviz.sources.conventions import coordinate_axis, text_attribute
from ndviz.sources.libraries import protocol_source
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.source import Source


def adapt(variable: Any) -> Source:
    source = protocol_source.adapt(variable)
    is_local = Path(variable.group().filepath()).is_file()
    if is_local:
        source.lazy, source.device = False, "on disk"
    axes = [_axis(one) if is_local else Axis(one.name) for one in variable.get_dims()]
    unit = text_attribute(variable.__dict__, "units")
    return Meaning(axes, variable.name, unit).given_to(source)


def _axis(dimension: Any) -> Axis:
    coordinate = dimension.group().variables.get(dimension.name)
    if coordinate is None or coordinate.dimensions != (dimension.name,):
        return Axis(dimension.name)
    values = np.asarray(protocol_source.adapt(coordinate).read())
    return coordinate_axis(dimension.name, values, coordinate.__dict__)
