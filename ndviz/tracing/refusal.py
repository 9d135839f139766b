"""Reads the call that a library refused from the user's source, to line it up and try fixes."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, Operand, method_named
from ndviz.tracing.code import ARITHMETIC, COMPARISONS, bracketed
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.layout import MemoryLayout, Shape
from ndviz.tracing.operations import new
from ndviz.tracing.operators import BROADCASTING_LOSSES, UFUNC_NAMES, is_elementwise
from ndviz.tracing.sites import Site, is_users, site_at, sites_of
from ndviz.tracing.step import Step

_OPERATORS = {symbol: (name, ufunc) for name, ufunc, symbol in (*ARITHMETIC, *COMPARISONS)}
_PATHS = {"cat": "concatenate", "concat": "concatenate", "mm": "matmul", "bmm": "matmul"}
_KEEP_THEIR_PATH = {"where", "clip", "isclose", "astype", "copy", "clone"}
"""These calls are elementwise, but a diagnosis looks for each of them by its name."""

_HARMLESS_FUNCTIONS = {"len", "int", "float", "min", "max", "abs", "tuple", "list", "range"}
_HARMLESS_METHODS = {
    *UFUNC_NAMES,
    *BROADCASTING_LOSSES,
    *("sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge", "clamp", "lerp", "masked_fill"),
    *("addcmul", "addcdiv"),
    *("size", "dim", "numel", "t", "transpose", "permute", "swapaxes", "reshape", "view", "flip"),
    *("flatten", "ravel", "squeeze", "unsqueeze", "expand_dims", "contiguous", "detach", "clone"),
    *("sum", "prod", "mean", "var", "std", "min", "max", "amin", "amax", "argmin", "argmax"),
    *("norm", "softmax", "float", "double", "long", "bool", "astype", "dtype", "finfo", "array"),
}
"""Calls that change nothing, so that they can be made again to learn what they gave."""


class _Unrepeatable(Exception):
    """An argument could change something if it were worked out again."""


def refused_call(
    error: Exception | None,
    is_caller: Callable[[FrameType], bool],
    grouping: Grouping,
    stand_in: Callable[[Step], Any],
    describe: Callable[[Any, str], Step | None],
) -> Call | None:
    """`describe` gives the step of an array and its text, and `stand_in` an array for a step."""
    if (place := failed_site(error, is_caller)) is None:
        return None
    frame, site = place

    def operand_at(step: Step | None, text: str) -> Operand | None:
        if step is None:
            return None
        return Operand(step, stand_in(step), step.number >= 0, text=text)

    reader = Reader(
        frame,
        operand_of=lambda value, text: operand_at(describe(value, text), text),
        recorded=lambda node, text: operand_at(grouping.step_at(node), text),
    )
    return reader.call_at(site)


def failed_site(
    error: Exception | None, is_caller: Callable[[FrameType], bool]
) -> tuple[FrameType, Site] | None:
    return next((place for place in reversed(sites_of(error)) if is_caller(place[0])), None)


def unrecorded(shape: Shape, dtype: np.dtype[Any], layout: MemoryLayout | None = None) -> Step:
    """Describes an array that is no step of the trace."""
    own = layout or MemoryLayout.opaque(-1, shape)
    return Step("", shape, dtype, False, "", "", -1, new(shape), own)


@dataclass(frozen=True, slots=True)
class Reader:
    """Works out the arguments of a call that is written in `frame`."""

    frame: FrameType
    operand_of: Callable[[Any, str], Operand | None]
    """Describes a value with its text, if it is an array."""
    recorded: Callable[[ast.expr, str], Operand | None] = lambda node, text: None
    """What an expression gave, if that was traced. It is then not run a second time."""
    usable: Callable[[Any], Any] = lambda value: value
    """What to compute with in place of a variable's value."""

    def call_at(self, site: Site) -> Call | None:
        try:
            call = self._call(site)
        except Exception:  # This runs the user's code. The library's message is then all we have.
            return None
        return call and replace(call, is_users=is_users(site.code.co_filename))

    def _call(self, site: Site) -> Call | None:
        match site.node:
            case ast.BinOp(left=a, right=b) | ast.Compare(left=a, comparators=[b]):
                name, ufunc = _OPERATORS[site.symbol]
                function = getattr(operator, f"__{name}__")
                args = self._values([a, b])
                return Call("ufunc.__call__", site.symbol, function, args, {}, getattr(np, ufunc))
            case ast.AugAssign(target=a, value=b):
                name, ufunc = _OPERATORS[site.symbol[:-1]]
                function = getattr(operator, f"__i{name}__")
                args = self._values([a, b])
                call = Call("ufunc.__call__", site.symbol, function, args, {}, getattr(np, ufunc))
                return replace(call, target=args[0])
            case ast.Subscript(value=a, slice=key) if site.symbol == "[]":
                return Call("getitem", "[]", operator.getitem, self._values([a, key]))
            case ast.Subscript() as node:
                return self._assignment(site, node)
            case ast.Call() as node:
                return self._function_call(node)
            case ast.Attribute() as callee:  # There is no such method.
                later = _later_nodes(site)
                calls = (own for own in later if isinstance(own, ast.Call) and own.func is callee)
                return self._function_call(next(calls))
        return None

    def _assignment(self, site: Site, node: ast.Subscript) -> Call:
        if "assigned" in vars(node):
            spelling, value = "[]=", vars(node)["assigned"]
        else:  # The last part of `x[0] += 1`, whose operator has just run.
            earlier = reversed(site.instructions[: site.index])
            operation = next(own for own in earlier if own.opname == "BINARY_OP")
            statement = site_at(site.code, operation.offset).node
            if not isinstance(statement, ast.AugAssign) or statement.target is not node:
                raise _Unrepeatable
            spelling, value = f"[]{operation.argrepr}", statement.value
        args = self._values([node.value, node.slice, value])
        return Call("setitem", spelling, operator.setitem, args, target=args[0])

    def _function_call(self, node: ast.Call) -> Call:
        name = ast.unparse(node.func).rpartition(".")[2]
        args = self._values(node.args)
        kwargs = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
        is_cellwise = _broadcasts_like_a_ufunc(name.removesuffix("_"))
        path = "ufunc.__call__" if is_cellwise else _PATHS.get(name, name)
        ufunc = np.add if is_cellwise else None
        callee = node.func
        owner = self._value(callee.value) if isinstance(callee, ast.Attribute) else None
        if type(owner) is not Operand:
            function = self._value(callee) if owner is None else getattr(owner, name)
            call = Call(path, ast.unparse(callee), function, args, kwargs, ufunc)
        else:
            call = Call(path, f".{name}(", method_named(name), (owner, *args), kwargs, ufunc, True)
        is_in_place = name.endswith("_") and call.args and type(call.args[0]) is Operand
        return replace(call, target=call.args[0]) if is_in_place else call

    def _values(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self._evaluated(node.value)
            else:
                values.append(self._value(node))
        return tuple(values)

    def _value(self, node: ast.expr) -> Any:
        """An argument, with an `Operand` in place of each array."""
        if isinstance(node, ast.List | ast.Tuple):
            items = self._values(node.elts)
            return list(items) if isinstance(node, ast.List) else items
        if isinstance(node, ast.Slice):
            return slice(*(end and self._value(end) for end in (node.lower, node.upper, node.step)))
        text = bracketed(ast.unparse(node))
        if operand := self.recorded(node, text):
            return operand
        value = self._evaluated(node)
        if type(value).__module__ == "torch.return_types":  # Such as the values and indices of max.
            operand = self.operand_of(value[0], text)
            return operand and replace(operand, value=value, traced=False)
        return self.operand_of(value, text) or value

    def _evaluated(self, node: ast.expr) -> Any:
        known = {**self.frame.f_globals, **self.frame.f_locals}
        parts = list(ast.walk(node))
        names = {part.id for part in parts if isinstance(part, ast.Name)}
        variables = {name: self.usable(known[name]) for name in names if name in known}

        def value_of(part: ast.expr) -> Any:
            return eval(ast.unparse(part), variables)

        # The innermost come first, so nothing is run before it has been checked.
        for part in reversed(parts):
            if not _is_harmless(part, value_of):
                raise _Unrepeatable
        return value_of(node)


def _broadcasts_like_a_ufunc(name: str) -> bool:
    """Return whether a function broadcasts all its arrays. JAX's functions have NumPy's names."""
    if name in _KEEP_THEIR_PATH:
        return False
    is_operator = is_elementwise(name, "numpy") or is_elementwise(name, "torch")
    return is_operator or name in BROADCASTING_LOSSES


def _is_harmless(node: ast.AST, value_of: Callable[[ast.expr], Any]) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name), args=args):
            # A builtin would use up an iterator.
            return name in _HARMLESS_FUNCTIONS and all(_is_data(value_of(arg)) for arg in args)
        case ast.Call(func=ast.Attribute(value=owner, attr=name), keywords=keywords):
            writes = any(keyword.arg in ("out", None) for keyword in keywords)
            return name in _HARMLESS_METHODS and not writes and _is_data(value_of(owner))
        case ast.Subscript(value=owner):  # A data set may load a file, or draw random numbers.
            return _is_data(value_of(owner))
    return not isinstance(node, ast.Call | ast.comprehension | ast.NamedExpr)


def _is_data(value: Any) -> bool:
    """Whether it is an array, a plain value or container, or an array library itself."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in ("numpy", "torch", "jax", "math")
    is_plain = isinstance(value, Mapping | list | tuple | range | str | int | float)
    return is_plain or hasattr(value, "__array__")


def _later_nodes(site: Site) -> Iterator[ast.AST | None]:
    for instruction in site.instructions[site.index :]:
        yield site_at(site.code, instruction.offset).node
