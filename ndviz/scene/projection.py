"""Turns a volume into pixels without a GPU. volume.js casts the same rays in WebGL.

The method is called shear-warp. Take the slices of the volume that face the viewer most directly.
Shift each one sideways, so that every line of sight becomes a straight column through the stack.
Reduce those columns to one image, and warp that image once onto the screen. Every voxel takes
part, so nothing can fall between two rays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ndviz.scene.channels import Channel
from ndviz.scene.layout import Layout, Screen, device_room
from ndviz.scene.legend import Legend
from ndviz.scene.palettes import ColourIndices, Palette
from ndviz.scene.raster import RING_RADIUS, Raster, Ring
from ndviz.scene.ticks import Mark
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

# volume.js has the next two numbers too.
_DIAGONAL_SHARE = 0.94
"""The diagonal of the box takes this share of the picture's side."""
_EXTINCTION = 40
"""Along the diagonal, the brightest value of a translucent volume dims light by exp(-this)."""
_MIN_STEPS = 300
"""Voxels are divided until the diagonal has about this many, or their shifts would show."""
_EDGE_COLOUR = (150, 150, 150, 110)

Point = tuple[float, float, float]
"""A point goes to the right, down and away. Each part runs from -0.5 to 0.5 across the box."""


class VolumeLayer(NamedTuple):
    """One channel or one overlay of a volume."""

    indices: ColourIndices
    """The colour indices go by depth, row and column. 0 is empty space."""
    rgba: ColourIndices
    """Each colour index has a colour, and a density as its alpha."""
    blend: str
    """A "light" is added to the picture. "heat" and the nearest of "labels" are laid over it."""
    opacity: float = 1


@dataclass(frozen=True, slots=True)
class Volume:
    layers: list[VolumeLayer]
    extents: Point
    """These are the width, the height and the depth of the box, whose diagonal is 1."""
    rings: list[tuple[Point, int]]
    axes: list[tuple[Point, str]]
    """Each of the three edges that start at element 0 has a far end and a name."""
    palette: Palette
    legend: Legend
    notes: tuple[str, ...]
    channels: Sequence[Channel]


def volume_raster(view: View, volume: Volume, screen: Screen) -> Raster:
    """Return the picture of a volume. It is blank for a page that casts the rays itself."""
    side = round(min(device_room(view, screen)))
    factors = (1,) * len(view.shape)
    blank = Raster(
        Layout((view.window,), factors, (1, 1), (side, side), density=screen.density),
        np.zeros((1, 1, 1), np.uint8),
        volume.palette,
        rgb=np.zeros((1, 1, 1, 3), np.uint8),
        legend=volume.legend,
        layout_notes=volume.notes,
    )
    if screen.has_webgl:
        return blank
    camera = _DIAGONAL_SHARE * side * _rotation(*view.turn) * volume.extents

    def on_screen(point: Sequence[float]) -> tuple[float, float]:
        x, y, _ = camera @ point + side / 2
        return float(y), float(x)

    image = _blended(volume.layers, camera, view.translucent, side)
    pen = ImageDraw.Draw(image, "RGBA")
    for corners in combinations(product((-0.5, 0.5), repeat=3), 2):
        is_edge = np.count_nonzero(np.subtract(*corners)) == 1
        if is_edge:
            pen.line([on_screen(corner)[::-1] for corner in corners], _EDGE_COLOUR)
    radius = RING_RADIUS * screen.density
    return replace(
        blank,
        indices=np.zeros((1, side, side), np.uint8),
        rgb=np.asarray(image)[None],
        rings=[Ring(*on_screen(point), radius, colour) for point, colour in volume.rings],
        marks=tuple(Mark(*on_screen(end), name) for end, name in volume.axes),
    )


def _rotation(azimuth: float, elevation: float) -> HostArray:
    """Return the matrix that turns the front to the right, and then down."""
    angles = np.radians([azimuth, elevation])
    cos, cos_up = np.cos(angles)
    sin, sin_up = np.sin(angles)
    to_the_right = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    down = np.array([[1, 0, 0], [0, cos_up, -sin_up], [0, sin_up, cos_up]])
    return np.asarray(down @ to_the_right)


def _blended(
    layers: Sequence[VolumeLayer], camera: HostArray, translucent: bool, side: int
) -> Image.Image:
    light = np.zeros((side, side, 3), np.float32)
    for layer in layers:
        stack = _ShearedStack(layer.indices, camera, _DIAGONAL_SHARE * side)
        colours = stack.warped(_reduced(stack, layer, translucent), side)
        colours *= layer.opacity
        if layer.blend != "light":
            light *= 1 - colours[..., 3:] / 255
        light = np.minimum(light + colours[..., :3], 255)
    return Image.fromarray((light + 0.5).astype(np.uint8))


class _ShearedStack:
    """The slices that face the viewer, each with the shift that lines up the rays."""

    def __init__(self, indices: ColourIndices, camera: HostArray, diagonal: float) -> None:
        self.diagonal = diagonal
        # After this, the axes go by column, row and depth, as the parts of a point do.
        voxels = indices.T
        for axis, length in enumerate(np.linalg.norm(camera, axis=0)):
            parts = int(_MIN_STEPS * length / diagonal / voxels.shape[axis])
            if parts > 1:
                voxels = voxels.repeat(parts, axis)
        steps = camera / voxels.shape
        ray = np.linalg.solve(steps, [0, 0, 1])
        main_axis = int(np.argmax(abs(ray)))
        other_axes = [axis for axis in range(3) if axis != main_axis]

        self.slices_per_pixel = ray[main_axis]
        """A ray passes this many slices in one pixel's length. It is negative from behind."""
        self.steps = steps[:, other_axes]
        """One step along each axis of a slice goes this far right, down and away on the screen."""
        self._slices = np.ascontiguousarray(voxels.transpose(main_axis, *other_axes))
        self._offsets = np.arange(len(self._slices)) + 0.5 - len(self._slices) / 2
        shifts = np.rint(-self._offsets[:, None] * ray[other_axes] / ray[main_axis]).astype(int)
        margin = abs(shifts).max(axis=0)
        self._starts = shifts + margin
        self.shape = tuple(np.add(self._slices.shape[1:], 2 * margin).tolist())

    def nearest_first(self) -> Iterator[tuple[ColourIndices, tuple[slice, slice], float]]:
        """Yield each slice, its place in the sheared image, and its offset from the middle."""
        numbers = list(range(len(self._slices)))
        if self.slices_per_pixel < 0:
            numbers.reverse()
        _, height, width = self._slices.shape
        for number in numbers:
            top, left = self._starts[number]
            place = (slice(top, top + height), slice(left, left + width))
            yield self._slices[number], place, self._offsets[number]

    def warped(self, colours: HostArray, side: int) -> HostArray:
        """Return a sheared image as it appears on the screen."""
        screen_to_image = np.linalg.inv(self.steps[:2])[::-1]
        image_centre = np.divide(self.shape[::-1], 2)
        start = image_centre - screen_to_image @ [side / 2, side / 2]
        matrix = np.column_stack([screen_to_image, start]).reshape(-1).tolist()
        image = Image.fromarray((colours + 0.5).astype(np.uint8))
        return np.asarray(image.transform((side, side), Image.Transform.AFFINE, matrix), np.float32)


def _reduced(stack: _ShearedStack, layer: VolumeLayer, translucent: bool) -> HostArray:
    """Return the colour of each ray, already multiplied by its alpha."""
    table = layer.rgba.astype(np.float32)
    if layer.blend == "light" and translucent:
        return _translucent(stack, table)
    table[0] = 0
    if layer.blend == "labels":
        return _nearest_labels(stack, table)
    maxima = np.zeros(stack.shape, np.uint8)
    for indices, place, _ in stack.nearest_first():
        np.maximum(maxima[place], indices, out=maxima[place])
    colours = table.take(maxima, 0)
    if layer.blend == "heat":
        colours[..., :3] *= colours[..., 3:] / 255
    return colours


def _translucent(stack: _ShearedStack, table: HostArray) -> HostArray:
    density = (table[:, 3] / 255) ** 2 * _EXTINCTION / abs(stack.slices_per_pixel) / stack.diagonal
    table[:, 3] = 255
    table *= 1 - np.exp(-density[:, None])
    colours = np.zeros((*stack.shape, 4), np.float32)
    for indices, place, _ in stack.nearest_first():
        still_clear = 1 - colours[place][..., 3:] / 255
        colours[place] += still_clear * table.take(indices, 0)
    return colours


def _nearest_labels(stack: _ShearedStack, table: HostArray) -> HostArray:
    """Return the first label that each ray hits, darker if it is further away."""
    found = np.zeros(stack.shape, np.uint8)
    hit_offsets = np.zeros(stack.shape, np.float32)
    for indices, place, offset in stack.nearest_first():
        is_empty = found[place] == 0
        np.copyto(found[place], indices, where=is_empty)
        np.copyto(hit_offsets[place], offset, where=is_empty)
    down, across = (np.arange(size) + 0.5 - size / 2 for size in stack.shape)
    distance = np.add.outer(down * stack.steps[2, 0], across * stack.steps[2, 1])
    distance += hit_offsets / stack.slices_per_pixel
    colours = table.take(found, 0)
    colours[..., :3] *= np.clip(0.75 - 1.2 * distance / stack.diagonal, 0.3, 1)[..., None]
    return colours
