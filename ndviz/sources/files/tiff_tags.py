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
    page, axes, remarks = series.keyframe, list(meaning.axes), []
    is_in_memory = not isinstance(values, LazyArray)
    if page.photometric == PHOTOMETRIC.PALETTE and series.kind not in _MEASURED:
        # A palette has 16 bits, though some programs fill only the low 8.
        colours = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        pixel = np.dtype((np.uint8, 3))
        values = LazyArray(Derived(as_source(values), lambda b: colours.take(b.values, 0), pixel))
        axes.append(colour_axis(3))
        remarks.append("palette as RGB")
        if no_data := page.tags.valueof("GDAL_NODATA", "").strip():
            remarks.append(f"its no-data value, {no_data}, has the palette's colour")
    elif _is_cmyk(page):
        check_whole(series.nbytes)
        samples = series.axes.index("S")
        values = _from_inks(np.asarray(values), samples)
        axes[samples] = colour_axis(values.shape[samples])
        remarks.append("CMYK as RGB")
    else:
        values, meaning = calibrated(values, meaning, series)
        remarks += meaning.remarks
        if page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype != bool:
            meaning = replace(meaning, least_is_white=True)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        remarks.append("colours are stored multiplied by alpha, which is not undone")
    if meaning.grid:
        rows = series.axes.index("Y")
        east, north = meaning.grid.steps[rows]
        if north > abs(east):  # A few maps store their southern row first.
            axes[rows] = replace(axes[rows], direction="north")
    if is_in_memory:
        values = values[...]
    if (orientation := page.tags.valueof("Orientation", 1)) in TURNED:
        rows, columns = series.axes.index("Y"), series.axes.index("X")
        values = upright(values, orientation, rows, columns)
        if orientation >= 5:
            down, across = axes[columns], axes[rows]
            axes[rows], axes[columns] = replace(down, name="y"), replace(across, name="x")
        remarks.append(TURNED[orientation])
        meaning = replace(meaning, grid=None)
    return values, replace(meaning, axes=axes, remarks=remarks)


def _is_cmyk(page: Any) -> bool:
    has_inks = page.photometric == PHOTOMETRIC.SEPARATED and page.tags.valueof("InkSet", 1) == 1
    return bool(has_inks and page.samplesperpixel >= 4 and page.dtype.kind == "u")


def _from_inks(inks: HostArray, axis: int) -> HostArray:
    """Pillow's conversion, for any depth. Samples after the four inks, such as alpha, are kept."""
    full = np.iinfo(inks.dtype).max
    colours, black, extras = np.split(inks, [3, 4], axis)
    light = np.rint((full - colours) * ((full - black) / np.float32(full)))
    return np.concatenate([light.astype(inks.dtype), extras], axis)
