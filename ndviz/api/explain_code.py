"""Explains code that is given as text, for `%explain` and `%%explain`."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np

from ndviz.api.explain import Explanation, explain, explain_live, front_end
from ndviz.diagnosis import purity
from ndviz.diagnosis.evaluation import Evaluator, is_data
from ndviz.sources.adapters import is_instance
from ndviz.tracing.cell import Cell, outlives_cell

_NOT_FOLLOWED = (
    "The cell has run, but its steps are not drawn. To follow JAX, ndviz would have to run the "
    "cell again, and it calls something that may have an effect. Use nv.explain on a function."
)
_numbers = count(1)


def explain_line(text: str, namespace: dict[str, Any]) -> Explanation:
    """Explain an expression, which changes nothing, or a statement, which really runs."""
    text = text.strip()
    statements = ast.parse(text, "<explain>").body
    if len(statements) > 1 or (statements and not isinstance(statements[0], ast.Expr)):
        return explain_cell(text, namespace)
    return explain_expression(text, namespace)


def explain_expression(text: str, namespace: Mapping[str, Any]) -> Explanation:
    """Explain a Python expression. The arrays that it names, looks up or makes are the inputs.

    >>> explain_expression("x.sum(axis=k)", {"x": np.ones((2, 3)), "k": 1}).result
    array([3., 3.])
    """
    text = text.strip()
    if not text:
        raise ValueError("There is no expression to explain. For example, write %explain x.T + y")
    inputs = _inputs_of(ast.parse(text, "<explain>", "eval"), namespace)
    cell = Cell(text, f"<explain {text!r}>", dict(namespace), inputs, is_live=False)
    return explain(cell, *inputs.values())


def explain_cell(source: str, namespace: dict[str, Any]) -> Explanation:
    """Run some statements in a namespace, once, and explain them.

    >>> variables = {"x": np.arange(3)}
    >>> explain_cell("y = x * 2", variables).steps[0].label, variables["y"]
    ('y', array([0, 2, 4]))
    """
    filename = f"<explain {next(_numbers)}>"
    tree = ast.parse(source, filename)
    inputs = _inputs_of(tree, namespace)
    library = _library_of(tree, inputs, namespace)
    if library == "jax":
        return _explain_jax_cell(source, filename, namespace, inputs)
    # A copy could not be written to in place, so the other arrays are left to the cell as they are.
    inputs = {code: x for code, x in inputs.items() if _is_followed_in_place(x, library)}
    return explain_live(Cell(source, filename, namespace, inputs, is_live=True), library)


def _explain_jax_cell(
    source: str, filename: str, namespace: dict[str, Any], inputs: dict[str, Any]
) -> Explanation:
    """Run a cell for real. JAX traces without values, so that takes a second run, on the side."""
    earlier = dict(namespace)
    Cell(source, filename, namespace, {}, is_live=True)()
    if not all(_is_pure_jax(node, earlier) for node in ast.walk(ast.parse(source))):
        return explain_live(Cell("", filename, {}, {}, is_live=True), "numpy", (_NOT_FOLLOWED,))
    return explain(Cell(source, filename, earlier, inputs, is_live=False), *inputs.values())


def _is_pure_jax(node: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """Return whether a part of a cell can be run again on a copy of its variables, unnoticed."""
    match node:
        case ast.Call(func=ast.Attribute(attr=name) as callee):
            root = namespace.get(ast.unparse(callee).partition(".")[0])
            if _package_of(root) == "jax":
                return "debug" not in ast.unparse(callee)
            is_update = ".at[" in ast.unparse(callee)
            return is_update or (name in purity.PURE and "random" not in ast.unparse(callee))
        case ast.Name(id=name) if name in namespace:  # The user's own objects may do anything.
            return _package_of(namespace[name]) in ("jax", "numpy") or is_data(namespace[name])
        case ast.Call(func=ast.Name(id="len" | "range" | "abs")):
            return True
        case ast.Subscript(ctx=context) | ast.Attribute(ctx=context):
            return isinstance(context, ast.Load)
        case ast.AugAssign(target=ast.Name(id=name)):  # On a list, += writes in place.
            return name not in namespace or is_instance(namespace[name], "jax.Array")
    return not isinstance(node, ast.Call | ast.With | ast.ClassDef)


def _package_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    return ""


def _library_of(tree: ast.AST, inputs: Mapping[str, Any], namespace: Mapping[str, Any]) -> str:
    """Return the library whose operations are to be followed."""
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    used = [namespace[name] for name in names if name in namespace]
    libraries = {*map(purity.library_of, inputs.values()), *map(_package_of, used)}
    if any(is_instance(value, "torch.nn.Module") for value in used):
        libraries.add("torch")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            libraries |= {alias.name.partition(".")[0] for alias in node.names}
    return next((name for name in ("torch", "jax") if name in libraries), "numpy")


def _is_followed_in_place(array: Any, library: str) -> bool:
    if library == "torch":
        return is_instance(array, "torch.Tensor") and bool(front_end(library).takes(array))
    is_plain = type(array) is np.ndarray or is_instance(array, "ndviz.core.ndarray.NDArray")
    return is_plain and isinstance(array, np.ndarray) and not array.dtype.hasobject


def _inputs_of(tree: ast.AST, namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arrays that the code reads before it sets them, by their code, in order."""
    evaluator = Evaluator(namespace)
    inputs: dict[str, Any] = {}
    stored = set()
    for node in _in_running_order(tree):
        if not isinstance(node, ast.Name | ast.Subscript | ast.Attribute):
            continue
        code = ast.unparse(node)
        if not isinstance(node.ctx, ast.Load):
            stored.add(code)
            if not isinstance(node, ast.Name):  # A write by this path would go unseen.
                inputs.pop(code, None)
        elif code not in stored and _is_lookup(node, evaluator, stored):
            with suppress(Exception):
                if _is_input(evaluator.value(node)):
                    inputs[code] = evaluator.value(node)
    return inputs


def _in_running_order(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of some code. What an assignment reads comes before what it sets."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            children = [ast.Name(name, ast.Load()), *reversed(children)]
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            children.reverse()
        case ast.For(target=target, iter=looped) | ast.comprehension(target=target, iter=looped):
            children = [looped, target, *children[2:]]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            children.sort(key=lambda child: not isinstance(child, ast.comprehension))
    if outlives_cell(node) and not isinstance(node, ast.GeneratorExp):
        children = []
    for child in children:
        yield from _in_running_order(child)
    yield node


def _is_lookup(node: ast.expr, evaluator: Evaluator, stored: set[str]) -> bool:
    """Return whether a node only names something that is stored, and computes nothing."""
    if isinstance(node, ast.Name):
        return node.id not in stored
    if not isinstance(node, ast.Subscript | ast.Attribute):
        return False
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant | ast.UnaryOp):
        return False
    if not _is_lookup(node.value, evaluator, stored):
        return False
    with suppress(Exception):
        return not _is_input(evaluator.value(node.value))
    return False


def _is_input(value: Any) -> bool:
    # Numbers stay plain, because they are so often sizes and axes.
    has_values = any(hasattr(type(value), name) for name in ("__array__", "__dlpack__"))
    return has_values and not isinstance(value, np.generic)
