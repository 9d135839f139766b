"""Runs a jaxpr one equation at a time, and writes down what each did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ndviz.tracing import operations
from ndviz.tracing.code import reference
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.jax import jaxprs, remarks, rules
from ndviz.tracing.jax.equation import Equation, Value, bound, dtype_of
from ndviz.tracing.jax.origins import has_calls, origins_of
from ndviz.tracing.sites import Loops, Origin
from ndviz.tracing.step import Effect, Step, Turn

_MAX_IN_A_LOOP = 5000
"""Equations. A longer loop runs compiled, and its map is unknown."""
_TOO_LONG = "the loop is too long to follow turn by turn"


class Interpreter:
    def __init__(self, grouping: Grouping, constants: dict[int, tuple[str, bool]]) -> None:
        """`constants` has the names of arrays by id, and whether each is a model's parameter."""
        self.grouping, self.journal = grouping, grouping.journal
        self.leak = ""
        """Why any number in the jaxpr may hold an input's value."""
        self._constants = constants
        self._known: dict[int, Value] = {}
        self._loops = Loops()

    def admit(self, array: Any, name: str, effect: Effect, scope: str = "") -> Value:
        step = self.journal.add(name, np.shape(array), dtype_of(array), effect, scope=scope)
        return self._kept(array, step)

    def run(self, closed: Any, arguments: Sequence[Value], around: Origin) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        names = jaxpr.debug_info.arg_names or ()
        if len(names) == len(arguments) and has_calls(jaxpr, around):
            for name, value in zip(names, arguments, strict=True):
                if value.step is not None:
                    self.grouping.alias(value.step, name)
        origins = origins_of(jaxpr, around, self._loops)

        def constant(array: Any) -> Value:
            return self._known.setdefault(id(array), Value(array))

        def evaluate(equation: Any, operands: list[Value]) -> list[Value]:
            origin, is_new = next(origins)
            if is_new:
                self.grouping.begin(origin)
            return self._evaluate(equation, operands, origin)

        return jaxprs.evaluated(closed, arguments, constant, Value, evaluate)

    def step_of(self, value: Value) -> Step:
        if value.step is not None:
            return value.step
        shape, dtype = np.shape(value.array), dtype_of(value.array)
        name, is_parameter = self._constants.get(id(value.array), ("", False))
        if self.leak and not name:
            return self.grouping.add(shape, dtype, operations.leaked(shape, self.leak))
        if not name and (not shape or dtype.kind != "f"):  # written out, such as an index
            return self._made(value.array, operations.new(shape)).step  # type: ignore[return-value]
        scope = (self.grouping.group.origin.scope or name) if is_parameter else ""
        effect = Effect("outside", operations.unnamed(shape))
        step = value.step = self.admit(value.array, "constant", effect, scope).step
        assert step is not None
        if name:
            self.journal.names[step.number] = name
        return step

    def _evaluate(self, equation: Any, arguments: list[Value], origin: Origin) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        if name in jaxprs.WRAPPERS:
            return self.run(jaxprs.wrapped(params), arguments, origin)
        if name == "cond":  # The index chooses a branch, and feeds nothing.
            self.grouping.read(self.step_of(arguments[0]))
            return self.run(jaxprs.chosen_branch(params, arguments[0].array), arguments[1:], origin)
        if name == "while":
            turns, array = self._turns(params["body_jaxpr"], origin), attrgetter("array")
            carry, is_over = jaxprs.looped(
                params, arguments, turns, array, self.run, _MAX_IN_A_LOOP
            )
            if is_over:
                return self._after_loop(origin, carry, [])
            arguments = arguments[: len(arguments) - len(carry)] + carry
        if jaxprs.is_short_scan(name, params, _MAX_IN_A_LOOP):
            turns, item = self._turns(params["jaxpr"], origin), partial(self._item, origin)
            return self._after_loop(
                origin, *jaxprs.scanned(params, arguments, turns, item, self.run)
            )
        return self._primitive(equation, arguments, origin)

    def _primitive(self, source: Any, arguments: list[Value], origin: Origin) -> list[Value]:
        self._resume(origin)
        arrays = [value.array for value in arguments]
        given = [self._argument(value) for value in arguments]
        equation = Equation(source, list(given), arrays, bound(source, arrays), self.grouping)
        pairs = zip(given, arrays, strict=True)
        operands = {step.number: array for step, array in pairs if isinstance(step, Step)}
        made = []
        for position, array in enumerate(equation.results):
            effect = rules.effect_of(equation, np.shape(array), position)
            if source.primitive.name in ("scan", "while") and effect.kind == "unknown":
                effect = replace(effect, reason=_TOO_LONG)
            made.append(self._made(array, effect, operands))
            remarks.check(equation, self.step_of(made[-1]), array)
        self.grouping.note(equation.name, given, [self.step_of(value) for value in made])
        return made

    def _argument(self, value: Value) -> Any:
        is_number = value.step is None and not np.ndim(value.array) and not self.leak
        if (
            is_number
            and id(value.array) not in self._constants
            and not dtype_of(value.array).hasobject
        ):
            return np.asarray(value.array)[()]
        self.grouping.read(step := self.step_of(value))
        return step

    def _resume(self, origin: Origin) -> None:
        """A call goes on after a function of the user's that it called."""
        if self.grouping.group.origin != origin:
            self.grouping.begin(origin)

    def _made(self, array: Any, effect: Effect, operands: dict[int, Any] | None = None) -> Value:
        """`operands` has the arrays that it was made from, by step number."""
        step = self.grouping.add(np.shape(array), dtype_of(array), effect)
        if not step.dtype.hasobject:
            self.journal.masking.note(step, np.asarray(array), operands or {})
        return self._kept(array, step)

    def _kept(self, array: Any, step: Step) -> Value:
        if self.grouping.wants_values(step) and not step.dtype.hasobject:
            self.journal.values[step.number] = np.array(array)
        return Value(array, step)

    def _turns(self, body: Any, origin: Origin) -> Any:
        """The origin of each turn. A loop inside a library's function is a part of that call."""
        if not has_calls(body.jaxpr, origin):
            return (origin for _ in count())
        site = origin.site
        loop = self._loops.begin(site.text or site.name if site else "")
        return (
            replace(origin, turn=origin.turn or Turn(loop.loop, n, loop.heading)) for n in count()
        )

    def _item(self, loop: Origin, x: Value, position: int, turn: Origin) -> Value:
        whole = self.step_of(x)
        if turn is not loop:
            code = f"{reference(whole.number)}[{position}]"
            self.grouping.begin(Origin(turn=turn.turn, name="getitem", code=code))
        self.grouping.read(whole)
        key: Any = (position, *[slice(None)] * (whole.ndim - 1))
        item = jax.lax.dynamic_index_in_dim(x.array, position, keepdims=False)
        return self._made(item, operations.sliced(whole, key, whole.shape[1:]))

    def _after_loop(
        self, origin: Origin, carry: Sequence[Value], ys: Sequence[Sequence[Value]]
    ) -> list[Value]:
        self._resume(origin)
        made = []
        for position, values in enumerate([*([value] for value in carry), *ys]):
            steps = [self.step_of(value) for value in values]
            for step in steps:
                self.grouping.read(step)
            if position < len(carry):
                array = values[0].array
                effect = operations.reshaped(steps[0], steps[0].shape, "copy")
            else:
                array = jnp.stack([value.array for value in values])
                effect = operations.stacked(steps, 0, array.shape)
            made.append(self._made(array, effect))
        self.grouping.note("loop", (), [self.step_of(value) for value in made])
        return made
