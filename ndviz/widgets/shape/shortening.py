"""Writes each run of reshapes, or of swaps, as one call."""

import ast
from copy import copy

from ndviz.tracing.step import Step

Steps = dict[ast.expr, Step]
"""What each part of a tree gave, if that is an array."""


def shortened(node: ast.expr, steps: Steps) -> ast.expr:
    """Return a shorter tree that gives the same array. Its new parts are added to `steps`."""
    short = _shortened(node, steps)
    if node in steps:
        steps.setdefault(short, steps[node])
    return short


def _shortened(node: ast.expr, steps: Steps) -> ast.expr:
    owner = _owner(node)
    if owner is None:
        return node
    if _order(node, steps) and _order(owner, steps):
        return _as_one_transpose(node, steps)
    if _is_reshape(node):
        # Only the last of several reshapes matters.
        while _is_reshape(owner) and (inner := _owner(owner)):
            owner = inner
    return _with_owner(node, shortened(owner, steps))


def _as_one_transpose(node: ast.expr, steps: Steps) -> ast.expr:
    """Combine a run of swaps into one `transpose`, or into nothing if they cancel out."""
    order = list(range(steps[node].ndim))
    while (earlier := _order(node, steps)) and (owner := _owner(node)):
        order = [earlier[axis] for axis in order]
        node = owner
    if order == sorted(order):
        return shortened(node, steps)
    method = ast.Attribute(shortened(node, steps), "transpose")
    return ast.Call(method, [ast.Constant(axis) for axis in order], [])


def _with_owner(node: ast.expr, owner: ast.expr) -> ast.expr:
    """Return a copy of a method call, an attribute or an index that is taken of another array."""
    node = copy(node)
    access = node
    if isinstance(node, ast.Call):
        node.func = copy(node.func)
        access = node.func
    assert isinstance(access, ast.Attribute | ast.Subscript)
    access.value = owner
    return node


def _owner(node: ast.expr) -> ast.expr | None:
    """Return the `x` in `x.method()`, `x.attribute` or `x[index]`, or None for other nodes."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute | ast.Subscript):
        return node.value
    return None


def _is_reshape(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr="reshape"), keywords=[]):
            return not (isinstance(owner, ast.Name) and owner.id == "np")
    return False


def _order(node: ast.expr, steps: Steps) -> list[int] | None:
    """Return the permutation of a `.T` or a `.swapaxes`, which are what the controls write."""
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
