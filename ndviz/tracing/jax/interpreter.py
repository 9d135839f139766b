"""Runs a jaxpr one equation at a time, and writes down what each did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ndviz.tracing import operations
from ndviz.tracing.code import reference
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.jax import remarks, rules
from ndviz.tracing.jax.equation import Equation, Value, bound, dtype_of
from ndviz.tracing.jax.origins import has_calls, origins_of
from ndviz.tracing.sites import Loops, Origin
from ndviz.tracing.step import Effect, Step, Turn

_WRAPPERS = {
    "jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2",
    "checkpoint",
}  # fmt: skip
_MOST_IN_A_LOOP = 5000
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
        jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        values = dict(zip(jaxpr.invars, arguments, strict=True))
        for var, array in zip(jaxpr.constvars, constants, strict=True):
            values[var] = self._known.setdefault(id(array), Value(array))
        names = jaxpr.debug_info.arg_names or ()
        if len(names) == len(arguments) and has_calls(jaxpr, around):
            for name, value in zip(names, arguments, strict=True):
                if value.step is not None:
                    self.grouping.alias(value.step, name)
        last_use = {id(var): own for own in jaxpr.eqns for var in own.invars}
        last_use |= dict.fromkeys(map(id, jaxpr.outvars))

        def read(var: Any) -> Value:
            return Value(var.val) if hasattr(var, "val") else values[var]

        origins = origins_of(jaxpr, around, self._loops)
        for equation, (origin, is_new) in zip(jaxpr.eqns, origins, strict=True):
            if is_new:
                self.grouping.begin(origin)
            results = self._evaluate(equation, [read(var) for var in equation.invars], origin)
            values.update(zip(equation.outvars, results, strict=True))
            for var in equation.invars:  # Free large arrays, as a compiled function would.
                if last_use[id(var)] is equation and not hasattr(var, "val"):
                    values.pop(var, None)
        return [read(var) for var in jaxpr.outvars]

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
        if name in _WRAPPERS:
            return self.run(params.get("jaxpr") or params["call_jaxpr"], arguments, origin)
        if name == "cond":  # The index chooses a branch, and feeds nothing.
            self.grouping.read(self.step_of(arguments[0]))
            which = int(np.clip(arguments[0].array, 0, len(params["branches"]) - 1))
            return self.run(params["branches"][which], arguments[1:], origin)
        if name == "while":
            return self._while(equation, arguments, origin)
        if (
            name == "scan"
            and 0 < params["length"] * max(len(params["jaxpr"].eqns), 1) <= _MOST_IN_A_LOOP
        ):
            return self._scan(equation, arguments, origin)
        return self._primitive(equation, arguments, origin)

    def _primitive(self, source: Any, arguments: list[Value], origin: Origin) -> list[Value]:
        self._resume(origin)
        arrays = [value.array for value in arguments]
        given = [self._argument(value) for value in arguments]
        equation = Equation(source, list(given), arrays, bound(source, arrays), self.grouping)
        made = []
        for position, array in enumerate(equation.results):
            effect = rules.effect_of(equation, np.shape(array), position)
            if source.primitive.name in ("scan", "while") and effect.kind == "unknown":
                effect = replace(effect, reason=_TOO_LONG)
            made.append(self._made(array, effect))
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

    def _made(self, array: Any, effect: Effect) -> Value:
        return self._kept(array, self.grouping.add(np.shape(array), dtype_of(array), effect))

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

    def _scan(self, equation: Any, arguments: list[Value], origin: Origin) -> list[Value]:
        body, length = equation.params["jaxpr"], equation.params["length"]
        start, carried = equation.params["num_consts"], equation.params["num_carry"]
        fixed, carry, xs = (
            arguments[:start],
            arguments[start:][:carried],
            arguments[start + carried :],
        )
        positions, ys = range(length)[:: -1 if equation.params["reverse"] else 1], {}
        for position, turn in zip(positions, self._turns(body, origin), strict=False):
            items = [self._item(x, position, turn, turn is not origin) for x in xs]
            results = self.run(body, [*fixed, *carry, *items], turn)
            carry, ys[position] = results[:carried], results[carried:]
        return self._after_loop(
            origin, carry, list(zip(*(ys[i] for i in range(length)), strict=True))
        )

    def _item(self, x: Value, position: int, turn: Origin, is_shown: bool) -> Value:
        whole = self.step_of(x)
        if is_shown:
            code = f"{reference(whole.number)}[{position}]"
            self.grouping.begin(Origin(turn=turn.turn, name="getitem", code=code))
        self.grouping.read(whole)
        key: Any = (position, *[slice(None)] * (whole.ndim - 1))
        item = jax.lax.dynamic_index_in_dim(x.array, position, keepdims=False)
        return self._made(item, operations.sliced(whole, key, whole.shape[1:]))

    def _while(self, equation: Any, arguments: list[Value], origin: Origin) -> list[Value]:
        test, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
        tested, start = equation.params["cond_nconsts"], equation.params["body_nconsts"]
        fixed, carry = arguments[: tested + start], arguments[tested + start :]
        most = _MOST_IN_A_LOOP // max(len(body.eqns), 1)
        for _, turn in zip(range(most), self._turns(body, origin), strict=False):
            arrays = [value.array for value in (*fixed[:tested], *carry)]
            (goes_on,) = jax.core.eval_jaxpr(test.jaxpr, test.consts, *arrays)
            if np.ndim(goes_on):  # Under vmap, each lane stops at its own turn.
                break
            if not goes_on:
                return self._after_loop(origin, carry, [])
            carry = self.run(body, [*fixed[tested:], *carry], turn)
        return self._primitive(equation, [*fixed, *carry], origin)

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
                made.append(
                    self._made(
                        values[0].array, operations.reshaped(steps[0], steps[0].shape, "copy")
                    )
                )
            else:
                array = jnp.stack([value.array for value in values])
                made.append(self._made(array, operations.stacked(steps, 0, array.shape)))
        self.grouping.note("loop", (), [self.step_of(value) for value in made])
        return made
