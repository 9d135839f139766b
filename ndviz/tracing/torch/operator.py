"""One call of an ATen operator, in the form that rules read."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch

from ndviz.tracing.call import leaves
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.operators import is_elementwise
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.torch import private
from ndviz.tracing.torch.tensors import values_of

_UPDATE_STATISTICS = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}
"""These write to their running statistics, though their schemas do not say so."""


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    """Without the underscore of an operator that works in place."""
    defaults: dict[str, Any]
    positional: tuple[str, ...]
    written: tuple[str, ...]
    outs: tuple[str, ...]
    valued: tuple[str, ...]
    """The parameters whose numbers are values, and not sizes or axes."""
    only_reshapes: bool

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return self.defaults | dict(zip(self.positional, args, strict=False)) | kwargs

    def targets(self, given: dict[str, Any]) -> list[Any]:
        names = self.written
        if self.name in _UPDATE_STATISTICS and given["training"]:
            names = ("running_mean", "running_var")
        return [x for name in names for x in leaves(given[name]) if isinstance(x, torch.Tensor)]


@cache
def signature_of(overload: Any) -> Signature:
    if private.is_higher_order(overload):
        return Signature(overload.name(), {}, (), (), (), (), False)
    schema = private.schema_of(overload)
    parameters = schema.arguments
    name = schema.name.partition("::")[2]
    written = [p for p in parameters if p.alias_info and p.alias_info.is_write]
    is_range = name in ("arange", "linspace")
    return Signature(
        name.strip("_").removeprefix("i" * bool(written))
        if name.endswith("__")
        else name.removesuffix("_"),
        {p.name: p.default_value for p in parameters},
        tuple(p.name for p in parameters if not p.kwarg_only),
        tuple(p.name for p in written),
        tuple(p.name for p in written if p.kwarg_only),
        tuple(
            p.name
            for p in parameters
            if is_range
            or str(p.type).removeprefix("Optional[").startswith(("number", "Tensor", "float"))
        ),
        torch.Tag.inplace_view in overload.tags,
    )


def is_elementwise_operator(overload: Any) -> bool:
    """Return whether an ATen operator is elementwise, by its tags or by the table of operators."""
    if private.is_higher_order(overload):
        return False
    return torch.Tag.pointwise in overload.tags or is_elementwise(
        signature_of(overload).name, "torch"
    )


@dataclass(slots=True, eq=False)
class Operator:
    """`op["dim"]` is an argument by its name in the schema, with a step in place of a tensor."""

    overload: Any
    signature: Signature
    arguments: dict[str, Any]
    tensors: dict[str, Any]
    """The same arguments as they were given."""
    grouping: Grouping
    results: list[Any] = field(default_factory=list)
    parts: list[Any] | None = None
    """The results of its decomposition, once that was tried."""

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.arguments.get(name, default)

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def inputs(self) -> list[Any]:
        """The arguments in order, without those that only receive results."""
        return [value for key, value in self.arguments.items() if key not in self.signature.outs]

    @property
    def first(self) -> Step:
        step: Step = self.inputs[0]
        return step

    @property
    def explicit(self) -> list[Any]:
        """The arguments by position, up to the last that differs from its default."""
        names = list(self.signature.positional)
        while names and self.is_default(names[-1]):
            names.pop()
        return [self[name] for name in names]

    @property
    def numbers(self) -> list[Any]:
        """The Python numbers whose values enter the result."""
        given = (self[name] for name in self.signature.valued if not self.is_default(name))
        return [value for value in given if isinstance(value, int | float | complex)]

    def is_default(self, name: str) -> bool:
        is_object = isinstance(self[name], Step | torch.ScriptObject)
        return not is_object and self[name] == self.signature.defaults[name]

    def axis(self, name: str = "dim") -> int:
        return int(self[name] % max(self.first.ndim, 1))

    def values(self, name: str) -> Array:
        """A copy of an index or a mask, as the map is built later."""
        return values_of(self.tensors[name])

    def part(self, effect: Effect, shape: Shape) -> Step:
        """A step on the way, for an operator that does several things."""
        return self.grouping.add(shape, self.first.dtype, effect)
