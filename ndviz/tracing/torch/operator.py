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
from ndviz.tracing.torch.tensors import tensors_in, values_of

_UPDATE_STATISTICS = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}
"""These operators write to their running statistics, although their schemas do not say so."""


@dataclass(frozen=True, slots=True)
class Signature:
    """What the schema of an operator says about its parameters."""

    name: str
    """An operator that works in place has the same name here as the one that does not."""
    defaults: dict[str, Any]
    positional: tuple[str, ...]
    written: tuple[str, ...]
    outs: tuple[str, ...]
    """These parameters only receive results."""
    valued: tuple[str, ...]
    """The numbers in these parameters are values, and not sizes or axes."""
    only_reshapes: bool
    """This is true for an operator such as `t_`, which changes a layout and no element."""

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return every argument by its name, with the defaults."""
        return self.defaults | dict(zip(self.positional, args, strict=False)) | kwargs

    def targets(self, given: dict[str, Any]) -> list[Any]:
        """Return the tensors that a call with these arguments writes to."""
        names = self.written
        if self.name in _UPDATE_STATISTICS and given["training"]:
            names = ("running_mean", "running_var")
        return tensors_in([given[name] for name in names])


@cache
def signature_of(overload: Any) -> Signature:
    """Return the signature of one overload of an operator."""
    if private.is_higher_order(overload):
        return Signature(overload.name(), {}, (), (), (), (), False)
    schema = private.schema_of(overload)
    parameters = schema.arguments
    name = schema.name.partition("::")[2]
    written = [p for p in parameters if p.alias_info and p.alias_info.is_write]
    is_range = name in ("arange", "linspace")
    return Signature(
        name=_out_of_place_name(name, is_writer=bool(written)),
        defaults={p.name: p.default_value for p in parameters},
        positional=tuple(p.name for p in parameters if not p.kwarg_only),
        written=tuple(p.name for p in written),
        outs=tuple(p.name for p in written if p.kwarg_only),
        valued=tuple(p.name for p in parameters if is_range or _takes_values(p)),
        only_reshapes=torch.Tag.inplace_view in overload.tags,
    )


def _out_of_place_name(name: str, is_writer: bool) -> str:
    """Return "add" for "add_", and "and" for both "__and__" and "__iand__"."""
    if not name.endswith("__"):
        return name.removesuffix("_")
    if is_writer:
        return name.strip("_").removeprefix("i")
    return name.strip("_")


def _takes_values(parameter: Any) -> bool:
    return str(parameter.type).removeprefix("Optional[").startswith(("number", "Tensor", "float"))


def is_elementwise_operator(overload: Any) -> bool:
    """Return whether an ATen operator is elementwise, by its tags or by the table of operators."""
    if private.is_higher_order(overload):
        return False
    is_tagged = torch.Tag.pointwise in overload.tags
    return is_tagged or is_elementwise(signature_of(overload).name, "torch")


@dataclass(slots=True, eq=False)
class OperatorCall:
    """One call of an operator. `op["dim"]` is an argument, by its name in the schema."""

    overload: Any
    signature: Signature
    arguments: dict[str, Any]
    """These have a step in place of each tensor."""
    tensors: dict[str, Any]
    """These are the same arguments as they were given."""
    grouping: Grouping
    results: list[Any] = field(default_factory=list)
    decomposed_results: list[Any] | None = None
    """These are the results of running it again as simpler operators, once that has been tried."""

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
    def input_steps(self) -> list[Step]:
        """The step of each tensor among the inputs."""
        return [leaf for leaf in leaves(self.inputs) if isinstance(leaf, Step)]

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
        """The Python numbers whose values are used in the result."""
        given = [self[name] for name in self.signature.valued if not self.is_default(name)]
        return [value for value in given if isinstance(value, int | float | complex)]

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.overload.tags

    def is_default(self, name: str) -> bool:
        is_object = isinstance(self[name], Step | torch.ScriptObject)
        return not is_object and self[name] == self.signature.defaults[name]

    def axis(self) -> int:
        """Return the argument `dim`, counted from 0."""
        return int(self["dim"] % max(self.first.ndim, 1))

    def values(self, name: str) -> Array:
        """Return a copy of an index or a mask. The map is computed later, when it may differ."""
        return values_of(self.tensors[name])

    def add_part(self, effect: Effect, shape: Shape) -> Step:
        """Add a step on the way to the result, for an operator that does several things."""
        return self.grouping.add(shape, self.first.dtype, effect)
