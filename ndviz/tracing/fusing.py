"""Makes one step of the several operations that a library runs for one call of the user's."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from ndviz.core.kinds import kind_of
from ndviz.tracing.chains import Chain, Piped
from ndviz.tracing.maps import Aligned, CellMap
from ndviz.tracing.step import SOURCES_ONLY, Effect, Formula, Kind, Step

_IN_ORDER = ("reshape", "copy", "cast")
"""Operations that leave the cells in their flat order."""


def parts_of(step: Step, steps: Sequence[Step], hidden: Container[int]) -> list[Step]:
    """The hidden steps that lead to `step`, in order of running, and then itself."""
    found, waiting = {step.number}, [step]
    while waiting:
        for number in waiting.pop().effect.operands:
            if number in hidden and number not in found:
                found.add(number)
                waiting.append(steps[number])
    return [steps[number] for number in sorted(found)]


def fused(parts: Sequence[Step], steps: Sequence[Step]) -> Effect:
    """The effect of the last of `parts`, in terms of the steps outside them."""
    last = parts[-1]
    if len(parts) == 1:
        return last.effect
    inner = {part.number for part in parts}
    outer = tuple(dict.fromkeys(n for p in parts for n in p.effect.operands if n not in inner))
    if unknown := [part.effect for part in parts if part.effect.kind == "unknown"]:
        hides = any(effect.hides_operands for effect in unknown)
        return replace(unknown[0], axes=last.effect.axes, operands=outer, hides_operands=hides)
    if not outer:
        return Effect("new", last.effect.axes)
    heavy = [part for part in parts if not _is_light(part)]
    if len(heavy) < 2:
        telling = [part for part in parts if part.effect.operation not in _IN_ORDER]
        casts = [part for part in parts if part.effect.operation == "cast"]
        return _piped((heavy or telling or casts or parts)[-1], parts, steps)
    if quotient := _number_over_array(heavy, parts, steps):
        return quotient
    operands = tuple(steps[number] for number in outer)
    kind, along = _character(heavy, operands[0], last, steps)
    operations = {part.effect.operation for part in heavy if part.effect.operands}
    is_move = kind == "move"
    return Effect(
        kind,
        last.effect.axes,
        outer,
        Chain(tuple(parts), operands),
        None if is_move else SOURCES_ONLY,
        along,
        operation=(operations.pop() if len(operations) == 1 else "move") if is_move else "",
    )


def _number_over_array(
    heavy: Sequence[Step], parts: Sequence[Step], steps: Sequence[Step]
) -> Effect | None:
    """PyTorch runs `2 / a` as `a.reciprocal() * 2`. This is the division that the user wrote."""
    operations = [part.effect.operation for part in heavy]
    product = heavy[-1].effect
    is_quotient = parts[-1].name == "truediv" and operations == ["reciprocal", "multiply"]
    if not is_quotient or len(product.operands) > 1 or product.formula is None:
        return None
    array, _, number = product.formula.term.partition(" * ")
    effect = _piped(heavy[0], parts[:-1], steps)
    return replace(effect, formula=Formula(f"{number} / {array}"), operation="divide")


def _changes_values(step: Step, steps: Sequence[Step]) -> bool:
    """Whether the step is a cast that does more than round, as that of floats to integers does."""
    source = steps[step.effect.operands[0]]
    return kind_of(source.dtype) != kind_of(step.dtype) and not np.can_cast(
        source.dtype, step.dtype, "same_kind"
    )


def _is_light(step: Step) -> bool:
    effect = step.effect
    return len(effect.operands) == 1 and (effect.kind == "move" or effect.operation == "cast")


def _character(
    heavy: Sequence[Step], source: Step, last: Step, steps: Sequence[Step]
) -> tuple[Kind, tuple[int, ...]]:
    """What several operations amount to, where that is plain: a mean is a sum and a division."""
    kinds = {part.effect.kind for part in heavy} - {"new"}
    if kinds <= {"move", "refresh"}:
        return "move", ()
    if kinds == {"each"}:
        return "each", ()
    folds = [
        part.effect
        for part in heavy
        if part.effect.kind == "reduce" and steps[part.effect.operands[0]].size > 1
    ]
    lanes = {(steps[fold.operands[0]].shape, fold.along) for fold in folds}
    if kinds <= {"each", "reduce"} and [shape for shape, _ in lanes] == [source.shape]:
        return "lane" if last.shape == source.shape else "reduce", folds[0].along
    windows = [part.effect for part in heavy if part.effect.kind == "window"]
    return ("window", ()) if windows and kinds <= {"each", "window"} else ("composite", ())


def _piped(core: Step, parts: Sequence[Step], steps: Sequence[Step]) -> Effect:
    """One operation, with only moves of single arrays around it."""
    inner, last = {part.number for part in parts}, parts[-1]

    def path_to(number: int) -> tuple[Step, list[Step]]:
        path: list[Step] = []
        while number in inner and number != core.number:
            path.insert(0, steps[number])
            number = steps[number].effect.operands[0]
        return steps[number], path

    sources, before = zip(*map(path_to, core.effect.operands), strict=True)
    after = path_to(last.number)[1]
    around = [part for path in (*before, after) for part in path]
    cells = core.effect.cells
    assert cells is not None
    if isinstance(cells, Aligned) and all(p.effect.operation in _IN_ORDER for p in around):
        cells = replace(cells, actual=tuple(source.shape for source in sources), result=last.shape)
    else:
        cells = Piped(tuple(map(_maps, before)), cells, _maps(after), last.shape)
    numbers = tuple(source.number for source in sources)
    axes, first = last.effect.axes, sources[0]
    # A linear layer folds its leading axes into one, and a batch of 1 does not survive that.
    if core.effect.kind == "contract" and last.ndim > 2 and first.shape[:-1] == last.shape[:-1]:
        axes = ((axes[0] or first.effect.axes[0]) if last.shape[0] == 1 else axes[0], *axes[1:])
    effect = replace(core.effect, axes=axes, operands=numbers, cells=cells)
    if effect.formula and any(_changes_values(part, steps) for part in around):
        effect = replace(effect, formula=replace(effect.formula, is_exact=False))
    if effect.kind == "refresh":
        return replace(effect, kind="move", operation="write")
    if effect.kind == "move" and len(sources) == 1:
        return _as_one_move(effect, parts, sources[0])
    if all(part.effect.operation in ("copy", "cast") for part in before[0]):
        return effect
    # The core's axes are not the operand's, so nothing is said of them.
    is_told_by_axes = effect.kind in ("reduce", "scan", "lane", "sort")
    return replace(effect, along=(), kind="composite" if is_told_by_axes else effect.kind)


def _maps(path: Sequence[Step]) -> tuple[CellMap, ...]:
    return tuple(part.effect.cells for part in path if part.effect.cells)


def _as_one_move(effect: Effect, parts: Sequence[Step], source: Step) -> Effect:
    """Several slices are one indexing, and a reshape of a copy is a reshape."""
    moves = [part.effect for part in parts if part.effect.operation not in ("copy", "cast")]
    if len(moves) == 1:
        return replace(moves[0], axes=effect.axes, operands=effect.operands, cells=effect.cells)
    operations = {move.operation for move in moves} - {"reshape"}
    if not operations:
        return replace(effect, operation="reshape" if moves else "copy", kept=())
    if "getitem" not in operations or not all(m.kept or not m.axes for m in moves):
        is_plain = len(operations) == 1 and operations.isdisjoint({"permute", "getitem"})
        return replace(
            effect, operation=operations.pop() if is_plain else "move", along=(), kept=()
        )
    kept: Sequence[int | None] = range(source.ndim)
    along: list[int | None] = []
    backwards: list[int | None] = []
    for move in moves:
        along += [kept[axis] for axis in move.along]
        backwards += [kept[axis] for axis in move.backwards]
        kept = [None if axis is None else kept[axis] for axis in move.kept]
    picked, flipped = (tuple(a for a in axes if a is not None) for axes in (along, backwards))
    return replace(effect, operation="getitem", kept=tuple(kept), along=picked, backwards=flipped)
