"""Leaves the caller's tensors, gradients and buffers as they were.

The function gets copies of its inputs. Any other tensor that it writes to, such as a weight, is
saved before the first write, and is put back when the function has returned.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ndviz.tracing.torch import private

_MAX_BYTES_COPIED_WHOLE = 2**24
"""A storage up to this size is copied whole, so that its tensors keep their offsets."""


def is_plain(tensor: Any) -> bool:
    """Return whether a tensor's elements lie in its own storage, where its strides say."""
    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return is_dense and not (is_wrapper or tensor.is_meta) and private.has_storage(tensor)


def copies_of(inputs: Sequence[Any]) -> list[Any]:
    """Return tensors that the function may write to, which share memory as the caller's do."""
    by_storage: dict[tuple[int, Any], list[Any]] = {}
    for x in inputs:
        if isinstance(x, torch.Tensor):
            by_storage.setdefault((private.storage_address(x), x.dtype), []).append(x)
    copies: dict[int, Any] = {}
    for tensors in by_storage.values():
        first = tensors[0]
        start, stop = _range_to_copy(tensors)
        # Under `inference_mode`, a copy would be an inference tensor even if the original is not.
        with torch.inference_mode(first.is_inference()):
            raw = _with_flags_toggled(first.detach(), first)
            memory = raw.as_strided((stop - start,), (1,), start).clone()
            for x in tensors:
                copies[id(x)] = _copy_in(memory, start, x)
    return [copies.get(id(x), x) for x in inputs]


def _range_to_copy(tensors: Sequence[Any]) -> tuple[int, int]:
    """Return the first slot of their storage that the tensors need, and the slot after the last."""
    byte_count = tensors[0].untyped_storage().nbytes()
    if byte_count <= _MAX_BYTES_COPIED_WHOLE:
        return 0, byte_count // tensors[0].element_size()
    start = min(x.storage_offset() for x in tensors)
    return start, max(x.storage_offset() + _slots_spanned(x) for x in tensors)


def _slots_spanned(x: Any) -> int:
    if not x.numel():
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))


def _with_flags_toggled(tensor: Any, model: Any) -> Any:
    """Conjugate and negate a tensor lazily, if `model` has those flags. Twice undoes it."""
    if model.is_conj():
        tensor = tensor.conj()
    if model.is_neg():
        tensor = private.negated_view(tensor)
    return tensor


def _copy_in(memory: Any, start: int, x: Any) -> Any:
    """Return the counterpart of `x` in `memory`, which is a copy of its storage from `start` on."""
    view = memory.as_strided(x.shape, x.stride(), x.storage_offset() - start)
    copy = _with_flags_toggled(view, x).detach()
    if x.requires_grad and not x.is_leaf:  # Unlike a leaf, this tensor may be written to.
        with torch.enable_grad():
            return _AsResult.apply(torch.zeros((), requires_grad=True), [copy])
    copy.requires_grad_(x.requires_grad)
    if x.grad is not None:
        copy.grad = x.grad.clone()
    return copy


class _AsResult(torch.autograd.Function):  # type: ignore[misc]
    """Makes a tensor the result of a computation, whose gradients go no further."""

    @staticmethod
    def forward(context: Any, anchor: Any, boxed: list[Any]) -> Any:
        return boxed[0]

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[None, None]:
        return None, None


class _AutogradState(NamedTuple):
    tensor: Any
    gradient: Any
    version: int | None


class Guard:
    """Notes the state of what the function did not make, and puts it back."""

    def __init__(self) -> None:
        self._storages: dict[int, tuple[Any, Any]] = {}
        self._autograd: dict[int, _AutogradState] = {}
        self._layouts: dict[int, tuple[Any, Any]] = {}
        self._buffers: list[tuple[dict[str, Any], dict[str, Any]]] = []

    def note_model(self, model: Any) -> None:
        """Save which tensors are a model's buffers, and the gradients of its parameters."""
        for buffers in map(private.buffers_of, model.modules()):
            self._buffers.append((buffers, dict(buffers)))
        for parameter in model.parameters():
            if not torch.nn.parameter.is_lazy(parameter):
                self.note_tensor(parameter)

    def note_tensor(self, tensor: Any) -> None:
        """Save a tensor's gradient, and autograd's count of its writes."""
        if id(tensor) not in self._autograd:
            gradient = tensor.grad if tensor.is_leaf else None
            version = None if tensor.is_inference() else private.version_of(tensor)
            self._autograd[id(tensor)] = _AutogradState(tensor, gradient, version)

    def before_write(self, tensor: Any) -> None:
        """Save the bytes of a tensor's storage."""
        address = private.storage_address(tensor)
        if address not in self._storages:
            storage = tensor.untyped_storage()
            self._storages[address] = (storage, storage.clone())

    def before_reshaping(self, tensor: Any) -> None:
        """Save a tensor's layout, which an operator such as `t_` is about to change."""
        layout = (tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
        self._layouts.setdefault(id(tensor), (tensor, layout))

    def protected(self, result: Any) -> Any:
        """Return a result in a form that `restore` does not change."""
        was_written = is_plain(result) and private.storage_address(result) in self._storages
        if was_written or id(result) in self._layouts:
            return result.clone()
        return result

    def restore(self) -> None:
        """Put back everything that was saved."""
        for storage, saved in self._storages.values():
            if len(saved) < len(storage):  # The function resized the storage.
                storage = storage[: len(saved)]
            storage.copy_(saved)
        for tensor, layout in self._layouts.values():
            with torch.no_grad():
                tensor.set_(*layout)
        for tensor, gradient, version in self._autograd.values():
            if tensor.is_leaf and tensor.grad is not gradient:
                tensor.grad = gradient
            if version is not None and private.version_of(tensor) != version:
                # Otherwise a later backward pass would think that the tensor has changed.
                private.set_version(tensor, version)
        for buffers, saved in self._buffers:
            buffers.update(saved)
