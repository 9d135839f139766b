"""Where an array lives, and which place is the default."""

from __future__ import annotations

import importlib
import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


class NoGPUError(ValueError, RuntimeError):
    """A GPU was asked for that is not there. The cause may be the argument or the machine."""


@dataclass(frozen=True, slots=True, repr=False)
class Context:
    """A device that holds arrays. Inside `with ctx:`, new arrays are made on it.

    Parameters
    ----------
    device_type : {"cpu", "gpu"}
        Main memory, or a CUDA device.
    device_id : int, default 0
        The number of the device.

    Examples
    --------
    >>> import ndviz as nv
    >>> with nv.cpu(1):
    ...     nv.zeros(2).context
    cpu(1)
    """

    device_type: Literal["cpu", "gpu"]
    device_id: int = 0

    def __post_init__(self) -> None:
        if self.device_type not in ("cpu", "gpu"):
            raise ValueError(f"a device type is 'cpu' or 'gpu', not {self.device_type!r}")
        object.__setattr__(self, "device_id", operator.index(self.device_id))
        if self.device_id < 0:
            raise ValueError(f"devices are numbered from 0, so there is no {self}")

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Context:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


# The stack is kept apart from the contexts, so threads and tasks can enter the same one.
_entered: ContextVar[tuple[Context, ...]] = ContextVar("ndviz_contexts", default=())
_gpus_in_use: set[int] = set()
HOST = Context("cpu")


def cpu(device_id: int = 0) -> Context:
    """Return a context for main memory.

    Parameters
    ----------
    device_id : int, default 0
        Every number means the same memory, but counts as a separate context, as in MXNet.

    Returns
    -------
    Context

    Examples
    --------
    >>> cpu()
    cpu(0)
    """
    return Context("cpu", device_id)


def gpu(device_id: int = 0) -> Context:
    """Return the context of a CUDA device. The device need not exist until it holds an array.

    Parameters
    ----------
    device_id : int, default 0
        The number of the device.

    Returns
    -------
    Context

    Examples
    --------
    >>> gpu(1)
    gpu(1)
    """
    return Context("gpu", device_id)


def num_gpus() -> int:
    """Count the CUDA devices that can hold arrays.

    Returns
    -------
    int
        The count is 0 if CuPy or the driver is missing.

    Examples
    --------
    >>> num_gpus() >= 0
    True
    """
    try:
        return int(importlib.import_module("cupy").cuda.runtime.getDeviceCount())
    except (ImportError, RuntimeError):
        return 0


def best_context() -> Context:
    """Choose a GPU if there is one.

    Returns
    -------
    Context
        `gpu(0)` if there is a GPU, or else `cpu(0)`.

    Examples
    --------
    >>> best_context() == (gpu(0) if num_gpus() else cpu(0))
    True
    """
    if num_gpus():
        return gpu(0)
    return HOST


def waitall() -> None:
    """Wait for the work that is queued on every GPU that has held an NDArray.

    Work on the CPU is never queued, so there is nothing to wait for there.

    Examples
    --------
    >>> waitall()
    """
    for device_id in sorted(_gpus_in_use):
        sys.modules["cupy"].cuda.Device(device_id).synchronize()


def chosen_context(ctx: Context | None) -> Context:
    """Return `ctx`, or the default context if it is None."""
    if ctx is None:
        entered = _entered.get()
        return entered[-1] if entered else HOST
    if not isinstance(ctx, Context):
        raise TypeError(f"ctx must be a context such as nv.cpu(0) or nv.gpu(0), not {ctx!r}")
    return ctx


def gpu_in_use(device_id: int) -> Context:
    """Return the context of a GPU that holds an array, and make `waitall` wait for that GPU."""
    _gpus_in_use.add(device_id)
    return gpu(device_id)


def library_for(ctx: Context) -> Any:
    """Return NumPy or CuPy, whichever serves `ctx`. Raise if the device is not there."""
    if ctx.device_type == "cpu":
        return np
    advice = "nv.best_context() picks a GPU only where there is one."
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise NoGPUError(
            f"cannot use {ctx}: no GPU is available, because CuPy cannot be imported. "
            f"Install the CuPy build for your CUDA version, such as cupy-cuda12x. {advice}"
        ) from error
    count = num_gpus()
    if ctx.device_id >= count:
        available = "CuPy finds no GPU"
        if count:
            available = f"the last GPU is {gpu(count - 1)}"
        raise NoGPUError(f"cannot use {ctx}: {available}. {advice}")
    return cupy


@contextmanager
def working_on(ctx: Context) -> Iterator[Any]:
    """Yield the library for `ctx` with that device current, since CuPy allocates on that one."""
    library = library_for(ctx)
    if library is np:
        yield np
    else:
        with library.cuda.Device(ctx.device_id):
            yield library
