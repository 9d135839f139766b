"""The code to copy: on the user's variable, with each run of reshapes or of swaps as one call."""

import ast
from collections.abc import Mapping
from copy import copy


def short_code(tree: ast.expr, ranks: Mapping[ast.expr, int], name: str) -> str:
    """`ranks` has the number of axes of each array in the tree."""
    short = ast.parse(ast.unparse(_shortened(tree, ranks)), mode="eval")
    for node in ast.walk(short):
        if isinstance(node, ast.Name) and node.id == "x":
            node.id = name
    return ast.unparse(short)


def _shortened(node: ast.expr, ranks: Mapping[ast.expr, int]) -> ast.expr:
    if (owner := _owner(node)) is None:
        return node
    if _is_reshape(node):
        while _is_reshape(owner) and (inner := _owner(owner)):
            owner = inner
    elif (order := _order(node, ranks)) and _order(owner, ranks):
        while (earlier := _order(owner, ranks)) and (inner := _owner(owner)):
            order, owner = [earlier[axis] for axis in order], inner
        if order == sorted(order):
            return _shortened(owner, ranks)
        method = ast.Attribute(_shortened(owner, ranks), "transpose")
        return ast.Call(method, [ast.Constant(axis) for axis in order], [])
    node = copy(node)
    if isinstance(node, ast.Call):
        node.func = copy(node.func)
    step = node.func if isinstance(node, ast.Call) else node
    assert isinstance(step, ast.Attribute | ast.Subscript)
    step.value = _shortened(owner, ranks)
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


def _order(node: ast.expr, ranks: Mapping[ast.expr, int]) -> list[int] | None:
    """The permutation of a `.T` or a `.swapaxes`, which are what the controls write."""
    order = list(range(ranks.get(node, 0)))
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
