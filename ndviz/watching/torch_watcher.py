"""Watches each operator that PyTorch runs, forward and backward."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import CodeType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
import torch.utils.checkpoint

from ndviz.sources.libraries.torch_source import numpy_dtype
from ndviz.sources.trees import identity_of
from ndviz.tracing.call import mapped
from ndviz.tracing.outcome import outcome_of
from ndviz.tracing.torch.dispatch import Operators
from ndviz.tracing.torch.operator import Signature, signature_of
from ndviz.watching.ledger import Birth, earliest, number_operand
from ndviz.watching.record import Output, Record
from ndviz.watching.step import Figures, Step, Where, running_places, where_of
from ndviz.watching.torch_figures import dense, is_on_host, measured
from ndviz.watching.torch_lineage import Lineage, Use
from ndviz.watching.torch_modules import Modules

_OVERWRITING = {"copy", "fill", "zero", "normal", "uniform", "bernoulli", "random", "exponential"}
_UNDERSTOOD_AFTERWARDS = {"relu", "hardtanh", "threshold", *_OVERWRITING}
"""What these write over in place need not be copied first."""
_SHAPE_ONLY = re.compile(r"new_\w+|\w+_like")
_CELLWISE = {"_to_copy", "copy", "masked_fill", "triu", "tril"}
_PLAIN_NAMES = {"to_copy": "to", "safe_softmax": "softmax", "linalg_vector_norm": "norm"}
_CHECKPOINT = torch.utils.checkpoint.__file__
_dtype = cache(numpy_dtype)


class _Kind(NamedTuple):
    signature: Signature
    name: str
    is_view: bool
    is_blank: bool
    is_cellwise: bool
    is_foreach: bool


@cache
def _kind_of(op: Any) -> _Kind:
    signature = signature_of(op)
    own = signature.name
    is_view = op.is_view or signature.only_reshapes or own == "_unsafe_view"
    is_foreach = own.startswith("_foreach_")
    is_cellwise = torch.Tag.pointwise in op.tags or own in _CELLWISE or is_foreach
    return _Kind(signature, _plain_name(own), is_view, "empty" in own, is_cellwise, is_foreach)


@cache
def _plain_name(name: str) -> str:
    """Of an operator, or of a node of the backward pass such as "NativeLayerNormBackward0"."""
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", re.sub(r".*::|Backward\d*$", "", name)).lower()
    name = re.sub(r"^_?(native_|foreach_)?|_for_cpu$|_forward$", "", name)
    return _PLAIN_NAMES.get(name, name)


class TorchWatcher:
    def __init__(self, record: Record, variables: Mapping[str, Any], top: CodeType) -> None:
        self._record, self._modules, self._top = record, Modules(variables), top
        self._lineage = Lineage(record)
        self._held: WeakKeyDictionary[Any, list[Output]] = WeakKeyDictionary()
        self._forward: dict[int, Where] = {}
        self._leaves: dict[int, tuple[Any, Any]] = {}
        self._changed: dict[int, Any] = {}
        self._is_paused = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._modules.followed(self._on_output), Operators(self._handle).running():
            yield

    def _handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._is_paused:
            return op(*args, **kwargs)
        kind, node = _kind_of(op), torch._C._current_autograd_node()
        if node is not None and torch.is_grad_enabled() and self._is_recomputing():
            node = None
        name, where = kind.name, None
        if node is None:
            where = where_of(self._modules.scope, running_places(self._top))
            self._forward.setdefault(torch.autograd._get_sequence_nr() - 1, where)
        elif hasattr(node, "variable"):  # A gradient is added to its parameter's.
            name, where = "accumulate", Where(self._name_of(node.variable))
        else:
            name = _plain_name(node.name())
            where = self._forward.get(node._sequence_nr())
        where, given, targets = where or Where(), None, []
        if not kind.is_view and (kind.signature.written or "batch_norm" in kind.name):
            given = kind.signature.bind(args, kwargs)
            targets = kind.signature.targets(given)
        before = self._before_write(kind, targets) if targets else {}
        try:
            result = op(*args, **kwargs)
        except Exception as error:
            shapes = [
                (self._operand_name(x), tuple(x.shape)) for x in _tensors(args) if not x.is_nested
            ]
            self._record.refuse(error, name, kind.name, where, shapes, node is not None)
            self._record.refused_operands = _tensors(args)
            raise
        made = [] if kind.is_view else _tensors((result,))
        if name == "accumulate":
            self._leaves[id(node.variable)] = node.variable, result
        made += [x for x in targets if all(x is not other for other in made)]
        for position, tensor in enumerate(made):
            if (values := dense(tensor)) is None:
                continue
            figures = Figures() if kind.is_blank else measured(values)
            shape = tuple(values.shape if tensor.is_nested else tensor.shape)
            step = Step(
                name, shape, _dtype(tensor.dtype), figures, where, node is not None, kind.name
            )
            if type(figures) is Figures and figures.is_finite:
                self._lineage.add_clean(None if kind.is_blank else step, values)
                continue
            given = given or kind.signature.bind(args, kwargs)
            uses = self._uses(kind, given, position, before)
            birth = self._lineage.add(step, values, uses, kind.is_cellwise)
            if birth and not (kind.is_cellwise or targets):
                birth.open_up = partial(_born_inside, op, *mapped((args, kwargs), _copied))
        return result

    def _is_recomputing(self) -> bool:
        """A checkpoint runs its forward pass again, in the middle of the backward one."""
        return any(code.co_filename == _CHECKPOINT for code, _ in running_places(self._top))

    def _name_of(self, tensor: Any, otherwise: str = "a tensor") -> str:
        if (path := self._modules.weights.get(id(tensor))) is not None:
            return path
        return self._record.names.get(id(tensor), otherwise)

    def _before_write(self, kind: _Kind, targets: Sequence[Any]) -> dict[int, Use]:
        """Copies the outputs that would be spoilt, and the operands that a culprit would show."""
        before, copies = {}, dict[Hashable, Any]()

        def copy_of(tensor: Any) -> Any:
            if (key := identity_of(tensor)) not in copies or key is None:
                copies[key] = tensor.detach().clone()
            return copies[key]

        for tensor in (x for x in targets if dense(x) is x):
            storage = tensor.untyped_storage()
            for output in self._held.pop(storage, ()):
                output.array = copy_of(output.array)
            self._lineage.before_write(storage)
            if id(tensor) in self._modules.weights or id(tensor) in self._record.names:
                self._changed[id(tensor)] = tensor
            if not is_on_host(tensor):
                before[id(tensor)] = self._use(tensor).holding(None)
            elif kind.signature.name not in _UNDERSTOOD_AFTERWARDS:
                before[id(tensor)] = self._use(tensor).holding(copy_of(tensor))
        return before

    def _uses(
        self, kind: _Kind, given: dict[str, Any], position: int, before: Mapping[int, Use]
    ) -> list[Use]:
        signature, uses = kind.signature, []
        is_unread = signature.name in _OVERWRITING or _SHAPE_ONLY.fullmatch(signature.name)
        for name in signature.defaults:
            if name in signature.outs or (is_unread and name == "self"):
                continue
            items = given[name] if type(given[name]) in (list, tuple) else [given[name]]
            for item in items[position : position + 1] or items if kind.is_foreach else items:
                if isinstance(item, torch.Tensor) and dense(item) is not None:
                    uses.append(before.get(id(item)) or self._use(item))
                elif type(item) in (int, float) and name in signature.valued and name != "alpha":
                    uses.append(Use(number_operand(item)))
        return uses

    def _use(self, tensor: Any) -> Use:
        return self._lineage.use(dense(tensor), self._operand_name(tensor), _base_of(tensor))

    def _operand_name(self, tensor: Any) -> str:
        leaf = getattr(torch._C._current_autograd_node(), "variable", None)
        if leaf is not None and leaf.grad is tensor:
            return f"{self._name_of(leaf)}.grad"
        return self._name_of(tensor, "") or self._name_of(_base_of(tensor), "")

    def _on_output(self, path: str, module: Any, output: Any) -> None:
        tensors = [x for x in _tensors((output,)) if dense(x) is x]
        if not tensors or torch._C._current_autograd_node() is not None:  # It is run again.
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

    def finish(self, results: Sequence[Any], variables: Sequence[Any] = ()) -> None:
        """Notes the gradients, and the births behind the outcome."""
        record = self._record
        for leaf, gradient in self._leaves.values():
            name = self._name_of(leaf, f"tensor {len(record.gradients)}")
            record.gradients[name] = (gradient if leaf.grad is None else leaf.grad).detach()
        for x in (*variables, *self._modules.state()):  # Such as those changed through `.data`.
            is_ready = isinstance(x, torch.Tensor) and not torch.nn.parameter.is_lazy(x)
            if is_ready and dense(x) is x and self._lineage.is_written(x):
                self._changed[id(x)] = x
        changed = self._changed.values()
        groups = {"result": results, "gradient": record.gradients.values(), "weight": changed}
        outcome = [
            (kind, self._use(x))
            for kind, group in groups.items()
            for x in group
            if isinstance(x, torch.Tensor) and dense(x) is not None
        ]
        record.outcome += self._lineage.finish(outcome)


def _tensors(items: Sequence[Any]) -> list[Any]:
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, list | tuple | dict):
            found += _tensors(list(item.values()) if isinstance(item, dict) else item)
    return found


def _base_of(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def _copied(leaf: Any) -> Any:
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf


def _born_inside(op: Any, args: Any, kwargs: Any) -> Birth | None:
    """By PyTorch's own decomposition, if it has one and that goes wrong too."""
    from torch._decomp import decomposition_table  # It takes a second to import.

    if op not in decomposition_table:
        return None
    record = Record(0, {})
    watcher = TorchWatcher(record, {}, _born_inside.__code__)
    with torch.random.fork_rng([]), watcher.watching():
        result, _ = outcome_of(partial(decomposition_table[op], *args, **kwargs), ())
    watcher.finish(_tensors((result,)))
    birth = earliest(birth for _, taint in record.outcome for birth in taint.faults)
    return birth if birth and birth.is_cellwise else None
