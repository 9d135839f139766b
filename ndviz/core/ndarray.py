"""NDArray: a subclass of NumPy's array that has axis names and a context.

It is a real subclass so that other libraries, and NumPy's own C code, treat it as an array.
Every method and operator is nevertheless run on a plain view of it (see `dispatch.py`), and the
result is wrapped again with the names that its axes should have. An array that NumPy makes
without asking, as `np.array(a, subok=True)` does, has no names: a wrong name would be worse.
"""

from __future__ import annotations

import warnings
from abc import ABCMeta
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ndviz.core.axes import Names, checked_names
from ndviz.core.buffers import Buffer, is_buffer, moved_to, refuse_masked
from ndviz.core.context import HOST, Context, num_gpus
from ndviz.core.extensions import Extensions
from ndviz.core.extra_dtypes import extra_dtypes
from ndviz.core.storage import Reservation, Storage
from ndviz.core.wrapped import WrappedArray

_view_as = np.ndarray.view


class NDArray(Extensions, np.ndarray[Any, Any], metaclass=ABCMeta):  # type: ignore[misc]
    """A NumPy array whose axes have names, which follow every operation and catch mistakes.

    It also has MXNet's contexts and reshape codes. The usual way to make one is `array`,
    `asarray`, `zeros`, `ones`, `full`, `empty` or `arange`.

    Parameters
    ----------
    buffer : numpy.ndarray or cupy.ndarray
        The array to wrap. Its memory is shared.
    names : sequence of str or None, optional
        A name for each axis.

    Examples
    --------
    >>> import ndviz as nv
    >>> nv.array([[1, 2], [3, 4]], names=("row", "column")).sum("row")
    [4 6]
    <NDArray (column 2) @cpu(0)>
    """

    __slots__ = ("_context", "_named_shape", "_names", "_owner", "_wrapped")

    _reservation = None
    _names: Names | None
    _named_shape: tuple[int, ...]
    """The shape for which the names were given. NumPy can change a shape in place."""
    _wrapped: np.ndarray[Any, Any] | None
    """The plain array that this was made from. It may own the memory."""
    _owner: NDArray | None
    """The NDArray that this is a view of."""

    def __new__(cls, buffer: Buffer, names: Iterable[str | None] | None = None) -> Self:
        extra_dtypes()  # Methods such as `astype` then take names such as "bfloat16".
        if isinstance(buffer, Storage):
            buffer = buffer._buffer
        if not is_buffer(buffer):
            raise TypeError(
                f"NDArray wraps a NumPy or CuPy array, not {type(buffer).__name__}. "
                "Make one with nv.array(data) or nv.zeros(shape)."
            )
        refuse_masked(buffer)
        array: Self = wrap(buffer, checked_names(names, buffer.ndim), HOST, cls=cls)
        return array

    def __array_finalize__(self, source: Any) -> None:
        self._context = source._context if isinstance(source, Storage) else HOST
        self._names = None
        self._wrapped = None
        self._owner = None

    @property
    def _buffer(self) -> Buffer:
        return _view_as(self, np.ndarray)

    _layout = _buffer

    def _as_numpy(self) -> Buffer:
        """Return a plain array that owns its memory if this does, for the header of a picture."""
        buffer = self._buffer
        wrapped = self._wrapped
        if wrapped is None or wrapped.dtype != buffer.dtype:
            return buffer
        # The shape or the flags of this array may have been changed in place since it was made.
        if wrapped.__array_interface__ == buffer.__array_interface__:
            return wrapped
        return buffer

    def _derived(self, buffer: Buffer, names: Names | None) -> Any:
        array = wrap(buffer, names, self._context)
        owner = self if self._owner is None else self._owner
        if buffer.base is not None and buffer.base is owner._wrapped:
            array._owner = owner
        return array

    @property
    def names(self) -> Names | None:
        """A name or None for each axis. It is None itself if no axis has a name."""
        if self._names is not None and self._named_shape == self.shape:
            return self._names
        return None

    @property
    def base(self) -> Any:
        """The array whose memory this one is a view of, or None if it owns its memory."""
        if self._owner is not None:
            return self._owner
        if self._wrapped is not None:
            return self._wrapped.base
        return super().base

    @property
    def flags(self) -> Any:
        """NumPy's flags of the memory layout."""
        if self.base is None:
            return _OwnerFlags(super().flags)
        return super().flags

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place. Unlike NumPy's method, it cannot change the size.

        Parameters
        ----------
        *shape : int or tuple of int
            The new shape.
        refcheck : bool, default True
            This has no effect, since the memory never moves.

        Examples
        --------
        >>> import ndviz as nv
        >>> a = nv.arange(4)
        >>> a.resize(2, 2)
        >>> a.shape
        (2, 2)
        """
        if shape and np.prod(shape) != self.size:
            raise ValueError(
                f"An NDArray of {self.size} elements cannot grow or shrink in place. "
                "np.resize(a, shape) and np.pad make a new array."
            )
        np.ndarray.resize(self, *shape, refcheck=refcheck)


class _OwnerFlags:
    """The flags of an NDArray that owns its memory. To NumPy, it is a view of a plain array."""

    owndata = True

    def __init__(self, flags: Any) -> None:
        vars(self)["_flags"] = flags

    def __getattr__(self, name: str) -> Any:
        return getattr(self._flags, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._flags, name, value)

    def __getitem__(self, key: str) -> Any:
        return key in ("O", "OWNDATA") or self._flags[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._flags[key] = value

    def __repr__(self) -> str:
        return repr(self._flags).replace("OWNDATA : False", "OWNDATA : True")


def wrap(
    buffer: Buffer,
    names: Names | None,
    ctx: Context,
    reservation: Reservation | None = None,
    cls: type[NDArray] = NDArray,
) -> Any:
    """Make an NDArray of the right kind from parts that have already been checked."""
    if reservation is not None or not isinstance(buffer, np.ndarray):
        return WrappedArray(buffer, names, ctx, reservation)
    if type(buffer) is not np.ndarray:
        buffer = np.asarray(buffer)  # A subclass such as np.matrix redefines operators.
    array = _view_as(buffer, cls)
    array._wrapped = buffer
    array._names = names
    array._named_shape = buffer.shape
    if ctx.device_type == "cpu":
        array._context = ctx
    return array


# The shared base classes cannot import this module, which imports them.
Storage._of = staticmethod(wrap)  # type: ignore[method-assign]
NDArray.register(WrappedArray)


def unpickle(state: dict[str, Any]) -> Any:
    """Rebuild a pickled array. Stored pickles name this function: never move or rename it."""
    ctx = Context(*state["context"])
    values = state["values"]
    if ctx.device_type == "gpu" and ctx.device_id >= num_gpus():
        warnings.warn(f"there is no {ctx} here, so the array is loaded on {HOST}", stacklevel=2)
        ctx = HOST
    if values is None:
        reservation = Reservation(state["shape"], state["dtype"], ctx)
        return wrap(reservation.stand_in, state["names"], ctx, reservation)
    # NumPy's own pickles may change the byte order, or come back on read-only bytes.
    needs_copy = state["writable"] and not values.flags.writeable
    values = values.astype(state["dtype"], copy=needs_copy)
    if not state["writable"]:
        values.flags.writeable = False
    return wrap(moved_to(ctx, values), state["names"], ctx)
