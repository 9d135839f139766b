"""NDArray: what it adds to a NumPy array."""

from __future__ import annotations

import copy as copying
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray as HostArray

from ndviz.core.axes import Axis, axis_number, checked_names
from ndviz.core.buffers import Order, copied_to, on_host
from ndviz.core.context import HOST, Context, chosen_context
from ndviz.core.methods import Methods
from ndviz.core.name_checks import add_names_to
from ndviz.core.reshape import literal_shape, resolve_shape
from ndviz.core.storage import names_of
from ndviz.core.text import nested_form, plain_form


class Extensions(Methods):
    """What both kinds of NDArray add to NumPy's array."""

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
        try:
            sizes = resolve_shape(self.shape, shape, reverse)
        except ValueError as error:
            add_names_to(error, self)
            raise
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

    def rename(self, *names: Any, **renamed: str | None) -> Self:
        """Return a view whose axes have other names.

        Parameters
        ----------
        *names : sequence of str or None, or dict, or None
            A name for each axis, or a dict from an old name or a position to a new name. None
            alone removes all the names.
        **renamed : str or None
            New names for some axes, by their old names.

        Returns
        -------
        NDArray

        Examples
        --------
        >>> import ndviz as nv
        >>> grades = nv.zeros((4, 6), names=("student", "exam"))
        >>> grades.rename(exam="test").names
        ('student', 'test')
        >>> grades.reshape(4, 2, 3).rename("student", "term", "exam").names
        ('student', 'term', 'exam')
        >>> grades.rename(None).names is None
        True
        """
        if bool(names) == bool(renamed):
            raise TypeError(
                "rename takes either all the names, as in rename('y', 'x'), "
                "or new names by their old ones, as in rename(y='row')."
            )
        wanted: Any = renamed or names
        if len(names) == 1 and not isinstance(names[0], str):
            wanted = names[0]
        if isinstance(wanted, Mapping):
            changes = {axis_number(old, self.names, self.ndim): wanted[old] for old in wanted}
            wanted = [changes.get(axis, name) for axis, name in enumerate(names_of(self))]
        new_names = checked_names(wanted, self.ndim)
        result: Self
        if self._reservation is None:
            result = self._derived(self._buffer, new_names)
        else:
            result = self._of(self._layout, new_names, self.context, self._reservation)
        return result

    def to_xarray(self) -> Any:
        """Return an xarray DataArray that has the same values and axis names.

        It shares this array's memory, unless that is on a GPU. An axis without a name is called
        "dim_0", "dim_1" and so on, as xarray itself would call it.

        Returns
        -------
        xarray.DataArray

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.zeros((2, 3), names=("y", None)).to_xarray().dims
        ('y', 'dim_1')
        """
        import xarray

        dims = [name or f"dim_{axis}" for axis, name in enumerate(names_of(self))]
        return xarray.DataArray(on_host(self._buffer), dims=dims)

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
        try:
            sizes = literal_shape(self.shape, np.shape(other))
        except ValueError as error:
            add_names_to(error, self)
            raise
        return self._through(np.reshape, sizes)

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
        return self._of(copied_to(ctx, self._buffer, order), self.names, ctx)  # type: ignore[no-any-return]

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

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from ndviz.api.show import show

        html: str = show(self)._repr_html_()
        return html

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.dtype.hasobject:
            return self.copy("K")
        result: Self = self._derived(copying.deepcopy(self._buffer, memo), self.names)
        return result

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__reduce__()

    def __reduce__(self) -> tuple[Any, ...]:
        from ndviz.core.ndarray import unpickle

        state = {
            "values": on_host(self._buffer) if self._allocated else None,
            "shape": self.shape,
            "dtype": self.dtype,
            "names": self.names,
            "context": (self.context.device_type, self.context.device_id),
            "writable": self.writable,
        }
        return unpickle, (state,)
