"""Reads the call that a library refused from the user's source, to line it up and try fixes."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, Operand
from ndviz.tracing.code import ARITHMETIC, COMPARISONS
from ndviz.tracing.fixes import bracketed
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.layout import MemoryLayout, Shape
from ndviz.tracing.operations import new
from ndviz.tracing.sites import Site, sites_of
from ndviz.tracing.step import Step

_OPERATORS = {symbol: (name, ufunc) for name, ufunc, symbol in (*ARITHMETIC, *COMPARISONS)}
_PATHS = {"cat": "concatenate", "concat": "concatenate", "mm": "matmul", "bmm": "matmul"}
_CELLWISE = {
    *(name for name, f in vars(np).items() if isinstance(f, np.ufunc) and not f.signature),
    *("sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge", "clamp", "lerp", "masked_fill"),
    *("addcmul", "addcdiv", "mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"),
}
"""Calls that broadcast all their arrays: NumPy's names, which JAX shares, and PyTorch's."""


def refused_call(
    error: Exception,
    is_caller: Callable[[FrameType], bool],
    grouping: Grouping,
    stand_in: Callable[[Step], Any],
    describe: Callable[[Any, str], Step | None],
) -> Call | None:
    """`describe` gives the step of an array and its text, and `stand_in` an array for a step."""
    places = [place for place in sites_of(error) if is_caller(place[0])]
    if not places:
        return None
    frame, site = places[-1]
    variables = {**frame.f_globals, **frame.f_locals}

    def value_of(node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return (list if isinstance(node, ast.List) else tuple)(map(value_of, node.elts))
        if isinstance(node, ast.Slice):
            return slice(*(end and value_of(end) for end in (node.lower, node.upper, node.step)))
        text, value = bracketed(ast.unparse(node)), None
        if (step := grouping.step_at(node)) is None:  # What is a step is not run a second time.
            step = describe(value := eval(text, variables), text)
        return value if step is None else Operand(step, stand_in(step), step.number >= 0, text=text)

    try:
        return _call(site, value_of)
    except Exception:  # The library's own message is then all there is to say.
        return None
    finally:
        variables.clear()  # `value_of` refers to itself, and would pin the arrays.


def unrecorded(shape: Shape, dtype: np.dtype[Any], layout: MemoryLayout | None = None) -> Step:
    """Describes an array that is no step of the trace."""
    own = layout or MemoryLayout.opaque(-1, shape)
    return Step("", shape, dtype, False, "", "", -1, new(shape), own)


def _call(site: Site, value_of: Callable[[ast.expr], Any]) -> Call | None:
    match site.node:
        case ast.BinOp(left=a, right=b) | ast.Compare(left=a, comparators=[b]):
            name, ufunc = _OPERATORS[site.symbol]
            function, args = getattr(operator, f"__{name}__"), (value_of(a), value_of(b))
            return Call("ufunc.__call__", site.symbol, function, args, {}, getattr(np, ufunc))
        case ast.AugAssign(target=a, value=b):
            name, ufunc = _OPERATORS[site.symbol[:-1]]
            function, args = getattr(operator, f"__i{name}__"), (value_of(a), value_of(b))
            own = getattr(np, ufunc)
            return Call("ufunc.__call__", site.symbol, function, args, {}, own, target=args[0])
        case ast.Subscript(value=a, slice=key) if site.symbol == "[]":
            return Call("getitem", "[]", operator.getitem, (value_of(a), value_of(key)))
        case ast.Subscript(value=a, slice=key) as node:
            parts = tuple(map(value_of, (a, key, vars(node)["assigned"])))
            return Call("setitem", "[]=", operator.setitem, parts, target=parts[0])
        case ast.Call(func=callee, args=given, keywords=keywords):
            return _function_call(site.name, callee, given, keywords, value_of)
    return None


def _function_call(
    name: str,
    callee: ast.expr,
    given: list[ast.expr],
    keywords: list[ast.keyword],
    value_of: Callable[[ast.expr], Any],
) -> Call:
    args = tuple(map(value_of, given))
    kwargs = {str(keyword.arg): value_of(keyword.value) for keyword in keywords}
    is_cellwise = name.removesuffix("_") in _CELLWISE
    path, ufunc = ("ufunc.__call__", np.add) if is_cellwise else (_PATHS.get(name, name), None)
    owner = value_of(callee.value) if isinstance(callee, ast.Attribute) else None
    if type(owner) is not Operand:
        function = value_of(callee) if owner is None else getattr(owner, name)
        return Call(path, ast.unparse(callee), function, args, kwargs, ufunc)

    def method(array: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(array, name)(*args, **kwargs)

    target = owner if is_cellwise and name.endswith("_") else None
    args = (owner, *args)
    return Call(path, f".{name}(", method, args, kwargs, ufunc, is_method=True, target=target)
