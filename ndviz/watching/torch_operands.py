"""The operands of a call of one of PyTorch's operators, and what the user calls them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import WeakSet

import torch

from ndviz.analysis.ranges import ValueRange
from ndviz.sources.libraries.torch_source import numpy_dtype
from ndviz.tracing.torch import private
from ndviz.watching.record import Record
from ndviz.watching.step import Step
from ndviz.watching.taint import number_operand
from ndviz.watching.torch_kinds import OperatorKind
from ndviz.watching.torch_lineage import TorchLineage, Use
from ndviz.watching.torch_modules import Modules
from ndviz.watching.torch_places import Origin
from ndviz.watching.torch_statistics import dense, measure

dtype_of = cache(numpy_dtype)


@dataclass(slots=True)
class OperatorCall:
    """One call of an operator."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    kind: OperatorKind
    origin: Origin
    targets: Sequence[Any] = ()
    """The tensors that it writes to."""
    before: Mapping[int, Any] = field(default_factory=dict)
    """The targets as they were, by id: a `Use`, or a copy that is measured only if needed."""

    def step(self, shape: Sequence[int], dtype: Any, statistics: Any) -> Step:
        name, where, backward, _ = self.origin
        return Step(
            name, tuple(shape), dtype_of(dtype), statistics, where, backward, self.kind.operator
        )


class Operands:
    def __init__(self, record: Record, modules: Modules, lineage: TorchLineage) -> None:
        self._record = record
        self._modules = modules
        self._lineage = lineage
        self.written_numbers: WeakSet[Any] = WeakSet()
        """The storages of tensors that PyTorch made from a number in the user's code."""

    def name_of(self, tensor: Any, otherwise: str = "a tensor") -> str:
        path = self._modules.paths.weight_path(tensor)
        return path or self._record.names.get(id(tensor), otherwise)

    def of(self, call: OperatorCall, position: int) -> Iterator[Any]:
        """Yield the readable tensors and the numbers that one output is computed from."""
        if private.is_higher_order(call.op):
            yield from (tensor for tensor in tensors_in(call.args) if dense(tensor) is not None)
            return
        kind = call.kind
        signature = kind.signature
        arguments = signature.bind(call.args, call.kwargs)
        for name in signature.defaults:
            is_ignored = kind.ignores_self and name == "self"
            if is_ignored or name in signature.outs:
                continue
            items = arguments[name]
            if type(items) not in (list, tuple):
                items = [items]
            if kind.is_foreach and position < len(items):
                items = [items[position]]
            takes_values = name in signature.valued and name != "alpha"
            for item in items:
                is_value = takes_values and type(item) in (int, float)
                is_tensor = isinstance(item, torch.Tensor) and dense(item) is not None
                if is_tensor or is_value:
                    yield item

    def uses(self, call: OperatorCall, position: int) -> list[Use]:
        return [self._use_in(call, operand) for operand in self.of(call, position)]

    def _use_in(self, call: OperatorCall, operand: Any) -> Use:
        if not isinstance(operand, torch.Tensor):
            return Use(number_operand(operand))
        if self._is_written_number(operand):
            return Use(number_operand(operand.item()))
        earlier = call.before.get(id(operand))
        if isinstance(earlier, torch.Tensor):
            return self.use(operand, measure(earlier)).holding(earlier)
        return earlier or self.use(operand)

    def _is_written_number(self, tensor: Any) -> bool:
        """Return whether a tensor is a number from the code, as in `h[0] = float("nan")`."""
        is_real = tensor.is_floating_point() and tensor.is_cpu
        return is_real and dense(tensor).untyped_storage() in self.written_numbers

    def use(self, tensor: Any, statistics: ValueRange | None = None) -> Use:
        base = private.base_of(tensor)
        name = self.name_of_operand(tensor)
        if not self._record.finite_at_start.isdisjoint((id(tensor), id(base))):
            name = ""  # A NaN that it has now did not come in with it.
        return self._lineage.use(dense(tensor), name, base, statistics)

    def name_of_operand(self, tensor: Any) -> str:
        """Return the user's name for a tensor or for the tensor that it views, or else ""."""
        leaf = getattr(private.running_node(), "variable", None)
        if leaf is not None and leaf.grad is tensor:
            return f"{self.name_of(leaf)}.grad"
        return self.name_of(tensor, "") or self.name_of(private.base_of(tensor), "")


def tensors_in(items: Sequence[Any]) -> list[Any]:
    """Return the tensors among some items, however deep they lie in lists, tuples and dicts."""
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += tensors_in(item)
        elif isinstance(item, dict):
            found += tensors_in(list(item.values()))
    return found
