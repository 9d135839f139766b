"""Operations that combine elements at several positions: running totals, scatters and windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ndviz.tracing import axes as follow
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import Linked, numbered
from ndviz.tracing.maps import Running
from ndviz.tracing.operations.arithmetic import elementwise
from ndviz.tracing.operations.formulas import reduction_formula
from ndviz.tracing.operations.unmapped import unnamed
from ndviz.tracing.step import Effect, Formula, Step
from ndviz.tracing.windows import Taps, Windowed


def running(name: str, source: Step, axis: int, reverse: bool = False) -> Effect:
    """Return the effect of a running total, which uses all elements so far along `axis`."""
    formula = reduction_formula(name)
    if not source.ndim:
        return replace(elementwise(name, [source], ()), formula=formula)
    return Effect(
        "scan",
        source.effect.axes,
        (source.number,),
        Running(source.shape, actual=source.shape, axis=axis, width=None, reverse=reverse),
        formula,
        along=(axis,),
        backwards=(axis,) if reverse else (),
        operation=name,
    )


def scattered(
    name: str,
    base: Step | None,
    source: Step | None,
    places: Array,
    shape: Shape,
    sources: Array | None = None,
    keeps_base: bool = True,
) -> Effect:
    """Return the effect of combining `source` into `base` at the flat `places` that are not -1.

    `sources` are the flat numbers of the elements of `source`. By default, `source` broadcasts to
    the shape of `places`. Without `keeps_base`, the old values at those places are not used.
    """
    is_placed = places >= 0
    operands = []
    links = []
    axes = unnamed(shape)
    if base is not None:
        kept = np.arange(base.size)
        if not keeps_base:
            kept = np.delete(kept, places[is_placed])
        operands.append(base)
        links.append((kept, kept))
        axes = base.effect.axes
    if source is not None:
        if sources is None:
            sources = numbered(source.shape)
        operands.append(source)
        links.append((places[is_placed], np.broadcast_to(sources, places.shape)[is_placed]))
    element_map = Linked(tuple(step.shape for step in operands), shape, tuple(links))
    numbers = tuple(step.number for step in operands)
    return Effect("scatter", axes, numbers, element_map, reduction_formula(name), operation=name)


def pooled(name: str, source: Step, taps: Sequence[Taps | None], shape: Shape) -> Effect:
    """Return the effect of reducing a window at each position. `taps` are for the last axes."""
    all_taps = (*[None] * (source.ndim - len(taps)), *taps)
    return Effect(
        "window",
        follow.resized(source.effect.axes, shape),
        (source.number,),
        Windowed((source.shape,), (source.shape,), shape, (all_taps,)),
        reduction_formula(name),
        along=tuple(axis for axis, axis_taps in enumerate(all_taps) if axis_taps is not None),
        operation=name,
    )


def convolved(
    source: Step,
    weight: Step,
    bias: Step | None,
    shape: Shape,
    taps: Sequence[Taps],
    groups: int,
    filters: Array,
) -> Effect:
    """Return the effect of a convolution whose axes are the batch, the channels and then space.

    The columns of `taps` are the kernel's positions. `filters` holds the number of each kernel in
    `weight`. It has a row for each output channel, and a column for each input channel of a group.
    """
    output_channels, channels_per_group = filters.shape
    group_of_output = np.arange(output_channels) // (output_channels // groups)
    channel_taps = group_of_output[:, None] * channels_per_group + np.arange(channels_per_group)
    # Along an axis that an operand lacks, every position of the result uses its position 0.
    batch_taps, _, *space_taps = (np.zeros((size, 1), np.intp) for size in shape)
    kernel_taps = [np.where(table < 0, -1, np.arange(table.shape[1])) for table in taps]

    operands = [source, weight]
    shapes = [source.shape, (1, filters.size, *weight.shape[2:])]
    all_taps = [(None, channel_taps, *taps), (batch_taps, filters, *kernel_taps)]
    formula = Formula("{0}*{1}", " + ")
    if bias is not None:
        operands.append(bias)
        shapes.append((1, output_channels, *[1] * len(taps)))
        all_taps.append((batch_taps, None, *space_taps))
        formula = replace(formula, added=2)

    batch_axis, _, *space_axes = source.effect.axes
    return Effect(
        "window",
        follow.resized([batch_axis, (), *space_axes], shape),
        tuple(step.number for step in operands),
        Windowed(tuple(shapes), tuple(step.shape for step in operands), shape, tuple(all_taps)),
        formula,
        along=tuple(range(2, len(shape))),
        operation="convolve",
    )
