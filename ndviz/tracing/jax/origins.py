"""Says which call of the user's each equation of a jaxpr belongs to. It knows no maps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import Any

from ndviz.tracing.jax import private
from ndviz.tracing.sites import Loops, Origin, Place, is_users, loop_depth, site_at

ENTRY = "_as_jax_function"
"""The name of the frame in which ndviz calls the user's function."""
_DERIVATIVES = {"grad_f", "value_and_grad_f", "jvp", "vjp", "jacfun", "linearize"}


def origins_of(jaxpr: Any, around: Origin, loops: Loops) -> Iterator[tuple[Origin, bool]]:
    """For each equation, its origin, and whether a new call begins with it.

    `around` is the origin of the equation that holds this jaxpr.
    """
    stacks = [_stack(equation) for equation in jaxpr.eqns]
    keys: list[Origin] = []
    for equation, stack in zip(jaxpr.eqns, stacks, strict=True):
        origin = _origin(equation, stack, around)
        goes_on = bool(keys) and origin.is_whole and keys[-1].is_whole and not around.is_whole
        keys.append(keys[-1] if goes_on and "transpose(" in _names(equation) else origin)
    marks = [(own.primitive, stack) for own, stack in zip(jaxpr.eqns, stacks, strict=True)]
    at, state, seen = 0, 0, set[Origin]()
    for key, run in groupby(keys):
        size = len(list(run))
        # One call in a loop gives the same equations over and over.
        is_looped = key is not around and any(
            site.loops for site in key.callers[len(around.callers) :]
        )
        period = _period(marks[at : at + size]) if is_looped else size
        at += size
        for _ in range(size // period):
            origin = around
            if key is not around:
                state, seen = state + (key in seen), {key} if key in seen else seen | {key}
                places = [(site.code, site.instruction.offset) for site in key.callers]
                depth = None if around.turn else loop_depth(places)
                turn = around.turn if depth is None else loops.turn_at(places[: depth + 1], state)
                origin = replace(key, turn=turn)
            yield from ((origin, not i and key is not around) for i in range(period))


def _period(marks: list[Any]) -> int:
    sizes = (size for size in range(1, len(marks) + 1) if not len(marks) % size)
    return next(size for size in sizes if marks[size:] == marks[:-size])


def has_calls(jaxpr: Any, around: Origin) -> bool:
    """Whether a jaxpr is the user's own code, and not just a part of one call."""
    return any(_origin(own, _stack(own), around) is not around for own in jaxpr.eqns)


def _names(equation: Any) -> str:
    return str(equation.source_info.name_stack)


def _stack(equation: Any) -> list[Place]:
    """The frames since this jaxpr began, outermost first. Older ones may be a cached trace's."""
    places = private.places_of(equation.source_info)
    places = list(takewhile(lambda place: place[0].co_name != ENTRY, places))
    derivatives = [i for i, (code, _) in enumerate(places) if _is_derivative(code)]
    places = places[max(derivatives, default=0) :] if "jvp(" in _names(equation) else places
    return list(takewhile(lambda at: not private.is_start_of_jaxpr(at[0]), places))[::-1]


def _is_derivative(code: Any) -> bool:
    return code.co_name in _DERIVATIVES and not is_users(code.co_filename)


def _origin(equation: Any, stack: Sequence[Place], around: Origin) -> Origin:
    if around.is_whole:
        return around
    # The equations of a derivative carry the lines of the function, whose values they are not.
    outside = list(takewhile(lambda place: not _is_derivative(place[0]), stack))
    names = _names(equation)
    is_derivative = len(outside) < len(stack) or "jvp(" in names
    depths = [i for i, (code, _) in enumerate(outside) if is_users(code.co_filename)]
    own = tuple(site_at(*outside[depth]) for depth in depths)
    callers = (*around.callers, *own)
    if is_derivative:
        site = own[-1] if own and len(outside) < len(stack) else None
        return Origin(site, callers if site else around.callers, name="grad", is_whole=True)
    layers = [
        code.co_qualname.rpartition(".")[0].lstrip("_")
        for code, _ in stack[depths[-1] + 1 if depths else 0 :]
        if code.co_name == "__call__" and "flax" in code.co_filename
    ]
    # A library's own vmap or named scope is a part of the user's call, and must not split it.
    above = [code for code, _ in stack[: depths[-1] if depths else 0]]
    is_in_flax = bool(layers) or any("flax" in code.co_filename for code in above)
    path = "/".join(filter(str.isidentifier, names.split("/"))) if is_in_flax else ""
    is_mapped = any(code.co_name == "vmap_f" for code in above)
    within = "jax.vmap, which adds an axis" if is_mapped else around.within
    if layers:
        scope = f"{path} ({layers[-1]})" if path not in ("", layers[-1]) else layers[-1]
        return Origin(None, callers, scope, within, name=layers[-1])
    return Origin(own[-1], callers, path if "/" in path else "", within) if own else around
