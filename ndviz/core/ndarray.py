"""NDArray: what it adds to a NumPy array."""

from __future__ import annotations

import copy as copying
import warnings
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray as HostArray

from ndviz.core.axes import Axis
from ndviz.core.buffers import Order, copied_to, moved_to, on_host
from ndviz.core.context import HOST, Context, chosen_context, num_gpus
from ndviz.core.methods import Methods
from ndviz.core.reshape import literal_shape, resolve_shape
from ndviz.core.storage import Reservation
from ndviz.core.text import nested_form, plain_form


class NDArray(Methods):
    """An array that behaves like NumPy's, and also has axis names, a context and reshape codes.

    The usual way to make one is `array`, `asarray`, `zeros`, `ones`, `full`, `empty` or `arange`.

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
    <NDArray 2 @cpu(0)>
    """

    __slots__ = ()

    def reshape(
        self,
        *shape: Any,
        order: Literal["C", "F", "A"] = "C",
        reverse: bool = False,
        copy: bool | None = None,
    ) -> Self:
        """Give the same values another shape. They are copied only if the memory layout needs it.

        Parameters
        ----------
        *shape : int or tuple of int
            Sizes, or MXNet's codes, which use up the axes from left to right. 0 keeps an axis, -1
            is inferred, -2 keeps all the rest, -3 merges two axes, and -4, a, b splits one.
        order : {"C", "F", "A"}, default "C"
            The order in which the values are read and placed, as in NumPy.
        reverse : bool, default False
            If true, the codes use up the axes from right to left.
        copy : bool, optional
            True always copies. False raises an error if a copy would be needed.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((2, 3, 4)).reshape(-3, 0).shape
        (6, 4)
        """
        if not shape:
            raise TypeError("reshape needs a shape. For an array with no axes, pass ().")
        if len(shape) == 1:
            shape = shape[0]
        sizes = resolve_shape(self.shape, shape, reverse)
        result = self._through(np.reshape, sizes, order=order)
        if copy is None:
            return result
        # Neither NumPy 2.0 nor CuPy takes `copy`, so it is enforced here.
        is_view = self.size == 0 or np.may_share_memory(result, self)
        if copy and is_view:
            return result.copy("K")
        if not copy and not is_view:
            raise ValueError(f"cannot reshape to {sizes} with copy=False: its layout needs a copy")
        return result

    def reshape_like(self, other: Any) -> Self:
        """Give the same values the shape of another array.

        Parameters
        ----------
        other : array_like
            The array whose shape is taken.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.arange(6).reshape_like(nv.zeros((2, 3))).shape
        (2, 3)
        """
        return self._through(np.reshape, literal_shape(self.shape, np.shape(other)))

    def expand_dims(self, axis: Axis | tuple[Axis, ...]) -> Self:
        """Insert an axis of size 1, without copying.

        Parameters
        ----------
        axis : int or tuple of int
            The position of each new axis in the result.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros(3).expand_dims(0).shape
        (1, 3)
        """
        return self._through(np.expand_dims, axis)

    def copy(self, order: Order = "C", *, ctx: Context | None = None) -> Self:
        """Make a writable copy that has the same dtype and names.

        Parameters
        ----------
        order : {"C", "F", "A", "K"}, default "C"
            The memory layout of the copy, as in NumPy.
        ctx : Context, optional
            The device for the copy. By default it is this array's.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.ones(2, "int8").copy(ctx=nv.cpu(1))
        [1 1]
        <NDArray 2 @cpu(1)>
        """
        if ctx is None:
            ctx = self.context
        ctx = chosen_context(ctx)
        return self._of(copied_to(ctx, self._buffer, order), self.names, ctx)

    def as_in_context(self, ctx: Context) -> Self:
        """Return this array if it is on `ctx` already, or else a copy there.

        Parameters
        ----------
        ctx : Context
            The device.

        Examples
        --------
        >>> import ndviz as nv
        >>> a = nv.zeros(2)
        >>> a.as_in_context(nv.cpu(0)) is a
        True
        """
        ctx = chosen_context(ctx)
        if ctx == self.context:
            return self
        return self.copy("K", ctx=ctx)

    def asnumpy(self) -> HostArray[Any]:
        """Copy the values into a NumPy array. To share the memory instead, use `np.asarray`.

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.arange(3).asnumpy()
        array([0, 1, 2])
        """
        host: HostArray[Any] = copied_to(HOST, self._buffer)
        return host

    def set(self, value: Any) -> Self:
        """Fill this array in place, and return it.

        Parameters
        ----------
        value : scalar or array_like
            One value, or an array that broadcasts to this one's shape.

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.empty((2, 2), int).set([1, 2]).tolist()
        [[1, 2], [1, 2]]
        """
        if not self.writable:
            raise ValueError("cannot set a read-only array. Its copy() is writable.")
        self[...] = value
        return self

    def to_string(self, threshold: float = 1000) -> str:
        """Return the values as text, with one line for each row.

        Parameters
        ----------
        threshold : int, default 1000
            An array with more values than this shows only its edges, with `...` between them.

        Examples
        --------
        >>> import ndviz as nv
        >>> print(nv.ones((2, 3)).to_string())
        [
         [1.0,1.0,1.0]
         [1.0,1.0,1.0]
        ]
        <NDArray (2,3) cpu(0)>
        """
        return nested_form(self, threshold)

    def __repr__(self) -> str:
        return plain_form(self)

    def _repr_html_(self) -> str:
        from ndviz.api.show import show

        html: str = show(self)._repr_html_()
        return html

    # A type checker that saw `__getattr__` would accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            message = f"'NDArray' object has no attribute {name!r}"
            if not name.startswith("_") and hasattr(np.ndarray, name):
                is_function = callable(getattr(np.ndarray, name)) and hasattr(np, name)
                if is_function:
                    message += f": use np.{name}(a)"
                else:
                    message += f": use np.asarray(a).{name}"
            raise AttributeError(message, name=name, obj=self)

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.dtype.hasobject:
            return self.copy("K")
        return self._of(copying.deepcopy(self._buffer, memo), self.names, self.context)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {
            "values": on_host(self._buffer) if self._allocated else None,
            "shape": self.shape,
            "dtype": self.dtype,
            "names": self.names,
            "context": (self.context.device_type, self.context.device_id),
            "writable": self.writable,
        }
        return unpickle, (state,)


def unpickle(state: dict[str, Any]) -> NDArray:
    """Rebuild a pickled array. Stored pickles name this function: never move or rename it."""
    ctx = Context(*state["context"])
    values = state["values"]
    if ctx.device_type == "gpu" and ctx.device_id >= num_gpus():
        warnings.warn(f"there is no {ctx} here, so the array is loaded on {HOST}", stacklevel=2)
        ctx = HOST
    if values is None:
        reservation = Reservation(state["shape"], state["dtype"], ctx)
        return NDArray._of(reservation.stand_in, state["names"], ctx, reservation)
    # NumPy's own pickles may change the byte order, or come back on read-only bytes.
    needs_copy = state["writable"] and not values.flags.writeable
    values = values.astype(state["dtype"], copy=needs_copy)
    if not state["writable"]:
        values.flags.writeable = False
    return NDArray._of(moved_to(ctx, values), state["names"], ctx)
