"""Calls a function under the watcher of each library that it may use."""

from __future__ import annotations

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ndviz.analysis.statistics import compute_statistics
from ndviz.sources.adapters import as_source
from ndviz.sources.trees import is_array, named_arrays
from ndviz.tracing.naming import variables_of
from ndviz.tracing.outcome import led_to, outcome_of
from ndviz.tracing.sites import is_users, sites_of
from ndviz.watching.ledger import Taint, earliest
from ndviz.watching.numpy_watcher import NumpyWatcher
from ndviz.watching.record import Record
from ndviz.watching.step import Step, Where, figures_of, host_copy, where_of

_LIBRARIES = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "flax": "jax", "optax": "jax"}
_DEEPEST = 3  # Of the user's functions, each called by the one before.


def reachable(function: Any, depth: int = _DEEPEST) -> dict[str, Any]:
    """The variables that a function refers to, and those of the user's functions among them."""
    variables = variables_of(function)
    if hasattr(function, "__wrapped__"):  # As by jax.jit and jax.grad.
        variables = reachable(function.__wrapped__, depth) | variables
    owner = variables.get("")
    if owner is not None and not hasattr(owner, "named_modules"):  # Such as a trainer's model.
        variables = dict(getattr(owner, "__dict__", {})) | variables
    for value in list(variables.values()) if depth else ():
        is_own = type(value) is FunctionType and is_users(value.__code__.co_filename)
        if is_own or (
            value is not function
            and _libraries([value]) == {"jax"}
            and hasattr(value, "__wrapped__")
        ):
            variables = reachable(value, depth - 1) | variables
    return variables


def _libraries(values: Sequence[Any]) -> set[str]:
    def packages(value: Any) -> Iterator[str]:
        if isinstance(value, ModuleType):
            yield value.__name__
        elif callable(value):
            yield str(getattr(value, "__module__", ""))
        yield from (kind.__module__ for kind in type(value).__mro__)

    names = {name.partition(".")[0] for value in values for name in packages(value)}
    return {_LIBRARIES[name] for name in names & _LIBRARIES.keys()}


def watched(
    call: Callable[[Any], Any], arguments: dict[str, Any], variables: Mapping[str, Any], keep: int
) -> tuple[Any, Exception | None, Record]:
    """`call` is given what wraps a NumPy function, and finds its arguments in `arguments`."""
    known = {**variables, **arguments}
    arrays = [
        (f"{name}.{path}".strip("."), x)
        for name, tree in known.items()
        for path, x in named_arrays(tree)
    ]
    record, top = Record(keep, {id(x): name for name, x in arrays}), watched.__code__
    uses_numpy = not _libraries([*known.values(), *(x for _, x in arrays)])
    numpy, torch, jax = NumpyWatcher(record, top), None, None
    if "torch" in sys.modules:
        torch = import_module("ndviz.watching.torch_watcher").TorchWatcher(record, known, top)
    if "jax" in sys.modules:
        jax = import_module("ndviz.watching.jax_watcher").JaxWatcher(record, known, top)
    with ExitStack() as stack:
        for watcher in (torch, jax, numpy if uses_numpy else None):
            stack.enter_context(watcher.watching() if watcher else nullcontext())
        if uses_numpy:
            stack.callback(numpy.take_back, [numpy.traced(arguments), *variables.values()])
        result, error = outcome_of(call, [numpy.stand_in if uses_numpy else _itself])
        leaves = [x for _, x in named_arrays(result, numbers=True)]
    if error and record.refused and led_to(record.refused.error, error):
        leaves = record.refused_operands
    elif error:
        _note_refusal(record, error)
        leaves = _checked(error)
    numpy.finish(leaves)
    if torch:
        torch.finish(leaves, [x for _, x in arrays])
    if jax:
        jax.finish(result, leaves if error else ())
    if not error or record.ledger.last:  # Or a NaN at the error is none of the run's making.
        record.outcome += [("result", _of_number(record, x)) for x in leaves if _is_plain(x)]
    if error:
        record.outcome = [(k.replace("result", "error"), taint) for k, taint in record.outcome]
    record.refused_operands = []
    result = numpy.untraced(result) if uses_numpy else result
    _blame(record)
    sources = {path: as_source(x) for path, x in record.gradients.items()}
    record.gradient_statistics = {
        p: compute_statistics(x) for p, x in sources.items() if not x.absent
    }
    return result, error, record


def _itself(function: Any) -> Any:
    return function


def _is_plain(value: Any) -> bool:
    return type(value) in (float, complex, np.ndarray) or issubclass(type(value), np.generic)


def _of_number(record: Record, value: Any) -> Taint:
    """A number or a NumPy array has left its library, as by `.item()`, or was made unseen."""
    figures, ledger = figures_of(value), record.ledger
    if figures.is_finite:
        return Taint()
    for taint in (ledger.last_number if np.size(value) == 1 else None, ledger.last):
        if taint and (figures.nan or (taint.inf and not taint.inf.is_mask)):
            return taint
    if not figures.nan and (ledger.masks or type(value) is float):  # As in `best = math.inf`.
        return Taint()
    values = host_copy(value)
    name = "input" if id(value) in record.names else "result"
    step = Step(name, values.shape, values.dtype, figures, Where(record.names.get(id(value), "")))
    return ledger.record(step, values, ())


def _checked(error: Exception) -> list[Any]:
    """What a check that failed may have looked at: the arrays and numbers where it was raised."""
    frame = sites_of(error)[-1][0]
    if not isinstance(error, AssertionError | ArithmeticError | ValueError | RuntimeError):
        return []
    code, variables = frame.f_code, frame.f_locals
    names = code.co_names if variables is frame.f_globals else variables
    values = (variables[name] for name in names if name in variables)
    return [x for x in values if type(x) is float or is_array(x)]


def _note_refusal(record: Record, error: Exception) -> None:
    """For an error that came before any operator ran, as JAX's do: from the line's variables."""
    calls = sites_of(error)[::-1]
    where = where_of("", ((site.code, site.instruction.offset) for _, site in calls))
    if where.place is None:
        record.refused = None
        return
    frame, site = next(call for call in calls if call[1].code is where.place[0])
    variables, shapes = {**frame.f_globals, **frame.f_locals}, []
    for part in ast.iter_child_nodes(site.node) if site.node else ():
        with suppress(LookupError, AttributeError, TypeError, ValueError):
            shapes.append((ast.unparse(part), tuple(_looked_up(part, variables).shape)))
    record.refuse(error, site.name or "raise", site.name, where, shapes)


def _looked_up(node: ast.AST, variables: Mapping[str, Any]) -> Any:
    """Such as `self.weight` or `params["w"]`. Nothing is called."""
    match node:
        case ast.Name(id=name):
            return variables[name]
        case ast.Attribute(value=owner, attr=name):
            return getattr(_looked_up(owner, variables), name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            return _looked_up(owner, variables)[key]
    raise LookupError


def _blame(record: Record) -> None:
    culprit = earliest(birth for _, taint in record.outcome for birth in taint.faults)
    if culprit:
        record.culprit, step = culprit, culprit.step
        record.reach = Counter(kind for kind, taint in record.outcome if culprit in taint.faults)
        step.inputs = tuple(x for x in culprit.operands if x.ndim or not step.shape)
        step.output = culprit.output
        culprit.inside, culprit.open_up = culprit.open_up and culprit.open_up(), None
    record.outcome = [(kind, Taint()) for kind, _ in record.outcome]  # Let the other births go.
    record.ledger.last = record.ledger.last_number = None
