"""The members that NDArray shares with NumPy's array."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, Self

import numpy as np
from numpy.typing import DTypeLike

from ndviz.core.axes import Axis, axis_number
from ndviz.core.buffers import Order
from ndviz.core.calls import NumpyCall
from ndviz.core.context import working_on
from ndviz.core.dispatch import unwrapped
from ndviz.core.name_rules import result_names
from ndviz.core.protocols import Protocols


def _method(function: Callable[..., Any]) -> Callable[Concatenate[Any, ...], Any]:
    """Make a method that calls a NumPy function with the array as its first argument."""

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__name__ = function.__name__
    method.__qualname__ = f"NDArray.{function.__name__}"
    method.__doc__ = (
        f"Apply `numpy.{function.__name__}` to this array. It takes the same arguments, "
        "and an axis may also be given by name."
    )
    method.__signature__ = _signature_of(function)  # type: ignore[attr-defined]
    return method


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:
        return None


class Methods(Protocols):
    """NumPy's methods. Each takes the arguments that it takes in NumPy."""

    __slots__ = ()

    @property
    def real(self) -> Self:
        """The real parts, as a view."""
        return self._same_axes(self._buffer.real)

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Self:
        """The imaginary parts: a view if the array is complex, and zeros otherwise."""
        with working_on(self.context):
            return self._same_axes(self._buffer.imag)

    @imag.setter
    def imag(self, value: Any) -> None:
        self.imag[...] = value

    @property
    def T(self) -> Self:
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"mT swaps the last two axes, but the shape is {self.shape}")
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Self:
        """Reorder the axes, without copying.

        Parameters
        ----------
        *axes : int or str
            The axes in their new order, by number or by name. By default they are reversed.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((2, 3), names=("y", "x")).transpose("x", "y").shape
        (3, 2)
        """
        is_one_sequence = len(axes) == 1 and (axes[0] is None or np.ndim(axes[0]) > 0)
        if is_one_sequence:
            return self._through(np.transpose, axes[0])
        return self._through(np.transpose, axes or None)

    def swapaxes(self, axis1: Axis, axis2: Axis) -> Self:
        """Swap two axes, without copying.

        Parameters
        ----------
        axis1, axis2 : int or str
            The two axes, by number or by name.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((2, 3, 4)).swapaxes(0, 2).shape
        (4, 3, 2)
        """
        return self._through(np.swapaxes, axis1, axis2)

    def squeeze(self, axis: Axis | tuple[Axis, ...] | None = None) -> Self:
        """Remove axes of size 1, without copying.

        Parameters
        ----------
        axis : int or str, or a tuple of them, optional
            The axes to remove. By default all axes of size 1 are removed.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((1, 3, 1)).squeeze(0).shape
        (3, 1)
        """
        return self._through(np.squeeze, axis)

    def ravel(self, order: Order = "C") -> Self:
        """Lay the values out along one axis. They are copied only if they are not contiguous.

        Parameters
        ----------
        order : {"C", "F", "A", "K"}, default "C"
            The order in which the values are read, as in NumPy.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.array([[1, 2], [3, 4]]).ravel("F").tolist()
        [1, 3, 2, 4]
        """
        return self._through(np.ravel, order)

    def flatten(self, order: Order = "C") -> Self:
        """Copy the values into an array with one axis.

        Parameters
        ----------
        order : {"C", "F", "A", "K"}, default "C"
            The order in which the values are read, as in NumPy.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((2, 3)).flatten().shape
        (6,)
        """
        names = result_names(NumpyCall("ravel", np.ravel, (self,), {}), (self.size,))
        with working_on(self.context):
            flat: Self = self._derived(self._buffer.flatten(order), names)
        return flat

    def astype(
        self,
        dtype: DTypeLike,
        order: Order = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """Cast the values to another type.

        Parameters
        ----------
        dtype : dtype
            The new type.
        order : {"C", "F", "A", "K"}, default "K"
            The memory layout of the result, as in NumPy.
        casting : str, default "unsafe"
            Which casts are allowed, as in NumPy.
        subok : bool, default True
            If false, the result in main memory is a plain NumPy array.
        copy : bool, default True
            If false, this array itself is returned when no cast is needed.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.array([1.7]).astype("int8").tolist()
        [1]
        """
        # CuPy has no `casting` keyword, so the default is not passed on.
        rule = {}
        if casting != "unsafe":
            rule["casting"] = casting
        buffer = self._buffer
        with working_on(self.context):
            cast = buffer.astype(dtype, order, copy=copy, **rule)
        if cast is buffer:
            return self
        if not subok and self.context.device_type == "cpu":
            return cast  # type: ignore[no-any-return]
        return self._same_axes(cast)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        """Limit the values to a range.

        Parameters
        ----------
        min, max : array_like, optional
            The limits. Either one may be left out.
        out : NDArray, optional
            An array to write the result into.
        **kwargs
            Passed on to `numpy.clip`.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.array([-1, 2]).clip(0).tolist()
        [0, 2]
        """
        return self._through(np.clip, min, max, out=out, **kwargs)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        """Apply `numpy.ndarray.view`. The names stay if the result is an NDArray of this shape."""
        with working_on(self.context):
            view = self._buffer.view(*args, **kwargs)
        wanted = (*args, kwargs.get("type"))
        if any(isinstance(one, type) and issubclass(one, np.ndarray) for one in wanted):
            return view
        return self._same_axes(view)

    def sort(self, axis: Axis = -1, *args: Any, **kwargs: Any) -> None:
        """Sort in place, as `numpy.ndarray.sort` does. The axis may be given by name."""
        with working_on(self.context):
            self._buffer.sort(axis_number(axis, self.names, self.ndim), *args, **kwargs)

    def partition(self, kth: Any, axis: Axis = -1, *args: Any, **kwargs: Any) -> None:
        """Partition in place, as `numpy.ndarray.partition` does. The axis may be given by name."""
        number = axis_number(axis, self.names, self.ndim)
        with working_on(self.context):
            self._buffer.partition(unwrapped(kth), number, *args, **kwargs)

    def compress(self, condition: Any, axis: Axis | None = None, out: Any = None) -> Any:
        """Apply `numpy.compress` to this array. The axis may be given by name."""
        if axis is not None:
            axis = axis_number(axis, self.names, self.ndim)
        return np.compress(condition, self, axis, out)  # type: ignore[call-overload]

    def conjugate(self) -> Self:
        """Return the complex conjugates. An array of real numbers is returned as it is."""
        buffer = self._buffer
        with working_on(self.context):
            result = buffer.conj()
        if result is buffer:
            return self
        return self._same_axes(result)

    conj = conjugate

    all = _method(np.all)
    argpartition = _method(np.argpartition)
    argsort = _method(np.argsort)
    choose = _method(np.choose)
    cumprod = _method(np.cumprod)
    nonzero = _method(np.nonzero)
    put = _method(np.put)
    searchsorted = _method(np.searchsorted)
    trace = _method(np.trace)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    cumsum = _method(np.cumsum)
    diagonal = _method(np.diagonal)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    prod = _method(np.prod)
    repeat = _method(np.repeat)
    round = _method(np.round)
    std = _method(np.std)
    sum = _method(np.sum)
    take = _method(np.take)
    var = _method(np.var)

    def _same_axes(self, buffer: Any) -> Self:
        """Wrap an elementwise result. Another dtype may change the shape, and then names go."""
        names = None
        if buffer.shape == self.shape:
            names = self.names
        result: Self = self._derived(buffer, names)
        return result

    def _through(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Self:
        """Call a NumPy function that always gives an array."""
        result: Self = function(self, *args, **kwargs)
        return result
