"""A volume as pixels, with no GPU. volume.js casts the same rays in WebGL.

Shear-warp: the slices that face the viewer are shifted and folded, and the result is warped once.
Every voxel takes part, so nothing falls between two rays.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from PIL import Image, ImageDraw

from ndviz.scene.layout import Layout, Screen, device_room
from ndviz.scene.raster import RADIUS, Raster, Ring
from ndviz.scene.ticks import Mark
from ndviz.scene.view import View
from ndviz.scene.volume import Body, Point, Volume
from ndviz.sources.source import HostArray

# volume.js has these too.
_FILL = 0.94  # Of the picture's side, by the box's diagonal.
_EXTINCTION = 40  # Along the diagonal, of a translucent volume's brightest value.
_STEPS = 300  # Along the diagonal. Larger voxels are divided, or their shifts would show.
_EDGE = (150, 150, 150, 110)


def volume_raster(view: View, volume: Volume, screen: Screen, *, is_blank: bool = False) -> Raster:
    """`is_blank` leaves the pixels to a page that casts the rays itself."""
    side, count = round(min(device_room(view, screen))), 1 if is_blank else None
    camera = _FILL * side * _rotation(*view.turn) * volume.extents
    light = np.zeros((count or side, count or side, 3), np.float32)
    for body in () if is_blank else volume.bodies:
        colours = _warped(*_folded(body, camera, view.translucent, _FILL * side), side)
        colours *= body.opacity
        light *= 1 if body.kind == "light" else 1 - colours[..., 3:] / 255
        light = np.minimum(light + colours[..., :3], 255)

    def placed(point: Point) -> tuple[float, float]:
        x, y, _ = camera @ point + side / 2
        return float(y), float(x)

    image = Image.fromarray((light + 0.5).astype(np.uint8))
    pen, corners = ImageDraw.Draw(image, "RGBA"), product((-0.5, 0.5), repeat=3)
    for ends in () if is_blank else combinations(corners, 2):
        if np.count_nonzero(np.subtract(*ends)) == 1:
            pen.line([placed(end)[::-1] for end in ends], _EDGE)  # type: ignore[arg-type]
    rings = [Ring(*placed(point), RADIUS * screen.density, code) for point, code in volume.rings]
    factors, rgb = (1,) * len(view.shape), np.asarray(image)[None]
    layout = Layout(
        (view.window,), factors, (1, 1), (side, side), ((),), 1, 0, 0, False, screen.density
    )
    return Raster(
        layout,
        np.zeros(rgb.shape[:-1], np.uint8),
        volume.palette,
        rgb,
        [] if is_blank else rings,
        legend=volume.legend,
        layout_notes=volume.notes,
        marks=() if is_blank else tuple(Mark(*placed(end), name) for end, name in volume.axes),
    )


def _rotation(azimuth: float, elevation: float) -> HostArray:
    """The front turns to the right, and then down."""
    (cos, cos_up), (sin, sin_up) = (f(np.radians([azimuth, elevation])) for f in (np.cos, np.sin))
    around = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    return np.asarray(np.array([[1, 0, 0], [0, cos_up, -sin_up], [0, sin_up, cos_up]]) @ around)


def _folded(
    body: Body, camera: HostArray, translucent: bool, diagonal: float
) -> tuple[HostArray, HostArray]:
    """Premultiplied colours on the middle slice, and the screen's pixels for a step along it."""
    codes = body.codes.T  # By column, row and depth, as points are.
    for axis, length in enumerate(np.linalg.norm(camera, axis=0)):
        if (parts := int(_STEPS * length / diagonal / codes.shape[axis])) > 1:
            codes = codes.repeat(parts, axis)
    steps = camera / codes.shape
    ray = np.linalg.solve(steps, [0, 0, 1])
    main = int(np.argmax(abs(ray)))
    across = [axis for axis in range(3) if axis != main]
    slices = np.ascontiguousarray(codes.transpose(main, *across))
    offsets = np.arange(len(slices)) + 0.5 - len(slices) / 2
    shifts = np.rint(-offsets[:, None] * ray[across] / ray[main]).astype(int)
    reach = abs(shifts).max(axis=0)
    shape = tuple(np.add(slices.shape[1:], 2 * reach).tolist())

    def nearest_first() -> Iterator[tuple[int, tuple[slice, ...]]]:
        for number in range(len(slices))[:: 1 if ray[main] > 0 else -1]:
            spans = zip(shifts[number] + reach, slices.shape[1:], strict=True)
            yield number, tuple(slice(start, start + size) for start, size in spans)

    table = body.rgba.astype(np.float32)
    if body.kind == "light" and translucent:
        density = (table[:, 3] / 255) ** 2 * _EXTINCTION / abs(ray[main]) / diagonal
        table[:, 3] = 255
        table *= 1 - np.exp(-density[:, None])
        colours = np.zeros((*shape, 4), np.float32)
        for number, place in nearest_first():
            colours[place] += (1 - colours[place][..., 3:] / 255) * table.take(slices[number], 0)
        return colours, steps[:2, across]
    found, hits = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    for number, place in nearest_first():
        if body.kind == "labels":
            is_clear = found[place] == 0
            np.copyto(found[place], slices[number], where=is_clear)
            np.copyto(hits[place], offsets[number], where=is_clear)
        else:
            np.maximum(found[place], slices[number], out=found[place])
    table[0] = 0
    colours = table.take(found, 0)
    if body.kind == "heat":
        colours[..., :3] *= colours[..., 3:] / 255
    elif body.kind == "labels":
        first, second = (np.arange(size) + 0.5 - size / 2 for size in shape)
        away = np.add.outer(first * steps[2, across[0]], second * steps[2, across[1]])
        away += hits / ray[main]
        colours[..., :3] *= np.clip(0.75 - 1.2 * away / diagonal, 0.3, 1)[..., None]
    return colours, steps[:2, across]


def _warped(colours: HostArray, steps: HostArray, side: int) -> HostArray:
    back = np.linalg.inv(steps)[::-1]  # From the screen's x and y to the image's.
    start = np.divide(colours.shape[1::-1], 2) - back @ [side / 2, side / 2]
    image = Image.fromarray((colours + 0.5).astype(np.uint8))
    matrix = np.column_stack([back, start]).reshape(-1).tolist()
    return np.asarray(image.transform((side, side), Image.Transform.AFFINE, matrix), np.float32)
