"""In words: where the NaN was born, from what, what it spoilt, and how far it got."""

import ast
from collections import Counter
from pathlib import PurePath
from typing import Any

import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.display.explain.chips import listed
from ndviz.display.watch.chart import largest_of
from ndviz.scene.text import brief, count_text, counted, index_text, printable
from ndviz.sources.source import HostArray
from ndviz.tracing.sites import Place
from ndviz.watching.ledger import Birth
from ndviz.watching.record import Record
from ndviz.watching.step import Step, code_at, figures_of, line_number

_SYMBOLS = {"add": "+", "add_any": "+", "sub": "−", "subtract": "−", "mul": "×", "multiply": "×"}
_SYMBOLS |= {"div": "/", "divide": "/", "pow": "**", "power": "**"}
_POLES = {"div", "divide", "reciprocal", "rsqrt", "log", "log2", "log10", "log1p", "pow", "power"}
_POLES |= {"addcdiv"}
_STEEP_AT = dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "norm", "reciprocal"), "is 0")
_STEEP_AT |= {"pow": "is 0", "std": "does not vary", "acos": "is ±1", "asin": "is ±1"}
_MODULES = {"torch", "F", "np", "jnp", "lax", "nn", "jax", "linalg"}


def place_text(place: Place) -> str:
    name = PurePath(place[0].co_filename)
    is_cell = name.stem.isdigit() or name.name.startswith("<")
    number = line_number(place)
    return f"line {number} of the cell" if is_cell else f"{name.name}:{number}"


def step_text(step: Step) -> str:
    """Such as "the backward of sqrt, in blocks.2.norm, at model.py:31"."""
    name = "the " * step.backward + step.title
    parts = (
        name,
        step.scope and f"in {'layer ' * step.scope.isdigit()}{step.scope}",
        step.where.place and f"at {place_text(step.where.place)}",
    )
    return printable(", ".join(filter(None, parts)), 400)


def headline(record: Record) -> str:
    if not (birth := record.culprit):
        is_clean = not record.ledger.faults and not record.ledger.masks
        return "No NaN or infinity" + ("" if is_clean else " went astray")
    step = birth.step
    kind = "NaN" if step.nan else "Infinity"
    if step.name == "input":
        return printable(f"{kind} came in with {step.scope or 'an input'}")
    if step.name == "result":
        return f"{kind} in the result, from a call that could not be watched"
    return f"{kind} born in {step_text(step)}"


def sentences(record: Record) -> list[str]:
    ledger, birth, said = record.ledger, record.culprit, []
    if birth:
        said += [*cause(birth), _reach(record)]
        if birth.became_nan:
            said.insert(-1, f"It became NaN in {step_text(birth.became_nan)}.")
        where = birth.step.where
        if birth.step.name == "input" and where.scope.endswith(".grad"):
            said.append("An earlier backward pass left it there: call zero_grad() first.")
        if where.users and where.users != where.place:
            said.append(
                f"Your call: {printable(code_at(where.users))}, at {place_text(where.users)}."
            )
    fed_it = birth and any(np.isinf(x).any() for x in birth.operands if x.dtype.kind != "O")
    if ledger.masks and not fed_it:
        verb = "was" if ledger.masks == 1 else "were"
        said.append(f"{counted(ledger.masks, 'mask')} of -inf {verb} harmless.")
    if ledger.faults and not birth:
        count, first = counted(len(ledger.faults), "step"), step_text(ledger.faults[0])
        said.append(f"What {count} made was thrown away, first in {first}.")
    return [one for one in said if one]


def _reach(record: Record) -> str:
    totals, reach = Counter(kind for kind, _ in record.outcome), record.reach
    parts = [f"the {kind}" for kind in ("result", "error") if reach[kind]] + [
        f"{count_text(reach[kind])} of {counted(totals[kind], noun)}"
        for kind, noun in (("gradient", "gradient"), ("weight", "changed weight"))
        if reach[kind]
    ]
    return f"It reaches {listed(parts)}."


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
    if step.name in ("input", "result"):
        return [f"It is in {damage(bad)}, first{at}." if first else ""]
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
    cells = [np.broadcast_to(x, step.shape)[first] for x in numbers if _broadcasts(x, step.shape)]
    texts = [brief(cell) for cell in cells]
    text = f"{operator}({', '.join(texts)})"
    if operator in _SYMBOLS and len(texts) == 2:
        text = f" {_SYMBOLS[operator]} ".join(texts)
    elif operator in ("to", "convert_element_type", "astype", "copy") and texts:
        text = texts[-1]
    is_pole = operator in _POLES and any(
        cell == (-1 if operator == "log1p" else 0) for cell in cells
    )
    if not step.nan and not is_pole and np.isfinite(np.array(cells, complex)).all():
        return f"{text}{at} {_overflow(step)}."
    subject = _subject(step)
    if step.backward and subject and step.name in _STEEP_AT and (is_pole or 0 in cells):
        return f"{text}{at}, where {subject} {_STEEP_AT[step.name]}."
    return f"{text}{at}."


def _broadcasts(operand: HostArray, shape: tuple[int, ...]) -> bool:
    pairs = zip(operand.shape[::-1], shape[::-1], strict=False)
    return operand.ndim <= len(shape) and all(own in (1, size) for own, size in pairs)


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
        return f"A mask's infinity is no longer masked{at}."
    if any(not x.size for x in birth.operands):
        return "Its input is empty."
    sizes = [brief(max(abs(one.min), abs(one.max))) for one in figures[:3]]
    reach = (
        f"Its {'inputs reach' if sizes[1:] else 'input reaches'} {listed(sizes)}" if sizes else ""
    )
    if step.nan:
        return (
            f"NaN{at}, from finite values. {reach}." if reach else f"NaN{at}, from finite values."
        )
    if "ctc_loss" in step.name:
        return f"No alignment fits the target{at}."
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
