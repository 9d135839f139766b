"""Leaves the caller's tensors, gradients and buffers as they were."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ndviz.tracing.torch import private

_COPIED_WHOLE = 2**24


def is_plain(tensor: Any) -> bool:
    """Whether a tensor's cells lie in its own storage, where its strides say."""
    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return is_dense and not (is_wrapper or tensor.is_meta) and private.has_storage(tensor)


def storage_of(tensor: Any) -> int:
    return private.storage_address(tensor)


def copies_of(inputs: Sequence[Any]) -> list[Any]:
    """Tensors that the function may write to, which share memory just as the caller's do."""
    groups: dict[tuple[int, Any], list[Any]] = {}
    for x in inputs:
        if isinstance(x, torch.Tensor):
            groups.setdefault((storage_of(x), x.dtype), []).append(x)
    copies: dict[int, Any] = {}
    for group in groups.values():
        start = min(x.storage_offset() for x in group)
        end = max(x.storage_offset() + _reach(x) for x in group)
        if (size := group[0].untyped_storage().nbytes()) <= _COPIED_WHOLE:  # Offsets then stay.
            start, end = 0, size // group[0].element_size()
        # Under `inference_mode` a copy would be an inference tensor, though the original is none.
        with torch.inference_mode(group[0].is_inference()):
            whole = group[0].detach()
            whole = whole.conj() if whole.is_conj() else whole
            whole = private.negated_view(whole) if whole.is_neg() else whole
            memory = whole.as_strided((end - start,), (1,), start).clone()
            copies |= {id(x): _like(x, memory, start) for x in group}
    return [copies.get(id(x), x) for x in inputs]


def _reach(x: Any) -> int:
    steps = zip(x.shape, x.stride(), strict=True)
    return sum((size - 1) * stride for size, stride in steps) + 1 if x.numel() else 0


def _like(x: Any, memory: Any, start: int) -> Any:
    copy = memory.as_strided(x.shape, x.stride(), x.storage_offset() - start)
    copy = copy.conj() if x.is_conj() else copy
    copy = (private.negated_view(copy) if x.is_neg() else copy).detach()
    if x.requires_grad and not x.is_leaf:  # Unlike a leaf, it may be written to.
        with torch.enable_grad():
            return _Result.apply(torch.zeros((), requires_grad=True), [copy])
    copy.requires_grad_(x.requires_grad)
    copy.grad = None if x.grad is None else x.grad.clone()
    return copy


class _Result(torch.autograd.Function):  # type: ignore[misc]
    """Makes a tensor the result of a computation, whose gradients go no further."""

    @staticmethod
    def forward(context: Any, anchor: Any, boxed: list[Any]) -> Any:
        return boxed[0]

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[None, None]:
        return None, None


class Guard:
    """Notes the state of what the function did not make, and puts it back."""

    def __init__(self) -> None:
        self._bytes: dict[int, tuple[Any, Any]] = {}
        self._tensors: dict[int, tuple[Any, Any, int | None]] = {}
        self._layouts: dict[int, tuple[Any, Any]] = {}
        self._buffers: list[tuple[dict[str, Any], dict[str, Any]]] = []

    def note_model(self, model: Any) -> None:
        for buffers in map(private.buffers_of, model.modules()):
            self._buffers.append((buffers, dict(buffers)))
        for parameter in model.parameters():
            if not torch.nn.parameter.is_lazy(parameter):
                self.note_tensor(parameter)

    def note_tensor(self, tensor: Any) -> None:
        if id(tensor) not in self._tensors:
            version = None if tensor.is_inference() else private.version_of(tensor)
            self._tensors[id(tensor)] = tensor, tensor.grad if tensor.is_leaf else None, version

    def before_write(self, tensor: Any) -> None:
        if storage_of(tensor) not in self._bytes:
            storage = tensor.untyped_storage()
            self._bytes[storage_of(tensor)] = storage, storage.clone()

    def before_reshaping(self, tensor: Any) -> None:
        """For `t_` and its kin, which change a tensor's sizes or its storage, and no cell."""
        layout = tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
        self._layouts.setdefault(id(tensor), (tensor, layout))

    def kept(self, tensor: Any) -> Any:
        """A result, in a form that `restore` leaves alone."""
        is_undone = id(tensor) in self._layouts or (
            is_plain(tensor) and storage_of(tensor) in self._bytes
        )
        return tensor.clone() if is_undone else tensor

    def restore(self) -> None:
        for storage, saved in self._bytes.values():
            (storage[: len(saved)] if len(saved) < len(storage) else storage).copy_(saved)
        for tensor, layout in self._layouts.values():
            with torch.no_grad():
                tensor.set_(*layout)
        for tensor, gradient, version in self._tensors.values():
            if tensor.is_leaf and tensor.grad is not gradient:
                tensor.grad = gradient
            if version is not None and private.version_of(tensor) != version:
                # Else a backward pass that is still to come would take it for changed.
                private.set_version(tensor, version)
        for buffers, saved in self._buffers:
            buffers.update(saved)
