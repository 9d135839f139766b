"""Where each axis goes in indexing and in each NumPy function. With no rule, no names."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import Any, TypeAlias

import numpy as np

from ndviz.core.axes import (
    Names,
    axis_numbers,
    broadcast_names,
    reshaped_names,
    squeezed_axes,
    tidy_names,
)
from ndviz.core.calls import NumpyCall
from ndviz.core.storage import names_of

Shape: TypeAlias = tuple[int, ...]
# From a call that succeeded, and the shape of a result, to the names of that result.
Rule: TypeAlias = Callable[[NumpyCall, Shape], Names]


def result_names(call: NumpyCall, shape: Shape) -> Names | None:
    """The axis names of an array of this shape that the call returned."""
    rule = _RULES.get(call.name)
    names = rule(call, shape) if rule and shape else ()
    # A rule that misses the rank has met a form it does not know, such as axis=None.
    return tidy_names(names) if len(names) == len(shape) else None


def _without(names: Names, axes: Container[int]) -> Names:
    return tuple(name for axis, name in enumerate(names) if axis not in axes)


def _right_aligned(names: Names, shape: Shape) -> Names:
    return (None,) * (len(shape) - len(names)) + names


def _axes(axes: Any, names: Names) -> tuple[int, ...]:
    return axis_numbers(axes, None, len(names)) if names else ()


def _unmoved(call: NumpyCall, shape: Shape) -> Names:
    return names_of(call.operand())


def _like(call: NumpyCall, shape: Shape) -> Names:
    return names_of(call.operand()) if np.shape(call.operand()) == shape else ()


def _stretched(call: NumpyCall, shape: Shape) -> Names:
    return _right_aligned(names_of(call.operand()), shape)


def _elementwise(call: NumpyCall, shape: Shape) -> Names:
    operands = (*call.args, *(value for key, value in call.kwargs.items() if key in _OPERANDS))
    return _right_aligned(broadcast_names(map(names_of, operands)), shape)


def _chosen(call: NumpyCall, shape: Shape) -> Names:
    # With a condition alone, np.where lists positions.
    return _elementwise(call, shape) if len(call.args) == 3 else ()


def _paired(call: NumpyCall, shape: Shape) -> Names:
    return broadcast_names(names_of(call.operand(position)) for position in (0, 1))


def _reduced(call: NumpyCall, shape: Shape) -> Names:
    names = names_of(call.operand())
    # Wrappers pass on NumPy's own "not given" marker, which is truthy.
    if call.get("keepdims") != 1:
        axis = call.get("axis", 0 if call.name == "ufunc.reduce" else None)
        names = _without(names, _axes(axis, names))
    return _right_aligned(names, shape)  # Quantiles put their own axes first.


def _permuted(call: NumpyCall, shape: Shape) -> Names:
    # Let NumPy do the move, on one value whose strides are the numbers of its axes.
    names = names_of(call.operand())
    probe = np.ndarray((1,) * len(names), np.uint8, bytearray(1), strides=range(len(names)))
    kwargs = {key: value for key, value in call.kwargs.items() if key != call.parameters[0]}
    return tuple(names[axis] for axis in call.function(probe, *call.args[1:], **kwargs).strides)


def _reshaped(call: NumpyCall, shape: Shape) -> Names:
    return reshaped_names(names_of(call.operand()), np.shape(call.operand()), shape)


def _squeezed(call: NumpyCall, shape: Shape) -> Names:
    array = call.operand()
    return _without(names_of(array), squeezed_axes(np.shape(array), call.get("axis"), None))


def _expanded(call: NumpyCall, shape: Shape) -> Names:
    names = iter(call.joined_names(call.operand()))
    new = axis_numbers(call.get("axis", 0), None, len(shape))
    return tuple(None if axis in new else next(names) for axis in range(len(shape)))


def _joined(call: NumpyCall, shape: Shape) -> Names:
    return call.joined_names(call.operand())


def _unstacked(call: NumpyCall, shape: Shape) -> Names:
    names = names_of(call.operand())
    return _without(names, _axes(call.get("axis", 0), names))


def _taken(call: NumpyCall, shape: Shape) -> Names:
    names, indices = names_of(call.operand()), call.operand(1)
    if not names or (call.get("axis") is None and len(names) > 1):
        return ()
    (axis,) = _axes(call.get("axis") or 0, names)
    picked = indexed_names(names[axis : axis + 1], (indices,))
    return (*names[:axis], *picked, *names[axis + 1 :])


def _diagonal(call: NumpyCall, shape: Shape) -> Names:
    names = names_of(call.operand())
    rest = _without(names, _axes((call.get("axis1", 0), call.get("axis2", 1)), names))
    return rest + (None,) * (len(shape) - len(rest))


def _matrix_product(call: NumpyCall, shape: Shape) -> Names:
    if "axes" in call.kwargs:
        return ()
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    columns = right[-1:] if len(right) > 1 else ()
    return broadcast_names([left[:-2], right[:-2]]) + left[-2:-1] + columns


def _dot_product(call: NumpyCall, shape: Shape) -> Names:
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    if not left or not right:
        return left + right
    return left[:-1] + _without(right, [max(len(right) - 2, 0)])


def _tensor_product(call: NumpyCall, shape: Shape) -> Names:
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    axes = call.get("axes", 2)
    if not np.iterable(axes):
        axes = (range(-axes, 0), range(axes))
    return _without(left, _axes(axes[0], left)) + _without(right, _axes(axes[1], right))


def _summed_product(call: NumpyCall, shape: Shape) -> Names:
    if not isinstance(call.args[0], str):
        return ()
    inputs, arrow, output = call.args[0].replace(" ", "").partition("->")
    claims: dict[str, list[Names]] = {}
    for term, operand in zip(inputs.split(","), call.args[1:], strict=False):
        names, (head, dots, tail) = names_of(operand), term.partition("...")
        end = len(names) - len(tail)
        for letter, name in zip(head + tail, names[: len(head)] + names[end:], strict=True):
            claims.setdefault(letter, []).append((name,))
        claims.setdefault(".", []).append(names[len(head) : end] if dots else ())
    if not arrow:
        output = "..." + "".join(sorted(k for k in claims if k != "." and inputs.count(k) == 1))
    return tuple(n for k in output.replace("...", ".") for n in broadcast_names(claims[k]))


def _outer_product(call: NumpyCall, shape: Shape) -> Names:
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    flattens = call.name != "ufunc.outer" and not len(left) == len(right) == 1
    return () if flattens else left + right


_OPERANDS = frozenset({"a", "b", "a_min", "a_max", "min", "max", "where"})

_FUNCTIONS: dict[Rule, str] = {
    _unmoved: """
        astype copy real imag round around fix angle nan_to_num isneginf isposinf isreal iscomplex
        isin sinc unwrap tril triu flip fliplr flipud roll sort argsort partition argpartition
        cumsum cumprod nancumsum nancumprod cumulative_sum cumulative_prod diff gradient pad repeat
        delete split array_split hsplit vsplit dsplit fft.fftshift fft.ifftshift
        ufunc.accumulate ufunc.reduceat""",
    _like: "empty_like zeros_like ones_like full_like",
    _stretched: "broadcast_to tile",
    _elementwise: "ufunc.__call__ clip isclose broadcast_arrays",
    _chosen: "where",
    _paired: "append take_along_axis",
    _reduced: """
        sum prod mean std var min max amin amax ptp argmin argmax any all median average
        count_nonzero percentile quantile nansum nanprod nanmean nanstd nanvar nanmin nanmax
        nanargmin nanargmax nanmedian nanpercentile nanquantile linalg.norm linalg.vector_norm
        ufunc.reduce""",
    _permuted: "transpose matrix_transpose linalg.matrix_transpose swapaxes moveaxis rollaxis",
    _reshaped: "reshape ravel",
    _squeezed: "squeeze",
    _expanded: "expand_dims stack",
    _joined: "concatenate hstack vstack",
    _unstacked: "unstack",
    _taken: "take",
    _diagonal: "diagonal trace",
    _matrix_product: "matmul linalg.matmul",
    _dot_product: "dot",
    _tensor_product: "tensordot linalg.tensordot",
    _summed_product: "einsum",
    _outer_product: "outer linalg.outer ufunc.outer",
}
_RULES = {name: rule for rule, names in _FUNCTIONS.items() for name in names.split()}


def picks_one_value(key: Any, ndim: int) -> bool:
    """Whether a valid key is an integer for every axis, for which NumPy gives a scalar."""
    parts = key if isinstance(key, tuple) else (key,)
    return len(parts) == ndim and all(map(_is_integer, parts))


def indexed_names(names: Names, key: Any) -> Names:
    """The names of `array[key]`, for a key that NumPy has accepted.

    >>> indexed_names(("n", "y", "x"), (0, None, ..., [2, 1]))
    ('x', None, 'y')
    """
    parts = list(key) if isinstance(key, tuple) else [key]
    if not any(part is Ellipsis for part in parts):
        parts.append(Ellipsis)
    spare = len(names) - sum(_axes_used(part) for part in parts if part is not Ellipsis)

    kept: list[str | None] = []
    picks: list[tuple[int, int]] = []  # For each integer or array: its place in the key and in kept
    arrays: list[tuple[Any, Names]] = []
    for position, part in enumerate(parts):
        used = spare if part is Ellipsis else _axes_used(part)
        indexed, names = names[:used], names[used:]
        if part is None:
            kept.append(None)
        elif part is Ellipsis or isinstance(part, slice):
            kept += indexed
        else:
            picks.append((position, len(kept)))
            if not _is_integer(part):
                arrays.append((part, indexed))
    if not arrays:
        return tuple(kept)

    # NumPy leaves the picked axes in place if the picks are neighbours, else puts them first.
    together = picks[-1][0] - picks[0][0] == len(picks) - 1
    place = picks[0][1] if together else 0
    return (*kept[:place], *_picked_names(arrays), *kept[place:])


def _picked_names(arrays: list[tuple[Any, Names]]) -> Names:
    """Names for the axes that index arrays make, given each with the axes it indexes."""
    claims = [
        (None,) if _is_mask(index) and np.ndim(index) != 1 else names_of(index)
        for index, _ in arrays
    ]
    (index, indexed), *others = arrays
    if not others and np.ndim(index) == 1:
        claims.append(indexed)  # A lone list or mask selects along one axis, as a slice does.
    return broadcast_names(claims)


def _axes_used(part: Any) -> int:
    if part is None:
        return 0
    return np.ndim(part) if _is_mask(part) else 1


def _is_mask(part: Any) -> bool:
    dtype = part.dtype if hasattr(part, "dtype") else np.asarray(part).dtype
    return bool(dtype == np.bool_)


def _is_integer(part: Any) -> bool:
    return hasattr(part, "__index__") and np.ndim(part) == 0 and not _is_mask(part)
