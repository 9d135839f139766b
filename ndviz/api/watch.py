"""Run a model or a training step, and name the step that broke it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import cached_property
from itertools import count
from operator import index
from typing import TYPE_CHECKING, Any

from ndviz.api.explore import explore
from ndviz.api.result import Result
from ndviz.display.markup import shortened
from ndviz.display.watch.view import RunView
from ndviz.scene.text import byte_size
from ndviz.tracing.naming import parameter_names
from ndviz.tracing.sites import named_source
from ndviz.watching.record import Output, Record
from ndviz.watching.run import reachable, watched
from ndviz.watching.step import Step

if TYPE_CHECKING:
    from ipywidgets import DOMWidget

KEEP = 2**30
_cells = count(1)


class _Outputs(Mapping[str, Any]):
    """Those that were held. Asking for another says that it was let go."""

    def __init__(self, outputs: Mapping[str, Output], keep: int) -> None:
        self._arrays = {path: one.array for path, one in outputs.items() if one.array is not None}
        self._gone, self._keep = [path for path in outputs if path not in self._arrays], keep

    def __getitem__(self, path: str) -> Any:
        if path in self._gone:
            raise KeyError(f"{path} was let go, past keep={byte_size(self._keep)}")
        return self._arrays[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        gone = f"; let go: {', '.join(self._gone)}" if self._gone else ""
        return shortened(f"<outputs of {', '.join(self._arrays) or 'no module'}{gone}>")


class Run(Result):
    """What `watch` saw. `result` is what the function returned, and `error` what it raised.

    `outputs` has each module's first output by its path, and `gradients` each parameter's
    gradient, both in order of running. A module's second call is "path#2".
    """

    def __init__(self, result: Any, error: Exception | None, record: Record, keep: int) -> None:
        self.result, self.error, self._record = result, error, record
        self._width = self._page_width
        self.outputs: Mapping[str, Any] = _Outputs(record.outputs, keep)
        self.gradients: Mapping[str, Any] = record.gradients

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The operations that made values.

        Each has `name`, `shape`, `dtype`, `min`, `max`, the counts `nan` and `inf`, `scope`,
        `line` and `backward`.
        """
        return tuple(self._record.ledger.steps)

    @property
    def culprit(self) -> Step | None:
        """The step at which the NaN or infinity in the outcome was born, if there is one.

        It has `inputs` and `output`, as arrays. A bad argument or weight is a step named "input".
        """
        return self._record.culprit.step if self._record.culprit else None

    def explore(self, path: str | None = None, **keywords: Any) -> DOMWidget:
        """The explorer on one module's output. With no path, a list chooses among them all."""
        if path is not None:
            return explore(self.outputs[path], **{"title": path, **keywords})
        from ndviz.widgets.chooser import Chooser

        arrays, culprit = dict(self.outputs), self.culprit
        first = culprit.scope if culprit and culprit.scope in arrays else None
        if culprit and culprit.output is not None:
            arrays["the culprit's output"] = culprit.output
        if not arrays:
            raise ValueError("there is no output to explore: no module ran, or keep= is too small")
        return Chooser(arrays, first, lambda name: explore(arrays[name], **keywords))

    @cached_property
    def _view(self) -> RunView:
        return RunView(self._record, self.error, self._width)

    def _repr_html_(self) -> str:
        return self._view.html()

    def __repr__(self) -> str:
        return shortened(self._view.text())


def watch(fn: Callable[..., Any], *args: Any, keep: int = KEEP, **kwargs: Any) -> Run:
    """Run `fn(*args, **kwargs)`, and say where a NaN or an infinity in its outcome was born.

    `fn` is a module, or any PyTorch, JAX or NumPy function. It may call `backward`, or be a
    `jax.grad`. It runs once, and changes what it changes. If it raises, the error is drawn and
    kept in `error`. `keep` is the most bytes of the modules' outputs that are held.

    >>> import numpy as np
    >>> run = watch(lambda p: (p * np.log(p)).sum(), np.array([0.5, 0.0, 0.5]))
    >>> run.culprit
    <log: float64 (3,), 1 inf>
    """
    if not callable(fn):
        raise TypeError(
            f"watch takes a function and then its arguments, but got {type(fn).__name__} first. "
            "For example: watch(model, x)"
        )
    if index(keep) < 0:
        raise ValueError(f"keep is a number of bytes, so it cannot be {keep}")
    names = parameter_names(getattr(fn, "forward", fn), len(args))
    names = [name if name not in kwargs else f"argument {n}" for n, name in enumerate(names)]
    given = dict(zip(names, args, strict=True)) | kwargs

    def call(stand_in: Callable[[Any], Any]) -> Any:
        return stand_in(fn)(*(given[name] for name in names), **{key: given[key] for key in kwargs})

    return Run(*watched(call, given, reachable(fn), keep), keep)


def watch_cell(source: str, namespace: MutableMapping[str, Any]) -> Run:
    """The result is the last expression. The outcome has the variables that are assigned too."""
    filename = named_source(f"<watch {next(_cells)}>", source)
    body = ast.parse(source, filename)
    used = [node for node in ast.walk(body) if isinstance(node, ast.Name)]
    stored = {node.id for node in used if isinstance(node.ctx, ast.Store)}
    given = {node.id: namespace[node.id] for node in used if node.id in namespace}
    last = body.body.pop() if body.body and isinstance(body.body[-1], ast.Expr) else None
    value = (
        ast.Expression(last.value) if isinstance(last, ast.Expr) else ast.parse("None", mode="eval")
    )
    statements, expression = compile(body, filename, "exec"), compile(value, filename, "eval")

    def call(_: Any) -> Any:
        namespace.update(given)
        try:
            exec(statements, namespace)  # type: ignore[arg-type]
            return eval(expression, namespace), {name: namespace.get(name) for name in stored}  # type: ignore[arg-type]
        finally:
            given.update({name: namespace[name] for name in (*given, *stored) if name in namespace})

    variables = {
        k: v for one in given.values() if callable(one) for k, v in reachable(one).items() if k
    }
    try:
        outcome, error, record = watched(call, given, variables, KEEP)
    finally:
        namespace.update({name: x for name, x in given.items() if name in namespace})
    return Run(outcome and outcome[0], error, record, KEEP)
