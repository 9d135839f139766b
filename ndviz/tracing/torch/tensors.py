"""Which step describes which tensor, as views are taken and written to."""

from __future__ import annotations

import cmath
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ndviz.sources.libraries.torch_source import numpy_dtype, to_host
from ndviz.tracing.checks import Specials, specials_in
from ndviz.tracing.layout import Array, MemoryLayout, Shape
from ndviz.tracing.step import Step
from ndviz.tracing.torch import private
from ndviz.tracing.torch.guard import is_plain, storage_of

_SUMMED = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.cfloat, torch.cdouble)


@dataclass(slots=True, eq=False)
class Storage:
    number: int
    is_outside: bool
    """Whether it was there before the function ran."""
    pin: Any = None
    """Keeps its address from being used again, but not its bytes from being freed."""
    writes: list[Step] = field(default_factory=list)
    is_blank: bool = False
    """Whether it was made by `empty` or its kin."""
    is_shared: bool = False
    """Whether NumPy has it too, and can write to it unseen."""


@dataclass(slots=True, eq=False)
class Held:
    step: Step
    storage: Storage
    writes_seen: int
    base: Held | None = None
    """What it is a view of, if one call made both."""


class Tensors:
    def __init__(self) -> None:
        self._storages: dict[int, Storage] = {}
        self._by_id: dict[int, tuple[weakref.ref[Any], Held]] = {}
        self._by_layout: dict[tuple[MemoryLayout, Any], Held] = {}

    def storage(self, tensor: Any) -> Storage | None:
        return self._storages.get(storage_of(tensor)) if is_plain(tensor) else None

    def admit(self, tensor: Any, number: int, is_outside: bool) -> Storage:
        """Its storage, which is given these facts if it is new."""
        if not is_plain(tensor):
            return Storage(number, is_outside)
        pin = StorageWeakRef(tensor.untyped_storage())
        return self._storages.setdefault(storage_of(tensor), Storage(number, is_outside, pin))

    def find(self, tensor: Any) -> Held | None:
        """PyTorch may hand the user another object than an operator gave, with the same cells."""
        alive, held = self._by_id.get(id(tensor), (None, None))
        held = held if alive and alive() is tensor else None
        if (storage := self.storage(tensor)) is None:
            return None if is_plain(tensor) else held
        layout = layout_of(tensor, storage.number)
        is_current = held is not None and held.step.layout == layout
        return held if is_current else self._by_layout.get((layout, tensor.dtype))

    def bind(self, tensor: Any, held: Held) -> Held:
        self._by_id[id(tensor)] = weakref.ref(tensor), held
        self._by_layout[held.step.layout, tensor.dtype] = held
        return held


def shape_of(tensor: Any) -> Shape:
    return (tensor.size(0),) if tensor.is_nested else tuple(tensor.shape)


def dtype_of(tensor: Any) -> np.dtype[Any]:
    return numpy_dtype(tensor.dtype)


def layout_of(tensor: Any, storage: int) -> MemoryLayout:
    if not is_plain(tensor):
        return MemoryLayout.opaque(storage, shape_of(tensor))
    size = tensor.element_size()
    strides = tuple(stride * size for stride in tensor.stride())
    return MemoryLayout(
        storage, tensor.storage_offset() * size, shape_of(tensor), strides, size, size
    )


def values_of(tensor: Any) -> Array:
    """A copy on the host."""
    return np.array(
        to_host(tensor.detach().clone() if private.is_implicit_zeros(tensor) else tensor.detach())
    )


def specials_of(values: list[Any]) -> Specials:
    """Counted on the tensors' own device, and only where one quick pass finds some."""
    nan, inf = specials_in(values)
    for x in values:
        is_float = isinstance(x, torch.Tensor) and x.dtype in _SUMMED
        if is_float and is_plain(x) and not cmath.isfinite(x.sum().item()):
            nan, inf = nan + int(x.isnan().sum()), inf + int(x.isinf().sum())
    return Specials(nan, inf)
