"""A view: which cells are drawn, and how. The keywords of `show` and `explore` are its fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from itertools import starmap
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from ndviz.analysis.quantities import Quantity, overall_quantity, quantities
from ndviz.core.axes import axis_number
from ndviz.core.formatting import Names, axis_name, exact, printable
from ndviz.core.kinds import kind_of
from ndviz.sources.derived import masking
from ndviz.sources.meaning import EvenCoordinates
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, Window

Spans = Mapping[int, tuple[int, int]]
"""A start and a stop, for those axes that are not taken whole."""
WIDTH = 700
HEIGHT = 512
MAX_NUMBERS = 400
"""So few cells are shown as numbers, if those fit the page."""
TURN = (30.0, 20.0)
_UPWARDS = ("north", "up", "anterior", "superior")


def _empty() -> Any:
    return field(default_factory=lambda: MappingProxyType({}))


@dataclass(frozen=True, slots=True)
class Layer:
    """An array, and how its values become colours."""

    source: Source
    part: str | None = None
    """What is drawn of each value. None draws a record as a whole."""
    channel_axis: int | None = None
    cmap: Any = None
    """This and the next two are one value, or a tuple with one for each channel."""
    vmin: Any = None
    vmax: Any = None
    log_scale: bool | None = None
    per_slice: bool = False
    pool: str = "auto"
    missing: Any = None
    scale_by: int | None = None
    channels: tuple[int, ...] | None = None
    """Those that are switched on, unless all are."""
    # The rest are not keywords.
    name: str = "x"
    """The user's variable."""
    is_overlay: bool = False
    true_label: int = 1
    """The label whose colour True has in an overlay, so that two masks can be told apart."""
    is_photograph: bool = True
    """Whether the channels hold red, green, blue and perhaps alpha, on one scale."""

    @property
    def values(self) -> Source:
        """The source, with its `missing` value masked."""
        return masking(self.source, self.missing)

    @property
    def quantity(self) -> Quantity:
        dtype = self.source.dtype
        return overall_quantity(dtype) if self.part is None else parts_of(dtype)[self.part]

    @property
    def has_free_range(self) -> bool:
        return self.vmin is None and self.vmax is None

    @property
    def is_composite(self) -> bool:
        """Whether the channels are added, each with its own range and colour."""
        if self.channel_axis is None:
            return False
        is_by_channel = any(isinstance(getattr(self, name), tuple) for name in BY_CHANNEL)
        return is_by_channel or not self.is_photograph or self.channels is not None

    @property
    def is_label_overlay(self) -> bool:
        is_whole = kind_of(self.source.dtype) in ("bool", "int") or self.source.holds_integers
        return self.is_overlay and is_whole


@dataclass(frozen=True)
class View:
    """Each axis is on the plane, the channel axis, collapsed, laid out as facets, or fixed."""

    layers: tuple[Layer, ...]
    index: Index
    """The position of each fixed axis, and the cursor on the others."""
    names: Names = None
    labels: Mapping[int, Sequence[Any]] = field(default_factory=dict, compare=False)
    rows: int | None = None
    cols: int | None = None
    collapse: Mapping[int, str] = _empty()
    facets: tuple[int, ...] = ()
    viewport: Spans = _empty()  # noqa: RUF009
    region: Spans = _empty()  # noqa: RUF009
    profile: int | None = None
    precision: int | None = None
    width: int = WIDTH
    title: str | None = None
    overlay: Any = field(default=None, compare=False)
    """As it was given. The layers after the first are made from it."""
    opacity: float | tuple[float, ...] | None = None
    spacing: Mapping[int, float | str] = _empty()
    origin: str = "auto"
    mode: str = "slice"
    """The keyword `view`."""
    depth: int | None = None
    """The third axis of an ortho or a volume view."""
    turn: tuple[float, float] = TURN
    translucent: bool = False
    # The rest are not keywords.
    fills: bool = False
    """Whether it takes all the room of a live page, whatever its `width`."""
    height: int = HEIGHT
    lines: bool = True
    """Whether numbers along one axis are a line plot, or a strip of colours."""
    bare: bool = False
    """No ticks and no labels, so every facet is drawn, however small."""
    is_profile: bool = False
    """It is drawn beside another view, whose values stay in the cache."""
    guessed: frozenset[str] = frozenset()
    """The settings that were chosen from the values, which the caption has to say."""

    @cached_property
    def layer(self) -> Layer:
        """The first layer, whose array gives the view its shape."""
        return self.layers[0]

    @cached_property
    def shape(self) -> Index:
        return self.layer.source.shape

    @cached_property
    def plane(self) -> tuple[int, ...]:
        return tuple([axis for axis in (self.rows, self.cols) if axis is not None])

    @cached_property
    def spatial(self) -> tuple[int, ...]:
        """The plane's axes, and the depth if there is one."""
        return self.plane if self.depth is None else (*self.plane, self.depth)

    @cached_property
    def is_flipped(self) -> bool:
        """Whether row 0 is at the bottom."""
        if self.rows is None or self.origin != "auto":
            return self.rows is not None and self.origin == "lower"
        return self.layer.source.axis_directions.get(self.rows) in _UPWARDS

    @cached_property
    def fixed(self) -> tuple[int, ...]:
        """The axes of which one position is drawn. In an explorer they have sliders."""
        taken = {*self.spatial, self.layer.channel_axis, *self.collapse, *self.facets}
        return tuple([axis for axis in range(len(self.index)) if axis not in taken])

    @cached_property
    def is_line(self) -> bool:
        has_numbers = kind_of(self.layer.source.dtype) not in ("text", "object")
        is_vector = len(self.plane) == 1 and self.layer.channel_axis is None
        return self.lines and is_vector and has_numbers

    @property
    def is_scaled_by_position(self) -> bool:
        """Whether `scale_by` gives parts of one picture different ranges."""
        drawn = (*self.facets, *(() if self.is_line else self.plane), self.layer.channel_axis)
        is_asked = self.layer.scale_by is not None and self.layer.scale_by in drawn
        return is_asked and not self.layer.is_composite and self.depth is None

    @property
    def has_own_range(self) -> bool:
        """Whether colours span the view. A sum, for one, is not within the array's range."""
        return self.layer.per_slice or bool(self.collapse) or self.layer.scale_by in self.fixed

    @cached_property
    def window(self) -> Window:
        """The cells in view, in all facets. A collapsed axis has the one position 0."""
        spans = [(0, size) for size in self.shape]
        for axis in self.spatial:
            spans[axis] = self.viewport.get(axis, spans[axis])
        for axis in self.fixed:
            spans[axis] = (self.index[axis], self.index[axis] + 1)
        for axis in self.collapse:
            spans[axis] = (0, 1)
        return tuple(starmap(slice, spans))

    def axis(self, axis: int | str) -> int:
        return axis_number(axis, self.names, len(self.shape))

    def name(self, axis: int) -> str:
        return axis_name(self.names, axis)

    def label(self, axis: int, position: int, limit: int = 16) -> str:
        """A position's label, which is its number unless the axis has labels."""
        if axis not in self.labels:
            return str(position)
        label = self.labels[axis][position]
        return printable(label, limit) if isinstance(label, str) else exact(label, limit)

    def positions(self, axis: int | None) -> range:
        """Those in view. A plane's missing side has one."""
        return range(1) if axis is None else range(self.window[axis].start, self.window[axis].stop)

    def labels_at(self, axis: int, positions: range, limit: int = 16) -> list[str]:
        if axis not in self.labels:
            return list(map(str, positions))
        return [self.label(axis, position, limit) for position in positions]

    def unit(self, axis: int) -> str | None:
        """That of an axis's labels. Labels that the user gave have none."""
        source, labels = self.layer.source, self.labels.get(axis)
        if isinstance(labels, Spaced):
            return labels.unit
        return source.axis_units.get(axis) if labels is source.labels.get(axis) else None

    def coordinate(self, axis: int, position: int) -> str:
        """A label with its unit, for hover and sliders."""
        label, unit = self.label(axis, position, 40), self.unit(axis)
        return f"{label} {printable(unit, 40)}" if unit else label

    def has_words(self, axis: int | None) -> bool:
        """Whether an axis is labelled with texts, which all matter, rather than with numbers."""
        return axis is not None and isinstance(self.labels.get(axis, [0])[0], str)

    @cached_property
    def _drawing_order(self) -> list[int]:
        inner = [axis for axis in (*self.plane, self.layer.channel_axis) if axis is not None]
        return [axis for axis in range(len(self.index)) if axis not in inner] + inner

    def arranged(self, values: HostArray) -> HostArray:
        """Values with the array's axes, by facet, row, column and, if there is one, channel."""
        shape, channel = values.shape, self.layer.channel_axis
        planes = values.transpose(self._drawing_order).reshape(
            -1,
            1 if self.rows is None else shape[self.rows],
            1 if self.cols is None else shape[self.cols],
            *(() if channel is None else (shape[channel],)),
        )
        return planes[:, ::-1] if self.is_flipped else planes

    def get(self, setting: str) -> Any:
        return getattr(
            self.layer if setting in LAYER_SETTINGS else self, _FIELDS.get(setting, setting)
        )

    def with_fields(self, **settings: Any) -> View:
        """Fields of the view and of its first layer, unchecked. See `changes.changed`."""
        settings = {_FIELDS.get(name, name): value for name, value in settings.items()}
        if in_layer := {name: settings.pop(name) for name in settings.keys() & _LAYER_FIELDS}:
            first, *others = settings.get("layers", self.layers)
            settings["layers"] = (replace(first, **in_layer), *others)
        view = object.__new__(View)  # `replace` takes ten times as long, with so many fields.
        vars(view).update(zip(_VIEW_FIELDS, _fields_of(self), strict=True), **settings)
        return view

    def as_cells(self) -> View:
        """Bare, and never a line. No axis moves, so what has been worked out of them is kept."""
        view = object.__new__(View)
        vars(view).update(vars(self), bare=True, lines=False, is_line=False)
        return view


_VIEW_FIELDS = [setting.name for setting in fields(View)]
_fields_of = attrgetter(*_VIEW_FIELDS)
_LAYER_FIELDS = {setting.name for setting in fields(Layer)}
LAYER_SETTINGS = _LAYER_FIELDS - {"source"}
BY_CHANNEL = ("cmap", "vmin", "vmax")
_FIELDS = {"view": "mode"}


class Spaced(EvenCoordinates):
    """The coordinates that follow from `spacing`."""

    def __init__(self, step: float, size: int, unit: str | None) -> None:
        super().__init__(0, step, size)
        self.unit = unit


@lru_cache(maxsize=16)  # A field that holds an image has a part for each pixel.
def parts_of(dtype: np.dtype[Any]) -> Mapping[str, Quantity]:
    """What can be drawn of each value, by name."""
    parts = {quantity.name: quantity for quantity in quantities(dtype)}
    return parts or parts_of(np.dtype(object))


def usual_part(dtype: np.dtype[Any]) -> str:
    """A record's numbers say more than the lengths of its texts."""
    parts = parts_of(dtype)
    return next((name for name in parts if not name.endswith(".length")), next(iter(parts)))


def each_of(setting: Any, count: int) -> tuple[Any, ...]:
    """A setting that is one value for all, or one for each."""
    return setting if isinstance(setting, tuple) else (setting,) * count
