"""One equation of a jaxpr, in the form that rules read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from ndviz.tracing.checks import Remarks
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
    """One primitive that has run. `equation["axes"]` is one of its parameters."""

    source: Any
    """This is JAX's own equation."""
    arguments: list[Any]
    """This has a step or a number for each operand."""
    arrays: list[Any]
    results: list[Any]
    grouping: Grouping
    remarks: Remarks = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.source.params[name]

    @property
    def name(self) -> str:
        return str(self.source.primitive.name)

    @property
    def first(self) -> Step:
        return self.step(0)

    def step(self, position: int) -> Step:
        """Return an operand as a step. A number gets a step of its own."""
        argument = self.arguments[position]
        if isinstance(argument, Step):
            return argument
        step = self.add_part(Effect("new", ()), ())
        self.grouping.journal.values[step.number] = self.values(position)
        self.arguments[position] = step
        return step

    def steps(self) -> list[Step]:
        return [self.step(position) for position in range(len(self.arguments))]

    def values(self, position: int) -> Array:
        return np.asarray(self.arrays[position])

    def add_part(self, effect: Effect, shape: Shape) -> Step:
        """Add a step on the way to the result, for a primitive that does several things."""
        return self.grouping.add(shape, dtype_of(self.results[0]), effect)

    def rerun(self, arrays: list[Any], **changes: Any) -> Array:
        """Return the last result of the same primitive on other arrays."""
        return np.asarray(run_primitive(self.source, arrays, **changes)[-1])


def run_primitive(equation: Any, arrays: list[Any], **changes: Any) -> list[Any]:
    """Return the results of an equation's primitive on these arrays, with changed parameters."""
    return private.run_equation(equation, arrays, equation.params | changes)


def dtype_of(array: Any) -> np.dtype[Any]:
    """Return an array's dtype. A random key has none in NumPy, so it counts as an object."""
    dtype = getattr(array, "dtype", None) or np.asarray(array).dtype
    if jax.dtypes.issubdtype(dtype, jax.dtypes.extended):
        return np.dtype(object)
    return np.dtype(dtype)
