"""Which step describes which tensor, while views are taken and written to."""

from __future__ import annotations

import cmath
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ndviz.analysis.ranges import NonFiniteCounts, count_nonfinite
from ndviz.sources.libraries.torch_source import numpy_dtype, to_host
from ndviz.tracing.call import leaves
from ndviz.tracing.layout import Array, MemoryLayout, Shape
from ndviz.tracing.memory import ArrayState, SharedMemory
from ndviz.tracing.torch import private
from ndviz.tracing.torch.guard import is_plain

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.cfloat, torch.cdouble)


@dataclass(slots=True, eq=False)
class TensorMemory(SharedMemory):
    """One of PyTorch's storages."""

    weak_reference: Any = None
    """This keeps the storage's address from being used again, but lets its bytes be freed."""
    is_uninitialised: bool = False
    """This is true if it was made by `empty` or a similar function."""
    is_shared_with_numpy: bool = False


@dataclass(slots=True, eq=False)
class TensorState(ArrayState[TensorMemory]):
    """What is known about a tensor now."""

    base: TensorState | None = None
    """This is the tensor from an earlier call that this one is a view of."""


class TensorTable:
    """Finds the state of a tensor, and does not keep the tensor alive."""

    def __init__(self) -> None:
        self._memories: dict[int, TensorMemory] = {}
        self._by_id: dict[int, tuple[weakref.ref[Any], TensorState]] = {}
        self._by_layout: dict[tuple[MemoryLayout, Any], TensorState] = {}

    def memory_of(self, tensor: Any) -> TensorMemory | None:
        if not is_plain(tensor):
            return None
        return self._memories.get(private.storage_address(tensor))

    def add_memory(self, tensor: Any, number: int, is_outside: bool) -> TensorMemory:
        """Return a tensor's memory. It gets `number` and `is_outside` only if it is new."""
        memory = TensorMemory(number, is_outside)
        if not is_plain(tensor):
            return memory
        memory.weak_reference = StorageWeakRef(tensor.untyped_storage())
        return self._memories.setdefault(private.storage_address(tensor), memory)

    def find(self, tensor: Any) -> TensorState | None:
        state = None
        if id(tensor) in self._by_id:
            reference, last_state = self._by_id[id(tensor)]
            if reference() is tensor:
                state = last_state
        if not is_plain(tensor):
            return state
        memory = self.memory_of(tensor)
        if memory is None:
            return None
        layout = layout_of(tensor, memory.number)
        if state is not None and state.step.layout == layout:
            return state
        # PyTorch may give the user another object than the operator gave, with the same elements.
        return self._by_layout.get((layout, tensor.dtype))

    def bind(self, tensor: Any, state: TensorState) -> TensorState:
        self._by_id[id(tensor)] = (weakref.ref(tensor), state)
        self._by_layout[state.step.layout, tensor.dtype] = state
        return state

    def are_same_view(self, first: Any, second: Any) -> bool:
        """Return whether two tensors read the same memory in the same way."""
        if not isinstance(second, torch.Tensor):
            return False
        memory = self.memory_of(first)
        if memory is None or memory is not self.memory_of(second):
            return False
        have_same_type = first.dtype == second.dtype and first.is_conj() == second.is_conj()
        return have_same_type and layout_of(first, 0) == layout_of(second, 0)


def tensors_in(arguments: Any) -> list[Any]:
    return [leaf for leaf in leaves(arguments) if isinstance(leaf, torch.Tensor)]


def has_values(tensor: Any) -> bool:
    return is_plain(tensor) and not private.is_implicit_zeros(tensor)


def owns_memory(tensor: Any) -> bool:
    """Return False for a tensor whose memory belongs to a NumPy array or another buffer."""
    return bool(tensor.untyped_storage().resizable())


def shape_of(tensor: Any) -> Shape:
    if tensor.is_nested:  # Only its first axis has a size.
        return (tensor.size(0),)
    return tuple(tensor.shape)


def dtype_of(tensor: Any) -> np.dtype[Any]:
    return numpy_dtype(tensor.dtype)


def layout_of(tensor: Any, buffer: int) -> MemoryLayout:
    if not is_plain(tensor):
        return MemoryLayout.opaque(buffer, shape_of(tensor))
    itemsize = tensor.element_size()
    offset = tensor.storage_offset() * itemsize
    strides = tuple(stride * itemsize for stride in tensor.stride())
    return MemoryLayout(buffer, offset, shape_of(tensor), strides, itemsize, unit=itemsize)


def values_of(tensor: Any) -> Array:
    """Return a copy of a tensor's values on the host."""
    detached = tensor.detach()
    if private.is_implicit_zeros(tensor):
        detached = detached.clone()
    return np.array(to_host(detached))


def nonfinite_in(arguments: Any) -> NonFiniteCounts:
    """Count the NaNs and infinities in tensors and numbers. Tensors stay on their device."""
    counts = leaves(arguments)
    for x in tensors_in(arguments):
        # A sum is one quick pass, and it is finite for nearly all tensors.
        if x.dtype in _FLOATS and is_plain(x) and not cmath.isfinite(x.sum().item()):
            counts.append(NonFiniteCounts(int(x.isnan().sum()), int(x.isinf().sum())))
    return count_nonfinite(counts)
