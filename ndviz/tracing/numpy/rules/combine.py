"""Rules for calls that compute: cell by cell, along lanes, or as sums of products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ndviz.tracing import axes as follow
from ndviz.tracing import labels
from ndviz.tracing.call import Call, NoRule, Operand, operands_in, values_in
from ndviz.tracing.code import applied, constant_term
from ndviz.tracing.labels import Plan
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.maps import Aligned, Moved, Running, label_sizes
from ndviz.tracing.operations import INFIX_FOLDS, aligned, pooled, spread, unnamed
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Kind


def _aligned(
    call: Call,
    plan: Plan,
    shape: Shape,
    kind: Kind,
    formula: Formula,
    gates: Sequence[Array | None] = (),
) -> Effect:
    """The effect of a plan. Arguments that are not arrays take part in its sizes only."""
    if any(type(argument) is not Operand and np.ndim(argument) for argument in plan.arguments):
        formula = replace(formula, is_exact=False)  # It would have the whole list in each term.
    sizes = label_sizes(plan.labels, plan.shapes)
    if kind == "each":  # `out` or a mask can stretch the result beyond every operand
        sizes = dict(zip(plan.output, shape, strict=True))
    used = [i for i, argument in enumerate(plan.arguments) if type(argument) is Operand]
    steps = [operand.step for operand in call.feeders([plan.arguments[i] for i in used])]
    own, shapes, own_gates = (
        [row[i] for i in used if row] for row in (plan.labels, plan.shapes, gates)
    )
    return aligned(kind, steps, own, plan.output, shape, formula, own_gates, shapes, sizes)  # type: ignore[arg-type]


def _words(arguments: Sequence[Any]) -> list[str]:
    """A format field for each array among `arguments`, and the text of each constant."""
    fields = iter(range(len(arguments)))
    return [f"{{{next(fields)}}}" if type(a) is Operand else _text(a) for a in arguments]


def _text(constant: Any) -> str:
    if any(operands_in(constant)):
        raise NoRule("on a list that holds arrays")
    return constant_term(constant)


def _term(call: Call, words: Sequence[str]) -> str:
    return applied(call.ufunc.__name__ if call.ufunc else call.name, words)


def _mask(call: Call, argument: Any, ndim: int) -> Array:
    return spread(np.asarray(call.choosers(argument), bool), ndim)


def _broadcast(arguments: Sequence[Any], shape: Shape) -> Plan:
    return replace(labels.broadcast(arguments), output=labels.from_right(len(shape)))


def each(call: Call, shape: Shape, output: int | None, arguments: Sequence[Any]) -> Effect:
    """Each result cell is a function of one cell from each of `arguments`."""
    formula = Formula(_term(call, _words(arguments)) + ("" if output is None else f"[{output}]"))
    if call.kwargs.get("where", True) is True:
        return _aligned(call, _broadcast(arguments, shape), shape, "each", formula)
    if call.target is None:
        raise NoRule("with where= but no out=, which leaves cells unset")
    mask = _mask(call, call.kwargs["where"], len(shape))
    formula = replace(formula, bypass=sum(type(argument) is Operand for argument in arguments))
    plan = _broadcast([*arguments, call.target], shape)
    return _aligned(call, plan, shape, "each", formula, [mask] * len(arguments) + [~mask])


def ufunc(call: Call, shape: Shape, output: int | None) -> Effect:
    assert call.ufunc is not None
    if call.ufunc.signature is None:
        return each(call, shape, output, call.args)
    if call.name not in labels.PRODUCTS:
        raise NoRule("")
    return product(call, shape, output)


def ufunc_outer(call: Call, shape: Shape, output: int | None) -> Effect:
    if "where" in call.kwargs:
        raise NoRule("with where=")
    formula = Formula(_term(call, _words(call.args)))
    return _aligned(call, labels.outer(call), shape, "each", formula)


def cellwise(call: Call, shape: Shape, output: int | None, extra: Sequence[str] = ()) -> Effect:
    """A function that acts like a ufunc on its first argument and on the parameters in `extra`."""
    given = [call.argument(name) for name in extra]
    arguments = [*call.args[:1], *(argument for argument in given if argument is not None)]
    effect = each(call, shape, output, arguments)
    has_options = len(call.args) + len(call.kwargs.keys() - {"out"}) > len(arguments)
    return replace(effect, formula=SOURCES_ONLY) if has_options else effect


def clip(call: Call, shape: Shape, output: int | None) -> Effect:
    bounds = [call.argument(f"a_{end}", call.kwargs.get(end)) for end in ("min", "max")]
    return each(call, shape, output, [*call.args[:1], *bounds])


def cast(call: Call, shape: Shape, output: int | None) -> Effect:
    effect = each(call, shape, output, [call.subject])
    return replace(effect, formula=Formula(f"{np.dtype(call.argument('dtype')).name}({{0}})"))


def where(call: Call, shape: Shape, output: int | None) -> Effect:
    if len(call.args) == 1:
        return nonzero(call, shape, output)
    chosen = _mask(call, call.args[0], len(shape))
    formula = Formula(_term(call, _words(call.args)))
    plan = _broadcast(call.args, shape)
    return _aligned(call, plan, shape, "each", formula, [None, chosen, ~chosen])


def nonzero(call: Call, shape: Shape, output: int | None) -> Effect:
    """Each position in the result is there because of the one cell that it points at."""
    (source,) = call.feeders(call.subject)
    is_set = _mask(call, source, source.step.ndim)
    picks = (-1, *(1,) * (len(shape) - 1))
    cells = Moved(
        (is_set.shape,), shape, lambda c: np.broadcast_to(c[0][is_set].reshape(picks), shape)
    )
    formula = SOURCES_ONLY
    return Effect(
        "each", unnamed(shape), (source.step.number,), cells, formula, operation="nonzero"
    )


def _fold(call: Call) -> Formula:
    has_ord = call.argument("ord") is not None and call.path == "linalg.norm"
    is_matrix_norm = has_ord and len(call.axes(call.argument("axis"))) > 1
    has_method = call.argument("method", "linear") != "linear"
    if is_matrix_norm or has_method:
        return SOURCES_ONLY
    if join := INFIX_FOLDS.get(call.name):
        initial = call.argument("initial")
        wrap = "{}" if initial is None else _text(initial) + join + "{}"
        return Formula("{0}", join, wrap)
    # One element of a running total is the total of the elements so far.
    name = call.name.replace(".accumulate", ".reduce").replace("nancum", "nan")
    extra = "".join(
        f", {option}={_text(value)}"
        for option in ("initial", "ord", "ddof", "correction", "q")
        if (value := call.argument(option)) is not None
    )
    return Formula("{0}", ", ", f"{name}({{}}{extra})")


def reduce(call: Call, shape: Shape, output: int | None) -> Effect:
    """Every cell of a lane feeds the one result cell of that lane."""
    if np.ndim(values_in(call.argument("q"))):
        raise NoRule("with several quantiles")
    if call.argument("weights") is not None or call.argument("mean") is not None or output:
        raise NoRule("with weights, a given mean or a second result")
    source = call.subject
    along = call.axes(call.argument("axis", 0 if call.ufunc else None))
    every = tuple(range(source.step.ndim))
    plan = Plan([source], [every], tuple(axis for axis in every if axis not in along))
    mask = call.argument("where", True)
    gates = [] if mask is True else [_mask(call, mask, len(every))]
    return _aligned(call, plan, shape, "reduce", _fold(call), gates)


def trace(call: Call, shape: Shape, output: int | None) -> Effect:
    """A sum over two axes that takes only the cells of one diagonal."""
    step = call.subject.step
    first, second = (-2, -1) if call.path == "linalg.trace" else (0, 1)
    pair = call.axes((call.argument("axis1", first), call.argument("axis2", second)))
    offset = int(values_in(call.argument("offset", 0)))
    eye = np.eye(step.shape[pair[0]], step.shape[pair[1]], offset, bool)
    gate = np.moveaxis(eye.reshape(eye.shape + (1,) * (step.ndim - 2)), (0, 1), pair)
    every = tuple(range(step.ndim))
    plan = Plan([call.subject], [every], tuple(axis for axis in every if axis not in pair))
    return _aligned(call, plan, shape, "contract", Formula("{0}", " + "), [gate])


def rank(call: Call, shape: Shape, output: int | None) -> Effect:
    """For argsort: every cell of a lane has a say in each position of that lane."""
    (source,) = call.feeders(call.subject)
    step = source.step
    along = call.axes(call.argument("axis", -1))
    every = tuple(range(step.ndim))
    ranked = tuple(("rank", axis) if axis in along else axis for axis in every)
    sizes = label_sizes([every, ranked], [step.shape] * 2)
    cells = Aligned((every,), (step.shape,), (step.shape,), ranked, shape, sizes, (None,))
    axes = step.effect.axes if shape == step.shape else ((),)
    return Effect("scan", axes, (step.number,), cells, SOURCES_ONLY, along)


def scan(call: Call, shape: Shape, output: int | None) -> Effect:
    (source,) = call.feeders(call.subject)
    step = source.step
    along = call.axes(call.argument("axis", 0 if call.ufunc else None))
    if call.kwargs.get("include_initial"):
        taps = np.where(
            np.tri(shape[along[0]], step.shape[along[0]], -1), range(step.shape[along[0]]), -1
        )
        every = [taps if axis == along[0] else None for axis in range(step.ndim)]
        return replace(pooled(call.name, step, every, shape), kind="scan", formula=_fold(call))
    flat = shape != step.shape
    cells = Running(shape, step.shape, 0 if flat else along[0], None)
    axes = follow.reshaped(step.effect.axes, step.shape, shape)
    return Effect("scan", axes, (step.number,), cells, _fold(call), along)


def product(call: Call, shape: Shape, output: int | None) -> Effect:
    plan = labels.PRODUCTS[call.name](call)
    words = _words(plan.arguments)
    first = plan.arguments[0]
    if call.name in ("vdot", "vecdot", "vecmat") and np.iscomplexobj(values_in(first)):
        words[0] = f"conj({words[0]})"
    return _aligned(call, plan, shape, "contract", Formula("*".join(words), " + "))


def kron(call: Call, shape: Shape, output: int | None) -> Effect:
    """An outer product whose axes alternate between the arrays, and then merge in pairs."""
    plan = labels.broadcast(call.args[:2])
    sided = [tuple((side, axis) for axis in axes) for side, axes in enumerate(plan.labels)]
    order = tuple(sorted(sided[0] + sided[1], key=itemgetter(1, 0)))
    formula = Formula("*".join(_words(plan.arguments)))
    effect = _aligned(call, Plan(plan.arguments, sided, order), shape, "contract", formula)
    return replace(effect, axes=unnamed(shape))
