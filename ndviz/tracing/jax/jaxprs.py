"""Runs a jaxpr one equation at a time, for `explain` and for `watch`. It knows no maps.

A *value* here is whatever the caller keeps for an array. A *context* is whatever it keeps for one
iteration of a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from ndviz.tracing.jax import private

V = TypeVar("V")
Context = TypeVar("Context")

WRAPPERS = {
    "jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2",
    "checkpoint",
}  # fmt: skip
"""These primitives only run the jaxpr that they hold."""


def inner_jaxpr(params: Any) -> Any:
    """Return the jaxpr inside one of the `WRAPPERS`."""
    return params.get("jaxpr") or params["call_jaxpr"]


def chosen_branch(params: Any, index: Any) -> Any:
    """Return the jaxpr that a `cond` runs. JAX clips an index that is out of range."""
    branches = params["branches"]
    return branches[int(np.clip(index, 0, len(branches) - 1))]


def run_jaxpr(
    closed: Any,
    arguments: Sequence[V],
    constant: Callable[[Any], V],
    literal: Callable[[Any], V],
    evaluate: Callable[[Any, list[V]], Sequence[V]],
) -> list[V]:
    """Return the results of a jaxpr. `evaluate` gives those of an equation, from its operands."""
    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    values.update(zip(jaxpr.constvars, map(constant, getattr(closed, "consts", ())), strict=True))
    last_use = {id(var): equation for equation in jaxpr.eqns for var in equation.invars}
    last_use |= dict.fromkeys(map(id, jaxpr.outvars))

    def read(var: Any) -> V:
        if _is_literal(var):
            return literal(var.val)
        return values[var]

    for equation in jaxpr.eqns:
        results = evaluate(equation, list(map(read, equation.invars)))
        values.update(zip(equation.outvars, results, strict=True))
        # Large arrays are freed after their last use, as a compiled function would free them.
        for var in equation.invars:
            if last_use[id(var)] is equation and not _is_literal(var):
                values.pop(var, None)
    return list(map(read, jaxpr.outvars))


def _is_literal(var: Any) -> bool:
    return hasattr(var, "val")


def is_short_scan(name: str, params: Any, max_equations: int) -> bool:
    """Return whether a primitive is a `scan` that runs at most so many equations."""
    if name != "scan":
        return False
    return bool(0 < params["length"] * max(len(params["jaxpr"].eqns), 1) <= max_equations)


def run_scan(
    params: Any,
    arguments: list[V],
    contexts: Iterable[Context],
    item: Callable[[V, int, Context], V],
    run: Callable[[Any, list[V], Context], list[V]],
) -> tuple[list[V], list[list[V]]]:
    """Run a `scan`. Return its last carry, and the items of each result that it stacks."""
    constant_count, carry_count = private.scan_counts(params)
    constants = arguments[:constant_count]
    carry = arguments[constant_count : constant_count + carry_count]
    scanned_over = arguments[constant_count + carry_count :]
    positions = list(range(params["length"]))
    if params["reverse"]:
        positions.reverse()
    outputs = {}
    for position, context in zip(positions, contexts, strict=False):
        items = [item(value, position, context) for value in scanned_over]
        results = run(params["jaxpr"], [*constants, *carry, *items], context)
        carry = results[:carry_count]
        outputs[position] = results[carry_count:]
    in_order = [outputs[position] for position in sorted(outputs)]
    return carry, [list(items) for items in zip(*in_order, strict=True)]


def run_while(
    params: Any,
    arguments: list[V],
    contexts: Iterable[Context],
    array: Callable[[V], Any],
    run: Callable[[Any, list[V], Context], list[V]],
    max_equations: int,
) -> tuple[list[V], bool]:
    """Run a `while` as far as it can be followed. Return its carry, and whether it has ended."""
    body = params["body_jaxpr"]
    carry_start = params["cond_nconsts"] + params["body_nconsts"]
    condition_constants = arguments[: params["cond_nconsts"]]
    body_constants = arguments[params["cond_nconsts"] : carry_start]
    carry = arguments[carry_start:]
    for context in islice(contexts, max_equations // max(len(body.eqns), 1)):
        arrays = [array(value) for value in (*condition_constants, *carry)]
        (goes_on,) = private.run_jaxpr(params["cond_jaxpr"], arrays)
        if np.ndim(goes_on):  # Under vmap, each sample stops at its own iteration.
            break
        if not goes_on:
            return carry, True
        carry = run(body, [*body_constants, *carry], context)
    return carry, False
