"""Rings that lead the eye to a marked pixel too small to find."""

import numpy as np

from ndviz.scene.palettes import CLEAR, HALO, LEVELS, SPECIAL_CODES
from ndviz.scene.scale import Codes

MOST_RINGS = 24
RING_NOTE = "rings mark rare cells"
_REACH = 9
_DISTANCE = np.hypot(*np.ogrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1])
_RING, _HALO = abs(_DISTANCE - 6.5) < 1.2, abs(_DISTANCE - 6.5) < 2.4


def draw_rings(canvas: Codes, zoom: tuple[int, int]) -> bool:
    """Ring each cell of a rare mark, in place, over no other mark. Says whether any was drawn."""
    if min(zoom) >= 6:
        return False
    marked = (canvas >= LEVELS) & (canvas != CLEAR)
    places = np.flatnonzero(marked)
    codes, rings = canvas.reshape(-1)[places], []
    for code in SPECIAL_CODES.values():
        own = places[codes == code]
        if 0 < own.size <= MOST_RINGS * zoom[0] * zoom[1]:
            pixels = {divmod(int(place), canvas.shape[1]) for place in own}
            while pixels:  # The first pixel left is the top left corner of a cell.
                top, left = min(pixels)
                pixels -= {(top + y, left + x) for y in range(zoom[0]) for x in range(zoom[1])}
                rings.append((top + zoom[0] // 2, left + zoom[1] // 2, code))
    for stencil in (_HALO, _RING):
        for row, col, code in rings:
            rows, cols = np.nonzero(stencil)
            rows, cols = rows + row - _REACH, cols + col - _REACH
            inside = (rows >= 0) & (rows < canvas.shape[0]) & (cols >= 0) & (cols < canvas.shape[1])
            rows, cols = rows[inside], cols[inside]
            free = ~marked[rows, cols]
            canvas[rows[free], cols[free]] = HALO if stencil is _HALO else code
    return bool(rings)
