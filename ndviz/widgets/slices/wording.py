"""A view's cells as index expressions and as text."""

from collections.abc import Iterable, Mapping
from typing import Any

from ndviz.display.settings import Settings
from ndviz.scene.text import axis_name, exact, printable
from ndviz.sources.windows import Index, Window, cell
from ndviz.widgets.slices.jobs import QUICK
from ndviz.widgets.slices.reader import Reader
from ndviz.widgets.slices.state import ViewState

Expression = tuple[int | slice, ...]


def expression_of(state: ViewState, spans: Mapping[int, tuple[int, int]]) -> Expression:
    """These spans, a position on each other slider, and all of what is left."""
    sliders, shape = state.sliders, state.subject.shape

    def part(axis: int) -> int | slice:
        if axis in sliders and shape[axis] and axis not in spans:
            return state.index[axis]
        span = spans.get(axis, (0, shape[axis]))
        return slice(None) if span == (0, shape[axis]) else slice(*span)

    return tuple(map(part, range(len(shape))))


def selection_of(state: ViewState) -> Expression:
    return expression_of(state, state.region)


def code_of(expression: Iterable[int | slice]) -> str:
    def text(part: int | slice) -> str:
        if isinstance(part, int):
            return str(part)
        ends = ":" if part.start is None else f"{part.start}:{part.stop}"
        return f"{ends}:{part.step}" if part.step and part.step > 1 else ends

    return f"x[{', '.join(map(text, expression)) or '()'}]"


def window_code(state: ViewState, window: Window) -> str:
    """What a picture of this window shows: `x[37, :, 96:112]`, or `max of x[:, :, :]`."""
    unspanned = {*state.collapse, *state.sliders}
    spans = {a: (part.start, part.stop) for a, part in enumerate(window) if a not in unspanned}
    parts = zip(expression_of(state, spans), window, strict=True)
    code = code_of(
        part if isinstance(part, int) else slice(part.start, part.stop, own.step)
        for part, own in parts
    )
    return " of ".join((*_folds(state), code))


def lane_code(state: ViewState, axis: int) -> str:
    """What a profile along this axis shows: `max over z of phase of x[:, 5, :]`."""
    whole_axes = (axis, state.channel_axis, *state.collapse)
    code = code_of(slice(None) if a in whole_axes else at for a, at in enumerate(state.index))
    return " of ".join((*_folds(state), *_part(state), code))


def _folds(state: ViewState) -> list[str]:
    names = state.subject.names
    return [f"{fold} over {axis_name(names, axis)}" for axis, fold in state.collapse.items()]


def _part(state: ViewState) -> list[str]:
    return [printable(state.part, 40)] * bool(state.quantity.convert)


def coordinates(settings: Settings, index: Index, axes: Iterable[int]) -> dict[int, str]:
    """The label of each of these positions whose axis has labels."""
    return {a: settings.label(a, index[a], 40) for a in axes if a in settings.labels}


def readout(reader: Reader, settings: Settings, state: ViewState, index: Index) -> str:
    """One cell's index, exact value and coordinates."""
    window, expression = list(cell(index)), list[int | slice](index)
    whole_axes = [axis for axis in (*state.collapse, state.channel_axis) if axis is not None]
    for axis in whole_axes:
        window[axis] = slice(0, 1 if axis in state.collapse else state.subject.shape[axis])
        expression[axis] = slice(None)
    place, part = tuple(window), _part(state) * bool(state.collapse)
    text = " of ".join((*state.collapse.values(), *part, code_of(expression)))
    if reader.cost(state, place) <= QUICK:
        source = reader.drawn(state, place) if state.collapse else reader.raw(place)
        text += f" = {_values_text(source.read(place).reshape(-1))}"
    named = coordinates(settings, index, (a for a in range(len(index)) if a not in whole_axes))
    places = [f"{axis_name(settings.names, axis)}: {label}" for axis, label in named.items()]
    return " · ".join((text, *places))


def _values_text(values: Any) -> str:
    texts = [exact(values[number]) for number in range(len(values))]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
