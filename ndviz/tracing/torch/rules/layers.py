"""Rules for the convolutions, poolings, normalisations and losses of `torch.nn`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod

import numpy as np
import torch

from ndviz.core.product_labels import from_right
from ndviz.tracing import operations
from ndviz.tracing.layout import Shape
from ndviz.tracing.links import numbered
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Step
from ndviz.tracing.torch.operator import OperatorCall
from ndviz.tracing.torch.tensors import values_of
from ndviz.tracing.windows import Taps, adaptive, sliding, taps_of


def _per_axis(sizes: list[int], rank: int) -> list[int]:
    """Return an option for each spatial axis. PyTorch lets one number stand for all."""
    if len(sizes) == 1:
        return sizes * rank
    return sizes


def convolution(op: OperatorCall, shape: Shape, output: int) -> Effect:
    source = op.first
    weight = op["weight"]
    options = [_per_axis(op[name], len(shape) - 2) for name in ("stride", "padding", "dilation")]
    by_axis = zip(source.shape[2:], shape[2:], weight.shape[2:], *options, strict=True)
    taps = []
    for size, count, kernel, stride, padding, dilation in by_axis:
        if op["transposed"]:  # The kernel runs backwards, over an input with holes in it.
            taps.append(sliding(size, count, kernel, 1, -padding, -dilation, spacing=stride))
        else:
            taps.append(sliding(size, count, kernel, stride, padding, dilation))
    filters = numbered(weight.shape[:2])
    if op["transposed"]:  # Such a weight has its input channels first.
        by_group = filters.reshape(op["groups"], -1, weight.shape[1])
        filters = by_group.swapaxes(1, 2).reshape(shape[1], -1)
    return operations.convolved(source, weight, op["bias"], shape, taps, op["groups"], filters)


def pool(op: OperatorCall, shape: Shape, output: int) -> Effect:
    rank = int(op.name.partition("pool")[2][0])
    kernel = _per_axis(op["kernel_size"], rank)
    stride = _per_axis(op["stride"] or kernel, rank)
    padding = _per_axis(op["padding"], rank)
    dilation = _per_axis(op.get("dilation", [1]), rank)
    sizes = op.first.shape[-rank:]
    taps = list(map(sliding, sizes, shape[-rank:], kernel, stride, padding, dilation))
    effect = operations.pooled(_pooling_name(op, output), op.first, taps, shape)

    divisor = op.get("divisor_override")
    if not divisor and op.get("count_include_pad") and any(padding):
        if op["ceil_mode"]:  # The last window may be a smaller one.
            return replace(effect, formula=SOURCES_ONLY)
        divisor = prod(kernel)
    if divisor:
        return replace(effect, formula=Formula("", " + ", f"({{}}) / {divisor}"))
    return effect


def adaptive_pool(op: OperatorCall, shape: Shape, output: int) -> Effect:
    rank = int(op.name[-2])
    taps = list(map(adaptive, op.first.shape[-rank:], shape[-rank:]))
    return operations.pooled(_pooling_name(op, output), op.first, taps, shape)


def _pooling_name(op: OperatorCall, output: int) -> str:
    if output:
        return "argmax"
    if "max" in op.name:
        return "max"
    return "mean"


def interpolation(op: OperatorCall, shape: Shape, output: int) -> Effect:
    taps = [_interpolation_taps(op, shape[2:], axis) for axis in range(len(shape) - 2)]
    return operations.pooled("interpolate", op.first, taps, shape)


def _interpolation_taps(op: OperatorCall, new_sizes: Shape, axis: int) -> Taps:
    """Return the taps of one spatial axis. To resize an identity matrix gives its weights."""
    size = op.first.shape[2 + axis]
    count = new_sizes[axis]

    def spatial_shape(along_axis: int, elsewhere: int) -> list[int]:
        return [along_axis if other == axis else elsewhere for other in range(len(new_sizes))]

    dtype = torch.float64 if op.first.dtype == np.float64 else torch.float32
    identity = torch.eye(size, dtype=dtype, device="cpu").reshape(size, 1, *spatial_shape(size, 1))
    # The other axes have size 2, because some kernels take a shortcut for size 1.
    probe = identity.expand(size, 1, *spatial_shape(size, 2)).contiguous()
    scale_name = [name for name in op.arguments if name.startswith("scales")][axis]
    options = {name: op[name] for name in (scale_name, "align_corners") if name in op.arguments}
    resized = getattr(torch.ops.aten, op.name)(probe, spatial_shape(count, 2), **options)
    weights = np.moveaxis(values_of(resized), 2 + axis, 0).reshape(count, size, -1)
    return taps_of(weights[..., 0])


def fold(op: OperatorCall, shape: Shape, output: int) -> Effect:
    """Follow `fold`, which adds each element at the place from which `unfold` would take it."""
    options = [op[name] for name in ("kernel_size", "dilation", "padding", "stride")]
    # The numbers start at 1, because the padding is 0.
    unfolded = torch.ops.aten.im2col(torch.from_numpy(numbered(shape) + 1.0), *options)
    places = values_of(unfolded).astype(int) - 1
    effect = operations.scattered("fold", None, op.first, places, shape)
    return replace(effect, formula=operations.reduction_formula("sum"))


def weights_along(
    op: OperatorCall, axes: Sequence[int], names: Sequence[str] = ("weight", "bias")
) -> list[tuple[Step, Sequence[int]]]:
    """Return each of these arguments that was given, with the axes that it lies along."""
    return [(op[name], axes) for name in names if op.get(name) is not None]


def layer_norm(op: OperatorCall, shape: Shape, output: int) -> Effect:
    along = range(len(shape) - len(op["normalized_shape"]), len(shape))
    name = "rms_norm" if "rms" in op.name else "layer_norm"
    return operations.mixed(name, op.first, along, shape, weights_along(op, along))


def batch_norm(op: OperatorCall, shape: Shape, output: int) -> Effect:
    source = op.first
    statistics = ("running_mean", "running_var")
    if output >= len(op.results):  # This is one of the running statistics, which it updates.
        old = op[statistics[output - len(op.results)]]
        labels = [tuple(range(source.ndim)), (1,)]
        return operations.aligned("composite", [source, old], labels, (1,), shape, SOURCES_ONLY)
    if op["training"]:
        along = [axis for axis in range(len(shape)) if axis != 1]
        return operations.mixed("batch_norm", source, along, shape, weights_along(op, [1]))
    weights = weights_along(op, [1], (*statistics, "weight", "bias"))
    return replace(operations.mixed("batch_norm", source, (), shape, weights), kind="composite")


def group_norm(op: OperatorCall, shape: Shape, output: int) -> Effect:
    groups = op["group"]
    channels = op["C"] // groups
    sizes: dict[Hashable, int] = {
        "batch": op["N"],
        "group": groups,
        "channel": channels,
        "space": op["HxW"],
        "in group": channels * op["HxW"],
    }
    weights = [step for step, _ in weights_along(op, ())]
    labels = [("batch", "group", "in group"), *[("group", "channel")] * len(weights)]
    effect = operations.aligned(
        "composite",
        [op.first, *weights],
        labels,
        ("batch", "group", "channel", "space"),
        shape,
        SOURCES_ONLY,
        shapes=[tuple(sizes[label] for label in axes) for axes in labels],
        sizes=sizes,
    )
    return replace(effect, axes=op.first.effect.axes, along=())


def loss(op: OperatorCall, shape: Shape, output: int) -> Effect:
    steps = op.input_steps
    if not op["reduction"]:
        return replace(operations.elementwise(op.name, steps, shape), formula=SOURCES_ONLY)
    labels = [from_right(step.ndim) for step in steps]
    return operations.aligned("composite", steps, labels, (), shape, SOURCES_ONLY)


def class_loss(op: OperatorCall, shape: Shape, output: int) -> Effect:
    """Follow `nll_loss`, in which each target selects one score and one weight."""
    scores = op.first
    class_axis = min(1, scores.ndim - 1)
    sample_shape = scores.shape[:class_axis] + scores.shape[class_axis + 1 :]
    targets = op.values("target").astype(np.intp)
    is_counted = targets != op["ignore_index"]
    classes = np.where(is_counted, targets, 0).reshape(sample_shape)
    places = np.where(is_counted, numbered(shape), -1).reshape(sample_shape)
    index = np.expand_dims(classes, class_axis)
    selected = np.take_along_axis(numbered(scores.shape), index, class_axis).reshape(sample_shape)
    effect = operations.scattered("loss", None, scores, places, shape, selected)
    effect = replace(effect, kind="composite")
    if op["weight"] is None:
        return effect
    weights = operations.scattered("sum", None, op["weight"], places, shape, classes)
    parts = [op.add_part(effect, shape), op.add_part(weights, shape)]
    return replace(operations.elementwise("nll_loss", parts, shape), formula=SOURCES_ONLY)
