"""Writes each run of reshapes, or of swaps, as one call."""

import ast
from copy import copy

from ndviz.tracing.step import Step

Steps = dict[ast.expr, Step]
"""What each part of a tree gave, if that is an array."""


def shortened(node: ast.expr, steps: Steps) -> ast.expr:
    """A tree that gives the same. Its new parts are added to `steps`."""
    short = _shortened(node, steps)
    if node in steps:
        steps.setdefault(short, steps[node])
    return short


def _shortened(node: ast.expr, steps: Steps) -> ast.expr:
    if (owner := _owner(node)) is None:
        return node
    if _is_reshape(node):
        while _is_reshape(owner) and (inner := _owner(owner)):
            owner = inner
    elif (order := _order(node, steps)) and _order(owner, steps):
        while (earlier := _order(owner, steps)) and (inner := _owner(owner)):
            order, owner = [earlier[axis] for axis in order], inner
        if order == sorted(order):
            return shortened(owner, steps)
        method = ast.Attribute(shortened(owner, steps), "transpose")
        return ast.Call(method, [ast.Constant(axis) for axis in order], [])
    node = copy(node)
    if isinstance(node, ast.Call):
        node.func = copy(node.func)
    step = node.func if isinstance(node, ast.Call) else node
    assert isinstance(step, ast.Attribute | ast.Subscript)
    step.value = shortened(owner, steps)
    return node


def _owner(node: ast.expr) -> ast.expr | None:
    """What a method, an attribute or an index is taken of."""
    step = node.func if isinstance(node, ast.Call) else node
    return step.value if isinstance(step, ast.Attribute | ast.Subscript) else None


def _is_reshape(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr="reshape"), keywords=[]):
            return not (isinstance(owner, ast.Name) and owner.id == "np")
    return False


def _order(node: ast.expr, steps: Steps) -> list[int] | None:
    """The permutation of a `.T` or a `.swapaxes`, which are what the controls write."""
    order = list(range(steps[node].ndim if node in steps else 0))
    match node:
        case ast.Attribute(attr="T"):
            return order[::-1]
        case ast.Call(
            func=ast.Attribute(attr="swapaxes"),
            args=[ast.Constant(value=int(one)), ast.Constant(value=int(other))],
        ) if order:
            order[one], order[other] = order[other], order[one]
            return order
    return None
