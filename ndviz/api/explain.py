"""What does this operation do?"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray as HostArray

from ndviz.api.options import current_style
from ndviz.api.result import Result
from ndviz.core.axes import checked_names
from ndviz.core.formatting import count_text, printable
from ndviz.core.ndarray import NDArray
from ndviz.diagnosis.diagnose import diagnosed
from ndviz.display.explain.images import has_photo, may_be_photo
from ndviz.display.explain.remarks import Remark, remarks_on
from ndviz.display.explain.view import html_of, text_of
from ndviz.display.markup import shortened
from ndviz.sources.adapters import as_source, is_instance
from ndviz.tracing.axes import AxisNames
from ndviz.tracing.internal import InternalError
from ndviz.tracing.naming import parameter_names, variables_of
from ndviz.tracing.numpy.recorder import is_array
from ndviz.tracing.numpy.run import trace
from ndviz.tracing.sites import named_source
from ndviz.tracing.state import left_unchanged
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace
from ndviz.tracing.versions import check_version

_MAX_BY_VALUE = 2**27
_ARRAY_TYPES = {"torch": "torch.Tensor", "jax": "jax.Array"}
_PLAIN_VALUES = {"torch": "x.numpy(force=True)", "jax": "np.asarray(x)"}


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """One run of a function, step by step, and which cells feed which."""

    _trace: Trace
    _notes: tuple[str, ...]
    _width: int

    @property
    def result(self) -> Any:
        """What the function returned; None if it raised."""
        return self._trace.result

    @property
    def error(self) -> Exception | None:
        """What the function raised, if anything."""
        return self._trace.error

    @property
    def steps(self) -> tuple[Step, ...]:
        """The operations that ran. Each has `name`, `code`, `shape`, `dtype` and `is_view`."""
        return self._trace.steps

    @property
    def complete(self) -> bool:
        """False if an unknown cell map lies on a path to the result.

        `sources` and `targets` then refuse the cells whose paths cross it.
        """
        return not self._trace.unknown

    @cached_property
    def remarks(self) -> tuple[Remark, ...]:
        """What ran but is seldom meant. Each has `kind`, `text` and `step`, a position in `steps`.

        >>> explain(lambda a, b: a - b, np.uint8([3, 9]), np.uint8([5, 1])).remarks[0].text
        '1 value does not fit in uint8: -2 became 254.'
        """
        return tuple(
            Remark(kind, text, position)
            for position, step in enumerate(self.steps)
            for kind, text in remarks_on(step, self._trace.arrays).items()
        )

    def sources(self, index: Any, output: int = 0) -> tuple[HostArray[np.intp], ...]:
        """For each input, the cells that feed `result[index]`, as `np.argwhere` lists cells.

        >>> e = explain(lambda a, b: a @ b, np.ones((2, 2)), np.ones((2, 3)))
        >>> [cells.tolist() for cells in e.sources((1, 2))]
        [[[1, 0], [1, 1]], [[0, 2], [1, 2]]]
        """
        return self._trace.sources(index, output)

    def targets(self, index: Any, input: int | str = 0, output: int = 0) -> HostArray[np.intp]:
        """The result cells that one cell of an input feeds. `input` is a position or a name.

        >>> explain(lambda x: x.cumsum(), np.ones(3)).targets(1).tolist()
        [[1], [2]]
        """
        return self._trace.targets(index, input, output)

    @cached_property
    def _html(self) -> str:
        return str(html_of(self._trace, self._notes, self._width))

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return shortened(text_of(self._trace, self._notes))


def explain(
    fn: Callable[..., Any], *arrays: Any, names: Any = None, width: int | None = None
) -> Explanation:
    """Run `fn(*arrays)` and picture each step. The arrays are never changed.

    It runs in the arrays' own library: NumPy, PyTorch or JAX. `fn` may be a module. Random
    generators and optimisers are left as they were.
    `names` names the axes of the first array, as in `show`; a list of such lists (or None) names
    those of each array. If `fn` raises, the error is drawn and kept in `error`, not raised.

    >>> explain(lambda x: x.T.reshape(-1), np.arange(6).reshape(2, 3), names=["row", "col"])
    x                     (row 2, col 3)  int64
    t1 = x.T              (col 3, row 2)  int64  view
        Swaps row and col; each cell keeps its neighbours.
    out = t1.reshape(-1)  (col·row 6)  int64  copy
        Reads the cells row by row into one line.
    """
    if not callable(fn):
        raise TypeError(
            f"explain takes a function and then its arrays, but got {type(fn).__name__} first. "
            "For example: explain(lambda x: x.T, x)"
        )
    asked, style = _names_for(names, len(arrays)), current_style(None, None, width)
    library = _library_of(fn, arrays)
    run = _on_values if library is None else partial(_in_library, library)
    # No variable holds the trace: an error's traceback holds this frame, and would pin the arrays.
    with left_unchanged(fn, arrays):
        return Explanation(*run(fn, arrays, asked), style.width)


def _library_of(fn: Callable[..., Any], arrays: Sequence[Any]) -> str | None:
    """The library that is to run the function, if that is not NumPy."""
    for library, kind in _ARRAY_TYPES.items():
        is_used = any(is_instance(x, kind) for x in arrays)
        is_used |= not arrays and library in _libraries_used_by(fn)
        if is_used and all(map(_front_end(library).takes, arrays)):
            return library
    return None


def _libraries_used_by(fn: Callable[..., Any]) -> set[str]:
    modules = (v for v in variables_of(fn).values() if isinstance(v, ModuleType))
    return {module.__name__.partition(".")[0] for module in modules}


def _front_end(library: str) -> Any:
    check_version(library)
    return import_module(f"ndviz.tracing.{library}.run")


def _in_library(
    library: str, fn: Callable[..., Any], arrays: Sequence[Any], asked: Sequence[Any]
) -> tuple[Trace, tuple[str, ...]]:
    names = [
        None if given is None else checked_names(given, np.ndim(x))
        for given, x in zip(asked, arrays, strict=True)
    ]
    keeps_large = any(may_be_photo(x) for x in arrays if is_instance(x, _ARRAY_TYPES[library]))
    run = _front_end(library).trace
    return _with_advice(library, _traced(run, fn, arrays, names, keeps_large))


def _traced(run: Callable[..., Trace], *arguments: Any) -> Trace:
    """The user's errors end up in the trace, so whatever is raised here is ndviz's own."""
    try:
        return diagnosed(run(*arguments))
    except (InternalError, MemoryError):
        raise
    except Exception as fault:
        raise InternalError(fault) from fault


def _with_advice(library: str, record: Trace) -> tuple[Trace, tuple[str, ...]]:
    if not record.used_numpy or record.error or not record.unknown:
        return record, ()
    advice = f"to follow NumPy's steps, pass {_PLAIN_VALUES[library]} in place of an array x"
    return record, (advice,)


def _on_values(
    fn: Callable[..., Any], arrays: Sequence[Any], asked: Sequence[Any]
) -> tuple[Trace, tuple[str, ...]]:
    taken = [by_value(x) for x in arrays]
    values = [value for value, _, _ in taken]
    axis_names = [
        carried if given is None else checked_names(given, np.ndim(value))
        for given, (value, carried, _) in zip(asked, taken, strict=True)
    ]
    notes = [note for _, _, note in taken if note]
    for name, x in zip(parameter_names(fn, len(arrays)), arrays, strict=True):
        if isinstance(x, list | tuple | range):
            notes.append(
                f"the {type(x).__name__} {printable(name, 40)} became a NumPy array, "
                f"so operators such as + and * work on its elements"
            )
    return _traced(trace, fn, values, axis_names, has_photo(values)), tuple(dict.fromkeys(notes))


def by_value(x: Any) -> tuple[Any, AxisNames, str]:
    """`x` in a form that NumPy's rules apply to, its axis names, and a note if that is news."""
    if isinstance(x, np.memmap):
        return np.asarray(x), None, ""
    if is_array(x) or isinstance(x, np.ndarray | int | float | complex):
        return x, x.names if isinstance(x, NDArray) else None, ""
    source = as_source(x)
    kind = source.library or type(x).__name__
    if source.absent:
        raise ValueError(f"explain needs values, and this {kind} array has none: {source.absent}")
    if source.size > _MAX_BY_VALUE:
        raise ValueError(
            f"explain copies a {kind} array to NumPy, and {count_text(source.size)} values are "
            f"more than the {count_text(_MAX_BY_VALUE)} that it will copy. Pass a slice."
        )
    if isinstance(x, NDArray):
        return NDArray(x.asnumpy(), x.names), x.names, f"copied from {x.context} to the host"
    note = f"{kind} values were taken as a NumPy array: NumPy's rules apply"
    values = np.array(source.read()) if is_instance(x, "jax.Array") else source.read()  # writable
    return values, source.names, "" if isinstance(x, list | tuple | range) else note


def _names_for(names: Any, count: int) -> list[Any]:
    if names is None:
        return [None] * count
    if isinstance(names, list | tuple) and any(isinstance(item, list | tuple) for item in names):
        if len(names) != count:
            raise ValueError(f"names has {len(names)} lists of axis names for {count} arrays")
        return list(names)
    if not count:
        raise ValueError("names were given, but no array")
    return [names] + [None] * (count - 1)


def explain_expression(text: str, namespace: Mapping[str, Any]) -> Explanation:
    """Explain a Python expression. The variables in it that hold arrays are the inputs.

    >>> explain_expression("x.sum(axis=k)", {"x": np.ones((2, 3)), "k": 1}).result
    array([3., 3.])
    """
    if not text.strip():
        raise ValueError("there is no expression to explain. For example: %explain x.T + y")
    text = text.strip()
    filename = named_source(f"<explain {text!r}>", text)
    body = ast.parse(text, "<explain>", "eval").body
    used = [node for node in ast.walk(body) if isinstance(node, ast.Name)]
    bound = {node.id for node in used if not isinstance(node.ctx, ast.Load)}
    bound |= {node.arg for node in ast.walk(body) if isinstance(node, ast.arg)}
    used.sort(key=lambda node: (node.lineno, node.col_offset))
    variables = dict.fromkeys(node.id for node in used if node.id not in bound)
    inputs = [name for name in variables if _is_input(namespace.get(name))]
    function = ast.parse(f"lambda {', '.join(inputs)}: 0", mode="eval")
    assert isinstance(function.body, ast.Lambda)
    function.body.body = body
    code = compile(ast.fix_missing_locations(function), filename, "eval")
    return explain(eval(code, dict(namespace)), *(namespace[name] for name in inputs))


def _is_input(value: Any) -> bool:
    """Numbers stay plain, since they are so often sizes and axes."""
    has_values = any(hasattr(type(value), name) for name in ("__array__", "__dlpack__"))
    return has_values and not isinstance(value, np.generic)
