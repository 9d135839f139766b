"""A photograph: the channels are red, green, blue and perhaps alpha, on one scale."""

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.scene.colouring import Colouring, scale_basis
from ndviz.scene.kinds.plane import PlaneKind
from ndviz.scene.legend import scale_labeller
from ndviz.scene.maps import indexed_map, special_pixels
from ndviz.scene.paint import pixel_words
from ndviz.scene.palettes import SEQUENTIAL, Palette, paint_specials, palette
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale, fit_exposure
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

_SQUARE_SIDE = 6
"""The chequerboard behind a transparent photograph has squares of this many pixels."""


class Photograph(PlaneKind):
    def suits(self, view: View, has_labels: bool) -> bool:
        return view.layer.channel_axis is not None

    def fit_colours(self, view: View, scan: Scan, common: frozenset[str]) -> tuple[Scale, Palette]:
        scale = fit_exposure(scale_basis(scan), scan.drawn.dtype, view.layer.vmin, view.layer.vmax)
        return scale, palette(SEQUENTIAL, common)

    def paint_layer(self, view: View, reading: Reading, text_room: int) -> Raster:
        assert view.layer.channel_axis is not None
        scale = reading.ranges or reading.colouring.scale
        levels = scale.position(reading.highlights.shown)
        channel_count = levels.shape[-1]
        light = levels[..., :3]
        if channel_count == 4:
            light = _over_chequerboard(light, alpha=levels[..., 3:])
        rgb = np.array(light * 255 + 0.5, np.uint8, order="C")

        notes = []
        if not view.bare:
            model = "RGBA"[:channel_count]
            notes.append(f"The {model} colours come from {view.phrase(view.layer.channel_axis)}.")
            notes += channel_guess_notes(view)
        if not reading.ranges:
            notes += _exposure_notes(reading.colouring)
        return colour_image(view, reading, rgb, notes)


def colour_image(view: View, reading: Reading, rgb: HostArray, notes: list[str]) -> Raster:
    """Return a raster of these colours. A special value in any visible channel takes its pixel."""
    colouring = reading.colouring
    visible = [channel.is_on for channel in reading.channels] or slice(None)
    specials, gap_notes = special_pixels(reading.pooled, reading.layout)
    in_any = {name: np.asarray(where[..., visible].any(-1)) for name, where in specials.items()}
    indices = paint_specials(np.zeros(rgb.shape[:-1], np.uint8), in_any)
    if specials:
        is_special = indices > 0
        rgb[is_special] = colouring.palette.rgb[indices[is_special]]
    return indexed_map(
        view,
        reading.layout,
        indices,
        colouring.palette,
        pixel_words(view, reading),
        reading.highlights.rare,
        rgb=rgb,
        scale=colouring.scale,
        colour_notes=(*notes, *gap_notes),
    )


def channel_guess_notes(view: View) -> list[str]:
    if "channel_axis" not in view.guessed:
        return []
    if not view.details:
        return ["That is a guess."]
    return ["That is a guess, and channel_axis=None turns it off."]


def _over_chequerboard(light: HostArray, alpha: HostArray) -> HostArray:
    rows, cols = np.ogrid[: light.shape[1], : light.shape[2]]
    is_light_square = (rows // _SQUARE_SIDE + cols // _SQUARE_SIDE) % 2
    board = 0.6 + 0.2 * is_light_square[..., None]
    return np.asarray(board + (light - board) * alpha)


def _exposure_notes(colouring: Colouring) -> list[str]:
    """Say which values are black and brightest, unless they are 0 and 255, or 0 and 1."""
    scale = colouring.scale
    basis = scale_basis(colouring.scan)
    is_clipped = basis.size and (basis.min() < scale.low or basis.max() > scale.high)
    if scale.low == 0 and scale.high in (1, 255) and not is_clipped:
        return []
    label = scale_labeller(scale, colouring.scan.drawn.dtype)
    notes = [f"The value {label(scale.low)} is black, and {label(scale.high)} is full brightness."]
    if is_clipped:
        notes.append("Values beyond these are clipped.")
    return notes
