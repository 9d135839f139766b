"""Gathers the operations that a library runs into the calls that the user wrote."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from ndviz.tracing.call import Operand
from ndviz.tracing.code import infix, literal, reference
from ndviz.tracing.journal import SMALL, Journal
from ndviz.tracing.layout import MemoryLayout, Shape
from ndviz.tracing.sites import Origin, Site, is_users, sites_of
from ndviz.tracing.step import Effect, Step

_CALLS_WITH_LARGE_VALUES = 40
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.DictComp)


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
        self._aliases: dict[int, set[str]] = {}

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

    def alias(self, step: Step, name: str) -> None:
        """What a step is called inside a function that it is passed to."""
        self._aliases.setdefault(step.number, set()).add(name)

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
        is_one_call = self.group.origin == Origin()  # The function is itself the library's.
        if any(is_one_call or site is self.group.origin.site for _, site in sites_of(error)):
            self.group.results = []  # The call failed half way.
        for number in outputs:
            self.keep(number)
        for group, following in zip_longest(self._groups, self._groups[1:]):
            is_bookkeeping = bool(group.origin.scope) and self.journal.derived.isdisjoint(
                group.results
            )
            is_wanted = not (group.used or is_bookkeeping) or bool(group.used & {*group.results})
            if shown := sorted(group.used.union(group.results if is_wanted else ())):
                self._show(group, shown)
                self._name_results(group, shown, following)

    def step_at(self, node: ast.AST) -> Step | None:
        """What an expression gave when it last ran, if it is itself the call that made that."""
        numbers = self._made.get(node, [])
        site = self._homes[numbers[0]].origin.site if len(numbers) == 1 else None
        return self.journal.steps[numbers[0]] if site and site.node is node else None

    def _show(self, group: Group, numbers: Sequence[int]) -> None:
        origin, site = group.origin, group.origin.site
        name = origin.name or (site and site.name) or ("" if site else self._name)
        name = name or (group.operations or ["call"])[-1]
        code = origin.code or self._code(group, name)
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
        self._made |= {own.node: list(numbers) for own in origin.callers if own.node}

    def _name_results(self, group: Group, numbers: Sequence[int], following: Group | None) -> None:
        """By the variable that the user's call is assigned to, once that call is over."""
        callers = group.origin.callers
        is_over = following is None or following.origin.callers != callers
        if not callers or not (is_over or callers[-1] is group.origin.site):
            return
        if len(variables := callers[-1].stored) == len(numbers):
            for number, variable in zip(numbers, variables, strict=True):
                if variable != "_":
                    self.journal.names.setdefault(number, variable)

    def _code(self, group: Group, name: str) -> str:
        """The user's own text, with the label of each array in it."""
        site = group.origin.site
        is_named = site and (site.name or site.instruction.opname.startswith("CALL"))
        if site and is_named and is_users(site.code.co_filename) and site.node:
            return self._spelled(site, group)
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

    def _spelled(self, site: Site, group: Group) -> str:
        """An expression that may have given several arrays, such as a list, stays as it is."""
        claims = [
            (name, number)
            for number in group.reads
            for name in {self.journal.variable_of(number), *self._aliases.get(number, ())}
        ]
        counts = Counter(name for name, _ in claims)
        known: dict[Any, int] = {name: number for name, number in claims if counts[name] == 1}
        parts = [site.node, getattr(site.node, "assigned", None) if site.symbol == "[]=" else None]
        inner = (node for part in parts if part for node in ast.walk(part) if node is not site.node)
        made = {node: own[0] for node in inner if len(own := self._made.get(node, [])) == 1}
        made = {node: number for node, number in made.items() if number in group.reads}
        if not group.reads.keys() <= {*known.values(), *made.values()}:
            made = {node: number for node, number in made.items() if self.step_at(node)}
        return " = ".join(ast.unparse(_labelled(part, known | made)) for part in parts if part)


def _labelled(node: Any, numbers: dict[Any, int]) -> Any:
    """A copy with a step's label for each name or expression in `numbers`."""
    if isinstance(node, list):
        return [_labelled(item, numbers) for item in node]
    if not isinstance(node, ast.AST) or isinstance(node, _OWN_SCOPES):
        return node
    if (key := node.id if isinstance(node, ast.Name) else node) in numbers:
        return ast.Name(reference(numbers[key]))
    twin = copy.copy(node)
    for name, value in ast.iter_fields(node):
        setattr(twin, name, _labelled(value, numbers))
    return twin


def _referred(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return [_referred(item) for item in argument]
    return Operand(argument, None, True) if isinstance(argument, Step) else argument
