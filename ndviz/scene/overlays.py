"""An overlay's raster laid over the array's: labels as outlines with a tint, floats as a wash."""

from dataclasses import replace

import numpy as np

from ndviz.scene.layers import stretched_source
from ndviz.scene.legend import Legend, special_labels, special_swatches
from ndviz.scene.palettes import CLEAR, LEVELS, SPECIAL_CODES, Codes, Palette, palette
from ndviz.scene.raster import RING_NOTE, Raster, Sheet
from ndviz.scene.view import View

_OUTLINE_GAIN = 4  # Its opacity over that of the tint.
_BOLD_CELL = 3  # CSS pixels. Larger cells get an outline of 2.


def overlaid(raster: Raster, over: View, painted: Raster | None, opacity: float) -> Raster:
    """`painted` is the overlay by itself, or None if it is switched off."""
    name, layout, legend = over.layer.name, raster.layout, raster.legend or Legend()
    if painted is None:
        return raster.noting(f"{name} is hidden")
    loud = _loud_codes(painted)
    is_drawn = np.isin(np.arange(256), [*range(over.layer.is_label_overlay, LEVELS), *loud])
    hints = []
    if painted.scale and painted.scale.clears_zero:
        is_drawn[painted.scale.codes(np.zeros(1))] = False
        hints.append("clear near 0")
    elif painted.legend and painted.legend.has_more and _is_speckled(painted.codes):
        hints.append("as floats it would be a heat map")
    codes: Codes = np.where(is_drawn, np.arange(256), CLEAR).astype(np.uint8).take(painted.codes)
    if not raster.is_line and raster.codes.max() >= LEVELS:  # A rare NaN stays on top.
        codes[np.isin(raster.codes, list(_loud_codes(raster)))] = CLEAR
    rgba = layer_colours(over, painted.palette)
    rgba[:LEVELS, 3] = round(255 * opacity)
    sheet = Sheet(codes, rgba)
    if over.layer.is_label_overlay:
        is_bold = min(layout.pixel) >= _BOLD_CELL * layout.density
        alpha = round(255 * min(1, _OUTLINE_GAIN * opacity))
        sheet = Sheet(codes, rgba, round((2 if is_bold else 1) * layout.density) or 1, alpha)
    else:
        rgba[LEVELS:] = raster.palette.rgba[LEVELS:]  # Its NaN has the colour of the array's.
    rings = [*raster.rings, *painted.rings]
    ringing = (RING_NOTE,) if rings and not raster.rings else ()
    notes = [
        note
        for note in (*painted.notes, *overlay_notes(over), *hints)
        if note not in (*raster.notes, RING_NOTE)
    ]
    key = overlay_legend(over, painted.legend)
    present = {one: special_labels(np.dtype(float))[one] for c, one in loud.items() if c in codes}
    key = replace(key, swatches=(*key.swatches, *special_swatches(present, raster.palette)))
    return replace(
        raster,
        sheets=(*raster.sheets, sheet),
        rings=rings,
        legend=replace(legend, others=(*legend.others, key)),
        findings=(*raster.findings, *(f"{name}: {text}" for text in painted.findings)),
    ).noting(*ringing, *([f"{name}: {', '.join(notes)}"] if notes else []))


def layer_colours(over: View, colours: Palette) -> Codes:
    rgba = colours.rgba.copy()
    rgba[1] = rgba[over.layer.true_label]
    return rgba


def _is_speckled(codes: Codes) -> bool:
    """Whether most labels differ from the next, as those of an image in bytes do."""
    here, beside = codes[:, ::8, :-1], codes[:, ::8, 1:]
    return bool(2 * np.count_nonzero((here != beside) & (here > 0)) > np.count_nonzero(here))


def _loud_codes(raster: Raster) -> dict[int, str]:
    """An overlay's masked cells and common NaN are holes in it."""
    calm = {"masked", *raster.palette.common}
    return {code: name for name, code in SPECIAL_CODES.items() if name not in calm}


def overlay_legend(over: View, legend: Legend | None) -> Legend:
    legend, clear = legend or Legend(), palette(None).fills[0]
    if over.layer.is_label_overlay:
        legend = replace(legend, swatches=tuple(s for s in legend.swatches if s.colour != clear))
    if over.layer.true_label > 1:
        fill = palette(None).fills[over.layer.true_label]
        legend = replace(legend, swatches=tuple(replace(s, colour=fill) for s in legend.swatches))
    is_empty = not (legend.swatches or legend.cmap)
    return replace(legend, name=f"{over.layer.name}{': none in view' if is_empty else ''}")


def overlay_notes(over: View) -> list[str]:
    own = stretched_source(over.layer).own_shape
    notes = [f"its {fold} over {over.name(axis)}" for axis, fold in over.collapse.items()]
    if any(1 < own[axis] < over.shape[axis] for axis in over.spatial):
        notes.append(f"stretched from {'×'.join(str(own[axis]) for axis in over.spatial)}")
    if stretched_source(over.layer).is_matched_by_position:
        notes.append("matched by position, as it does not say where it lies")
    return notes
