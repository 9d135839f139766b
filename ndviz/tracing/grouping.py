"""Gathers the operations that a library runs into the calls that the user wrote."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ndviz.tracing.call import Operand
from ndviz.tracing.code import infix, literal, reference
from ndviz.tracing.journal import SMALL, Journal
from ndviz.tracing.layout import MemoryLayout, Shape
from ndviz.tracing.sites import Origin, Site, is_users, sites_of
from ndviz.tracing.step import Effect, Step

_CALLS_WITH_LARGE_VALUES = 40


@dataclass(slots=True, eq=False)
class Group:
    """The operations of one call."""

    origin: Origin
    operations: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The arguments of its first operation."""
    reads: dict[int, None] = field(default_factory=dict)
    """The steps of earlier calls that it uses."""
    results: list[int] = field(default_factory=list)
    """What its last operation gave."""
    used: set[int] = field(default_factory=set)
    """Its own steps that later calls use."""


class Grouping:
    """Every operation is a hidden step. At the end, those that leave their call are shown."""

    def __init__(self, journal: Journal, function: Any) -> None:
        self.journal = journal
        self.group = Group(Origin())
        self._groups = [self.group]
        self._name = getattr(function, "__name__", "").strip("<>").removeprefix("lambda")
        self._homes: dict[int, Group] = {}
        self._made: dict[ast.AST, list[int]] = {}
        """The steps that each expression last gave."""

    def begin(self, origin: Origin) -> None:
        self.group = Group(origin)
        self._groups.append(self.group)

    def is_own(self, number: int) -> bool:
        return self._homes.get(number) is self.group

    def wants_values(self, step: Step) -> bool:
        is_early = len(self._groups) <= _CALLS_WITH_LARGE_VALUES
        return step.size <= SMALL or (self.journal.keep_large and is_early)

    def keep(self, number: int) -> None:
        """Have a step shown, as something beyond its call refers to it."""
        if number in self._homes:
            self._homes[number].used.add(number)

    def read(self, step: Step) -> None:
        if not self.is_own(step.number):
            self.group.reads[step.number] = None
            self.keep(step.number)

    def note(self, operation: str, arguments: Sequence[Any], results: Sequence[Step]) -> None:
        """One operation of the current call. `arguments` has a step in place of each array."""
        if not self.group.operations:
            self.group.words = [literal(_referred(argument)) for argument in arguments]
        self.group.operations.append(operation)
        is_write = bool(self.group.origin.site and self.group.origin.site.symbol == "[]=")
        if numbers := [step.number for step in results if step.in_place or not is_write]:
            self.group.results = numbers

    def add(
        self,
        shape: Shape,
        dtype: np.dtype[Any],
        effect: Effect,
        layout: MemoryLayout | None = None,
        in_place: bool = False,
    ) -> Step:
        step = self.journal.add("", shape, dtype, effect, layout, is_hidden=True, in_place=in_place)
        self._homes[step.number] = self.group
        return step

    def close(self, outputs: Sequence[int], error: Exception | None) -> None:
        if any(site is self.group.origin.site for _, site in sites_of(error)):
            self.group.results = []  # The call failed half way.
        for number in outputs:
            self.keep(number)
        for group in self._groups:
            is_bookkeeping = bool(group.origin.scope) and self.journal.derived.isdisjoint(
                group.results
            )
            is_wanted = not (group.used or is_bookkeeping) or bool(group.used & {*group.results})
            if shown := sorted(group.used.union(group.results if is_wanted else ())):
                self._show(group, shown)

    def step_at(self, node: ast.AST) -> Step | None:
        """What an expression gave when it last ran, if it is itself the call that made that."""
        numbers = self._made.get(node, [])
        site = self._homes[numbers[0]].origin.site if len(numbers) == 1 else None
        return self.journal.steps[numbers[0]] if site and site.node is node else None

    def _show(self, group: Group, numbers: Sequence[int]) -> None:
        origin, site = group.origin, group.origin.site
        name = (site.name if site else self._name) or group.operations[-1]
        code = self._code(group, name)
        for position, number in enumerate(numbers):
            step = self.journal.steps[number]
            self.journal.show(
                number,
                name=name,
                code=code if len(numbers) == 1 or step.in_place else f"{code}[{position}]",
                is_view=step.is_view and self._homes.get(step.layout.buffer) is not group,
                scope=origin.scope,
                within=origin.within,
                turn=origin.turn,
            )
        if site and is_users(site.code.co_filename) and len(site.stored) == len(numbers):
            for number, variable in zip(numbers, site.stored, strict=True):
                if variable != "_":
                    self.journal.names.setdefault(number, variable)
        self._made |= {own.node: list(numbers) for own in origin.callers if own.node}

    def _code(self, group: Group, name: str) -> str:
        """The user's own text, with the label of each array in it."""
        site = group.origin.site
        if site and site.name and is_users(site.code.co_filename) and site.node:
            variables = {self.journal.variable_of(number): number for number in group.reads}
            return self._spelled(site, variables, group)
        # A layer's input comes before its parameters.
        reads = sorted(
            group.reads,
            key=lambda number: bool(self.journal.steps[number].scope) and number not in self._homes,
        )
        is_plain = len(group.operations) == 1 and not group.origin.scope
        arrays = [reference(number) for number in reads]
        words = group.words if is_plain else arrays
        if site and arrays and site.symbol.startswith("["):
            return f"{arrays[0]}[…]{site.symbol[2:] and ' = …'}"
        if site and arrays and site.instruction.opname == "LOAD_ATTR":
            return f"{arrays[0]}.{name}"
        if site and site.symbol and not site.symbol.startswith("[") and len(words) == 2:
            return infix(site.symbol, words)
        return f"{name}({', '.join(words[:6] + ['…'] * (len(words) > 6))})"

    def _spelled(self, site: Site, variables: dict[str, int], group: Group) -> str:
        labelled = partial(self._labelled, variables, group)
        text = ast.unparse(labelled(site.node, True))
        assigned = getattr(site.node, "assigned", None) if site.symbol == "[]=" else None
        return f"{text} = {ast.unparse(labelled(assigned))}" if assigned else text

    def _labelled(
        self, variables: dict[str, int], group: Group, node: Any, is_whole: bool = False
    ) -> Any:
        if isinstance(node, list):
            return [self._labelled(variables, group, item) for item in node]
        if not isinstance(node, ast.AST):
            return node
        made = [] if is_whole else self._made.get(node, [])
        if isinstance(node, ast.Name) and node.id in variables:
            made = [variables[node.id]]
        if len(made) == 1 and made[0] in group.reads:
            return ast.Name(reference(made[0]))
        twin = copy.copy(node)
        for key, value in ast.iter_fields(node):
            setattr(twin, key, self._labelled(variables, group, value))
        return twin


def _referred(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return [_referred(item) for item in argument]
    return Operand(argument, None, True) if isinstance(argument, Step) else argument
