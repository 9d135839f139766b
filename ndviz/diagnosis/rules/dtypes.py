"""Mistakes in which the type of the elements is to blame."""

from __future__ import annotations

import ast

import numpy as np

from ndviz.diagnosis.incident import Advice, Change, Incident, atom, suffixed, text
from ndviz.diagnosis.purity import dtype_name, library_of


def floats_into_integers(incident: Incident) -> Advice | None:
    """Recognise `v /= 2` on integers."""
    node = incident.node
    refusal = r"Cannot cast ufunc '\w+' output from dtype\('float|result type (Float|Double) can't"
    if not isinstance(node, ast.AugAssign) or not incident.says(refusal):
        return None
    name = text(node.target)
    symbol = incident.site.symbol.removesuffix("=")
    cause = (
        f"{name} holds {dtype_name(incident.array(node.target))}, but the result of {symbol} is "
        f"a float. {symbol}= writes into the same array, whose dtype cannot change."
    )
    changes = []
    if not isinstance(node.target, ast.Subscript):
        code = f"{name} = {text(ast.BinOp(node.target, node.op, node.value))}"
        changes.append(Change(node, code, "makes a new array of floats"))
    if symbol == "/" and type(incident.value(node.value)) is int:
        changes.append(Change(node, f"{name} //= {text(node.value)}", "rounds down to integers"))
    return Advice(cause, changes)


def float_as_size(incident: Incident) -> Advice | None:
    """Recognise `x.reshape(n / 2, 2)` or `v[n / 2]`."""
    refusal = (
        r"float\w*' object cannot be interpreted as an int|only integers, slices|slice indices"
    )
    refusal += r"|expected a sequence of integers|tuple of ints.*float|must be.* ints?,.*float"
    if incident.node is None or not incident.says(refusal):
        return None
    divisions = [
        part
        for part in ast.walk(incident.node)
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Div)
    ]
    if len(divisions) != 1 or not _involves_array_library(incident):
        return None
    (division,) = divisions
    if any(type(incident.value(side)) is not int for side in (division.left, division.right)):
        return None
    cause = (
        f"{text(division)} is the float {incident.value(division)}, since / always gives a float. "
        "A size or an index must be an integer."
    )
    code = text(ast.BinOp(division.left, ast.FloorDiv(), division.right))
    return Advice(cause, [Change(division, code, "divides, and rounds down to an integer")])


def _involves_array_library(incident: Incident) -> bool:
    node = incident.node
    if isinstance(node, ast.Subscript):
        return incident.is_array(node.value)
    owner = incident.receiver
    return incident.is_array(owner) or text(owner) in map(incident.module_name, ("numpy", "torch"))


def floats_as_indices(incident: Incident) -> Advice | None:
    """Recognise `x[labels]`, where the labels are floats."""
    node = incident.node
    refusal = "arrays used as indices must be|tensors used as indices must be|Indexer must have int"
    if not isinstance(node, ast.Subscript) or not incident.says(refusal):
        return None
    for item in getattr(node.slice, "elts", [node.slice]):
        if incident.is_array(item) and "float" in dtype_name(incident.array(item)):
            index = incident.array(item)
            cast = ".long()" if library_of(index) == "torch" else ".astype(int)"
            cause = f"{text(item)} holds {dtype_name(index)}, but an index must hold integers."
            return Advice(cause, suffixed(item, cast, "uses its values as positions"))
    return None


def negative_power(incident: Incident) -> Advice | None:
    """Recognise `v ** -1` on integers."""
    node = incident.node
    if not isinstance(node, ast.BinOp) or not incident.says("Integers to negative integer powers"):
        return None
    cause = "A negative power is a fraction, which an array of integers cannot hold."
    if not incident.is_array(node.left):
        return Advice(cause, [Change(node.left, f"float({text(node.left)})")])
    cast = ".float()" if library_of(incident.array(node.left)) == "torch" else ".astype(float)"
    return Advice(cause, suffixed(node.left, cast))


def caret_for_power(incident: Incident) -> Advice | None:
    """Recognise `x ^ 2` on floats."""
    node = incident.node
    if not isinstance(node, ast.BinOp) or incident.site.symbol != "^":
        return None
    if not incident.says("xor") or "float" not in dtype_name(incident.array(node.left)):
        return None
    if not isinstance(node.right, ast.Constant):
        return None
    cause = "In Python, ^ is not a power. It works on the bits of integers. A power is written **."
    # A sum binds more tightly than ^, so in `a + b ^ 2` the user meant only `b` to be the base.
    base = node.left
    is_bracketed = base.col_offset != node.col_offset
    if isinstance(base, ast.BinOp | ast.UnaryOp) and not is_bracketed:
        return Advice(cause)
    return Advice(cause, [Change(node, f"{atom(base)} ** {text(node.right)}")])


def subtracted_masks(incident: Incident) -> Advice | None:
    """Recognise `-mask`, `1 - mask` in PyTorch, or `mask - other`."""
    if not incident.says("boolean (subtract|negative)|(Subtraction|Negation), the `-` operator"):
        return None
    cause = "Arrays of True and False cannot be subtracted or negated."
    match incident.node:
        case ast.UnaryOp(operand=mask) | ast.BinOp(left=ast.Constant(value=1), right=mask):
            return Advice(cause, [Change(incident.node, f"~{atom(mask)}", "swaps True and False")])
        case ast.BinOp(left=left, right=right) as node:
            if {dtype_name(incident.array(side)) for side in (left, right)} != {"bool"}:
                return Advice(cause)
            code = f"{atom(left)} & ~{atom(right)}"
            return Advice(cause, [Change(node, code, "is True where only the first one is")])
    return None


def numbers_as_text(incident: Incident) -> Advice | None:
    """Recognise arithmetic on an array of strings, as read from a file."""
    node = incident.node
    refusal = r"did not contain a loop|not supported for the input types|flexible type"
    if not incident.says(refusal + r"|resolved dtypes are not compatible"):
        return None
    if isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    else:
        parts = [incident.receiver, *incident.call.args]
    for part in filter(incident.is_array, parts):
        array = incident.array(part)
        if library_of(array) != "numpy" or array.dtype.kind not in "US":
            continue
        cause = f"{text(part)} holds text ({array.dtype}), and not numbers."
        try:
            np.asarray(array.flat[:1000]).astype(float)
        except ValueError:
            return Advice(f"{cause} At least one of the texts is no number.")
        return Advice(cause, suffixed(part, ".astype(float)", "reads each text as a number"))
    return None


def nan_into_integers(incident: Incident) -> Advice | None:
    """Recognise `v[0] = np.nan` on integers."""
    node = incident.node
    if not isinstance(node, ast.Subscript) or not incident.says("cannot convert float NaN to int"):
        return None
    name = text(node.value)
    cause = f"{name} holds {dtype_name(incident.array(node.value))}, but only a float can be NaN."
    return Advice(cause, [Change(None, f"{name} = {name}.astype(float)", "goes before the line")])


def gradient_of_integers(incident: Incident) -> Advice | None:
    """Recognise `torch.tensor([1, 2], requires_grad=True)`."""
    if not incident.says("(?i)only Tensors of floating point .*can require gradients"):
        return None
    call = incident.call
    cause = "This tensor would hold integers, but only floats can have a gradient."
    if incident.callee_name == "requires_grad_":
        return Advice(cause, suffixed(incident.receiver, ".float()"))
    if any(keyword.arg == "dtype" for keyword in call.keywords):
        return Advice(cause)
    dtype = f"dtype={incident.module_name('torch')}.float32"
    return Advice(cause, [Change(call, f"{text(call)[:-1]}, {dtype})")])
