"""Sentences on why an operation made a NaN or an infinity, and on what to try.

The sentences use the common names of the operators, so one fault reads the same in every library.
"""

import ast
from typing import Any

import numpy as np

from ndviz.analysis.ranges import value_range
from ndviz.core.formatting import brief, count_text, counted, index_text, printable
from ndviz.core.kinds import kind_of
from ndviz.core.phrases import listed, verb
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index
from ndviz.watching.positions import broadcasts
from ndviz.watching.roles import POLES, Role, role_of
from ndviz.watching.step import INPUT, UNWATCHED, Step, largest_of
from ndviz.watching.taint import Birth

_SYMBOLS = {"add": "+", "subtract": "−", "multiply": "×", "divide": "/", "power": "**"}
_NO_DERIVATIVE_AT = {
    **dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "norm", "reciprocal", "pow"), "0"),
    **dict.fromkeys(("acos", "asin", "arccos", "arcsin"), "±1"),
    "std": "constant",
}
_VALID_INPUTS = {
    **dict.fromkeys(("log", "log2", "log10", "rsqrt"), "above 0"),
    **dict.fromkeys(("arctanh", "erfinv"), "above -1 and below 1"),
    **dict.fromkeys(("arcsin", "arccos"), "from -1 to 1"),
    "sqrt": "not negative",
    "log1p": "above -1",
    "arccosh": "at least 1",
}
_MODULE_NAMES = {"torch", "F", "np", "jnp", "lax", "nn", "jax", "linalg"}


def new_nonfinite(birth: Birth, output: HostArray) -> HostArray:
    """Return where a step made its NaNs, or if it made none, its infinities."""
    if birth.step.nan:
        return np.asarray(np.isnan(output))
    is_new = np.isinf(output)
    if birth.is_elementwise:
        # The infinities of a mask were there before.
        for operand in birth.operands:
            without_mask = is_new & ~np.isinf(operand)
            if without_mask.any():
                is_new = without_mask
    return np.asarray(is_new)


def first_true(mask: HostArray) -> Index:
    return tuple(map(int, np.unravel_index(np.argmax(mask), mask.shape)))


@np.errstate(all="ignore")
def cause_sentences(birth: Birth) -> list[str]:
    step = birth.step
    if birth.output is None:
        return ["Its values were not kept. To see them, give watch a larger keep=."]
    is_bad = new_nonfinite(birth, birth.output)
    first = first_true(is_bad)
    if step.name in (INPUT, UNWATCHED):
        if not first:
            return []
        return [f"It is in {extent_text(is_bad)}, first at {index_text(first)}."]
    if any(not x.ndim and x.dtype.kind == "f" and np.isnan(x) for x in birth.operands):
        return ["This line writes the number NaN itself."]

    sentences = [_reason(birth, first)]
    inside = birth.inside
    if inside and inside.output is not None:
        if inside.step.operator == "astype" and inside.step.shape == step.shape:
            # The operation computed in a wider type, and only its last cast overflowed.
            sentences.append(f"The true value is {brief(inside.operands[0][first])}.")
        elif not _fully_masked_rows(birth):
            reason = _reason(inside, first_true(new_nonfinite(inside, inside.output)))
            sentences.append(f"Inside it, {inside.step.operator} goes wrong first. {reason}")
    if np.count_nonzero(is_bad) > 1:
        sentences.append(f"This happens in {extent_text(is_bad)} of its result.")
    return sentences


@np.errstate(all="ignore")
def advice_sentences(birth: Birth) -> list[str]:
    """Return what to try, or nothing if no fix follows from the cause."""
    step = birth.step
    if step.name == INPUT and step.scope.endswith(".grad"):
        return ["An earlier backward pass left it there, so call zero_grad() first."]
    if birth.is_overflow and step.dtype == np.float16 and step.name != UNWATCHED:
        return ["Try computing this part in float32 or bfloat16."]
    if birth.output is None or step.name in (INPUT, UNWATCHED):
        return []
    if not birth.is_elementwise:
        if _fully_masked_rows(birth):
            return ["Leave at least one element of each row unmasked."]
        return []
    values = _operands_at(birth, first_true(new_nonfinite(birth, birth.output)))
    if _lacks_derivative(step, values):
        return [f"Make sure that the input of {step.name} is never {_NO_DERIVATIVE_AT[step.name]}."]
    if step.backward or birth.is_overflow or kind_of(step.dtype) != "float":
        return []
    if step.operator in _VALID_INPUTS:
        return [f"Make sure that the input of {step.operator} is {_VALID_INPUTS[step.operator]}."]
    if step.operator == "divide" and values and values[-1] == 0:
        return ["Check why the divisor is 0."]
    return []


def _reason(birth: Birth, first: Index) -> str:
    if birth.is_elementwise:
        return _elementwise_reason(birth, first)
    return _other_reason(birth, first)


def _operands_at(birth: Birth, index: Index) -> list[Any]:
    """Return the numbers that one element of an elementwise result was computed from."""
    shape = birth.step.shape
    arrays = [x for x in birth.operands if x.dtype.kind != "b" and broadcasts(x.shape, shape)]
    return [np.broadcast_to(x, shape)[index] for x in arrays]


def _is_at_pole(operator: str, values: list[Any]) -> bool:
    return operator in POLES and any(abs(value) in (0, POLES[operator]) for value in values)


def _lacks_derivative(step: Step, values: list[Any]) -> bool:
    if not step.backward or step.name not in _NO_DERIVATIVE_AT:
        return False
    are_finite = np.isfinite(np.array(values, complex)).all()
    if _is_at_pole(step.operator, values):
        return True
    return 0 in values and bool(step.nan or not are_finite)


def _elementwise_reason(birth: Birth, first: Index) -> str:
    step = birth.step
    assert birth.output is not None
    values = _operands_at(birth, first)
    start = "It"
    if first:
        start = f"At {index_text(first)} it"
    action = _action_text(step.operator, [brief(value) for value in values])
    are_finite = np.isfinite(np.array(values, complex)).all()
    if not step.nan and are_finite and not _is_at_pole(step.operator, values):
        return f"{start} {action}, which {_overflow_text(step)}."
    result = "NaN" if step.nan else brief(birth.output[first])
    sentence = f"{start} {action}, which is {result}."
    if _lacks_derivative(step, values):
        where = f"{_argument_code(step) or 'its input'} is {_NO_DERIVATIVE_AT[step.name]}"
        sentence += f" That is because {step.name} has no finite derivative where {where}."
    return sentence


def _action_text(operator: str, operands: list[str]) -> str:
    if operator == "rsub":
        return _action_text("subtract", operands[::-1])
    if operator in _SYMBOLS and len(operands) == 2:
        left, right = operands
        if operator == "power" and left.startswith("-"):
            left = f"({left})"
        return f"computes {left} {_SYMBOLS[operator]} {right}"
    if role_of(operator) is Role.CONVERTS and operands:
        return f"converts {operands[-1]}"
    return f"computes {operator}({', '.join(operands)})"


def _overflow_text(step: Step) -> str:
    return f"overflows {step.dtype} (its max is {brief(largest_of(step.dtype))})"


def _argument_code(step: Step) -> str:
    """Return the user's code for what the forward operation was given, or ""."""
    match step.site and step.site.node:
        case ast.Call(func=ast.Attribute(value=owner)) if not _is_module(owner):
            node = owner
        case ast.Call(args=[node, *_]) | ast.BinOp(left=node):
            pass
        case _:
            return ""
    code = ast.unparse(node)
    if code == "self":
        return ""
    return printable(code, 60)


def _is_module(node: ast.AST) -> bool:
    return ast.unparse(node).split(".")[-1] in _MODULE_NAMES


def _other_reason(birth: Birth, first: Index) -> str:
    """Explain a step that combines many elements, such as a product, a softmax or an attention."""
    step = birth.step
    at = f" at {index_text(first)}" if first else ""
    if rows := _fully_masked_rows(birth):
        is_or_are = verb(rows, "is", "are")
        return f"{counted(rows, 'row')} of its input {is_or_are} fully masked, which gives NaN{at}."
    arrays = [x for x in birth.operands if kind_of(x.dtype) == "float" and x.size > 1]
    ranges = [value_range(x) for x in arrays]
    if any(one.inf for one in ranges):
        return f"Its input already has an infinity, which spreads to its result{at}."
    if any(not x.size for x in birth.operands):
        return "Its input is empty."
    input_sizes = _input_sizes_text([max(abs(one.min), abs(one.max)) for one in ranges[:3]])
    if step.nan and step.operator == "gather":
        return f"An index is out of range, and JAX gives NaN for that{at}."
    if step.nan and input_sizes:
        return f"It gives NaN{at}, although its inputs are finite. {input_sizes}"
    if step.nan:
        return f"It gives NaN{at}."
    if "ctc_loss" in step.name:
        return f"No alignment fits the target{at}."
    if not birth.is_overflow:
        return f"It takes the logarithm of 0{at}."
    return f"Its result{at} {_overflow_text(step)}. {input_sizes}".rstrip()


def _input_sizes_text(sizes: list[float]) -> str:
    if not sizes:
        return ""
    texts = listed([brief(size) for size in sizes])
    if len(sizes) > 1:
        return f"The largest absolute values in its inputs are {texts}."
    return f"The largest absolute value in its input is {texts}."


def _fully_masked_rows(birth: Birth) -> int:
    if not birth.step.nan:
        return 0
    is_attention = any(word in birth.step.name for word in ("attention", "transformer"))
    counts = [0]
    for operand in birth.operands:
        if operand.ndim and operand.size:
            # A fused attention takes a mask of bools, in which True hides an element.
            if is_attention and operand.dtype == bool:
                is_hidden = operand
            else:
                is_hidden = operand == -np.inf
            counts.append(int(is_hidden.all(-1).sum()))
    return max(counts)


def extent_text(mask: Any) -> str:
    """Say how much of an array a mask covers.

    >>> x = np.arange(12).reshape(3, 4)
    >>> extent_text(x < 8), extent_text(x % 4 == 1), extent_text(x < 2)
    ('2 whole rows', '1 whole column', '2 of the 12 elements')
    """
    count = int(mask.sum())
    if count == mask.size == 1:
        return "the only element"
    if count == mask.size == 2:
        return "both elements"
    if count == mask.size:
        return f"all {counted(count, 'element')}"
    if mask.ndim > 1:
        for axis, noun in ((-1, "whole row"), (-2, "whole column")):
            length = mask.shape[axis]
            if length > 1 and np.count_nonzero(mask.all(axis)) * length == count:
                return counted(count // length, noun)
    return f"{count_text(count)} of the {counted(mask.size, 'element')}"
