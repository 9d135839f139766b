"""In words: where the NaN was born, from what, what it spoilt, and how far it got."""

import ast
from collections import Counter
from typing import Any

import numpy as np

from ndviz.core.formatting import brief, count_text, counted, index_text, printable
from ndviz.core.kinds import kind_of
from ndviz.display.explain.chips import listed
from ndviz.display.watch import conclusion
from ndviz.display.watch.places import place_text, step_text, value_text
from ndviz.watching.operators import POLES
from ndviz.watching.positions import broadcasts
from ndviz.watching.record import Record
from ndviz.watching.step import INPUT, UNWATCHED, Step, code_at, figures_of, largest_of
from ndviz.watching.taint import Birth

_SYMBOLS = {"add": "+", "add_any": "+", "sub": "−", "subtract": "−", "mul": "×", "multiply": "×"}
_SYMBOLS |= {"div": "/", "divide": "/", "pow": "**", "power": "**"}
_STEEP_AT = dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "norm", "reciprocal"), "is 0")
_STEEP_AT |= {"pow": "is 0", "std": "does not vary", "acos": "is ±1", "asin": "is ±1"}
_OUTCOMES = {
    "gradient": ("gradient", "gradients"),
    "weight": ("changed weight or variable", "changed weights or variables"),
    "state": ("tensor of the optimiser's state", "tensors of the optimiser's state"),
}
_MODULES = {"torch", "F", "np", "jnp", "lax", "nn", "jax", "linalg"}


def headline(record: Record) -> str:
    if not (birth := record.culprit):
        return conclusion.headline(record)
    step = birth.step
    kind = "NaN" if step.nan else "Infinity"
    if step.name == INPUT:
        return printable(f"{kind} came in with {step.scope or 'an input'}")
    if step.name == UNWATCHED:
        return f"{kind} from a call that could not be watched"
    return f"{kind} born in {step_text(step)}"


def sentences(record: Record) -> list[str]:
    birth = record.culprit
    said = _accusation(record, birth) if birth else conclusion.sentences(record)
    masks = record.ledger.masks
    has_infinite_operand = birth and any(
        np.isinf(x).any() for x in birth.operands if x.dtype.kind in "fcV"
    )
    if masks and not has_infinite_operand:
        verb = "was" if masks == 1 else "were"
        value = "infinity" if record.ledger.has_positive_masks else "-inf"
        said.append(f"{counted(masks, 'mask')} of {value} {verb} harmless.")
    return [one for one in said if one]


def _accusation(record: Record, birth: Birth) -> list[str]:
    """Why it was born, what it did, and what to try."""
    step, where = birth.step, birth.step.where
    said = cause(birth)
    if step.name == UNWATCHED:
        seen = f"It was first seen at {place_text(where.place)}. " if where.place else ""
        said.append(
            f"{seen}It may come from data that was loaded, another thread, or another library "
            "that writes to the same memory."
        )
    if birth.became_nan:
        said.append(f"It became NaN in {step_text(birth.became_nan)}.")
    said += _harm(record, birth)
    if step.name == INPUT and where.scope.endswith(".grad"):
        said.append("An earlier backward pass left it there: call zero_grad() first.")
    if birth.is_overflow and step.dtype == np.float16 and step.name != UNWATCHED:
        said.append("Try computing this part in float32 or bfloat16.")
    if where.users and where.users != where.place:
        said.append(f"Your call: {printable(code_at(where.users))}, at {place_text(where.users)}.")
    return said


def _harm(record: Record, birth: Birth) -> list[str]:
    said, subject = [], "It"
    if record.is_hidden and birth.used_by:
        said.append(
            f"It was used by {step_text(birth.used_by)}, which gave finite but wrong values."
        )
        subject = "The error"
    if record.reach:
        said.append(f"{subject} reaches {_reach(record)}.")
    elif reader := record.reader:
        at = f", at {place_text(reader.where.place)}" if reader.where.place else ""
        if reader.name == "backward":
            said.append(f"{subject} reaches a loss that was backpropagated{at}.")
        else:
            said.append(f"{subject} reaches a value that was read by {printable(reader.name)}{at}.")
    else:
        said.append(
            f"{subject} reaches a value that is not returned. Your code probably printed or stored "
            "that value, or used it in an if."
        )
    if record.other_fault:
        said.append(f"The outcome also has the {value_text(record.other_fault)}.")
    return said


def _reach(record: Record) -> str:
    totals = Counter(kind for kind, _ in record.outcome)
    reach = record.reach
    parts = [f"the {kind}" for kind in ("result", "error") if reach[kind]]
    for kind, (singular, plural) in _OUTCOMES.items():
        if reach[kind]:
            noun = singular if totals[kind] == 1 else plural
            parts.append(f"{count_text(reach[kind])} of {count_text(totals[kind])} {noun}")
    return listed(parts)


@np.errstate(all="ignore")
def cause(birth: Birth) -> list[str]:
    step, output = birth.step, birth.output
    if output is None:
        return ["Its values were let go: a larger keep= holds them."]
    bad = np.isnan(output) if step.nan else np.isinf(output)
    if birth.is_cellwise and not step.nan:  # Not a mask's, which were there before.
        for operand in birth.operands:
            bad = bad & ~np.isinf(operand) if (bad & ~np.isinf(operand)).any() else bad
    first = tuple(map(int, np.unravel_index(np.argmax(bad), bad.shape)))
    at = f" at {index_text(first)}" if first else ""
    if step.name in (INPUT, UNWATCHED):
        return [f"It is in {damage(bad)}, first{at}." if first else ""]
    if any(not x.ndim and x.dtype.kind == "f" and np.isnan(x) for x in birth.operands):
        return ["This line writes NaN as a number."]
    said = [_formula(birth, first, at) if birth.is_cellwise else _of_lanes(birth, at)]
    if inside := birth.inside:
        if inside.step.operator == "to" and inside.step.shape == step.shape:  # From a wider type.
            said.append(f"The value would be {brief(inside.operands[0][first])}.")
        elif not _masked_rows(birth):
            said.append(f"Inside it, {inside.step.operator} goes wrong first: {cause(inside)[0]}")
    return [*said, f"The damage is {damage(bad)}." if np.count_nonzero(bad) > 1 else ""]


def _formula(birth: Birth, first: tuple[int, ...], at: str) -> str:
    step, operator = birth.step, birth.step.operator
    numbers = [x for x in birth.operands if x.dtype.kind != "b"]
    cells = [
        np.broadcast_to(x, step.shape)[first] for x in numbers if broadcasts(x.shape, step.shape)
    ]
    texts = [brief(cell) for cell in cells]
    text = f"{operator}({', '.join(texts)})"
    if operator in _SYMBOLS and len(texts) == 2:
        text = f" {_SYMBOLS[operator]} ".join(texts)
    elif operator in ("to", "convert_element_type", "astype", "copy") and texts:
        text = texts[-1]
    is_pole = operator in POLES and any(abs(cell) in (0, POLES[operator]) for cell in cells)
    if not step.nan and not is_pole and np.isfinite(np.array(cells, complex)).all():
        return f"{text}{at} {_overflow(step)}."
    subject = _subject(step)
    if step.backward and subject and step.name in _STEEP_AT and (is_pole or 0 in cells):
        return f"{text}{at}, where {subject} {_STEEP_AT[step.name]}."
    return f"{text}{at}."


def _overflow(step: Step) -> str:
    return f"overflows {step.dtype}, whose largest is {brief(largest_of(step.dtype))}"


def _subject(step: Step) -> str:
    """The user's text for what the forward operation was given."""
    match step.site and step.site.node:
        case ast.Call(func=ast.Attribute(value=owner)) if (
            ast.unparse(owner).split(".")[-1] not in _MODULES
        ):
            node = owner
        case ast.Call(args=[node, *_]) | ast.BinOp(left=node):
            pass
        case _:
            return ""
    text = ast.unparse(node)
    return printable(text, 60) if "self" not in text.split(".")[:1] or "." in text else ""


def _of_lanes(birth: Birth, at: str) -> str:
    """For a step that mixes cells, such as a product, a softmax or a fused attention."""
    step = birth.step
    if rows := _masked_rows(birth):
        verb = "is" if rows == 1 else "are"
        return f"{counted(rows, 'row')} of its input {verb} fully masked, giving NaN{at}."
    figures = [figures_of(x) for x in birth.operands if kind_of(x.dtype) == "float" and x.size > 1]
    if any(one.inf for one in figures):
        return f"Its input already has an infinity, which spreads to its result{at}."
    if any(not x.size for x in birth.operands):
        return "Its input is empty."
    sizes = [brief(max(abs(one.min), abs(one.max))) for one in figures[:3]]
    reach = ""
    if sizes:
        subject = "values in its inputs are" if sizes[1:] else "value in its input is"
        reach = f"The largest absolute {subject} {listed(sizes)}"
    if step.nan and step.operator == "gather":
        return f"An index is out of range, and JAX gives NaN for that{at}."
    if step.nan:
        return f"NaN{at}, from finite values. {reach}." if reach else f"It gives NaN{at}."
    if "ctc_loss" in step.name:
        return f"No alignment fits the target{at}."
    if not birth.is_overflow:
        return f"It takes the logarithm of 0{at}."
    return f"It {_overflow(step)}{at and ','}{at}. {reach}.".removesuffix(" .")


def _masked_rows(birth: Birth) -> int:
    """A fused attention takes a mask of bools, in which True hides."""
    is_attention = any(word in birth.step.name for word in ("attention", "transformer"))
    operands = (x for x in birth.operands if x.ndim and x.size and birth.step.nan)
    masks = (x if x.dtype == bool and is_attention else x == -np.inf for x in operands)
    return max((int(hidden.all(-1).sum()) for hidden in masks), default=0)


def damage(bad: Any) -> str:
    """The shape of the bad cells, such as "24 whole rows".

    >>> damage(np.arange(12).reshape(3, 4) < 8), damage(np.arange(12).reshape(3, 4) % 4 == 1)
    ('2 whole rows', '1 whole column')
    """
    count = int(bad.sum())
    if count == bad.size:
        return f"all {counted(count, 'cell')}"
    for axis, noun in ((-1, "whole row"), (-2, "whole column")) if bad.ndim > 1 else ():
        if bad.shape[axis] > 1 and np.count_nonzero(bad.all(axis)) * bad.shape[axis] == count:
            return counted(count // bad.shape[axis], noun)
    return f"{count_text(count)} of {counted(bad.size, 'cell')}"
