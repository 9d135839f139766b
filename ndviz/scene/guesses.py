"""Guesses what the axes of an array mean, from their names, their sizes and a few values."""

import re
from collections.abc import Sequence
from math import ceil

import numpy as np

from ndviz.analysis import photographs
from ndviz.analysis.scan import even_steps
from ndviz.core.kinds import kind_of
from ndviz.scene import thresholds
from ndviz.scene.checks import why_not_channels
from ndviz.scene.geometry import patient_letters
from ndviz.scene.view import View
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Window, shape_of, strided

_CHANNEL_NAME = re.compile(r"c|ch|(colou?r|chan|band).*|rgba?|bgra?", re.IGNORECASE)
_ROWS_NAME = re.compile(r"y|h|height|rows?|lat(itude)?", re.IGNORECASE)
_COLUMNS_NAME = re.compile(r"x|w|width|col(umn)?s?|lon(gitude)?", re.IGNORECASE)
_DEPTH_NAME = re.compile(r"[xyz]|depth|height|lev(el)?|slice|plane", re.IGNORECASE)
# A guess reads only this much of the array.
_PROBE_SIDE = 32
_PROBED_IMAGES = 4
_PROBED_ELEMENTS = 4096
_PROBED_ROWS = 256


def image_axes(view: View, axes: Sequence[int]) -> list[int]:
    """Return the two of these axes that make the best plane. By default they are the last two."""
    return (
        _plane_of_scan(view, axes)
        or _plane_by_names(view, axes)
        or _plane_before_short_axis(view, axes)
        or list(axes[-2:])
    )


def _plane_of_scan(view: View, axes: Sequence[int]) -> list[int]:
    """Return the plane in which a medical scan was taken, if its slices are thick."""
    steps = view.layer.source.axis_steps
    scanned = [axis for axis in steps if axis in axes and patient_letters(view, axis)]
    if len(scanned) != 3:
        return []
    finest, middle, coarsest = sorted(scanned, key=lambda axis: steps[axis])
    if steps[coarsest] > thresholds.THICK_SLICE_RATIO * steps[middle]:
        return sorted((finest, middle))
    return []


def _plane_by_names(view: View, axes: Sequence[int]) -> list[int]:
    rows = _axes_named(view, axes, _ROWS_NAME)
    cols = _axes_named(view, axes, _COLUMNS_NAME)
    if len(rows) == len(cols) == 1:
        return sorted(rows + cols)
    return []


def _plane_before_short_axis(view: View, axes: Sequence[int]) -> list[int]:
    """Return the two axes before the last, if the last one holds bands or a few slices."""
    if len(axes) < 3:
        return []
    plane = list(axes[-3:-1])
    shorter, longer = sorted(view.shape[axis] for axis in plane)
    last = view.shape[axes[-1]]
    is_very_short = last < photographs.MIN_SIDE and last * photographs.MIN_SIDE <= shorter
    holds_bands = last <= thresholds.MAX_BANDS or is_very_short
    is_nearly_square = longer <= thresholds.MAX_PLANE_ASPECT * shorter
    holds_slices = is_nearly_square and thresholds.SHORT_LAST_AXIS_RATIO * last <= shorter
    if photographs.is_photograph_plane((shorter, longer)) and (holds_bands or holds_slices):
        return plane
    return []


def _axes_named(view: View, axes: Sequence[int], pattern: re.Pattern[str]) -> list[int]:
    return [axis for axis in axes if view.is_named(axis) and pattern.fullmatch(view.name(axis))]


def depth_axis(view: View, axes: Sequence[int]) -> int:
    """Return the one of these axes that makes the plane a volume: by its name, or else the last."""
    return (_axes_named(view, axes, _DEPTH_NAME) or axes)[-1]


def axis_with_size(view: View, count: int) -> int | None:
    """Return the one free axis that could hold `count` channels, or None if that is unclear."""
    axes = [axis for axis in view.fixed if view.shape[axis] == count]
    candidates = _axes_named(view, axes, _CHANNEL_NAME) or axes
    if len(candidates) == 1 and count > 1 and len(view.shape) > 2:
        return candidates[0]
    return None


@np.errstate(all="ignore")
def is_photograph(view: View, axis: int) -> bool:
    """Return whether a channel axis holds plain colours, and not bands or stains."""
    source = view.layer.source
    size = view.shape[axis]
    if size not in photographs.CHANNEL_COUNTS:
        return False
    if guess_channel(view.with_fields(cmap=None)) == axis:
        return True
    is_last = axis == len(view.shape) - 1
    if source.dtype == np.uint16 or (size == 4 and not is_last):
        return False
    if source.dtype == np.uint8:
        return True
    if source.lazy or source.absent or not source.size:
        return False
    window = strided(view.shape, even_steps(view.shape, _PROBED_ELEMENTS))
    values = _read_floats(view.layer.values, window)
    full_brightness = 255 if kind_of(source.dtype) == "int" else 1
    is_outside = (values < 0) | (values > full_brightness)
    return not (np.isfinite(values) & is_outside).any()


@np.errstate(all="ignore")
def guess_channel(view: View) -> int | None:
    """Return the colour axis, if its name, its size and the values all suit a photograph."""
    source = view.layer.source
    if view.layer.cmap or len(view.shape) < 3 or source.absent or not source.size:
        return None
    # What a name states beats any guess.
    for axis, name in enumerate(view.names or ()):
        is_stated = (name, view.shape[axis]) in (("rgb", 3), ("rgba", 4))
        if is_stated and not why_not_channels(view, axis):
            return axis
    candidate = _colour_axis_by_shape(view)
    if candidate is not None and _has_colour_values(view, candidate):
        return candidate
    return None


def _colour_axis_by_shape(view: View) -> int | None:
    shape = view.shape
    axis = len(shape) - 1
    if not photographs.may_hold_colours(shape, axis):
        axis = len(shape) - 3
        # Four planes of floats are more often four heads or samples than an image with alpha.
        is_four_planes = shape[axis] == 4 and view.layer.source.dtype != np.uint8
        if is_four_planes or not photographs.may_hold_colours(shape, axis):
            return None
    if view.is_named(axis) and not _CHANNEL_NAME.fullmatch(view.name(axis)):
        return None
    return axis


def _has_colour_values(view: View, axis: int) -> bool:
    """Return whether a few values along an axis look like a photograph's colours."""
    source = view.layer.source
    is_last = axis == len(view.shape) - 1
    is_bytes = source.dtype == np.uint8
    is_16_bit = source.dtype.kind == "u" and source.dtype.itemsize == 2
    if source.lazy:
        return bool(is_bytes and view.shape[axis] == 3)
    if not (is_bytes or is_16_bit or kind_of(source.dtype) == "float"):
        return False

    images = _probe_images(view, axis)
    colours = images[:, :3][np.isfinite(images[:, :3])]
    if not colours.size:
        return is_last
    low = colours.min()
    high = colours.max()
    full_brightness = 255 if is_bytes else 1
    if _look_like_masks(colours, is_bytes, is_last):
        return False
    if view.shape[axis] == 4 and not _looks_like_alpha(images[:, 3], full_brightness):
        return False
    if is_16_bit:
        # Planes of 16 bits are more often a microscope's channels or slices.
        return bool(is_last and high > 255 and _channels_agree(images))
    is_in_usual_range = low >= 0 and high <= full_brightness
    if is_in_usual_range and (is_bytes or is_last or len(view.shape) > 3):
        return True
    limit = thresholds.NORMALISED_LIMIT
    is_normalised = -limit < low < thresholds.MAX_NORMALISED_MIN and high < limit
    is_in_byte_range = 0 <= low < thresholds.BYTE_MIDTONE < high <= 255
    return bool(is_normalised or is_in_byte_range) and _channels_agree(images)


def _look_like_masks(colours: HostArray, is_bytes: bool, is_last: bool) -> bool:
    high = colours.max()
    are_small_bytes = is_bytes and 0 < high < thresholds.MIN_BYTE_BRIGHTNESS
    has_two_values = not ((colours.min() < colours) & (colours < high)).any()
    return bool(are_small_bytes or (has_two_values and not is_last))


def _looks_like_alpha(values: HostArray, opaque: float) -> bool:
    opaque_share = np.mean(values == opaque)
    opaque_or_clear_share = np.mean((values == opaque) | (values == 0))
    has_opaque = opaque_share > thresholds.MIN_OPAQUE_SHARE
    return bool(has_opaque and opaque_or_clear_share > thresholds.MIN_OPAQUE_OR_CLEAR_SHARE)


def _channels_agree(images: HostArray) -> bool:
    """Return whether green rises and falls together with both red and blue."""
    colours = np.nan_to_num(images[:, :3], posinf=0, neginf=0)
    centred = colours - colours.mean(axis=-1, keepdims=True)
    correlations = np.corrcoef(centred.swapaxes(0, 1).reshape(3, -1))
    return bool(min(correlations[0, 1], correlations[1, 2]) > thresholds.MIN_CHANNEL_CORRELATION)


def _probe_images(view: View, channel_axis: int) -> HostArray:
    """Return a coarse grid of pixels from the first few images, by image, channel and pixel."""
    shape = view.shape
    outer = [slice(0, 1) for _ in shape[:-3]]
    if outer:
        outer[-1] = slice(0, min(_PROBED_IMAGES, shape[-4]))
    inner = strided(shape[-3:], [ceil(size / _PROBE_SIDE) for size in shape[-3:]])
    pixels = np.moveaxis(_read_floats(view.layer.source, (*outer, *inner)), channel_axis, -3)
    return pixels.reshape(-1, shape[channel_axis], pixels.shape[-2] * pixels.shape[-1])


def line_axes(view: View, plane: Sequence[int]) -> tuple[int, int] | None:
    """Return the axis of the series and the axis along them, if a table is a few long series."""
    series, along = sorted(plane, key=lambda axis: view.shape[axis])
    count = view.shape[series]
    needed_length = max(thresholds.MIN_LINE_LENGTH, thresholds.MIN_LENGTH_PER_LINE * count)
    if view.layer.cmap or count > thresholds.MAX_LINES or view.shape[along] < needed_length:
        return None
    if _holds_measurements(view, series):
        return series, along
    return None


def _holds_measurements(view: View, series: int) -> bool:
    """Return whether a table holds floats, or integers that are too varied to be labels."""
    drawn = kind_of(view.layer.quantity.dtype)
    if drawn == "float":
        return kind_of(view.layer.source.dtype) in ("float", "complex")
    if drawn != "int":
        return False
    probe = _probe_table(view, series)
    return probe is not None and np.unique(probe).size > thresholds.MAX_DISTINCT_IN_LABEL_TABLE


@np.errstate(all="ignore")
def columns_differ_in_scale(view: View, axis: int) -> bool:
    """Return whether the positions along an axis differ in scale, as different units would."""
    if view.shape[axis] > thresholds.MAX_SCALED_COLUMNS:
        return False
    probe = _probe_table(view, axis)
    if probe is None:
        return False
    column_count, row_count = probe.shape
    is_finite = np.isfinite(probe)
    if row_count < 2 * column_count or not is_finite.any(axis=1).all():
        return False
    lower, upper = np.nanquantile(np.where(is_finite, probe, np.nan), [0.1, 0.9], axis=1)
    spreads = (upper - lower)[upper > lower]
    if spreads.size < 2:
        return False
    narrow_spread = np.quantile(spreads, 0.25, method="lower")
    return bool(narrow_spread < (upper.max() - lower.min()) / thresholds.NARROW_COLUMN_RATIO)


def _probe_table(view: View, axis: int) -> HostArray | None:
    """Return some values for each position along an axis, unless reading them is expensive."""
    source = view.layer.source
    if source.lazy or source.absent or kind_of(source.dtype) not in ("int", "float"):
        return None
    one_column = (*view.shape[:axis], 1, *view.shape[axis + 1 :])
    window = strided(view.shape, even_steps(one_column, _PROBED_ROWS))
    values = _read_floats(view.layer.values, window)
    return np.moveaxis(values, axis, 0).reshape(shape_of(window)[axis], -1)


def _read_floats(source: Source, window: Window) -> HostArray:
    return np.asarray(np.ma.filled(source.read(window).astype(float), np.nan))
