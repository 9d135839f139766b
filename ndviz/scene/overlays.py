"""Lays an overlay's raster over the array's: labels as tinted outlines, and floats as a wash."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ndviz.scene.layers import stretched_source
from ndviz.scene.legend import Legend, special_labels, special_swatches
from ndviz.scene.palettes import CLEAR, LEVELS, SPECIAL_INDICES, ColourIndices, Palette, palette
from ndviz.scene.raster import RING_NOTE, OverlayPixels, Raster
from ndviz.scene.view import View

_OUTLINE_OPACITY_GAIN = 4
"""An outline is this many times as opaque as the tint inside it."""
_MIN_SIZE_FOR_THICK_OUTLINE = 3
"""Elements of at least this many CSS pixels get an outline of 2 pixels, and not of 1."""


def overlaid(raster: Raster, overlay: View, painted: Raster, opacity: float) -> Raster:
    """Return the raster with an overlay on top. `painted` is the overlay by itself."""
    indices = _visible_indices(raster, overlay, painted)
    pixels = _overlay_pixels(raster, overlay, indices, painted.palette, opacity)

    labels = special_labels(np.dtype(float))
    present = {
        name: labels[name] for name in _rare_specials(painted) if SPECIAL_INDICES[name] in indices
    }
    legend = overlay_legend(overlay, painted.legend)
    legend = replace(
        legend, swatches=(*legend.swatches, *special_swatches(present, raster.palette))
    )

    own_notes = (*painted.notes, *overlay_notes(overlay), *_hints(painted))
    notes = about_overlay(overlay, [n for n in own_notes if n not in (*raster.notes, RING_NOTE)])
    if painted.rings and not raster.rings:
        notes.insert(0, RING_NOTE)
    return replace(
        raster.with_notes(*notes),
        overlays=(*raster.overlays, pixels),
        rings=[*raster.rings, *painted.rings],
        legend=(raster.legend or Legend()).with_other(legend),
        findings=(*raster.findings, *about_overlay(overlay, painted.findings)),
    )


def _visible_indices(raster: Raster, overlay: View, painted: Raster) -> ColourIndices:
    """Return the overlay's colour indices, with CLEAR wherever the array must show through."""
    table = np.full(256, CLEAR, np.uint8)
    drawn = [*range(LEVELS), *(SPECIAL_INDICES[name] for name in _rare_specials(painted))]
    table[drawn] = drawn
    if overlay.layer.is_label_overlay:
        table[0] = CLEAR
    if painted.scale and painted.scale.clears_zero:
        table[painted.scale.colour_indices(np.zeros(1))] = CLEAR
    indices: ColourIndices = table.take(painted.indices)
    # A rare NaN of the array stays on top.
    if not raster.is_plot and raster.indices.max() >= LEVELS:
        on_top = [SPECIAL_INDICES[name] for name in _rare_specials(raster)]
        indices[np.isin(raster.indices, on_top)] = CLEAR
    return indices


def _rare_specials(raster: Raster) -> list[str]:
    """Return the special values that must be seen. Masked and common ones are only holes."""
    holes = {"masked", *raster.palette.common}
    return [name for name in SPECIAL_INDICES if name not in holes]


def _overlay_pixels(
    raster: Raster, overlay: View, indices: ColourIndices, colours: Palette, opacity: float
) -> OverlayPixels:
    rgba = overlay_colours(overlay, colours)
    rgba[:LEVELS, 3] = round(255 * opacity)
    if not overlay.layer.is_label_overlay:
        # A NaN in a heat map gets the colour that a NaN in the array has.
        rgba[LEVELS:] = raster.palette.rgba[LEVELS:]
        return OverlayPixels(indices, rgba)
    layout = raster.layout
    thickness = layout.density
    if min(layout.pixel) >= _MIN_SIZE_FOR_THICK_OUTLINE * layout.density:
        thickness *= 2
    outline_alpha = round(255 * min(1, _OUTLINE_OPACITY_GAIN * opacity))
    return OverlayPixels(indices, rgba, max(1, round(thickness)), outline_alpha)


def overlay_colours(overlay: View, colours: Palette) -> ColourIndices:
    """Return a copy of the palette's colours, in which True has this overlay's own colour."""
    rgba = colours.rgba.copy()
    rgba[1] = rgba[overlay.layer.true_label]
    return rgba


def _hints(painted: Raster) -> list[str]:
    if painted.scale and painted.scale.clears_zero:
        return ["Values near 0 are transparent."]
    if painted.legend and painted.legend.has_more and _is_speckled(painted.indices):
        return ["Each integer is drawn as a label. Convert it to floats for a heat map."]
    return []


def _is_speckled(indices: ColourIndices) -> bool:
    """Return whether most labels differ from their neighbours, as the bytes of an image do."""
    here = indices[:, ::8, :-1]
    beside = indices[:, ::8, 1:]
    return bool(2 * np.count_nonzero((here != beside) & (here > 0)) > np.count_nonzero(here))


def overlay_legend(overlay: View, legend: Legend | None) -> Legend:
    """Return an overlay's legend with its name, and without the transparent label 0."""
    layer = overlay.layer
    legend = legend or Legend()
    fills = palette(None).fills
    swatches = legend.swatches
    if layer.is_label_overlay:
        swatches = tuple(swatch for swatch in swatches if swatch.colour != fills[0])
    if layer.true_label > 1:
        swatches = tuple(replace(swatch, colour=fills[layer.true_label]) for swatch in swatches)
    name = layer.name
    if not swatches and not legend.cmap:
        name += ": none in view"
    return replace(legend, swatches=swatches, name=name)


def overlay_notes(overlay: View) -> list[str]:
    """Say how an overlay was fitted to the array."""
    source = stretched_source(overlay.layer)
    notes = [
        f"The picture shows the {how} over {overlay.phrase(axis)}."
        for axis, how in overlay.collapse.items()
    ]
    if any(1 < source.own_shape[axis] < overlay.shape[axis] for axis in overlay.spatial):
        own_size = "×".join(str(source.own_shape[axis]) for axis in overlay.spatial)
        notes.append(f"The values are stretched from {own_size} elements.")
    if source.is_matched_by_position:
        notes.append(
            "The elements are matched by position, because there are no coordinates to check."
        )
    return notes


def about_overlay(overlay: View, sentences: Iterable[str]) -> list[str]:
    """Return the sentences so that they name the overlay: "For mask, each pixel shows ..."."""
    name = overlay.layer.name
    if name == "overlay":
        name = "the overlay"
    return [f"For {name}, {text[0].lower()}{text[1:]}" for text in sentences]


def hidden_note(overlay: View) -> str:
    return f"The opacity of {overlay.layer.name} is 0, so it is hidden."
