"""Rules for the operators of `torch.nn`."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import torch

from ndviz.tracing import operations
from ndviz.tracing.labels import from_right
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import numbered
from ndviz.tracing.masking import unmasked
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Step
from ndviz.tracing.torch.operator import Operator
from ndviz.tracing.torch.tensors import values_of
from ndviz.tracing.windows import adaptive, sliding, taps_of


def _per_axis(sizes: list[int], rank: int) -> list[int]:
    return sizes * rank if len(sizes) == 1 else sizes


def convolution(op: Operator, shape: Shape, output: int) -> Effect:
    source, weight, groups, rank = op.first, op["weight"], op["groups"], len(shape) - 2
    options = (_per_axis(op[name], rank) for name in ("stride", "padding", "dilation"))
    taps = []
    for size, count, kernel, stride, padding, dilation in zip(
        source.shape[2:], shape[2:], weight.shape[2:], *options, strict=True
    ):
        if op["transposed"]:  # The kernel runs backwards over the input, with holes between cells.
            taps.append(sliding(size, count, kernel, 1, -padding, -dilation, stride))
        else:
            taps.append(sliding(size, count, kernel, stride, padding, dilation))
    filters = numbered(weight.shape[:2])
    if op["transposed"]:
        filters = filters.reshape(groups, -1, weight.shape[1]).swapaxes(1, 2).reshape(shape[1], -1)
    return operations.convolved(source, weight, op["bias"], shape, taps, groups, filters)


def pool(op: Operator, shape: Shape, output: int) -> Effect:
    rank = int(op.name.partition("pool")[2][0])
    given = (
        op["kernel_size"],
        op["stride"] or op["kernel_size"],
        op["padding"],
        op.get("dilation", [1]),
    )
    sizes = zip(
        op.first.shape[-rank:], shape[-rank:], *(_per_axis(own, rank) for own in given), strict=True
    )
    taps = [sliding(*own) for own in sizes]
    effect = operations.pooled(_pooling(op, output), op.first, taps, shape)
    counts_padding = op.get("count_include_pad") and any(op["padding"])
    if not (counts_padding or op.get("divisor_override")):
        return effect
    if op["ceil_mode"] and not op["divisor_override"]:  # The last window may be a smaller one.
        return replace(effect, formula=SOURCES_ONLY)
    divisor = op["divisor_override"] or prod(_per_axis(op["kernel_size"], rank))
    return replace(effect, formula=Formula("", " + ", f"({{}}) / {divisor}"))


def adaptive_pool(op: Operator, shape: Shape, output: int) -> Effect:
    rank = int(op.name[-2])
    taps = list(map(adaptive, op.first.shape[-rank:], shape[-rank:]))
    return operations.pooled(_pooling(op, output), op.first, taps, shape)


def _pooling(op: Operator, output: int) -> str:
    return "argmax" if output else "max" if "max" in op.name else "mean"


def interpolation(op: Operator, shape: Shape, output: int) -> Effect:
    """Each axis is resized on its own, so resizing an identity matrix gives its weights."""
    rank, taps = len(shape) - 2, []
    scales = [name for name in op.arguments if name.startswith("scales")]
    dtype = torch.float64 if op.first.dtype == np.float64 else torch.float32
    for axis, (size, count) in enumerate(zip(op.first.shape[2:], shape[2:], strict=True)):
        # The other axes have two cells, as some kernels take a shortcut for one.
        line, sizes, counts = (
            [n if own == axis else rest for own in range(rank)]
            for n, rest in ((size, 1), (size, 2), (count, 2))
        )
        options = {"align_corners": op["align_corners"]} if "align_corners" in op.arguments else {}
        options[scales[axis]] = op[scales[axis]]
        identity = torch.eye(size, dtype=dtype, device="cpu").reshape(size, 1, *line)
        probe = identity.expand(size, 1, *sizes).contiguous()
        weights = values_of(getattr(torch.ops.aten, op.name)(probe, counts, **options))
        taps.append(taps_of(np.moveaxis(weights, 2 + axis, 0).reshape(count, size, -1)[..., 0]))
    return operations.pooled("interpolate", op.first, taps, shape)


def fold(op: Operator, shape: Shape, output: int) -> Effect:
    """It adds each cell at the place from which `unfold` would take it."""
    options = [op[name] for name in ("kernel_size", "dilation", "padding", "stride")]
    places = torch.ops.aten.im2col(torch.from_numpy(numbered(shape) + 1.0), *options)
    effect = operations.scattered("fold", None, op.first, values_of(places).astype(int) - 1, shape)
    return replace(effect, formula=operations.call_of("sum"))


def _weights(op: Operator, axes: Any, names: str = "weight bias") -> list[tuple[Step, Any]]:
    return [(op[name], axes) for name in names.split() if op.get(name) is not None]


def layer_norm(op: Operator, shape: Shape, output: int) -> Effect:
    along = range(len(shape) - len(op["normalized_shape"]), len(shape))
    name = "rms_norm" if "rms" in op.name else "layer_norm"
    return operations.mixed(name, op.first, along, shape, _weights(op, along))


def batch_norm(op: Operator, shape: Shape, output: int) -> Effect:
    along = [axis for axis in range(len(shape)) if axis != 1]
    if output >= len(op.results):  # the running statistics, which it updates
        source, old = op.first, op[("running_mean", "running_var")[output - len(op.results)]]
        labels = [tuple(range(source.ndim)), (1,)]
        return operations.aligned("composite", [source, old], labels, (1,), shape, SOURCES_ONLY)
    if op["training"]:
        return operations.mixed("batch_norm", op.first, along, shape, _weights(op, [1]))
    others = _weights(op, [1], "running_mean running_var weight bias")
    return replace(operations.mixed("batch_norm", op.first, (), shape, others), kind="composite")


def group_norm(op: Operator, shape: Shape, output: int) -> Effect:
    batch, groups, width = op["N"], op["group"], op["C"] // op["group"]
    weights = [step for step, _ in _weights(op, ())]
    sizes: Any = {"n": batch, "g": groups, "c": width, "s": op["HxW"], "lane": width * op["HxW"]}
    effect = operations.aligned(
        "composite",
        [op.first, *weights],
        [("n", "g", "lane"), *[("g", "c")] * len(weights)],
        ("n", "g", "c", "s"),
        shape,
        SOURCES_ONLY,
        shapes=[(batch, groups, sizes["lane"]), *[(groups, width)] * len(weights)],
        sizes=sizes,
    )
    return replace(effect, axes=op.first.effect.axes, along=())


def loss(op: Operator, shape: Shape, output: int) -> Effect:
    steps = [step for step in op.inputs if isinstance(step, Step)]
    if not op["reduction"]:
        return replace(operations.each(op.name, steps, shape), formula=SOURCES_ONLY)
    labels = [from_right(step.ndim) for step in steps]
    return operations.aligned("composite", steps, labels, (), shape, SOURCES_ONLY)


def class_loss(op: Operator, shape: Shape, output: int) -> Effect:
    """Each target chooses one score, and one weight."""
    source, targets = op.first, op.values("target").astype(np.intp)
    counts, axis = targets != op["ignore_index"], min(1, source.ndim - 1)
    classes = np.where(counts, targets, 0).reshape(source.shape[:axis] + source.shape[axis + 1 :])
    scores = np.take_along_axis(numbered(source.shape), np.expand_dims(classes, axis), axis)
    places = np.where(counts, numbered(shape) if shape else 0, -1).reshape(classes.shape)
    effect = operations.scattered(
        "loss", None, source, places, shape, scores.reshape(classes.shape)
    )
    effect = replace(effect, kind="composite")
    if op["weight"] is None:
        return effect
    weights = operations.scattered("sum", None, op["weight"], places, shape, classes)
    parts = [op.part(own, shape) for own in (effect, weights)]
    return replace(operations.each("nll_loss", parts, shape), formula=SOURCES_ONLY)


def attention(op: Operator, shape: Shape, output: int) -> Effect:
    query, key, value = op["query"], op["key"], op["value"]
    name = "attn_mask" if "attn_mask" in op.arguments else "attn_bias"
    allowed = np.tri(query.shape[-2], key.shape[-2], dtype=bool) if op["is_causal"] else None
    if op[name] is not None:
        bias = op.values(name).astype(float)
        allowed = unmasked(bias if allowed is None else np.where(allowed, bias, -np.inf))
    if key.shape[1] not in (1, query.shape[1]):  # Each group of query heads shares one head.
        heads = np.arange(query.shape[1]) // (query.shape[1] // key.shape[1])
        key, value = (_with_heads(op, step, heads) for step in (key, value))
    return operations.attended(query, key, value, op[name], allowed, shape)


def _with_heads(op: Operator, step: Step, heads: Array) -> Step:
    shape = (step.shape[0], len(heads), *step.shape[2:])
    return op.part(operations.moved([step], lambda c: c[0][:, heads], shape), shape)


def _linear(op: Operator, source: Step, weight: Step, bias: Step) -> Step:
    shape, outer = (*source.shape[:-1], weight.shape[0]), tuple(range(source.ndim - 1))
    labels = [(*outer, "in"), ("out", "in")]
    return op.part(
        operations.contracted([source, weight], labels, (*outer, "out"), shape, bias), shape
    )


def _attended(op: Operator, sources: list[Step], heads: int, wants_weights: bool = False) -> Effect:
    """What `nn.MultiheadAttention` does, to steps with the axes batch, token and feature."""
    batch, tokens, width = sources[0].shape
    split = []
    for which, source in enumerate(sources):
        rows = slice(which * width, (which + 1) * width)
        weight = op.part(
            operations.sliced(op["qkv_weight"], (rows, slice(None)), (width, width)), (width, width)
        )
        bias = op.part(operations.sliced(op["qkv_bias"], (rows,), (width,)), (width,))
        shape = (batch, source.shape[1], heads, width // heads)
        step = op.part(operations.reshaped(_linear(op, source, weight, bias), shape), shape)
        split.append(_swapped(op, step))
    allowed = None
    if op["mask"] is not None:
        allowed = ~op.values("mask").astype(bool)
        allowed = allowed[:, None, None] if op["mask_type"] == 1 else allowed
    query, key, value = split
    if wants_weights:
        scores = (batch, heads, tokens, key.shape[2])
        return operations.attended(query, key, None, None, allowed, scores)
    mixed = op.part(operations.attended(query, key, value, None, allowed, query.shape), query.shape)
    joined = operations.reshaped(_swapped(op, mixed), sources[0].shape)
    return _linear(op, op.part(joined, sources[0].shape), op["proj_weight"], op["proj_bias"]).effect


def _swapped(op: Operator, step: Step) -> Step:
    batch, a, b, width = step.shape
    return op.part(operations.permuted(step, (0, 2, 1, 3)), (batch, b, a, width))


def multi_head_attention(op: Operator, shape: Shape, output: int) -> Effect:
    sources, heads = [op["query"], op["key"], op["value"]], op["num_head"]
    effect = _attended(op, sources, heads, wants_weights=bool(output))
    if not output:
        return replace(effect, axes=op.first.effect.axes)
    if not op["average_attn_weights"]:
        return effect
    return operations.reduced("mean", op.part(effect, (shape[0], heads, *shape[1:])), [1], shape)


def encoder_layer(op: Operator, shape: Shape, output: int) -> Effect:
    def normed(step: Step, which: int, is_first: bool) -> Step:
        if is_first != op["norm_first"]:
            return step
        weights = _weights(op, [2], f"norm_weight_{which} norm_bias_{which}")
        return op.part(operations.mixed("layer_norm", step, [2], shape, weights), shape)

    def added(step: Step, change: Step, which: int) -> Step:
        return normed(op.part(operations.each("add", [step, change], shape), shape), which, False)

    attended = _attended(op, [normed(op.first, 1, True)] * 3, op["num_heads"])
    middle = added(op.first, op.part(attended, shape), 1)
    wide = _linear(op, normed(middle, 2, True), op["ffn_weight_1"], op["ffn_bias_1"])
    return added(middle, _linear(op, wide, op["ffn_weight_2"], op["ffn_bias_2"]), 2).effect


def lstm(x: Any, *arguments: Any) -> list[Any]:
    """One layer of an LSTM in simpler operators. The tokens are along axis 0."""
    (to_x, to_h, *biases) = arguments[:4]
    (h, c, is_reversed) = arguments[4:7]
    has_biases = arguments[11]
    states = []
    for token in x.flip(0) if is_reversed else x:
        gates = token @ to_x.T + h @ to_h.T + (biases[0] + biases[1] if has_biases else 0)
        enter, forget, candidate, leave = gates.chunk(4, -1)
        c = forget.sigmoid() * c + enter.sigmoid() * candidate.tanh()
        states.append(h := leave.sigmoid() * c.tanh())
    return [torch.stack(states[::-1] if is_reversed else states), h, c]
