"""Rules for operators that compute: cell by cell, along lanes, or as sums of products."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ndviz.tracing import operations
from ndviz.tracing.labels import from_right
from ndviz.tracing.layout import Shape
from ndviz.tracing.operators import common_name
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Step
from ndviz.tracing.torch.operator import Operator

PRODUCTS = {
    "mm": "ik,kj->ij", "addmm": "ik,kj->ij", "bmm": "bik,bkj->bij", "baddbmm": "bik,bkj->bij",
    "addbmm": "bik,bkj->ij", "mv": "ik,k->i", "addmv": "ik,k->i", "dot": "k,k->", "vdot": "k,k->",
    "addr": "i,j->ij",
}  # fmt: skip


def cellwise(op: Operator, shape: Shape, output: int) -> Effect:
    arguments = op.explicit[::-1] if op.name == "rsub" and op.is_default("alpha") else op.explicit
    options = [
        op[name]
        for name in op.arguments
        if name not in (*op.signature.positional, *op.signature.outs) and not op.is_default(name)
    ]
    is_plain = not options and len(arguments) <= 2 and len(op.results) == 1
    name = common_name(op.name, "torch") if is_plain else f"torch.{op.name}"
    effect = operations.each(name, [*arguments, *options], shape)
    # Only the functions of `torch` itself take an operator's arguments in the same order.
    is_callable = is_plain or (not options and len(op.results) == 1 and hasattr(torch, op.name))
    is_random = torch.Tag.nondeterministic_seeded in op.overload.tags
    if effect.formula and (is_random or not is_callable or op.get("alpha", 1) != 1):
        return replace(effect, formula=SOURCES_ONLY)
    return effect


def where(op: Operator, shape: Shape, output: int) -> Effect:
    chosen = op.values("condition").astype(bool)
    return operations.each("where", op.inputs, shape, [None, chosen, ~chosen])


def nonzero(op: Operator, shape: Shape, output: int) -> Effect:
    places = np.broadcast_to(np.flatnonzero(op.values("self"))[:, None], shape)
    effect = operations.picked(op.first, places, operation="nonzero")
    return replace(effect, kind="each", formula=SOURCES_ONLY)


def parts_of_complex(op: Operator, shape: Shape, output: int) -> Effect:
    every = tuple(range(len(shape)))
    return operations.aligned("each", [op.first], [every[:-1]], every, shape, SOURCES_ONLY)


def _along(op: Operator) -> list[int]:
    given, every = op.get("dim"), list(range(op.first.ndim))
    if op.name == "view_as_complex":
        return every[-1:]
    if given is None or not every or (given == [] and op.name not in ("any", "all")):
        return every
    return sorted(every[axis] for axis in np.ravel(given).tolist())


def reduce(op: Operator, shape: Shape, output: int) -> Effect:
    name = common_name(op.name, "torch")
    if len(op.results) == 2:
        pairs = {
            "aminmax": ["min", "max"],
            "std_mean": ["std", "mean"],
            "var_mean": ["var", "mean"],
        }
        name = pairs.get(name, [name, f"arg{name}"])[output]
    effect = operations.reduced(name, op.first, _along(op), shape)
    if name in ("var", "std") and "correction" in op.arguments:
        correction = 1 if op["correction"] is None else op["correction"]
        return replace(effect, formula=Formula("", ", ", f"{name}({{}}, correction={correction})"))
    return replace(effect, formula=SOURCES_ONLY) if _cuts_fractions(op) else effect


def _cuts_fractions(op: Operator) -> bool:
    """Whether a `dtype` makes integers of the values first, which a formula does not show."""
    return op.get("dtype") is not None and not op["dtype"].is_floating_point


def lanes(op: Operator, shape: Shape, output: int) -> Effect:
    name = "fft" if "fft" in op.name else op.name.removeprefix("_safe").removeprefix("_")
    return operations.mixed(name, op.first, _along(op), shape)


def scan(op: Operator, shape: Shape, output: int) -> Effect:
    effect = operations.running(op.name, op.first, op.axis())
    is_positions = output == 1
    return replace(effect, formula=SOURCES_ONLY) if is_positions or _cuts_fractions(op) else effect


def product(op: Operator, shape: Shape, output: int) -> Effect:
    inputs, _, result = PRODUCTS[op.name].partition("->")
    *bias, a, b = (step for step in op.inputs if isinstance(step, Step))
    added = bias[0] if bias and op["beta"] != 0 else None
    if op.get("alpha") == 0:
        return operations.each(op.name, [added], shape)
    labels = [tuple(term) for term in inputs.split(",")]
    effect = operations.contracted([a, b], labels, tuple(result), shape, added)
    is_plain = op.get("alpha", 1) == 1 and op.get("beta", 1) in (0, 1) and op.name != "vdot"
    return effect if is_plain else replace(effect, formula=SOURCES_ONLY)


def distances(op: Operator, shape: Shape, output: int) -> Effect:
    pair = op["x1"], op["x2"]
    labels = [(*from_right(x.ndim - 2), own, "k") for x, own in zip(pair, "ij", strict=True)]
    result = (*from_right(len(shape) - 2), "i", "j")
    return operations.aligned("composite", pair, labels, result, shape, SOURCES_ONLY)
