"""The tags that change what a TIFF's samples mean: calibration, a palette, inks and orientation."""

from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ndviz.sources.adapters import as_source
from ndviz.sources.derived import Derived
from ndviz.sources.files.image_file import TURNED, upright
from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.tiff_calibration import calibrated
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.meaning import Meaning, colour_axis
from ndviz.sources.source import HostArray

# In a microscope's file a palette only tints the measured values.
_MEASURED = ("imagej", "ome", "lsm", "stk")


def decoded(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    """Apply a series' tags to its values and their meaning. Lazy values stay lazy."""
    page = series.keyframe
    is_in_memory = not isinstance(values, LazyArray)
    if page.photometric == PHOTOMETRIC.PALETTE and series.kind not in _MEASURED:
        values, meaning = _with_palette(values, meaning, page)
    elif _is_cmyk(page):
        values, meaning = _cmyk_as_rgb(values, meaning, series)
    else:
        values, meaning = calibrated(values, meaning, series)
        if page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype != bool:
            meaning = replace(meaning, min_is_white=True)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        remark = "colours are stored multiplied by alpha, which is not undone"
        meaning = replace(meaning, remarks=[*meaning.remarks, remark])
    if is_in_memory:
        values = values[...]
    return _oriented(values, meaning, series)


def _with_palette(values: Any, meaning: Meaning, page: Any) -> tuple[Any, Meaning]:
    palette = page.colormap.T
    if palette.max() > 255:  # A palette has 16 bits, though some programs fill only the low 8.
        palette = palette >> 8
    colours = palette.astype(np.uint8)
    pixel = np.dtype((np.uint8, 3))
    rgb = LazyArray(Derived(as_source(values), lambda block: colours.take(block.values, 0), pixel))
    remarks = ["palette as RGB"]
    no_data = page.tags.valueof("GDAL_NODATA", "").strip()
    if no_data:
        remarks.append(f"its no-data value, {no_data}, has the palette's colour")
    return rgb, replace(meaning, axes=[*meaning.axes, colour_axis(3)], remarks=remarks)


def _cmyk_as_rgb(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    check_whole(series.nbytes)
    samples = series.axes.index("S")
    rgb = _from_inks(np.asarray(values), samples)
    axes = list(meaning.axes)
    axes[samples] = colour_axis(rgb.shape[samples])
    return rgb, replace(meaning, axes=axes, remarks=["CMYK as RGB"])


def _oriented(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    axes = list(meaning.axes)
    if meaning.grid:
        rows = series.axes.index("Y")
        east, north = meaning.grid.steps[rows]
        if north > abs(east):  # A few maps store their southern row first.
            axes[rows] = replace(axes[rows], direction="north")
    orientation = series.keyframe.tags.valueof("Orientation", 1)
    if orientation not in TURNED:
        return values, replace(meaning, axes=axes)
    rows = series.axes.index("Y")
    columns = series.axes.index("X")
    if orientation >= 5:  # These orientations swap the rows and the columns.
        old_rows = axes[rows]
        axes[rows] = replace(axes[columns], name="y")
        axes[columns] = replace(old_rows, name="x")
    meaning = replace(
        meaning, axes=axes, remarks=[*meaning.remarks, TURNED[orientation]], grid=None
    )
    return upright(values, orientation, rows, columns), meaning


def _is_cmyk(page: Any) -> bool:
    has_inks = page.photometric == PHOTOMETRIC.SEPARATED and page.tags.valueof("InkSet", 1) == 1
    return bool(has_inks and page.samplesperpixel >= 4 and page.dtype.kind == "u")


def _from_inks(inks: HostArray, axis: int) -> HostArray:
    """Convert CMYK to RGB as Pillow does, at any depth. Extra samples, such as alpha, stay."""
    full = np.iinfo(inks.dtype).max
    colours, black, extras = np.split(inks, [3, 4], axis)
    light = np.rint((full - colours) * ((full - black) / np.float32(full)))
    return np.concatenate([light.astype(inks.dtype), extras], axis)
