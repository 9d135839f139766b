"""Writes an expression in PyTorch's words, where PyTorch has a call that gives NumPy's values."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from ndviz.core.kinds import kind_of
from ndviz.diagnosis.rules.indexing import as_flip
from ndviz.tracing.code import key_text
from ndviz.widgets.shape.shortening import Steps

_METHODS = {
    "reshape": "reshape", "swapaxes": "swapaxes", "squeeze": "squeeze", "transpose": "permute",
    "expand_dims": "unsqueeze",
}  # fmt: skip
"""PyTorch's names for the methods that take the same positional arguments as NumPy's."""
_WITHOUT_ARGUMENTS = {"ravel": "ravel", "flatten": "flatten", "copy": "clone"}
_REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}
_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


class NoTorchCode(Exception):
    """PyTorch has no such call, or one that means something else."""


def torch_code(tree: ast.expr, steps: Steps, tensor: str) -> str:
    return ast.unparse(ast.parse(_Writer(steps, tensor).code(tree)))


@dataclass(frozen=True, slots=True)
class _Writer:
    steps: Steps
    tensor: str

    def code(self, node: ast.expr) -> str:
        """Return a node as PyTorch code, in brackets wherever it may need them."""
        match node:
            case ast.Name():
                return self.tensor
            case ast.Constant():
                return ast.unparse(node)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return f"({''.join(self.code(item) + ', ' for item in items)})"
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(owner, name)
            case ast.Subscript(value=owner, slice=key):
                if owner in self.steps:
                    return self.code(owner) + self._index(key)
                return self.code(owner) + _plain_index(key)  # The owner is a shape.
            case ast.Call(func=ast.Attribute(value=ast.Name(id="np"), attr=name), args=args):
                return self._method(args[0], name, args[1:], node.keywords)
            case ast.Call(func=ast.Attribute(value=owner, attr=name)):
                return self._method(owner, name, node.args, node.keywords)
            case ast.UnaryOp(op=op, operand=only):
                return f"({ast.unparse(ast.UnaryOp(op, self._name(only)))})"
            case ast.BinOp(left=left, op=op, right=right):
                if (
                    isinstance(op, ast.MatMult)
                    and self.steps[left].dtype != self.steps[right].dtype
                ):
                    raise NoTorchCode
                return f"({ast.unparse(ast.BinOp(self._name(left), op, self._name(right)))})"
            case ast.Compare(left=left, ops=ops, comparators=[right]):
                return f"({ast.unparse(ast.Compare(self._name(left), ops, [self._name(right)]))})"
        raise NoTorchCode

    def _name(self, node: ast.expr) -> ast.Name:
        """Wrap a node's finished code as a name, so that it can be part of a larger tree."""
        return ast.Name(self.code(node))

    def _attribute(self, owner: ast.expr, name: str) -> str:
        if name == "newaxis":
            return "None"
        if name == "T":
            return self._reversed(owner)
        if name == "size":
            return f"{self.code(owner)}.numel()"
        return f"{self.code(owner)}.{name}"

    def _reversed(self, owner: ast.expr) -> str:
        """PyTorch's `.T` is only for matrices."""
        ndim = self.steps[owner].ndim
        if ndim > 2:
            return f"{self.code(owner)}.permute{tuple(range(ndim))[::-1]}"
        if ndim == 2:
            return f"{self.code(owner)}.T"
        return self.code(owner)

    def _index(self, key: ast.expr) -> str:
        if key in self.steps:  # The index is a mask.
            return f"[{self.code(key)}]"
        return as_flip(_basic_index(key)) or _plain_index(key)

    def _method(
        self, owner: ast.expr, name: str, args: list[ast.expr], keywords: list[ast.keyword]
    ) -> str:
        if owner not in self.steps:
            raise NoTorchCode
        words = [self.code(arg) for arg in args]
        if name in _REDUCTIONS:
            return self._reduction(owner, name, words, keywords)
        is_several = name == "expand_dims" and any(isinstance(arg, ast.Tuple) for arg in args)
        if keywords or is_several:
            raise NoTorchCode
        if name == "transpose" and not args:
            return self._reversed(owner)
        method = _METHODS.get(name)
        if method is None and not args:
            method = _WITHOUT_ARGUMENTS.get(name)
        if method is None:
            raise NoTorchCode
        return f"{self.code(owner)}.{method}({', '.join(words)})"

    def _reduction(
        self, owner: ast.expr, name: str, words: list[str], keywords: list[ast.keyword]
    ) -> str:
        options = {str(keyword.arg): self.code(keyword.value) for keyword in keywords}
        axis = words[0] if words else options.get("axis")
        # Without an axis PyTorch keeps none, and it takes no axes at all to mean every axis.
        if len(words) > 1 or axis in ("None", "()") or (options and axis is None):
            raise NoTorchCode
        words = words + [f"{_KEYWORDS[key]}={value}" for key, value in options.items()]
        source = self.code(owner)
        if name == "mean" and kind_of(self.steps[owner].dtype) in ("int", "bool"):
            source += ".double()"  # PyTorch takes the mean only of floats.
        return f"{source}.{_REDUCTIONS[name]}({', '.join(words)})"


def _plain_index(key: ast.expr) -> str:
    return f"[{key_text(_basic_index(key))}]"


def _basic_index(key: ast.expr | None) -> Any:
    """Return an index of plain numbers and slices. With lists, PyTorch orders axes differently."""
    match key:
        case None | ast.Attribute(attr="newaxis"):
            return None
        case ast.Tuple(elts=items) if not any(isinstance(item, ast.Tuple) for item in items):
            return tuple(map(_basic_index, items))
        case ast.Slice(lower=start, upper=stop, step=step):
            return slice(*map(_basic_index, (start, stop, step)))
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.literal_eval(key)
    raise NoTorchCode
