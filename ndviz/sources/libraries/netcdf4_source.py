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
        source.lazy = False
        source.device = "on disk"
        axes = [_axis(dimension) for dimension in variable.get_dims()]
    else:  # To read the coordinates would start a download.
        axes = [Axis(dimension.name) for dimension in variable.get_dims()]
    unit = text_attribute(variable.__dict__, "units")
    return Meaning(axes, variable.name, unit).given_to(source)


def _axis(dimension: Any) -> Axis:
    coordinate = dimension.group().variables.get(dimension.name)
    if coordinate is None or coordinate.dimensions != (dimension.name,):
        return Axis(dimension.name)
    values = np.asarray(protocol_source.adapt(coordinate).read())
    return coordinate_axis(dimension.name, values, coordinate.__dict__)
