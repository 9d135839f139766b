"""The operands of a call of one of PyTorch's operators, and what the user calls them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import WeakSet

import torch

from ndviz.sources.libraries.torch_source import numpy_dtype
from ndviz.tracing.torch import private
from ndviz.watching.record import Record
from ndviz.watching.step import Figures, Step
from ndviz.watching.taint import number_operand
from ndviz.watching.torch_figures import dense, measured
from ndviz.watching.torch_kinds import Kind
from ndviz.watching.torch_lineage import Lineage, Use
from ndviz.watching.torch_modules import Modules
from ndviz.watching.torch_places import Origin

dtype_of = cache(numpy_dtype)


@dataclass(slots=True)
class Call:
    """One call of an operator."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    kind: Kind
    origin: Origin
    targets: Sequence[Any] = ()
    """The tensors that it writes to."""
    before: Mapping[int, Any] = field(default_factory=dict)
    """Those as they were, by id: a `Use`, or a copy that is measured only if it is needed."""

    def step(self, shape: Sequence[int], dtype: Any, figures: Any) -> Step:
        name, where, backward, _ = self.origin
        return Step(name, tuple(shape), dtype_of(dtype), figures, where, backward, self.kind.name)


class Operands:
    def __init__(self, record: Record, modules: Modules, lineage: Lineage) -> None:
        self._record = record
        self._modules = modules
        self._lineage = lineage
        self.written_numbers: WeakSet[Any] = WeakSet()
        """The storages of tensors that PyTorch made from a number in the user's code."""

    def name_of(self, tensor: Any, otherwise: str = "a tensor") -> str:
        if (path := self._modules.weights.get(id(tensor))) is not None:
            return path
        return self._record.names.get(id(tensor), otherwise)

    def of(self, call: Call, position: int) -> Iterator[Any]:
        """The readable tensors, and the numbers, whose values enter one output."""
        kind, signature = call.kind, call.kind.signature
        if private.is_higher_order(call.op):
            yield from (x for x in tensors_in(call.args) if dense(x) is not None)
            return
        given = signature.bind(call.args, call.kwargs)
        for name in signature.defaults:
            if name in signature.outs or (kind.ignores_self and name == "self"):
                continue
            items = given[name] if type(given[name]) in (list, tuple) else [given[name]]
            if kind.is_foreach and position < len(items):
                items = [items[position]]
            for item in items:
                is_value = type(item) in (int, float) and name in signature.valued
                is_tensor = isinstance(item, torch.Tensor) and dense(item) is not None
                if is_tensor or (is_value and name != "alpha"):
                    yield item

    def uses(self, call: Call, position: int) -> list[Use]:
        uses = []
        for operand in self.of(call, position):
            if not isinstance(operand, torch.Tensor):
                uses.append(Use(number_operand(operand)))
            elif self._is_written_number(operand):
                uses.append(Use(number_operand(operand.item())))
            elif isinstance(earlier := call.before.get(id(operand)), torch.Tensor):
                uses.append(self.use(operand, measured(earlier)).holding(earlier))
            else:
                uses.append(earlier or self.use(operand))
        return uses

    def _is_written_number(self, tensor: Any) -> bool:
        """In `h[0] = float("nan")`, the operator gets the number as a tensor."""
        is_real = tensor.is_floating_point() and tensor.is_cpu
        return is_real and dense(tensor).untyped_storage() in self.written_numbers

    def use(self, tensor: Any, figures: Figures | None = None) -> Use:
        base = private.base_of(tensor)
        name = self.name_of_operand(tensor)
        if not self._record.finite_at_start.isdisjoint((id(tensor), id(base))):
            name = ""  # A NaN that it has now did not come in with it.
        return self._lineage.use(dense(tensor), name, base, figures)

    def name_of_operand(self, tensor: Any) -> str:
        leaf = getattr(private.running_node(), "variable", None)
        if leaf is not None and leaf.grad is tensor:
            return f"{self.name_of(leaf)}.grad"
        return self.name_of(tensor, "") or self.name_of(private.base_of(tensor), "")


def tensors_in(items: Sequence[Any]) -> list[Any]:
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += tensors_in(item)
        elif isinstance(item, dict):
            found += tensors_in(list(item.values()))
    return found
