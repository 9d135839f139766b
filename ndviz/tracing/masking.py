"""Cuts the paths that a mask removed, so that a causal model can be told from one that leaks.

A mask works in two stages. It first makes some scores hugely negative. `exp` or a softmax then
turns those into weights of exactly 0, which remove whatever they multiply. A mask of zeros starts
at the second stage. Both kinds of element are followed from the step where a mask made them.

Values alone would not do: a weight also underflows to 0 when the data makes one score much larger
than the others, and a leak would then be hidden.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.core.kinds import kind_of
from ndviz.tracing.errors import UntracedError
from ndviz.tracing.layout import Array
from ndviz.tracing.maps import Aligned, CellMap, Pruned, compacted
from ndviz.tracing.step import Step

_MASK_VALUE = -9000
"""A value below this may be a mask's. The mildest one in use is -10,000, or -9,984 in bfloat16."""
_SURELY_A_MASK = -1e18
_NEGLIGIBLE = -100
"""A score this far below another has no weight beside it."""
_LARGEST_MASK_ARGUMENT = 2**24
"""Every argument up to this size is read once, to see whether it is a mask."""
_LARGE = 4096
_MAX_LARGE_WRITES = 128
"""Following a write takes a pass over the whole array, which a loop over its rows must not pay."""
_SCORE_TYPES = {"float16", "bfloat16", "float32", "float64", "int32", "int64"}
_MAXIMA = {"max", "amax", "nanmax", "maximum.reduce", "logsumexp"}
_TRIANGLES = {"tril", "triu", "tri"}
_KEEP_ZEROS = {"cast", "astype", "where", "nan_to_num", "native_dropout"}


@dataclass(frozen=True)
class _Made:
    """A step that has just run. Its arrays are still those of its library."""

    step: Step
    array: Any
    operand_arrays: Mapping[int, Any]
    to_numpy: Callable[[Any], Array]

    @cached_property
    def values(self) -> Array:
        return self.to_numpy(self.array)

    def operand(self, position: int) -> Array | None:
        """An operand's values, unless the step wrote over them."""
        array = self.operand_arrays.get(self.step.effect.operands[position])
        return None if array is None else self.to_numpy(array)

    def reached(self, position: int, elements: Array, steps: Sequence[Step]) -> Array:
        """The step's elements that are computed from these of one operand."""
        cells, shape = self.step.effect.cells, steps[self.step.effect.operands[position]].shape
        assert cells is not None
        return cells.forward(position, np.broadcast_to(elements, shape))


class Masking:
    def __init__(
        self, steps: list[Step], derived: Container[int], to_numpy: Callable[[Any], Array]
    ) -> None:
        """`steps` and `derived` are the journal's own. A step is replaced when its map is cut."""
        self._steps, self._derived, self._to_numpy = steps, derived, to_numpy
        self._scores: dict[int, Array] = {}
        """For some steps, the elements that a mask made hugely negative."""
        self._zeros: dict[int, Array] = {}
        """For some steps, the elements that a mask made 0."""
        self._is_binary: dict[int, bool] = {}
        """For some steps, whether they come only from arguments that hold just zeros and ones."""
        self._large_writes = 0

    def note(self, step: Step, array: Any, operand_arrays: Mapping[int, Any]) -> None:
        """Look at a new step. `operand_arrays` has the arrays of its operands, by step number."""
        is_mapped = step.effect.cells is not None or step.name == "tri"
        if not is_mapped or not step.size or kind_of(step.dtype) not in ("int", "float"):
            return
        is_write = step.effect.kind == "refresh" or (step.effect.kind == "move" and step.in_place)
        is_large_write = is_write and step.size > _LARGE
        self._large_writes += is_large_write
        if is_large_write and self._large_writes > _MAX_LARGE_WRITES:
            return
        # If a map cannot be followed, a question about it will say so.
        with np.errstate(all="ignore"), suppress(UntracedError):
            self._follow(_Made(step, array, operand_arrays, self._to_numpy))
        for overwritten in step.effect.operands[:1] if is_large_write else ():
            self._scores.pop(overwritten, None)
            self._zeros.pop(overwritten, None)

    def _follow(self, made: _Made) -> None:
        step = made.step
        self._follow_binary_arguments(made)
        scores = self._known(self._scores, step)
        if step.effect.kind == "reduce":
            self._cut_maximum(made, scores)
        elif step.operation in ("softmax", "log_softmax"):
            self._cut_softmax(made, scores)
        elif step.operation == "exp":
            self._cut_exponential(made, scores)
        else:
            self._store(self._scores, step, self._masked_scores(made, scores))
            self._store(self._zeros, step, self._masked_zeros(made))

    def _follow_binary_arguments(self, made: _Made) -> None:
        """An argument such as `attention_mask` is a mask, also once it is reshaped or cast."""
        step = made.step
        if step.effect.kind not in ("each", "move") or step.effect.hides_operands:
            return
        for position, number in enumerate(step.effect.operands):
            if self._steps[number].effect.kind == "input" and number not in self._is_binary:
                is_small = self._steps[number].size <= _LARGEST_MASK_ARGUMENT
                values = made.operand(position) if is_small else None
                self._is_binary[number] = values is not None and _holds_zeros_and_ones(values)
        data = [number for number in step.effect.operands if number in self._derived]
        if data and all(self._is_binary.get(number) for number in data):
            self._is_binary[step.number] = True

    def _known(self, table: dict[int, Array], step: Step) -> dict[int, Array]:
        """What `table` has for the step's operands, by their positions."""
        return {at: table[n] for at, n in enumerate(step.effect.operands) if n in table}

    def _store(self, table: dict[int, Array], step: Step, elements: Array | None) -> None:
        if elements is not None and elements.any():
            table[step.number] = compacted(elements)

    def _set_map(self, step: Step, cells: CellMap) -> None:
        self._steps[step.number] = replace(step, effect=replace(step.effect, cells=cells))

    def _reached(self, made: _Made, by_operand: dict[int, Array]) -> Array | None:
        """The step's elements that are computed from any of these elements of its operands."""
        each = [made.reached(at, elements, self._steps) for at, elements in by_operand.items()]
        return np.asarray(np.logical_or.reduce(each)) if each else None

    def _filled(self, made: _Made) -> Array:
        """The elements that got a constant, and no value of an input."""
        data = {
            at: np.array(True)
            for at, number in enumerate(made.step.effect.operands)
            if number in self._derived and self._steps[number].dtype != bool
        }
        reached = self._reached(made, data)
        return np.ones(made.step.shape, bool) if reached is None else ~reached

    def _fills(self, step: Step) -> bool:
        """Whether the step puts a constant in place of some of an array's elements."""
        if step.operation == "where":
            return True
        is_write = step.operation == "write" or (step.effect.kind == "move" and step.in_place)
        if not is_write or not step.effect.operands:
            return False
        base, *written = (number in self._derived for number in step.effect.operands)
        return base and not any(written)

    # The first stage: scores.

    def _masked_scores(self, made: _Made, scores: dict[int, Array]) -> Array | None:
        step = made.step
        if step.effect.kind in ("move", "refresh") and not self._fills(step):
            return self._reached(made, scores)
        formula = step.effect.formula
        bias = formula.added if formula and step.effect.kind == "contract" else None
        if step.effect.kind not in ("each", "move") and bias is None:
            return None
        scores = {at: own for at, own in scores.items() if bias in (None, at)}
        is_sum = step.operation in ("add", "subtract") or bias is not None
        if is_sum and _may_hold_mask(made):
            for at in range(len(step.effect.operands)) if bias is None else [bias]:
                if (mask := self._additive_mask(made, at)) is not None:
                    scores[at] = mask | scores.get(at, False)
        masked = self._reached(made, scores)
        if self._fills(step) and _may_hold_mask(made):
            filled = self._filled(made) & (made.values <= _MASK_VALUE)
            masked = filled if masked is None else masked | filled
        return None if masked is None else masked & (made.values <= _NEGLIGIBLE)

    def _additive_mask(self, made: _Made, position: int) -> Array | None:
        """The masking elements of one term of a sum, if that term is a mask and not data."""
        if (values := made.operand(position)) is None or values.dtype.name not in _SCORE_TYPES:
            return None
        if made.step.operation == "subtract" and position == 1:
            values = -values
        masks = values <= _MASK_VALUE
        is_constant = made.step.effect.operands[position] not in self._derived
        if not masks.all() and (is_constant or (masks | (values == 0)).all()):
            return masks
        lowest = np.finfo(np.float16).min if values.dtype == np.float16 else _SURELY_A_MASK
        return values <= lowest

    def _cut_maximum(self, made: _Made, scores: dict[int, Array]) -> None:
        """A softmax that is written out first subtracts the maximum of each row."""
        step, cells = made.step, made.step.effect.cells
        if not scores or step.operation not in _MAXIMA or not isinstance(cells, Aligned):
            return
        if (values := made.operand(0)) is None:
            return
        kept = [1 if axis in step.effect.along else size for axis, size in enumerate(values.shape)]
        below = values.astype(float) - made.values.astype(float).reshape(kept) <= _NEGLIGIBLE
        self._set_map(step, cells.without(0, scores[0] & below, [0]))

    def _cut_softmax(self, made: _Made, scores: dict[int, Array]) -> None:
        step, cells = made.step, made.step.effect.cells
        if not scores or cells is None:
            return
        is_log = step.operation == "log_softmax"
        # In a row that is all masked, the weights are NaN or all alike, and so nothing is cut.
        removed = scores[0] & (made.values <= _NEGLIGIBLE if is_log else made.values == 0)
        self._set_map(step, Pruned(cells, step.shape, compacted(~removed)))
        self._store(self._scores if is_log else self._zeros, step, removed)

    def _cut_exponential(self, made: _Made, scores: dict[int, Array]) -> None:
        step, cells = made.step, made.step.effect.cells
        if 0 in scores and isinstance(cells, Aligned) and cells.actual[0] == step.shape:
            removed = scores[0] & (made.values == 0)
            self._set_map(step, cells.without(0, removed, [0]))
            self._store(self._zeros, step, removed)

    # The second stage: weights.

    def _masked_zeros(self, made: _Made) -> Array | None:
        step = made.step
        zeros = self._known(self._zeros, step)
        if step.effect.kind == "contract":
            self._cut_product(made, zeros)
            return None
        if step.operation in ("multiply", "divide"):
            return self._cut_multiplication(made, zeros)
        if step.operation in _TRIANGLES and step.number not in self._derived:
            return np.asarray(made.values == 0)
        if step.operation in _TRIANGLES or self._fills(step):
            kept = self._reached(made, zeros)
            filled = self._filled(made)
            return np.asarray((filled if kept is None else filled | kept) & (made.values == 0))
        if step.effect.kind in ("move", "refresh"):
            return self._reached(made, zeros)
        if step.operation.removeprefix("torch.") not in _KEEP_ZEROS:
            return None
        if self._steps[step.effect.operands[0]].dtype == bool:
            return np.asarray(made.values == 0)
        kept = self._reached(made, zeros)
        return None if kept is None else kept & (made.values == 0)

    def _cut_multiplication(self, made: _Made, zeros: dict[int, Array]) -> Array | None:
        step, cells = made.step, made.step.effect.cells
        positions = range(len(step.effect.operands))
        formula = step.effect.formula
        if not isinstance(cells, Aligned) or (formula and formula.bypass is not None):
            return None
        if step.operation == "divide":
            zeros = {0: zeros[0]} if 0 in zeros else {}
        elif len(positions) == 2:
            masks = {at: self._mask_of_zeros(made, at) for at in positions if at not in zeros}
            zeros |= {at: mask for at, mask in masks.items() if mask is not None}
        if (removed := self._reached(made, zeros)) is None:
            return None
        # Infinity or NaN times 0 is NaN, and is not removed.
        is_zero = made.values == 0
        for at, elements in zeros.items():
            others = [other for other in positions if other != at]
            cells = cells.without(None, elements & is_zero, others)
        self._set_map(step, cells)
        return np.asarray(removed & is_zero)

    def _mask_of_zeros(self, made: _Made, position: int) -> Array | None:
        """The zeros of a factor of bools, or of a constant or an argument of zeros and ones."""
        operand = self._steps[made.step.effect.operands[position]]
        is_data = operand.number in self._derived and operand.dtype != bool
        other = made.step.effect.operands[1 - position]
        # Of two such arguments, neither is the other's mask.
        is_mask_argument = self._is_binary.get(operand.number) and not self._is_binary.get(other)
        if (is_data and not is_mask_argument) or operand.size < 2:
            return None
        values = made.operand(position)
        if values is None or not _holds_zeros_and_ones(values):
            return None
        return np.asarray(values == 0)

    def _cut_product(self, made: _Made, zeros: dict[int, Array]) -> None:
        step, cells = made.step, made.step.effect.cells
        bias = step.effect.formula.added if step.effect.formula else None
        factors = [at for at in range(len(step.effect.operands)) if at != bias]
        zeros = {at: elements for at, elements in zeros.items() if at != bias}
        # A NaN or an infinity gets through a weight of 0.
        if not zeros or not isinstance(cells, Aligned) or np.isnan(made.values).any():
            return
        for at, elements in zeros.items():
            cells = cells.without(at, elements, [other for other in factors if other != at])
        self._set_map(step, cells)


def _holds_zeros_and_ones(values: Array) -> bool:
    """Whether it holds both, and nothing else. The first value rules out most arrays."""
    if not values.size or values[(0,) * values.ndim] not in (0, 1):
        return False
    is_zero = values == 0
    is_one = values == 1
    return bool(is_zero.any() and is_one.any() and (is_zero | is_one).all())


def _may_hold_mask(made: _Made) -> bool:
    """One quick pass on the array's own device, which most steps do not get beyond."""
    if made.step.dtype.name not in _SCORE_TYPES:
        return False
    return not made.array.min().item() > _MASK_VALUE / 2


def unmasked(bias: Array) -> Array:
    """The keys that each query sees, when attention adds `bias` to its scores in one operator.

    A finite mask over a whole row hides none of it, since a softmax only sees differences.
    """
    with np.errstate(invalid="ignore"):
        is_far_below = bias - bias.max(-1, keepdims=True) <= _MASK_VALUE
    return compacted(~is_far_below & (bias != -np.inf))
