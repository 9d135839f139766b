"""Watches each operator that PyTorch runs, forward and backward."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from ndviz.sources.libraries.torch_source import numpy_dtype
from ndviz.sources.trees import identity_of
from ndviz.tracing.call import mapped
from ndviz.tracing.outcome import outcome_of
from ndviz.tracing.torch import private
from ndviz.tracing.torch.dispatch import Operators
from ndviz.watching.operators import Role
from ndviz.watching.record import Output, Record
from ndviz.watching.step import Figures, Step
from ndviz.watching.taint import Birth, earliest, number_operand
from ndviz.watching.torch_figures import (
    are_finite,
    copy_of,
    dense,
    is_on_host,
    is_readable,
    measured,
)
from ndviz.watching.torch_kinds import Kind, kind_of
from ndviz.watching.torch_lineage import Lineage, Use
from ndviz.watching.torch_modules import Modules
from ndviz.watching.torch_places import Origin, Places

_dtype = cache(numpy_dtype)
_CAN_HIDE_A_NAN = (Role.COMPARES, Role.ORDERS)


class _AllOperators(Operators):
    """Also takes `torch.cond` and `flex_attention`, each as one operator."""

    supports_higher_order_operators = True


@dataclass(slots=True)
class _Call:
    """One call of an operator."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    kind: Kind
    origin: Origin
    targets: Sequence[Any] = ()
    """The tensors that it writes to."""
    before: Mapping[int, Use] = field(default_factory=dict)
    """Those as they were, by id."""

    def step(self, shape: Sequence[int], dtype: Any, figures: Any) -> Step:
        name, where, backward, _ = self.origin
        return Step(name, tuple(shape), _dtype(dtype), figures, where, backward, self.kind.name)


@dataclass(slots=True)
class _Gradient:
    leaf: Any
    accumulated: Any
    saved: Use | None = None
    """A copy, if the function zeroed the gradient after its backward pass."""


class TorchWatcher:
    def __init__(self, record: Record, variables: Mapping[str, Any], top: CodeType) -> None:
        self._record = record
        self._modules = Modules(variables)
        self._places = Places(self._modules, top, partial(_name_of, self._modules, record))
        self._lineage = Lineage(record)
        self._held: WeakKeyDictionary[Any, list[Output]] = WeakKeyDictionary()
        self._written_numbers: WeakSet[Any] = WeakSet()
        """The storages of tensors that PyTorch made from a number in the user's code."""
        self._gradients: dict[int, _Gradient] = {}
        self._changed: dict[int, Any] = {}
        self._optimizers: dict[int, Any] = {}
        self._is_paused = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        mode = _AllOperators(self._handle)

        def on_output(path: str, module: Any, output: Any) -> None:
            self._record.guarded(self._keep_output, path, module, output)

        def on_step(optimizer: Any, *_: Any) -> None:
            if mode.is_active():
                self._optimizers[id(optimizer)] = optimizer

        with ExitStack() as stack:
            stack.callback(register_optimizer_step_pre_hook(on_step).remove)
            stack.enter_context(self._modules.followed(mode.is_active, on_output))
            stack.enter_context(mode.running())
            yield

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def _handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._is_paused:
            return op(*args, **kwargs)
        record = self._record
        call = record.guarded(self._begin, op, args, kwargs)
        try:
            result = op(*args, **kwargs)
        except Exception as error:
            record.guarded(self._refuse, op, args, error)
            raise
        if call:
            record.guarded(self._end, call, result)
        return result

    def _begin(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        kind = kind_of(op)
        # Half of all operators are views. Of those, only these two bring in new values.
        if kind.is_view and kind.name not in ("detach", "lift_fresh"):
            self._places.note_view()
            return None
        call = _Call(op, args, kwargs, kind, self._places.origin(kind.name))
        if not kind.is_view and (kind.signature.written or "batch_norm" in kind.name):
            call.targets = kind.signature.targets(kind.signature.bind(args, kwargs))
            call.before = self._before_write(kind, call.targets)
        return call

    def _refuse(self, op: Any, args: Sequence[Any], error: Exception) -> None:
        operator = kind_of(op).name
        name, where, backward, _ = self._places.origin(operator)
        tensors = _tensors(args)
        shapes = [(self._operand_name(x), tuple(x.shape)) for x in tensors if not x.is_nested]
        self._record.refuse(error, name, operator, where, shapes, backward)
        self._record.refused_operands = tensors

    def _end(self, call: _Call, result: Any) -> None:
        kind, leaf = call.kind, call.origin.leaf
        if leaf is not None and isinstance(result, torch.Tensor):
            self._gradients[id(leaf)] = _Gradient(leaf, result)
        if kind.is_view:
            if kind.name == "lift_fresh" and not result.ndim and dense(result) is result:
                self._written_numbers.add(result.untyped_storage())
            return
        if type(result) in (bool, int, float, complex):
            self._note_reads(call, kind.name)
        elif kind.name == "ones_like" and self._places.is_seeding_backward():
            self._note_reads(call, "backward")
        if kind.name == "amp_foreach_non_finite_check_and_unscale":
            self._record.scaler_checked = True
        made = _tensors((result,))
        returned = set(map(id, made))
        made += [x for x in call.targets if id(x) not in returned]
        positions = _positions_in_lists(call.args) if kind.is_foreach and call.targets else {}
        for position, tensor in enumerate(made):
            self._add(call, tensor, positions.get(id(tensor), position))

    def _add(self, call: _Call, tensor: Any, position: int) -> None:
        """Records one output. `position` counts among the outputs, or within its own list."""
        kind, lineage = call.kind, self._lineage
        if (values := dense(tensor)) is None:
            self._record.unread_steps += not is_readable(tensor)
            return
        if kind.is_uninitialised:
            lineage.add_uninitialised(values)
            return
        if kind.has_scratch and position:
            lineage.add_scratch(values)
            return
        figures = _figures_of_output(call, values)
        shape = tensor.shape if tensor.is_sparse else values.shape
        step = call.step(shape, tensor.dtype, figures)
        if kind.name == "mul" and not shape and self._places.is_in_scaler():
            self._record.scaled_losses.add(step)
        if are_finite(figures) and not self._may_hide_a_fault(call, tensor, position):
            lineage.add_clean(step, values)
            return
        uses = self._uses(call, position)
        fills_in = kind.role is Role.SELECTS and call.targets and lineage.is_uninitialised(values)
        if fills_in and all(are_finite(use.operand.figures) for use in uses):
            return  # Only some elements were written, and a NaN among the others means nothing.
        is_extra = position > 0 and not kind.is_foreach
        birth = lineage.add(step, values, uses, kind.is_cellwise, is_extra)
        is_fused = not (kind.is_cellwise or call.targets or private.is_higher_order(call.op))
        if birth and birth.output is not None and is_fused:
            birth.open_up = partial(_born_inside, call.op, *mapped((call.args, call.kwargs), _copy))

    def _may_hide_a_fault(self, call: _Call, output: Any, position: int) -> bool:
        """Whether the operands of a finite output have to be looked at."""
        role = call.kind.role
        is_integer = not output.is_floating_point()
        can_hide = role in _CAN_HIDE_A_NAN or (role is Role.CONVERTS and is_integer)
        if not can_hide and not self._lineage.may_have_faults():
            return False
        for operand in self._operands(call, position):
            if isinstance(operand, torch.Tensor):
                if can_hide and operand.is_floating_point():
                    return True
                if self._lineage.is_suspect(dense(operand)):
                    return True
        return False

    def _note_reads(self, call: _Call, name: str) -> None:
        is_comparison = call.kind.role is Role.COMPARES
        for tensor in _tensors(call.args):
            values = dense(tensor)
            if values is not None and (is_comparison or self._lineage.is_suspect(values)):
                reader = call.step((), tensor.dtype, Figures())
                reader.name = name
                self._lineage.add_read(reader, self._use(tensor))

    def _before_write(self, kind: Kind, targets: Sequence[Any]) -> dict[int, Use]:
        """Copies the outputs that would be spoilt, and the operands that a culprit would show."""
        before = {}
        copies: dict[Hashable, Any] = {}

        def shared_copy(tensor: Any) -> Any:
            if (key := identity_of(tensor)) not in copies or key is None:
                copies[key] = tensor.detach().clone()
            return copies[key]

        tensors = [x for x in targets if dense(x) is x]
        if kind.name == "zero":
            self._save_gradients(tensors)
        for tensor in tensors:
            storage = tensor.untyped_storage()
            for output in self._held.pop(storage, ()):
                output.array = shared_copy(output.array)
            self._lineage.before_write(storage)
            self._written_numbers.discard(storage)
            if id(tensor) in self._modules.weights or id(tensor) in self._record.names:
                self._changed[id(tensor)] = tensor
            if self._lineage.is_uninitialised(tensor):
                before[id(tensor)] = Use(number_operand(0))
            elif not is_on_host(tensor):
                before[id(tensor)] = self._use(tensor).holding(None)
            elif kind.needs_copy:
                before[id(tensor)] = self._use(tensor).holding(shared_copy(tensor))
        return before

    def _save_gradients(self, zeroed: Sequence[Any]) -> None:
        """`zero_grad(set_to_none=False)` is about to overwrite these."""
        ids = set(map(id, zeroed))
        for gradient in self._gradients.values():
            tensor = gradient.leaf.grad
            if id(tensor) in ids and gradient.saved is None:
                gradient.saved = self._use(tensor).holding(copy_of(tensor))

    def _operands(self, call: _Call, position: int) -> Iterator[Any]:
        """The readable tensors, and the numbers, whose values enter one output."""
        kind, signature = call.kind, call.kind.signature
        if private.is_higher_order(call.op):
            yield from (x for x in _tensors(call.args) if dense(x) is not None)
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

    def _uses(self, call: _Call, position: int) -> list[Use]:
        uses = []
        for operand in self._operands(call, position):
            if not isinstance(operand, torch.Tensor):
                uses.append(Use(number_operand(operand)))
            elif self._is_written_number(operand):
                uses.append(Use(number_operand(operand.item())))
            else:
                uses.append(call.before.get(id(operand)) or self._use(operand))
        return uses

    def _is_written_number(self, tensor: Any) -> bool:
        """In `h[0] = float("nan")`, the operator gets the number as a tensor."""
        is_real = tensor.is_floating_point() and tensor.is_cpu
        return is_real and dense(tensor).untyped_storage() in self._written_numbers

    def _use(self, tensor: Any, figures: Figures | None = None) -> Use:
        base = private.base_of(tensor)
        name = self._operand_name(tensor)
        if not self._record.finite_at_start.isdisjoint((id(tensor), id(base))):
            name = ""  # A NaN that it has now did not come in with it.
        return self._lineage.use(dense(tensor), name, base, figures)

    def _operand_name(self, tensor: Any) -> str:
        name_of = partial(_name_of, self._modules, self._record)
        leaf = getattr(private.running_node(), "variable", None)
        if leaf is not None and leaf.grad is tensor:
            return f"{name_of(leaf)}.grad"
        return name_of(tensor, "") or name_of(private.base_of(tensor), "")

    def _keep_output(self, path: str, module: Any, output: Any) -> None:
        tensors = [x for x in _tensors((output,)) if dense(x) is x]
        if not tensors or private.running_node() is not None:  # A checkpoint runs it again.
            return
        self._is_paused = True
        try:
            tensor = next((x for x in tensors if x.ndim), tensors[0]).detach()
            storage, kind = tensor.untyped_storage(), type(module).__name__
            size = 0 if storage in self._held else storage.nbytes()
            kept = Output(kind, tuple(tensor.shape), str(_dtype(tensor.dtype)), tensor)
            self._record.add_output(path, kept, size, is_on_host(tensor))
            if kept.array is not None:
                self._held.setdefault(storage, []).append(kept)
        finally:
            self._is_paused = False

    def finish(
        self, result: Any, outcome: Sequence[tuple[str, Any]], variables: Mapping[str, Any]
    ) -> None:
        tensors = [(kind, x) for kind, x in outcome if self.owns(x)]
        given = {id(x) for _, x in tensors}
        gradients = {id(one.leaf.grad) for one in self._gradients.values()}
        for kind, group in self._changed_tensors(variables).items():
            tensors += [(kind, x) for x in group if id(x) not in given and id(x) not in gradients]
        uses = self._gradient_uses()
        for kind, tensor in tensors:
            if dense(tensor) is not None:
                uses.append((kind, self._use(tensor, measured(dense(tensor)))))
            else:
                self._record.unread_outcome += not is_readable(tensor)
        for kind, operand in self._lineage.finish(uses):
            self._record.add_outcome(kind, operand)

    def _changed_tensors(self, variables: Mapping[str, Any]) -> dict[str, list[Any]]:
        weights = dict(self._changed)
        for x in (*variables.values(), *self._modules.state()):
            is_ready = self.owns(x) and not torch.nn.parameter.is_lazy(x)
            # This finds what was changed through `.data`, and what was stored in a variable.
            if is_ready and dense(x) is x and self._lineage.is_written(x):
                weights[id(x)] = x
        state = []
        for optimizer in self._optimizers.values():
            # A fused optimiser may write to its parameters without any operator that we see.
            for group in optimizer.param_groups:
                weights |= {id(x): x for x in group["params"] if id(x) in self._gradients}
            state += _tensors(list(optimizer.state.values()))
        for x in state:
            weights.pop(id(x), None)
        return {"weight": list(weights.values()), "state": state}

    def _gradient_uses(self) -> list[tuple[str, Use]]:
        """Measures each gradient afresh, and keeps a copy that a later step cannot change."""
        record, uses = self._record, []
        for gradient in self._gradients.values():
            leaf, saved = gradient.leaf, gradient.saved
            name = _name_of(self._modules, record, leaf, f"tensor {len(record.gradients)}")
            is_live = leaf.grad is not None and saved is None
            tensor = leaf.grad if is_live else gradient.accumulated
            if saved:
                tensor = saved.operand.values
            values = dense(tensor)
            if values is None:
                record.gradients[name] = None
                record.unread_outcome += not is_readable(tensor)
                continue
            if not record.may_keep(values.nbytes):
                record.let_gradient_go(name, tensor if tensor.is_sparse else values)
            else:
                record.gradients[name] = copy_of(tensor) if is_live else tensor.detach()
            uses.append(("gradient", saved or self._use(tensor, measured(values))))
        return uses


def _figures_of_output(call: _Call, values: Any) -> Any:
    """The gradient of an embedding is often the largest tensor, but most of its rows are zero."""
    if call.kind.name == "embedding_dense_backward" and is_on_host(values):
        indices = call.args[1].flatten()
        if indices.numel() < len(values):
            return measured(torch.cat([values[indices], values.new_zeros(1, values.shape[1])]))
    return measured(values)


def _name_of(modules: Modules, record: Record, tensor: Any, otherwise: str = "a tensor") -> str:
    if (path := modules.weights.get(id(tensor))) is not None:
        return path
    return record.names.get(id(tensor), otherwise)


def _tensors(items: Sequence[Any]) -> list[Any]:
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += _tensors(item)
        elif isinstance(item, dict):
            found += _tensors(list(item.values()))
    return found


def _positions_in_lists(args: Sequence[Any]) -> dict[int, int]:
    lists = [arg for arg in args if isinstance(arg, list | tuple)]
    return {id(item): position for items in lists for position, item in enumerate(items)}


def _copy(leaf: Any) -> Any:
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf


def _born_inside(op: Any, args: Any, kwargs: Any) -> Birth | None:
    """By PyTorch's own decomposition, if it has one and that goes wrong too."""
    if (decomposition := private.decomposition(op)) is None:
        return None
    record = Record(0, {})
    watcher = TorchWatcher(record, {}, _born_inside.__code__)
    with torch.random.fork_rng([]), watcher.watching():
        result, _ = outcome_of(partial(decomposition, *args, **kwargs), ())
    watcher.finish(result, [("result", x) for x in _tensors((result,))], {})
    birth = earliest(birth for _, taint in record.outcome for birth in taint.faults)
    return birth if birth and birth.is_cellwise else None
