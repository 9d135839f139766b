"""Two colour images as they look, since that is where RGB against BGR is plain to see."""

from collections.abc import Iterator

from ndviz.analysis.pooling import Pooling
from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.scan import scan_array
from ndviz.display.colour import channel_of, is_from_0_to_1
from ndviz.display.look.layout import lay_out
from ndviz.display.look.mosaic import Mosaic
from ndviz.display.look.picture import Picture
from ndviz.display.settings import Settings
from ndviz.scene.text import axis_name
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes, whole

_BUDGET, _STRETCH = 40_000, 8


class Photographs:
    """Both arrays in colour, if each is plainly an image and they have one full brightness."""

    def __init__(
        self, actual: Source, expected: Source, settings: Settings, room: tuple[int, int]
    ) -> None:
        self._versions: list[Iterator[Picture]] = []
        self._pictures: list[Picture] = []
        self.note = ""
        shape, channel = actual.shape, channel_of(actual, settings)
        is_bytes = actual.dtype == "u1"
        if channel is None or channel != channel_of(expected, settings):
            return
        if is_bytes != (expected.dtype == "u1"):
            return
        axes = [axis for axis in long_axes(shape) if axis != channel]
        plane = settings.plane(axes)
        outer = [axis for axis in axes if axis not in plane]
        layout = lay_out(shape, plane, outer, room, _BUDGET, _STRETCH)
        mosaic, versions = Mosaic(shape, layout, channel, settings), []
        for source in (actual, expected):
            quantity = overall_quantity(source.dtype)
            found = scan_array(source, quantity, Pooling(whole(shape), layout.factors))
            if not is_bytes and not is_from_0_to_1(found.statistics):
                return
            assert found.pooled
            versions.append(mosaic.pictures(found, found.pooled, quantity))
        self._versions, self._pictures = versions, [Picture()] * 2
        pooled = "×".join(str(layout.factors[axis or 0]) for axis in plane)
        self.note = f"images: {axis_name(settings.names, channel)} as {'RGBA'[: shape[channel]]}"
        self.note += " (a guess)" + f", mean of {pooled}" * (pooled != "1×1")

    def smaller(self) -> list[Picture]:
        """The two pictures, in fewer bytes at each call; none if the arrays are not images."""
        self._pictures = list(map(next, self._versions, self._pictures))
        return self._pictures
