"""One equation of a jaxpr, in the form that rules read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from ndviz.tracing.checks import Findings
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.jax import private
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.step import Effect, Step


@dataclass(slots=True, eq=False)
class Value:
    """A concrete array. A constant gets its step only when something uses it."""

    array: Any
    step: Step | None = None


@dataclass(slots=True, eq=False)
class Equation:
    """`equation["axes"]` is a parameter. `arguments` has a step, or a number, for each operand."""

    source: Any
    arguments: list[Any]
    arrays: list[Any]
    results: list[Any]
    grouping: Grouping
    findings: Findings = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.source.params[name]

    @property
    def name(self) -> str:
        return str(self.source.primitive.name)

    @property
    def first(self) -> Step:
        return self.step(0)

    def step(self, position: int) -> Step:
        """An operand as a step, even if it is a number."""
        if not isinstance(self.arguments[position], Step):
            number = self.arguments[position] = self.part(Effect("new", ()), ())
            self.grouping.journal.values[number.number] = self.values(position)
        step: Step = self.arguments[position]
        return step

    def steps(self) -> list[Step]:
        return [self.step(position) for position in range(len(self.arguments))]

    def values(self, position: int) -> Array:
        return np.asarray(self.arrays[position])

    def part(self, effect: Effect, shape: Shape) -> Step:
        """A step on the way, for a primitive that does several things."""
        return self.grouping.add(shape, dtype_of(self.results[0]), effect)


def bound(equation: Any, arrays: list[Any], **changes: Any) -> list[Any]:
    """The results of an equation's primitive on these arrays."""
    return private.run_equation(equation, arrays, equation.params | changes)


def dtype_of(array: Any) -> np.dtype[Any]:
    """A random key has no type in NumPy, and counts as an object."""
    dtype = getattr(array, "dtype", None) or np.asarray(array).dtype
    return np.dtype(object if jax.dtypes.issubdtype(dtype, jax.dtypes.extended) else dtype)
