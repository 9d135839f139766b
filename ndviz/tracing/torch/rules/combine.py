"""Rules for operators that compute: elementwise, along an axis, or as sums of products."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ndviz.core.product_labels import from_right
from ndviz.tracing import operations
from ndviz.tracing.layout import Shape
from ndviz.tracing.operators import common_name
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula
from ndviz.tracing.torch.operator import OperatorCall

PRODUCTS = {
    "mm": "ik,kj->ij", "addmm": "ik,kj->ij", "bmm": "bik,bkj->bij", "baddbmm": "bik,bkj->bij",
    "addbmm": "bik,bkj->ij", "mv": "ik,k->i", "addmv": "ik,k->i", "dot": "k,k->", "vdot": "k,k->",
    "addr": "i,j->ij",
}  # fmt: skip
_TWO_STATISTICS = {
    "aminmax": ("min", "max"),
    "std_mean": ("std", "mean"),
    "var_mean": ("var", "mean"),
}


def elementwise(op: OperatorCall, shape: Shape, output: int) -> Effect:
    arguments = op.explicit
    if op.name == "rsub" and op.is_default("alpha"):
        arguments.reverse()
    not_options = (*op.signature.positional, *op.signature.outs)
    options = [
        op[name] for name in op.arguments if name not in not_options and not op.is_default(name)
    ]
    is_one_value = not options and len(op.results) == 1
    if is_one_value and len(arguments) <= 2:
        name = common_name(op.name, "torch")
        has_formula = True
    else:
        name = f"torch.{op.name}"
        # Only the functions of `torch` itself take an operator's arguments in the same order.
        has_formula = is_one_value and hasattr(torch, op.name)
    effect = operations.elementwise(name, [*arguments, *options], shape)
    if effect.formula and (not has_formula or op.is_random or op.get("alpha", 1) != 1):
        return replace(effect, formula=SOURCES_ONLY)
    return effect


def where(op: OperatorCall, shape: Shape, output: int) -> Effect:
    condition = op.values("condition").astype(bool)
    return operations.elementwise("where", op.inputs, shape, [None, condition, ~condition])


def nonzero(op: OperatorCall, shape: Shape, output: int) -> Effect:
    """Follow a list of positions. The source of each position is the element that is there."""
    numbers = np.broadcast_to(np.flatnonzero(op.values("self"))[:, None], shape)
    effect = operations.picked(op.first, numbers, operation="nonzero")
    return replace(effect, kind="each", formula=SOURCES_ONLY)


def parts_of_complex(op: OperatorCall, shape: Shape, output: int) -> Effect:
    axes = tuple(range(len(shape)))
    return operations.aligned("each", [op.first], [axes[:-1]], axes, shape, SOURCES_ONLY)


def _axes_to_run_along(op: OperatorCall) -> list[int]:
    all_axes = list(range(op.first.ndim))
    if op.name == "view_as_complex":
        return all_axes[-1:]
    given = op.get("dim")
    # Only `any` and `all` take an empty list to mean no axis.
    means_all = given is None or (given == [] and op.name not in ("any", "all"))
    if means_all or not all_axes:
        return all_axes
    return sorted(all_axes[axis] for axis in np.ravel(given).tolist())


def reduce(op: OperatorCall, shape: Shape, output: int) -> Effect:
    name = common_name(op.name, "torch")
    if len(op.results) == 2:  # Most such operators give values and their indices.
        name = _TWO_STATISTICS.get(name, (name, f"arg{name}"))[output]
    effect = operations.reduced(name, op.first, _axes_to_run_along(op), shape)
    if name in ("var", "std") and "correction" in op.arguments:
        correction = 1 if op["correction"] is None else op["correction"]
        return replace(effect, formula=Formula("", ", ", f"{name}({{}}, correction={correction})"))
    if _cuts_fractions(op):
        return replace(effect, formula=SOURCES_ONLY)
    return effect


def _cuts_fractions(op: OperatorCall) -> bool:
    """Return whether a `dtype` makes integers of the values first, which no formula shows."""
    return op.get("dtype") is not None and not op["dtype"].is_floating_point


def mix_along_axes(op: OperatorCall, shape: Shape, output: int) -> Effect:
    """Follow a softmax or a Fourier transform."""
    name = "fft" if "fft" in op.name else op.name.removeprefix("_safe").removeprefix("_")
    return operations.mixed(name, op.first, _axes_to_run_along(op), shape)


def scan(op: OperatorCall, shape: Shape, output: int) -> Effect:
    effect = operations.running(op.name, op.first, op.axis())
    is_indices = output == 1
    if is_indices or _cuts_fractions(op):
        return replace(effect, formula=SOURCES_ONLY)
    return effect


def product(op: OperatorCall, shape: Shape, output: int) -> Effect:
    """Follow `beta * bias + alpha * (left @ right)`, where the bias may be missing."""
    *biases, left, right = op.input_steps
    bias = biases[0] if biases and op["beta"] != 0 else None
    if op.get("alpha") == 0:
        return operations.elementwise(op.name, [bias], shape)
    terms, _, result_term = PRODUCTS[op.name].partition("->")
    labels = [tuple(term) for term in terms.split(",")]
    effect = operations.sum_of_products([left, right], labels, tuple(result_term), shape, bias)
    is_scaled = op.get("alpha", 1) != 1 or op.get("beta", 1) not in (0, 1)
    if is_scaled or op.name == "vdot":
        return replace(effect, formula=SOURCES_ONLY)
    return effect


def distances(op: OperatorCall, shape: Shape, output: int) -> Effect:
    left = op["x1"]
    right = op["x2"]
    labels = [(*from_right(left.ndim - 2), "i", "k"), (*from_right(right.ndim - 2), "j", "k")]
    result = (*from_right(len(shape) - 2), "i", "j")
    return operations.aligned("composite", [left, right], labels, result, shape, SOURCES_ONLY)
