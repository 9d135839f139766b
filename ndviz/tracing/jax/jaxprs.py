"""Runs a jaxpr one equation at a time, for `explain` and for `watch`. It knows no maps.

A value is whatever the caller keeps for an array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from ndviz.tracing.jax import private

V = TypeVar("V")
Turn = TypeVar("Turn")

WRAPPERS = {
    "jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2",
    "checkpoint",
}  # fmt: skip


def wrapped(params: Any) -> Any:
    return params.get("jaxpr") or params["call_jaxpr"]


def chosen_branch(params: Any, index: Any) -> Any:
    return params["branches"][int(np.clip(index, 0, len(params["branches"]) - 1))]


def evaluated(
    closed: Any,
    arguments: Sequence[V],
    constant: Callable[[Any], V],
    literal: Callable[[Any], V],
    evaluate: Callable[[Any, list[V]], Sequence[V]],
) -> list[V]:
    """`evaluate` gives the results of an equation, from its operands."""
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    values.update(zip(jaxpr.constvars, map(constant, constants), strict=True))
    last_use = {id(var): own for own in jaxpr.eqns for var in own.invars}
    last_use |= dict.fromkeys(map(id, jaxpr.outvars))

    def read(var: Any) -> V:
        return literal(var.val) if hasattr(var, "val") else values[var]

    for equation in jaxpr.eqns:
        results = evaluate(equation, list(map(read, equation.invars)))
        values.update(zip(equation.outvars, results, strict=True))
        for var in equation.invars:  # Free large arrays, as a compiled function would.
            if last_use[id(var)] is equation and not hasattr(var, "val"):
                values.pop(var, None)
    return list(map(read, jaxpr.outvars))


def is_short_scan(name: str, params: Any, most_equations: int) -> bool:
    length = params["length"] * max(len(params["jaxpr"].eqns), 1) if name == "scan" else 0
    return 0 < length <= most_equations


def scanned(
    params: Any,
    arguments: list[V],
    turns: Iterable[Turn],
    item: Callable[[V, int, Turn], V],
    run: Callable[[Any, list[V], Turn], list[V]],
) -> tuple[list[V], list[list[V]]]:
    """The last carry, and for each stacked result its items in order."""
    start, carried = private.scan_counts(params)
    end = start + carried
    fixed, carry, xs = arguments[:start], arguments[start:end], arguments[end:]
    positions, ys = range(params["length"])[:: -1 if params["reverse"] else 1], {}
    for position, turn in zip(positions, turns, strict=False):
        results = run(
            params["jaxpr"], [*fixed, *carry, *(item(x, position, turn) for x in xs)], turn
        )
        carry, ys[position] = results[: end - start], results[end - start :]
    return carry, list(map(list, zip(*(ys[i] for i in sorted(ys)), strict=True)))


def looped(
    params: Any,
    arguments: list[V],
    turns: Iterable[Turn],
    array: Callable[[V], Any],
    run: Callable[[Any, list[V], Turn], list[V]],
    most_equations: int,
) -> tuple[list[V], bool]:
    """The carry of a `while` as far as it was followed, and whether that is its end."""
    test, body, tested = params["cond_jaxpr"], params["body_jaxpr"], params["cond_nconsts"]
    start = tested + params["body_nconsts"]
    carry = arguments[start:]
    for _, turn in zip(range(most_equations // max(len(body.eqns), 1)), turns, strict=False):
        given = map(array, (*arguments[:tested], *carry))
        (goes_on,) = private.run_jaxpr(test, list(given))
        if np.ndim(goes_on):  # Under vmap, each lane stops at its own turn.
            break
        if not goes_on:
            return carry, True
        carry = run(body, [*arguments[tested:start], *carry], turn)
    return carry, False
