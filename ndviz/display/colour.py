"""Colour images: when an array is one, and how its values become red, green and blue."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ndviz.analysis.kinds import REAL_KINDS, kind_of
from ndviz.analysis.scan import even_steps
from ndviz.analysis.statistics import Statistics
from ndviz.display.legend import scale_labeller
from ndviz.display.settings import LONG_SIDE, Settings
from ndviz.scene.scale import Scale, fit_scale
from ndviz.scene.text import Names, axis_name
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import strided


def can_be_colour(shape: tuple[int, ...], dtype: np.dtype[Any], axis: int) -> bool:
    return not _obstacle(shape, dtype, axis)


def check_colour(shape: tuple[int, ...], dtype: np.dtype[Any], axis: int, names: Names) -> None:
    if reason := _obstacle(shape, dtype, axis):
        raise ValueError(f"{axis_name(names, axis)} cannot be the channel_axis: {reason}")


def _obstacle(shape: tuple[int, ...], dtype: np.dtype[Any], axis: int) -> str:
    if shape[axis] not in (3, 4):
        return f"it has size {shape[axis]}, and colour needs size 3 or 4"
    if len(shape) < 2:
        return "an image needs another axis beside it"
    if kind_of(dtype) not in REAL_KINDS:
        return f"colour needs real numbers, not {dtype}"
    return ""


def channel_of(source: Source, settings: Settings) -> int | None:
    """The colour axis that was asked for, or one that is plain from the shape and a few values."""
    shape, axis = source.shape, settings.channel
    if axis is not None:
        if shape[axis] == 1:  # One channel is a grey image, which needs no colour axis.
            return None
        check_colour(shape, source.dtype, axis, settings.names)
        return axis
    is_bytes = source.dtype == np.uint8
    if not settings.guess_channel or settings.style.cmap or len(shape) < 3 or not source.size:
        return None
    if shape[-1] in (3, 4) and min(shape[-3:-1]) >= LONG_SIDE:
        axis = len(shape) - 1
    # Four planes of floats are more often four heads or samples than an image with alpha.
    elif shape[-3] in ((3, 4) if is_bytes else (3,)) and min(shape[-2:]) >= LONG_SIDE:
        axis = len(shape) - 3
    if axis is None or axis in (settings.rows, settings.cols):
        return None
    if is_bytes or kind_of(source.dtype) != "float":
        return axis if is_bytes else None
    probe = source.read(strided(shape, even_steps(shape, 512)))
    with np.errstate(all="ignore"):
        return None if (np.isfinite(probe) & ((probe < 0) | (probe > 1))).any() else axis


def is_from_0_to_1(figures: Statistics) -> bool:
    """Whether every finite value lies from 0 to 1, as those of a colour image do."""
    return bool(0 <= (figures.min or 0) <= (figures.max or 0) <= 1)


@dataclass(frozen=True, slots=True)
class Exposure:
    """Which values are black and which are full brightness, in every channel alike."""

    scale: Scale
    natural: bool
    """Whether that is the usual range of the type: 0 to 255, or 0 to 1."""

    def rgb(self, values: HostArray) -> NDArray[np.uint8]:
        """Colours from values whose last axis is the channel. Alpha shows as a chequerboard."""
        with np.errstate(all="ignore"):
            levels = self.scale.position(values)
            colours = levels[..., :3]
            if values.shape[-1] == 4:
                rows, cols = np.ogrid[: values.shape[-3], : values.shape[-2]]
                board = 0.6 + 0.2 * ((rows // 6 + cols // 6) % 2)[..., None]
                colours = board + (colours - board) * levels[..., 3:]
            return np.array(colours * 255 + 0.5, np.uint8)

    def note(self, dtype: np.dtype[Any]) -> str:
        label = scale_labeller(self.scale, dtype)
        return f"{label(self.scale.low)} is black, {label(self.scale.high)} is full brightness"


def fit_exposure(
    values: HostArray, dtype: np.dtype[Any], vmin: float | None, vmax: float | None
) -> Exposure:
    """`values` are finite ones from the image, its extremes among them."""
    top = 255.0 if dtype == np.uint8 or (kind_of(dtype) == "int" and (values > 1).any()) else 1.0
    if not values.size or (values.min() >= 0 and values.max() <= top):
        values = np.array([0, top])
        if vmin is None and vmax is None:
            return Exposure(Scale(0.0, top), natural=True)
    return Exposure(fit_scale(values, cmap="gray", vmin=vmin, vmax=vmax, log=False), natural=False)
