"""Where on the Earth a GeoTIFF's pixels lie."""

from typing import Any

import numpy as np

from ndviz.sources.grid import Grid

# These are numbers of GeoTIFF's keys, and of their values.
_RASTER_TYPE = 1025
_PIXEL_IS_POINT = 2
_GEOGRAPHIC_SYSTEM = 2048
_PROJECTED_SYSTEM = 3072
_USER_DEFINED = 32767


def map_grid(series: Any) -> Grid | None:
    tags = series.keyframe.tags
    scale = np.ravel(tags.valueof("ModelPixelScaleTag", ()))
    tiepoint = np.ravel(tags.valueof("ModelTiepointTag", ()))
    matrix = np.ravel(tags.valueof("ModelTransformationTag", ()))
    if matrix.size == 16:
        across, down, _, corner = matrix.reshape(4, 4)[:2].T
    elif scale.size >= 2 and tiepoint.size >= 6:
        across = np.array([scale[0], 0])
        down = np.array([0, -scale[1]])
        corner = tiepoint[3:5] - tiepoint[0] * across - tiepoint[1] * down
    else:
        return None
    # After a header of four numbers, each key has four: its number first, and its value last.
    directory = tags.valueof("GeoKeyDirectoryTag", ())
    keys = dict(zip(directory[4::4], directory[7::4], strict=False))
    centre = corner
    if keys.get(_RASTER_TYPE) != _PIXEL_IS_POINT:
        centre = corner + (across + down) / 2
    system = keys.get(_PROJECTED_SYSTEM, keys.get(_GEOGRAPHIC_SYSTEM, _USER_DEFINED))
    space = None if system == _USER_DEFINED else f"EPSG:{system}"
    steps = {series.axes.index("Y"): down, series.axes.index("X"): across}
    return Grid.checked(space, "map units", centre, steps)
