"""Reads typed text as array operations on `x`.

The text comes from the browser, so it is never given to `eval`. It is parsed, and `Evaluator` walks
the tree and performs only the operations that are listed here. Before each one, `growth` bounds
the size of its result, so that a slip such as `np.tile(x, 10**9)` cannot fill the memory.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ndviz.core.formatting import count_text, printable
from ndviz.core.reshape import resolve_shape
from ndviz.tracing.call import leaves
from ndviz.tracing.code import bracketed
from ndviz.tracing.numpy.tracer import Tracer, step_of
from ndviz.tracing.step import Step
from ndviz.widgets.shape import growth

MAX_LENGTH = 600
_MIN_LIMIT = 2**24
_MAX_DEPTH = 120
_COPIES_ALLOWED = 16

_REDUCTIONS = {"sum", "prod", "mean", "std", "var", "min", "max", "argmin", "argmax", "any", "all"}
_SHARED = {"reshape", "transpose", "swapaxes", "squeeze", "expand_dims", "ravel", "repeat"}
_SHARED |= {"diagonal", "cumsum", "copy", *_REDUCTIONS}
METHODS = {*_SHARED, "flatten"}
FUNCTIONS = {*_SHARED, "moveaxis", "flip", "roll", "rot90", "sort", *growth.GROWTH}
_ATTRIBUTES = {"T", "mT", "shape", "ndim", "size"}
_KEYWORDS = {"axis", "axes", "axis1", "axis2", "keepdims", "order", "reverse", "shift", "k"}
_KEYWORDS |= {"offset", "mode", "repeats", "reps", "shape", "source", "destination", "pad_width"}
_WORDS = {"C", "F", "A", "K", "constant", "edge", "wrap", "reflect", "symmetric"}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.MatMult: operator.matmul, ast.USub: operator.neg,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip


def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the expression is longer than {MAX_LENGTH} characters")
    try:
        return ast.parse(text.strip() or "x", mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise ValueError(f"cannot read the expression: {reason}") from None


class Evaluator:
    """Walks one tree, and rewrites in it whatever NumPy spells otherwise, such as reshape codes."""

    def __init__(self, tree: ast.expr, size: int, name: str = "x") -> None:
        """`name` is the user's variable, which stands for the array as `x` does."""
        self.tree = tree
        self._name = name
        self.steps: dict[ast.expr, Step] = {}
        """What each part of the tree gave, if that is an array."""
        self.texts: dict[int, str] = {}
        """The code of each step, by its number."""
        self._limit = max(_MIN_LIMIT, 4 * size)
        self._made = 0

    def __call__(self, x: Tracer) -> Tracer:
        self._x = x
        with np.errstate(all="ignore"):
            result = self._value(self.tree, 0)
        if type(result) is not Tracer:
            raise ValueError("the expression must give an array made from x")
        return result

    def _value(self, node: ast.expr, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("the expression is nested too deeply")
        value = self._walk(node, lambda child: self._value(child, depth + 1))
        if type(value) is Tracer:
            self._record(node, step_of(value))
        return value

    def _record(self, node: ast.expr, step: Step) -> None:
        self.steps[node] = step
        if step.number in self.texts:
            return
        self.texts[step.number] = bracketed(ast.unparse(node))
        self._check_size(growth.extent(step.shape))
        if not step.is_view:
            self._made += step.size
        if self._made > _COPIES_ALLOWED * max(self._limit // 4, 1):
            raise ValueError("the expression makes too many large arrays")

    def _walk(self, node: ast.expr, value: Callable[[ast.expr], Any]) -> Any:
        match node:
            case ast.Name(id=name) if name in ("x", self._name):
                return self._x
            case ast.Constant(value=str(word)) if word in _WORDS:
                return word
            case ast.Constant(value=constant) if not isinstance(constant, str | bytes):
                return constant
            case ast.Attribute(value=ast.Name(id="np"), attr="newaxis"):
                return None
            case ast.Attribute(value=owner, attr=name) if name in _ATTRIBUTES:
                return getattr(_array(value(owner)), name)
            case ast.Tuple(elts=items):
                return tuple(map(value, items))
            case ast.List(elts=items):
                return list(map(value, items))
            case ast.Slice(lower=start, upper=stop, step=step):
                return slice(*(None if end is None else value(end) for end in (start, stop, step)))
            case ast.Subscript(value=owner, slice=key):
                return self._index(value(owner), value(key))
            case ast.UnaryOp(op=op, operand=only) if type(op) in _OPERATORS:
                return self._operate(op, value(only))
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.Compare(left=left, ops=[op], comparators=[right])
            ) if type(op) in _OPERATORS:
                return self._operate(op, value(left), value(right))
            case ast.Call(func=ast.Attribute(value=owner, attr=name)):
                is_function = isinstance(owner, ast.Name) and owner.id == "np"
                _check_call(node, name, FUNCTIONS if is_function else METHODS)
                args = []
                if not is_function:
                    args.append(_array(value(owner)))
                args += map(value, node.args)
                kwargs = {str(word.arg): value(word.value) for word in node.keywords}
                return self._call(node, name, is_function, args, kwargs)
        raise ValueError(f"{printable(ast.unparse(node), 60)} is not an array operation on x")

    def _index(self, owner: Any, key: Any) -> Any:
        if type(owner) is not Tracer:
            return owner[_without_arrays(key)]  # This is a tuple, as in x.shape[0].
        if type(key) is not Tracer or key.dtype != bool:  # A mask never adds elements.
            self._check_size(
                growth.of_index(owner.shape, _without_arrays(key if type(key) is tuple else (key,)))
            )
        return owner[key]

    def _operate(self, op: ast.AST, *operands: Any) -> Any:
        arrays = [operand for operand in operands if type(operand) is Tracer]
        are_numbers = all(type(each) in (Tracer, bool, int, float, complex) for each in operands)
        if not are_numbers or any(each.dtype.kind in "OSUT" for each in arrays):
            raise ValueError("arithmetic here takes numbers and arrays of numbers")
        if not arrays and isinstance(op, ast.Pow):
            raise ValueError("write a power of plain numbers as the number itself")
        bound = growth.of_product if isinstance(op, ast.MatMult) else growth.of_broadcast
        self._check_size(
            bound(*(np.shape(each) if type(each) is Tracer else () for each in operands))
        )
        return _OPERATORS[type(op)](*operands)

    def _call(
        self, node: ast.Call, name: str, is_function: bool, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        if not args or not any(type(leaf) is Tracer for leaf in leaves(args[0])):
            raise ValueError(f"np.{name} needs an array made from x as its first argument")
        first = args[0] if name in ("concatenate", "stack") else _array(args[0])
        if type(first) is Tracer and first.dtype.hasobject and name in ("prod", "sum", "cumsum"):
            raise ValueError("arithmetic here takes numbers and arrays of numbers")
        _without_arrays((args[1:], kwargs))
        if name in growth.GROWTH:
            self._check_size(growth.GROWTH[name](*args, **kwargs))
        if name == "reshape" and not is_function:
            return _reshape(node, first, args[1:], kwargs)
        if name == "expand_dims" and not is_function:
            # Only NDArray has this method, so the code is rewritten to call NumPy's function.
            assert isinstance(node.func, ast.Attribute)
            node.args.insert(0, node.func.value)
            node.func.value = ast.Name("np", ast.Load())
            is_function = True
        if is_function:
            return getattr(np, name)(*args, **kwargs)
        return getattr(first, name)(*args[1:], **kwargs)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            count = count_text(size) if size < 10**18 else "more than 10**18"
            raise ValueError(
                f"this would make {count} elements, and the explorer stops at "
                f"{count_text(self._limit)}"
            )


def _reshape(node: ast.Call, array: Any, codes: Any, kwargs: dict[str, Any]) -> Any:
    """Reshape with MXNet's codes, and rewrite the call with the plain sizes that NumPy needs."""
    if len(codes) == 1:
        codes = codes[0]
    reverse = bool(kwargs.pop("reverse", False))
    sizes = resolve_shape(array.shape, codes, reverse)
    node.keywords = [word for word in node.keywords if word.arg != "reverse"]
    if reverse or any(code == 0 or code < -1 for code in leaves(codes)):
        node.args = [ast.Constant(size) for size in sizes] or [ast.Tuple([], ast.Load())]
    return array.reshape(sizes, **kwargs)


def _check_call(node: ast.Call, name: str, known: set[str]) -> None:
    if name not in known:
        raise ValueError(f"{printable(name, 40)} is not one of {', '.join(sorted(known))}")
    for word in node.keywords:
        if word.arg not in _KEYWORDS:
            raise ValueError(f"the explorer takes no keyword {printable(word.arg or '**', 40)}")


def _array(value: Any) -> Tracer:
    if type(value) is not Tracer:
        raise ValueError(f"expected an array made from x, not {printable(repr(value), 40)}")
    return value


def _without_arrays(tree: Any) -> Any:
    """Sizes and positions that came from an array could not be bounded beforehand."""
    if any(type(leaf) is Tracer for leaf in leaves(tree)):
        raise ValueError("sizes, axes and positions must be plain numbers, not arrays")
    return tree
