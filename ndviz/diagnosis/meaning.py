"""What is known of an operand's axes beyond their sizes, so that a fix does not mix them up."""

from __future__ import annotations

import ast
from contextlib import suppress

from numpy.lib.array_utils import normalize_axis_tuple

from ndviz.diagnosis.case import Case, Proposal, with_suffix
from ndviz.diagnosis.spelling import expression_of
from ndviz.tracing.axes import name_of
from ndviz.tracing.call import Operand

_REDUCTIONS = {
    "sum", "prod", "mean", "var", "std", "max", "min", "amax", "amin", "argmax", "argmin", "any",
    "all", "median", "nansum", "nanmean", "nanmax", "nanmin", "nanstd", "logsumexp", "norm",
    "vector_norm",
}  # fmt: skip
_TRANSPOSES = {"permute", "transpose", "swapaxes", "moveaxis"}
_LIBRARY_NAMES = {"np", "numpy", "jnp", "torch"}


def places_of(axis: int, operand: Operand, other: Operand) -> list[int]:
    """The axes of `other` that are known to be the same input axis as this one of `operand`."""
    identity = operand.step.effect.axes[axis]
    return [place for place, own in enumerate(other.step.effect.axes) if own and own == identity]


def may_line_up(axis: int, operand: Operand, place: int, other: Operand) -> bool:
    """Whether an axis of `operand` can be the same thing as the axis `place` of `other`."""
    if operand.step.shape[axis] != other.step.shape[place]:
        return False
    return may_be_same_axis(axis, operand, place, other)


def may_be_same_axis(axis: int, operand: Operand, place: int, other: Operand) -> bool:
    """The same, judging only by where the two axes came from and by their names."""
    if known := places_of(axis, operand, other):
        return place in known
    name = name_of(operand.step.effect.axes[axis])
    other_name = name_of(other.step.effect.axes[place])
    return not (name and other_name and name != other_name)


def reduction_call(operand: Operand) -> ast.Call | None:
    """The operand's code, if that is a reduction which has no `keepdims` yet."""
    expression = expression_of(operand)
    if isinstance(expression, ast.Attribute) and expression.attr == "values":  # Of PyTorch's max.
        expression = expression.value
    match expression:
        case ast.Call(func=ast.Attribute(attr=name)) as call if name in _REDUCTIONS:
            keywords = {keyword.arg for keyword in call.keywords}
            return None if keywords & {"keepdims", "keepdim", None} else call
    return None


def reduced_axes(case: Case, operand: Operand, ndim: int) -> tuple[int, ...]:
    """The axes that `operand` lost in a reduction of an array with `ndim` axes, if it did."""
    step = operand.step
    # Such as the square root of a variance.
    while case.steps and step.effect.kind == "each":
        sources = [case.steps[number] for number in step.effect.operands]
        if not (alike := [source for source in sources if source.shape == step.shape]):
            break
        step = alike[0]
    along = step.effect.along if step.effect.kind == "reduce" else _written_axes(operand, ndim)
    return tuple(along) if operand.step.ndim + len(along) == ndim else ()


def _written_axes(operand: Operand, ndim: int) -> tuple[int, ...]:
    """The axes that are written out in a reduction's call, for code that was not traced."""
    call = reduction_call(operand)
    if call is None or not isinstance(call.func, ast.Attribute):
        return ()
    given = [keyword.value for keyword in call.keywords if keyword.arg in ("axis", "dim")]
    if "norm" not in call.func.attr:  # The first option of a norm is its order.
        is_function = ast.unparse(call.func.value) in _LIBRARY_NAMES
        given += call.args[1:] if is_function else call.args
    with suppress(IndexError, TypeError, ValueError):
        return tuple(sorted(normalize_axis_tuple(ast.literal_eval(given[0]), ndim)))
    return ()


def was_transposed(case: Case, operand: Operand) -> bool:
    """Whether the operand's axes were reordered just before, perhaps followed by a copy."""
    step = operand.step
    while case.steps and step.operation == "copy" and step.effect.operands:
        step = case.steps[step.effect.operands[0]]
    match expression_of(operand):  # For code that was not traced.
        case (
            ast.Call(
                func=ast.Attribute(attr="contiguous", value=ast.Call(func=ast.Attribute(attr=name)))
            )
            | ast.Call(func=ast.Attribute(attr=name))
        ) if name in _TRANSPOSES:
            return True
    return step.operation in _TRANSPOSES


def untransposed_text(operand: Operand) -> str:
    """The code of `a`, if the operand is written as `a` with its last two axes swapped."""
    ndim = operand.step.ndim
    endings = [".mT", ".T", ".t()"] if ndim == 2 else [".mT"]
    for first, second in ((-2, -1), (-1, -2), (ndim - 2, ndim - 1), (ndim - 1, ndim - 2)):
        endings += [f".transpose({first}, {second})"] if ndim > 2 else []
        endings.append(f".swapaxes({first}, {second})")
    found = (operand.text.removesuffix(end) for end in endings if operand.text.endswith(end))
    return next(found, "")


def transposed(case: Case, operand: Operand, meaning: str = "") -> Proposal:
    """The call with the last two axes of one operand swapped, or no longer swapped."""
    suffix = ".T" if operand.step.ndim == 2 else ".mT"
    return with_suffix(case.call, operand, suffix, meaning, untransposed_text(operand))


def new_axes_key(kept: tuple[int, ...] | list[int], ndim: int) -> str:
    """The index that puts an array's axes at the places `kept` among `ndim`.

    >>> new_axes_key([0, 2], 3)
    '[:, None, :]'
    """
    return f"[{', '.join(':' if axis in kept else 'None' for axis in range(ndim))}]"
