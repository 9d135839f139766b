"""What an array's axes seem to mean, from their names and sizes and a few of its values."""

import re
from collections.abc import Sequence
from math import ceil

import numpy as np

from ndviz.analysis.scan import even_steps
from ndviz.core.kinds import kind_of
from ndviz.scene.checks import colour_obstacle
from ndviz.scene.geometry import letters_of
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import shape_of, strided

LONG_SIDE = 16
"""A shorter side is more likely that of a table than of an image."""
_CHANNEL_NAME = re.compile(r"c|ch|(colou?r|chan|band).*|rgba?|bgra?", re.IGNORECASE)
_IMAGE_NAMES = (
    re.compile(r"y|h|height|rows?|lat(itude)?", re.IGNORECASE),
    re.compile(r"x|w|width|col(umn)?s?|lon(gitude)?", re.IGNORECASE),
)
_DEPTH_NAME = re.compile(r"[xyz]|depth|height|lev(el)?|slice|plane", re.IGNORECASE)
_PROBE_SIDE = 32
_MAX_LINES = 8
_MAX_COLUMNS = 64


def image_axes(view: View, axes: Sequence[int]) -> list[int]:
    """Of these axes, the two that make the best plane: by their names, or else the last two."""
    steps = {a: step for a, step in view.layer.source.axis_steps.items() if a in axes}
    if len(scanned := [axis for axis in steps if letters_of(view, axis)]) == 3:
        *fine, coarse = sorted(scanned, key=steps.__getitem__)
        if steps[coarse] > 1.5 * steps[fine[1]]:  # The plane in which it was taken.
            return sorted(fine)
    names = {axis: view.names[axis] or "" for axis in axes} if view.names else {}
    named = [[a for a in names if pattern.fullmatch(names[a])] for pattern in _IMAGE_NAMES]
    if all(len(matches) == 1 for matches in named):
        return sorted(matches[0] for matches in named)
    if len(axes) >= 3:
        shorter, longer = sorted(view.shape[axis] for axis in axes[-3:-1])
        last = view.shape[axes[-1]]
        # Bands behind an image, or the few slices of a scan, would make slivers of facets.
        is_bands = last <= 4 or (last < LONG_SIDE and last * LONG_SIDE <= shorter)
        if shorter >= LONG_SIDE and (is_bands or (4 * last <= shorter and longer <= 2 * shorter)):
            return list(axes[-3:-1])
    return list(axes[-2:])


def depth_axis(view: View, axes: Sequence[int]) -> int:
    """Of these axes, the one that makes a volume of the plane: by its name, or else the last."""
    named = [axis for axis in axes if _DEPTH_NAME.fullmatch(view.name(axis))]
    return (named or axes)[-1]


@np.errstate(all="ignore")
def is_photograph(view: View, axis: int) -> bool:
    """Whether a channel axis holds plain colours, rather than bands or a microscope's channels."""
    source, size = view.layer.source, view.shape[axis]
    if size not in (3, 4):
        return False
    if guess_channel(view.with_fields(cmap=None)) == axis:
        return True
    if source.dtype == np.uint16 or (size == 4 and axis != len(view.shape) - 1):
        return False
    if source.dtype == np.uint8 or source.lazy or source.absent or not source.size:
        return bool(source.dtype == np.uint8)
    probe = view.layer.values.read(strided(view.shape, even_steps(view.shape, 4096)))
    values = np.ma.filled(probe.astype(float), np.nan)
    top = 255 if kind_of(source.dtype) == "int" else 1
    return not (np.isfinite(values) & ((values < 0) | (values > top))).any()


def channel_axis_of(view: View, count: int) -> int | None:
    """The one axis that has as many positions as there are settings for channels."""
    axes = [axis for axis in view.fixed if view.shape[axis] == count > 1]
    named = [axis for axis in axes if _CHANNEL_NAME.fullmatch(view.name(axis))]
    return (named or axes)[0] if len(named or axes) == 1 and len(view.shape) > 2 else None


@np.errstate(all="ignore")
def guess_channel(view: View) -> int | None:
    """The colour axis, if its name and size allow that and the values look like a photograph's."""
    source, shape = view.layer.source, view.shape
    is_bytes, is_deep = (
        source.dtype == np.uint8,
        source.dtype.kind == "u" and source.dtype.itemsize == 2,
    )
    if view.layer.cmap or len(shape) < 3 or source.absent or not source.size:
        return None
    for axis, stated in enumerate(view.names or ()):  # What a name states beats any guess.
        if (stated, shape[axis]) in (("rgb", 3), ("rgba", 4)) and not colour_obstacle(view, axis):
            return axis
    is_last = shape[-1] in (3, 4) and min(shape[-3:-1]) >= LONG_SIDE
    # Four planes of floats are more often four heads or samples than an image with alpha.
    is_first = shape[-3] in ((3, 4) if is_bytes else (3,)) and min(shape[-2:]) >= LONG_SIDE
    axis = len(shape) - (1 if is_last else 3)
    name = view.names[axis] if view.names else None
    if not (is_last or is_first) or (name and not _CHANNEL_NAME.fullmatch(name)):
        return None
    if source.lazy or not (is_bytes or is_deep or kind_of(source.dtype) == "float"):
        return axis if is_bytes and shape[axis] == 3 else None
    images = _probe_images(view, axis)
    colours = images[:, :3][np.isfinite(images[:, :3])]
    if not colours.size:
        return axis if is_last else None
    low, high, top = colours.min(), colours.max(), 255 if is_bytes else 1
    is_two_valued = not ((low < colours) & (colours < high)).any()
    is_masks = (is_bytes and 0 < high < 32) or (not is_last and is_two_valued)
    if is_masks or (shape[axis] == 4 and not _is_alpha(images[:, 3], top)):
        return None
    if is_deep:  # Planes of 16 bits are more often a microscope's channels or slices.
        return axis if is_last and high > 255 and _channels_agree(images) else None
    if low >= 0 and high <= top and (is_bytes or is_last or len(shape) > 3):
        return axis
    is_normalised, is_like_bytes = -4 < low < 0.5 and high < 4, 0 <= low < 64 < high <= 255
    return axis if (is_normalised or is_like_bytes) and _channels_agree(images) else None


def _probe_images(view: View, channel: int) -> HostArray:
    """A coarse grid of pixels from the first few images, by image, channel and pixel."""
    shape = view.shape
    outer = [slice(0, 1) for _ in shape[:-3]]
    if outer:
        outer[-1] = slice(0, min(4, shape[-4]))
    inner = strided(shape[-3:], [ceil(size / _PROBE_SIDE) for size in shape[-3:]])
    values = np.ma.filled(view.layer.source.read((*outer, *inner)).astype(float), np.nan)
    pixels = np.moveaxis(values, channel, -3)
    return pixels.reshape(-1, shape[channel], pixels.shape[-2] * pixels.shape[-1])


def _is_alpha(values: HostArray, top: float) -> bool:
    """Transparency is mostly none or complete, and a fourth band is seldom either."""
    return bool(np.mean(values == top) > 0.02 and np.mean((values == top) | (values == 0)) > 0.7)


def _channels_agree(images: HostArray) -> bool:
    """In a photograph, light and shade move all three colours together."""
    colours = np.nan_to_num(images[:, :3], posinf=0, neginf=0)
    centred = colours - colours.mean(axis=-1, keepdims=True)
    correlations = np.corrcoef(centred.swapaxes(0, 1).reshape(3, -1))
    return bool(min(correlations[0, 1], correlations[1, 2]) > 0.5)


def line_axes(view: View, plane: Sequence[int]) -> tuple[int, int] | None:
    """The axis of the lines and the one along them, if a table is a few long series of numbers."""
    few, long = sorted(plane, key=lambda axis: view.shape[axis])
    count, length = view.shape[few], view.shape[long]
    if view.layer.cmap or count > _MAX_LINES or length < max(100, LONG_SIDE * count):
        return None
    dtype = view.layer.quantity.dtype
    is_series = kind_of(dtype) == "float" and kind_of(view.layer.source.dtype) in (
        "float",
        "complex",
    )
    if kind_of(dtype) == "int" and (probe := _probe_table(view, few)) is not None:
        is_series = np.unique(probe).size > 24  # Or they may be labels.
    return (few, long) if is_series else None


@np.errstate(all="ignore")
def has_unlike_scales(view: View, axis: int) -> bool:
    """Whether the positions along an axis, such as a table's columns, differ as units do."""
    if view.shape[axis] > _MAX_COLUMNS or (probe := _probe_table(view, axis)) is None:
        return False
    if probe.shape[1] < 2 * len(probe) or not np.isfinite(probe).any(axis=1).all():
        return False
    lower, upper = np.nanquantile(np.where(np.isfinite(probe), probe, np.nan), [0.1, 0.9], axis=1)
    varying = upper > lower
    if np.count_nonzero(varying) < 2:
        return False
    shared = upper.max() - lower.min()
    return bool(np.quantile((upper - lower)[varying], 0.25, method="lower") < shared / 40)


def _probe_table(view: View, axis: int) -> HostArray | None:
    """Some real values for each position along an axis, unless reading them is expensive."""
    source = view.layer.source
    if source.lazy or source.absent or kind_of(source.dtype) not in ("int", "float"):
        return None
    sizes = [1 if other == axis else size for other, size in enumerate(view.shape)]
    window = strided(view.shape, even_steps(tuple(sizes), 256))
    values = np.ma.filled(view.layer.values.read(window).astype(float), np.nan)
    return np.moveaxis(values, axis, 0).reshape(shape_of(window)[axis], -1)
