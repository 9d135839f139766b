"""Says which call of the user's each equation of a jaxpr belongs to. It knows no maps.

Each equation carries the traceback of the call that made it. Neighbouring equations with the same
calls of the user's in their tracebacks are one call. A Python loop is unrolled in a jaxpr, so it
shows as calls that come again, or as one call whose equations repeat.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from types import CodeType
from typing import Any

from ndviz.tracing.jax import private
from ndviz.tracing.loops import Loops, Origin, loop_depth
from ndviz.tracing.sites import Place, Site, is_users, site_at

ENTRY = "_as_jax_function"
"""ndviz calls the user's function from a frame of this name."""
_DERIVATIVES = {"grad_f", "value_and_grad_f", "jvp", "vjp", "jacfun", "linearize"}


def origins_of(jaxpr: Any, around: Origin, loops: Loops) -> Iterator[tuple[Origin, bool]]:
    """Yield, for each equation, its origin and whether a new call begins with it.

    `around` is the origin of the equation that holds this jaxpr.
    """
    # `Loops` takes a change of this count as the sign that a call at the same place is a new one.
    repeats = 0
    seen_since_repeat: set[Origin] = set()
    for origin, equation_count in _calls_in(jaxpr, around):
        is_new_call = origin is not around
        if is_new_call:
            if origin in seen_since_repeat:
                repeats += 1
                seen_since_repeat.clear()
            seen_since_repeat.add(origin)
            origin = _with_iteration(origin, around, loops, repeats)
        yield origin, is_new_call
        for _ in range(equation_count - 1):
            yield origin, False


def _calls_in(jaxpr: Any, around: Origin) -> Iterator[tuple[Origin, int]]:
    """Yield the origin of each call, with the number of its equations."""
    stacks = [_stack(equation) for equation in jaxpr.eqns]
    origins: list[Origin] = []
    for equation, stack in zip(jaxpr.eqns, stacks, strict=True):
        origin = _origin(equation, stack, around)
        follows_derivative = origins and origins[-1].is_whole and not around.is_whole
        if follows_derivative and origin.is_whole and "transpose(" in _name_stack(equation):
            origin = origins[-1]  # The backward pass belongs to the same call as the forward pass.
        origins.append(origin)

    start = 0
    for origin, run in groupby(origins):
        stop = start + len(list(run))
        call_length = stop - start
        own_callers = origin.callers[len(around.callers) :]
        if origin is not around and any(site.loops for site in own_callers):
            # One call in a loop gives the same equations over and over.
            call_length = _period(
                [(jaxpr.eqns[i].primitive, stacks[i]) for i in range(start, stop)]
            )
        for _ in range(start, stop, call_length):
            yield origin, call_length
        start = stop


def _period(items: list[Any]) -> int:
    """Return the length of the shortest list that gives `items` when it is repeated."""
    for length in range(1, len(items)):
        if len(items) % length == 0 and items[length:] == items[:-length]:
            return length
    return len(items)


def _with_iteration(origin: Origin, around: Origin, loops: Loops, state: int) -> Origin:
    places = [(site.code, site.instruction.offset) for site in origin.callers]
    depth = loop_depth(places)
    if around.iteration or depth is None:
        return replace(origin, iteration=around.iteration)
    return replace(origin, iteration=loops.iteration_at(places[: depth + 1], state))


def has_calls(jaxpr: Any, around: Origin) -> bool:
    """Return whether a jaxpr is the user's own code, and not just a part of one call."""
    return any(_origin(equation, _stack(equation), around) is not around for equation in jaxpr.eqns)


def _name_stack(equation: Any) -> str:
    return str(equation.source_info.name_stack)


def _stack(equation: Any) -> list[Place]:
    """Return the frames since this jaxpr began, outermost first. Older ones may be cached."""
    innermost_first = private.places_of(equation.source_info)
    places = list(takewhile(lambda place: place[0].co_name != ENTRY, innermost_first))
    if "jvp(" in _name_stack(equation):
        derivatives = [depth for depth, (code, _) in enumerate(places) if _is_derivative(code)]
        places = places[max(derivatives, default=0) :]
    places = list(takewhile(lambda place: not private.is_start_of_jaxpr(place[0]), places))
    return places[::-1]


def _is_derivative(code: CodeType) -> bool:
    return code.co_name in _DERIVATIVES and not is_users(code.co_filename)


def _origin(equation: Any, stack: Sequence[Place], around: Origin) -> Origin:
    if around.is_whole:
        return around
    # The equations of a derivative carry the lines of the function, but compute other values. So
    # the frames inside the derivative are ignored.
    outside = list(takewhile(lambda place: not _is_derivative(place[0]), stack))
    depths = [depth for depth, (code, _) in enumerate(outside) if is_users(code.co_filename)]
    sites = tuple(site_at(*outside[depth]) for depth in depths)
    has_derivative_frame = len(outside) < len(stack)
    if has_derivative_frame and sites:
        return Origin(sites[-1], (*around.callers, *sites), name="grad", is_whole=True)
    if has_derivative_frame or "jvp(" in _name_stack(equation):
        return Origin(None, around.callers, name="grad", is_whole=True)

    # The frames are cut at the user's innermost one.
    codes = [code for code, _ in stack]
    cut = depths[-1] if depths else 0
    return _origin_of_call(equation, sites, codes[:cut], codes[cut:], around)


def _origin_of_call(
    equation: Any,
    sites: tuple[Site, ...],
    outer: list[CodeType],
    inner: list[CodeType],
    around: Origin,
) -> Origin:
    layers = [
        code.co_qualname.rpartition(".")[0].lstrip("_")
        for code in inner
        if code.co_name == "__call__" and "flax" in code.co_filename
    ]
    if not layers and not sites:
        return around
    # A library's own vmap or named scope is a part of the user's call, and must not split it. So
    # only the outer frames count here.
    path = ""
    if layers or any("flax" in code.co_filename for code in outer):
        path = "/".join(filter(str.isidentifier, _name_stack(equation).split("/")))
    within = around.within
    if any(code.co_name == "vmap_f" for code in outer):
        within = "jax.vmap, which adds an axis"

    callers = (*around.callers, *sites)
    if not layers:
        # A path of one name is that of the whole model, which needs no mention.
        return Origin(sites[-1], callers, path if "/" in path else "", within)
    layer = layers[-1]
    scope = layer if path in ("", layer) else f"{path} ({layer})"
    return Origin(None, callers, scope, within, name=layer)
