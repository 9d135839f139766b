"""Code from a notebook, in the form of a function that a recorder can run.

The code is run at the top level of its namespace, as the notebook would run it. While it runs,
each input variable holds what the recorder gave in its place, such as a tracer.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from types import CodeType
from typing import TYPE_CHECKING, Any

from ndviz.tracing.call import leaves, mapped
from ndviz.tracing.internal import passes_errors_on
from ndviz.tracing.sites import named_source

if TYPE_CHECKING:
    from ndviz.tracing.journal import Journal

_LOOKUP = "__ndviz_input__"


@dataclass(frozen=True, slots=True)
class TracerHooks:
    """What a cell needs from a recorder that hands out tracers in place of arrays."""

    stand_in: Callable[[Any], Any]
    """This returns what to call in place of a module or a function, such as `np`."""
    adopt: Callable[[str, Any], Any]
    """This takes a variable and its value, and returns a tracer if that is a new input."""
    note_name: Callable[[str, Any], None]
    real_value: Callable[[Any], Any]


class Cell:
    """Some statements, their namespace, and the arrays that are their inputs."""

    __slots__ = (
        "__weakref__", "_hooks", "_journal", "_names", "_statements", "_stored",
        "inputs", "is_live", "namespace",
    )  # fmt: skip

    def __init__(
        self,
        source: str,
        filename: str,
        namespace: dict[str, Any],
        inputs: dict[str, Any],
        is_live: bool,
    ) -> None:
        """`inputs` are by variable, or by code such as `d['w']`. A live cell changes them."""
        self.namespace = namespace
        self.inputs = inputs
        self.is_live = is_live
        self._journal: Journal | None = None
        self._hooks: TracerHooks | None = None
        tree = ast.parse(source, named_source(filename, source))
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        self._names = {name.id for name in names}
        self._stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        lines = source.splitlines()
        self._statements = [
            _compiled(statement, lines, filename, inputs, is_last=statement is tree.body[-1])
            for statement in tree.body
        ]

    def variables(self) -> dict[str, Any]:
        """Return the variables that the code mentions."""
        return {name: self.namespace[name] for name in self._names if name in self.namespace}

    def attach(self, journal: Journal, hooks: TracerHooks | None = None) -> None:
        """Tell the cell where its steps are recorded, so that it can say which line made each."""
        self._journal = journal
        self._hooks = hooks
        journal.is_of_cell = True

    @passes_errors_on
    def __call__(self, *arguments: Any) -> Any:
        """Run the code. Return its last expression, or the array that its last line assigns."""
        namespace = self.namespace
        given = dict(zip(self.inputs, arguments, strict=True))
        variables = {name: value for name, value in given.items() if name.isidentifier()}
        if len(variables) < len(given):
            originals = self.inputs
            namespace[_LOOKUP] = lambda code, x: given[code] if x is originals[code] else x
        namespace.update(variables)
        result = None
        try:
            for statement in self._statements:
                if self._journal is not None and self.is_live:
                    self._journal.lines.append((len(self._journal.steps), statement.text))
                result = eval(statement.code, namespace, self._locals_for(statement))
                self._note_names()
                if statement.result_name and hasattr(namespace[statement.result_name], "shape"):
                    result = namespace[statement.result_name]
            return result
        finally:
            namespace.pop(_LOOKUP, None)
            self._put_back(given)

    def _locals_for(self, statement: _Statement) -> MutableMapping[str, Any]:
        if self._hooks is None:
            return self.namespace
        return _TracedVariables(self.namespace, self._hooks, statement.called)

    def _note_names(self) -> None:
        if self._hooks is not None:
            for name in sorted(self._stored & self.namespace.keys()):
                self._hooks.note_name(name, self.namespace[name])

    def _put_back(self, given: dict[str, Any]) -> None:
        """Leave real arrays in the variables. One that holds an input gets that very object."""
        originals = {id(value): self.inputs[code] for code, value in given.items()}

        def real(value: Any) -> Any:
            if id(value) in originals:
                return originals[id(value)]
            if self._hooks is None:
                return value
            return self._hooks.real_value(value)

        for name, value in list(self.namespace.items()):
            # A list is mended in place later, but a tuple can only be replaced.
            is_new_tuple = name in self._stored and isinstance(value, tuple)
            if is_new_tuple and any(real(leaf) is not leaf for leaf in leaves(value)):
                self.namespace[name] = mapped(value, real)
            elif real(value) is not value:
                self.namespace[name] = real(value)
        self._journal = None
        self._hooks = None


@dataclass(frozen=True, slots=True)
class _Statement:
    code: CodeType
    text: str
    called: frozenset[str]
    """These variables start a call, as `np` does in `np.ones(3)`."""
    result_name: str


def _compiled(
    statement: ast.stmt, lines: list[str], filename: str, inputs: dict[str, Any], is_last: bool
) -> _Statement:
    callees = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    called = frozenset(ast.unparse(callee).partition(".")[0] for callee in callees)
    text = "\n".join(lines[statement.lineno - 1 : statement.end_lineno]).strip()
    result_name = ""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
            result_name = name if is_last else ""
    statement = ast.fix_missing_locations(_LookupMarker(inputs).visit(statement))
    if is_last and isinstance(statement, ast.Expr):
        code = compile(ast.Expression(statement.value), filename, "eval", dont_inherit=True)
    else:
        code = compile(ast.Module([statement], []), filename, "exec", dont_inherit=True)
    return _Statement(code, text, called, result_name)


class _LookupMarker(ast.NodeTransformer):
    """Hands each input such as `d['w']` to a function that gives the recorder's array for it."""

    def __init__(self, inputs: dict[str, Any]) -> None:
        self._inputs = inputs

    def visit(self, node: ast.AST) -> Any:
        if outlives_cell(node):
            return node
        is_lookup = isinstance(node, ast.Subscript | ast.Attribute)
        if not is_lookup or ast.unparse(node) not in self._inputs:
            return self.generic_visit(node)
        assert isinstance(node, ast.expr)
        call = ast.Call(ast.Name(_LOOKUP, ast.Load()), [ast.Constant(ast.unparse(node)), node], [])
        return ast.copy_location(call, node)


def outlives_cell(node: ast.AST) -> bool:
    """Return whether the code in a node may run after the cell has ended."""
    later = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp)
    return isinstance(node, later)


class _TracedVariables(MutableMapping[str, Any]):
    """The namespace as one statement sees it: with a stand-in for `np`, and tracers for arrays."""

    def __init__(
        self, namespace: dict[str, Any], hooks: TracerHooks, called: frozenset[str]
    ) -> None:
        self._namespace = namespace
        self._hooks = hooks
        self._called = called

    def __getitem__(self, name: str) -> Any:
        value = self._namespace[name]
        if name in self._called:
            return self._hooks.stand_in(value)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        self._namespace[name] = self._hooks.adopt(name, value)

    def __delitem__(self, name: str) -> None:
        del self._namespace[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._namespace)

    def __len__(self) -> int:
        return len(self._namespace)
