"""Run a model or a training step, and name the step that broke it."""

from __future__ import annotations

import ast
import logging
import weakref
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import count
from operator import index
from traceback import format_exception
from typing import TYPE_CHECKING, Any

from ndviz.api.explore import explore
from ndviz.api.result import Result
from ndviz.core.formatting import byte_size
from ndviz.diagnosis.diagnose import diagnose_error
from ndviz.display.explain.chips import listed
from ndviz.display.markup import shortened
from ndviz.display.watch.view import RunView
from ndviz.tracing.naming import parameter_names
from ndviz.tracing.sites import named_source
from ndviz.watching.libraries import reachable
from ndviz.watching.record import Record, output_key
from ndviz.watching.run import watched
from ndviz.watching.step import Step
from ndviz.watching.stored import migrate

if TYPE_CHECKING:
    from ipywidgets import DOMWidget

KEEP = 2**30
_MAX_LISTED = 12
_cells = count(1)
_unseen_errors: dict[int, weakref.finalize[Any, Any]] = {}
"""By the id of the run."""


class _Outputs(Mapping[str, Any]):
    """Arrays by path. Asking for one that is missing says why, or which paths there are."""

    def __init__(self, arrays: Mapping[str, Any], keep: int) -> None:
        """An array that did not fit into `keep` is None."""
        self._arrays = {path: array for path, array in arrays.items() if array is not None}
        self._gone = [path for path in arrays if path not in self._arrays]
        self._keep = keep

    def __getitem__(self, path: str) -> Any:
        if path in self._arrays:
            return self._arrays[path]
        if path in self._gone:
            raise KeyError(
                f"{path} was let go, since it did not fit into keep={byte_size(self._keep)}"
            )
        paths = get_close_matches(str(path), self._arrays) or list(self._arrays)
        known = f"The paths include {listed(paths[:_MAX_LISTED])}" if paths else "There are none"
        raise KeyError(f"this run has no array at the path {path!r}. {known}")

    def __contains__(self, path: object) -> bool:
        return path in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        gone = f"; let go: {', '.join(self._gone)}" if self._gone else ""
        return shortened(f"<arrays at {', '.join(self._arrays) or 'no path'}{gone}>")


class Run(Result):
    """What `watch` saw. `result` is what the function returned, and `error` what it raised.

    A run is false if it has a culprit or an error, or if a part of its outcome could not be read.
    So `assert nv.watch(step)` is a test.

    `outputs` has each module's first output by its path, and `gradients` a copy of each
    parameter's gradient, both in order of running. A module's second call is "path#2".
    """

    def __init__(self, result: Any, error: Exception | None, record: Record, keep: int) -> None:
        self.result = result
        self._error = error
        self._record = record
        self._failure = diagnose_error(error) if error else None
        self._width = self._page_width
        outputs = {path: output.array for path, output in record.outputs.items()}
        self.outputs: Mapping[str, Any] = _Outputs(outputs, keep)
        self.gradients: Mapping[str, Any] = _Outputs(record.gradients, keep)
        if error is not None:
            # The log gets text, since the traceback may refer back to this run and keep it alive.
            text = "".join(format_exception(error))
            _unseen_errors[id(self)] = weakref.finalize(self, _log_unseen_error, id(self), text)

    def __setstate__(self, state: dict[str, Any]) -> None:
        migrate(state["_record"])
        state.pop("_view", None)
        state.setdefault("_failure", None)
        if "error" in state:
            state["_error"] = state.pop("error")
        vars(self).update(state)

    def __bool__(self) -> bool:
        return self._error is None and self.culprit is None and not self._record.unread_outcome

    @property
    def error(self) -> Exception | None:
        """What the function raised. If nobody reads or displays that, it is logged."""
        if finalizer := _unseen_errors.pop(id(self), None):
            finalizer.detach()
        return self._error

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The operations that made values.

        Each has `name`, `shape`, `dtype`, `min`, `max`, the counts `nan` and `inf`, `scope`,
        `line` and `backward`.
        """
        return tuple(self._record.ledger.steps)

    @property
    def culprit(self) -> Step | None:
        """The step that made a NaN or an infinity which is in the outcome, or which was used.

        It has `inputs` and `output`, as arrays. A bad argument or weight is a step named "input".
        If no watched operation made the value, the step is named "unwatched".
        """
        return self._record.culprit.step if self._record.culprit else None

    def explore(self, path: str | None = None, **keywords: Any) -> DOMWidget:
        """The explorer on one module's output. With no path, a list chooses among them all."""
        if path is not None:
            return explore(self.outputs[path], **{"title": path, **keywords})
        from ndviz.widgets.chooser import Chooser

        arrays, culprit = dict(self.outputs), self.culprit
        first = output_key(culprit.scope, culprit.where.call) if culprit else None
        if culprit and culprit.output is not None:
            arrays["the culprit's output"] = culprit.output
        if not arrays:
            raise ValueError("there is no output to explore: no module ran, or keep= is too small")
        first = first if first in arrays else None
        return Chooser(arrays, first, lambda name: explore(arrays[name], **keywords))

    @cached_property
    def _view(self) -> RunView:
        return RunView(self._record, self.error, self._failure, self._width)

    def _repr_html_(self) -> str:
        return self._view.html()

    def __repr__(self) -> str:
        return shortened(self._view.text())


def _log_unseen_error(key: int, traceback: str) -> None:
    del _unseen_errors[key]
    logging.getLogger("ndviz").error(
        "A function that nv.watch ran raised an error, and its run was never displayed:\n%s",
        traceback,
    )


def watch(fn: Callable[..., Any], *args: Any, keep: int = KEEP, **kwargs: Any) -> Run:
    """Run `fn(*args, **kwargs)`, and say which operation made a harmful NaN or infinity.

    `fn` is a module, or any PyTorch, JAX or NumPy function. It may call `backward`, or be a
    `jax.grad`. It really runs, once, so weights and gradients are updated. If it raises, the error
    is drawn and kept in `error`. `keep` limits the bytes of outputs and gradients that are held.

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

    def call(prepare: Callable[[Any], Any]) -> Any:
        return prepare(fn)(*args, **kwargs)

    return Run(*watched(call, given, partial(reachable, fn), keep), keep)


def watch_cell(source: str, namespace: dict[str, Any], cell: int | None = None) -> Run:
    """The result is the last expression. The outcome has the variables that are assigned too.

    `cell` is the notebook's number for the cell.
    """
    name = f"<watch {next(_cells)}>" if cell is None else f"<watch {next(_cells)} of cell {cell}>"
    filename = named_source(name, source)
    body = ast.parse(source, filename)
    used = [node for node in ast.walk(body) if isinstance(node, ast.Name)]
    stored = {node.id for node in used if isinstance(node.ctx, ast.Store)}
    given = {node.id: namespace[node.id] for node in used if node.id in namespace}
    last = ast.parse("None", mode="eval")
    if body.body and isinstance(statement := body.body[-1], ast.Expr):
        body.body.pop()
        last = ast.Expression(statement.value)
    statements = compile(body, filename, "exec")
    expression = compile(last, filename, "eval")

    def call(prepare: Callable[[Any], Any]) -> Any:
        exec(prepare(statements), namespace)
        value = eval(prepare(expression), namespace)
        assigned = [namespace.get(name) for name in stored]
        # A cell often assigns the iterator of a loop, whose values are no part of its outcome.
        return value, [x for x in assigned if not isinstance(x, Iterator)]

    def variables() -> dict[str, Any]:
        found: dict[str, Any] = {}
        for function in filter(callable, given.values()):
            found |= reachable(function)
        found.pop("", None)
        return found

    outcome, error, record = watched(call, given, variables, KEEP)
    return Run(outcome[0] if outcome else None, error, record, KEEP)
