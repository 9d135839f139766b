"""Arrays of any other library, through the array API, DLPack or NumPy's own protocols."""

import operator
import threading
from typing import Any

import numpy as np

from ndviz.core.buffers import exported_to_host
from ndviz.sources.absent import AbsentSource
from ndviz.sources.device import DeviceSource
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Array, HostArray, Source
from ndviz.sources.windows import Window, shape_of

# What offers its memory or does arithmetic is an array, not a handle to one.
_IN_MEMORY = ("__array_interface__", "__dlpack__", "__array_ufunc__", "__array_function__")
# A library that we do not know may not be safe in threads, even on two arrays. netCDF4 is not.
_ONE_AT_A_TIME = threading.RLock()


def adapt(x: Any) -> Source:
    source: Source
    if hasattr(x, "__array_namespace__") and hasattr(x, "shape"):
        source = _array_api_source(x)
        source.device = str(getattr(x, "device", source.device))
    elif stored := _sliced_handle(x):
        source = stored
    elif hasattr(x, "__array__") or hasattr(x, "__array_interface__"):
        source = NumpySource(np.asanyarray(x))
    elif hasattr(x, "__dlpack__"):
        source = NumpySource(_to_host(x))
    else:
        raise TypeError(f"a {type(x).__name__} has a shape, but its slices do not give its values")
    source.library = type(x).__module__.partition(".")[0].strip("_")
    return source


def _sliced_handle(x: Any) -> Source | None:
    """Return a source for an object that reads its values when sliced, or None for other objects.

    A netCDF variable is such a handle. Its `__array__` would load all of it.
    """
    if any(hasattr(x, name) for name in _IN_MEMORY) or not getattr(x, "shape", None):
        return None
    if hasattr(x, "columns"):  # An empty part of a table says nothing of the type of the rest.
        return None

    def take(window: Window) -> HostArray:
        with _ONE_AT_A_TIME:
            part = x[window]
        values: HostArray = np.asanyarray(part.todense() if hasattr(part, "todense") else part)
        return values

    try:  # Its own dtype may be that of the file, before scaling.
        shape = tuple(map(operator.index, x.shape))
        nothing = take((slice(0, 0),) * len(shape))
    except Exception:  # Each library has its own way to refuse.
        return None
    if nothing.shape != (0,) * len(shape):
        return None

    def checked(window: Window) -> HostArray:
        values = take(window)
        if values.shape != shape_of(window) or not np.can_cast(values.dtype, nothing.dtype):
            raise ValueError(
                f"the slices of this {type(x).__name__} disagree on its shape or its type, so "
                "its values cannot be trusted. Pass np.asarray(x)"
            )
        return values.astype(nothing.dtype, copy=False)

    source = SlicedSource(checked, shape, nothing.dtype)
    source.lazy = True
    source.device = "not loaded"
    return source


def _array_api_source(x: Array) -> Source:
    if None in x.shape:
        source: Source = AbsentSource(x.shape, np.dtype(object), "its shape is not known yet")
    else:
        # The kernels ask which types the device has, as the standard allows since 2023.
        xp = x.__array_namespace__()
        computes = hasattr(xp, "__array_namespace_info__") and xp is not np
        dtype = _to_host(x[(slice(0, 0),) * len(x.shape)]).dtype
        source = DeviceSource(x, dtype, xp if computes else None, _to_host)
    source.own_dtype = str(x.dtype).rpartition(".")[2]
    return source


def _to_host(x: Array) -> HostArray:
    if not hasattr(x, "__dlpack__"):
        return np.asarray(x.todense() if hasattr(x, "todense") else x)
    is_on_host = x.__dlpack_device__()[0] == 1
    # A producer older than the 2023 standard fails if it is asked for a device at all.
    if is_on_host:
        return np.from_dlpack(x)
    return exported_to_host(x)
