"""Where each axis goes in each NumPy function. A function with no rule gives no names."""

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
from ndviz.core.calls import Call
from ndviz.core.indexing import indexed_names
from ndviz.core.storage import names_of

Shape: TypeAlias = tuple[int, ...]
# From a call that succeeded, and the shape of a result, to the names of that result.
Rule: TypeAlias = Callable[[Call, Shape], Names]


def result_names(call: Call, shape: Shape) -> Names | None:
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


def _unmoved(call: Call, shape: Shape) -> Names:
    return names_of(call.operand())


def _like(call: Call, shape: Shape) -> Names:
    return names_of(call.operand()) if np.shape(call.operand()) == shape else ()


def _stretched(call: Call, shape: Shape) -> Names:
    return _right_aligned(names_of(call.operand()), shape)


def _elementwise(call: Call, shape: Shape) -> Names:
    operands = (*call.args, *(value for key, value in call.kwargs.items() if key in _OPERANDS))
    return _right_aligned(broadcast_names(map(names_of, operands)), shape)


def _chosen(call: Call, shape: Shape) -> Names:
    # With a condition alone, np.where lists positions.
    return _elementwise(call, shape) if len(call.args) == 3 else ()


def _paired(call: Call, shape: Shape) -> Names:
    return broadcast_names(names_of(call.operand(position)) for position in (0, 1))


def _reduced(call: Call, shape: Shape) -> Names:
    names = names_of(call.operand())
    # Wrappers pass on NumPy's own "not given" marker, which is truthy.
    if call.get("keepdims") != 1:
        axis = call.get("axis", 0 if call.name == "ufunc.reduce" else None)
        names = _without(names, _axes(axis, names))
    return _right_aligned(names, shape)  # Quantiles put their own axes first.


def _permuted(call: Call, shape: Shape) -> Names:
    # Let NumPy do the move, on one value whose strides are the numbers of its axes.
    names = names_of(call.operand())
    probe = np.ndarray((1,) * len(names), np.uint8, bytearray(1), strides=range(len(names)))
    kwargs = {key: value for key, value in call.kwargs.items() if key != call.parameters[0]}
    return tuple(names[axis] for axis in call.function(probe, *call.args[1:], **kwargs).strides)


def _reshaped(call: Call, shape: Shape) -> Names:
    return reshaped_names(names_of(call.operand()), np.shape(call.operand()), shape)


def _squeezed(call: Call, shape: Shape) -> Names:
    array = call.operand()
    return _without(names_of(array), squeezed_axes(np.shape(array), call.get("axis"), None))


def _expanded(call: Call, shape: Shape) -> Names:
    names = iter(call.joined_names(call.operand()))
    new = axis_numbers(call.get("axis", 0), None, len(shape))
    return tuple(None if axis in new else next(names) for axis in range(len(shape)))


def _joined(call: Call, shape: Shape) -> Names:
    return call.joined_names(call.operand())


def _unstacked(call: Call, shape: Shape) -> Names:
    names = names_of(call.operand())
    return _without(names, _axes(call.get("axis", 0), names))


def _taken(call: Call, shape: Shape) -> Names:
    names, indices = names_of(call.operand()), call.operand(1)
    if not names or (call.get("axis") is None and len(names) > 1):
        return ()
    (axis,) = _axes(call.get("axis") or 0, names)
    picked = indexed_names(names[axis : axis + 1], (indices,))
    return (*names[:axis], *picked, *names[axis + 1 :])


def _diagonal(call: Call, shape: Shape) -> Names:
    names = names_of(call.operand())
    rest = _without(names, _axes((call.get("axis1", 0), call.get("axis2", 1)), names))
    return rest + (None,) * (len(shape) - len(rest))


def _matrix_product(call: Call, shape: Shape) -> Names:
    if "axes" in call.kwargs:
        return ()
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    columns = right[-1:] if len(right) > 1 else ()
    return broadcast_names([left[:-2], right[:-2]]) + left[-2:-1] + columns


def _dot_product(call: Call, shape: Shape) -> Names:
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    if not left or not right:
        return left + right
    return left[:-1] + _without(right, [max(len(right) - 2, 0)])


def _tensor_product(call: Call, shape: Shape) -> Names:
    left, right = names_of(call.operand(0)), names_of(call.operand(1))
    axes = call.get("axes", 2)
    if not np.iterable(axes):
        axes = (range(-axes, 0), range(axes))
    return _without(left, _axes(axes[0], left)) + _without(right, _axes(axes[1], right))


def _outer_product(call: Call, shape: Shape) -> Names:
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
    _outer_product: "outer linalg.outer ufunc.outer",
}
_RULES = {name: rule for rule, names in _FUNCTIONS.items() for name in names.split()}
