"""Finds what the user calls each array, by looking at the frames of the running function."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import FrameType, FunctionType
from typing import Any

from ndviz.tracing.sites import is_users, package_of
from ndviz.tracing.step import Step

_PRIMES = ("", "\N{PRIME}", "\N{DOUBLE PRIME}")


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    spare = ["x"] if count == 1 else [f"x{position}" for position in range(count)]
    return names[:count] + spare[len(names) :]


def variables_of(function: Any) -> dict[str, Any]:
    """What a function refers to beyond its arguments. Under "" is the object that is called."""
    function = function.func if isinstance(function, partial) else function
    if not isinstance(function, FunctionType):
        return {"": getattr(function, "__self__", function)}
    code, known = function.__code__, function.__globals__
    variables = {name: known[name] for name in code.co_names if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            variables[name] = cell.cell_contents
    return variables


def inspect_frames(
    frames: Sequence[FrameType], wanted: Iterable[Any]
) -> tuple[dict[int, str], str]:
    """The variables that hold `wanted`, by id, and the einops call in progress, if there is one.

    The outermost variable wins, so that a parameter of a helper does not rename an array.
    """
    ids = {id(value) for value in wanted}
    names: dict[int, str] = {}
    within = ""
    for frame in reversed(frames):
        if ids and is_users(frame.f_code.co_filename):
            for name, value in _variables(frame).items():
                if id(value) in ids and name != "_" and not name.startswith("."):
                    names[id(value)] = name
        elif (
            package_of(frame) == "einops" and type(pattern := frame.f_locals.get("pattern")) is str
        ):
            within = f"einops.{frame.f_code.co_name} {pattern!r}"
    return names, within


def _variables(frame: FrameType) -> dict[str, Any]:
    own = dict(frame.f_locals)
    fields = getattr(own.get("self"), "__dict__", {})
    used = frame.f_code.co_names
    attributes = {f"self.{name}": fields[name] for name in used if name in fields}
    return attributes | {name: frame.f_globals.get(name) for name in used} | own


def labels_for(
    steps: Sequence[Step], names: Mapping[int, str], revises: Mapping[int, int]
) -> list[str]:
    """A different label for each step. A name that comes back gets primes."""
    bases: list[str] = []
    labels: list[str] = []
    uses: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for step in steps:
        prefix = {"input": "x", "outside": "c"}.get(step.effect.kind, "t")
        counts[prefix] += 1
        inherited = bases[revises[step.number]] if step.number in revises else None
        base = names.get(step.number) or inherited or f"{prefix}{counts[prefix]}"
        seen = uses[base]
        uses[base] += 1
        bases.append(base)
        labels.append(base + (_PRIMES[seen] if seen < len(_PRIMES) else f"{_PRIMES[1]}{seen}"))
    return labels
