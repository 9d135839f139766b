"""Which rule gives the cell map of which call. A key is a `Call.path`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ndviz.tracing.call import Call, NoRule, Operand, leaves, memory_of, operands_in, values_in
from ndviz.tracing.layout import Shape
from ndviz.tracing.numpy.rules import combine, moves, values
from ndviz.tracing.operators import UFUNC_NAMES, elementwise_names
from ndviz.tracing.step import Effect

Rule = Callable[[Call, Shape, int | None], Effect]
"""Takes a call, the shape of one result, and that result's position if there are several."""

_MAKERS = (
    "zeros_like ones_like empty_like zeros ones empty arange eye identity linspace logspace tri "
    "random.rand random.randn random.randint random.random random.normal random.uniform"
)
_CONVERTERS = "array asarray asanyarray ascontiguousarray asfortranarray"
_TRANSFORMS = ("fft", "rfft", "hfft", "fft2", "rfft2", "fftn", "rfftn")
TAKES_LISTS = frozenset(
    [
        "sum",
        "prod",
        "mean",
        "std",
        "var",
        "min",
        "max",
        "argmin",
        "argmax",
        "median",
        "cumsum",
        "sort",
    ]
)
UNDISPATCHED = frozenset(f"{_MAKERS} {_CONVERTERS} full full_like copy".split()) | TAKES_LISTS
"""Functions that make an array with no tracer among their arguments, or only inside a list."""

_WRITERS: dict[str, Rule] = {
    "setitem": moves.assign,
    "copyto fill fill_diagonal set": moves.overwrite,
    "put putmask place put_along_axis": partial(moves.overwrite, data=(0, 2)),
}
_FAMILIES: dict[str, Rule] = {
    " ".join(elementwise_names("numpy") - UFUNC_NAMES | {"conj", "conjugate"}): combine.cellwise,
    **_WRITERS,
    "getitem": moves.index,
    "reshape reshape_like ravel flatten squeeze expand_dims atleast_1d atleast_2d atleast_3d": (
        moves.reshape
    ),
    "copy view asnumpy as_in_context": moves.same_place,
    "transpose matrix_transpose linalg.matrix_transpose swapaxes moveaxis rollaxis rot90": (
        moves.permute
    ),
    "flip fliplr flipud roll fft.fftshift fft.ifftshift tile repeat resize broadcast_to take "
    "take_along_axis delete triu tril concatenate vstack hstack dstack column_stack block "
    "split array_split hsplit vsplit dsplit": moves.shift,
    "append": partial(moves.shift, data=(0, 1)),
    "insert": partial(moves.shift, data=(0, 2)),
    "compress extract": moves.select,
    "diag diagflat diagonal linalg.diagonal unstack": moves.scatter,
    "broadcast_arrays": moves.broadcast_each,
    "meshgrid": moves.mesh,
    "stack": moves.stack,
    "pad": moves.pad,
    "lib.stride_tricks.sliding_window_view": moves.windows,
    "sort": moves.sort,
    _MAKERS: moves.create,
    "full full_like": values.full,
    _CONVERTERS: values.convert,
    "unique unique_values unique_counts unique_inverse unique_all": values.unique,
    "bincount": values.bincount,
    "convolve correlate": values.convolve,
    "ufunc.at": values.at,
    " ".join(f"fft.{way}{name}" for way in ("", "i") for name in _TRANSFORMS): values.transform,
    "ufunc.__call__": combine.ufunc,
    "ufunc.outer": combine.ufunc_outer,
    "round around": partial(combine.cellwise, extra=("decimals",)),
    "isclose": partial(combine.cellwise, extra=("b",)),
    "astype": combine.cast,
    "clip": combine.clip,
    "where": combine.where,
    "nonzero flatnonzero argwhere": combine.nonzero,
    "ufunc.reduce sum prod mean average std var min max amin amax ptp argmin argmax any all "
    "count_nonzero median quantile percentile nansum nanprod nanmean nanstd nanvar nanmin nanmax "
    "nanargmin nanargmax nanmedian nanquantile nanpercentile linalg.norm linalg.vector_norm": (
        combine.reduce
    ),
    "ufunc.accumulate cumsum cumprod nancumsum nancumprod cumulative_sum cumulative_prod": (
        combine.scan
    ),
    "diff": values.diff,
    "argsort": combine.rank,
    "kron": combine.kron,
    "trace linalg.trace": combine.trace,
    "dot inner vdot outer tensordot einsum linalg.matmul linalg.outer linalg.tensordot "
    "linalg.vecdot": combine.product,
}
RULES = {path: rule for paths, rule in _FAMILIES.items() for path in paths.split()}

_WRITES_FIRST = {path for paths in _WRITERS for path in paths.split()} | {"ufunc.at"}

QUESTIONS = frozenset(
    {"shape", "ndim", "size", "result_type", "can_cast", "common_type", "iscomplexobj",
     "isrealobj", "shares_memory", "may_share_memory", "triu_indices_from", "tril_indices_from",
     "diag_indices_from", "array_repr", "array_str", "array2string"}
)  # fmt: skip
"""Functions that take no values into the computation."""


def takes_no_constants(call: Call) -> bool:
    """Whether the call's other arguments only say which cells, and so bring in no value."""
    choosing = (moves.index, moves.reshape, moves.permute, moves.same_place, combine.reduce)
    return RULES.get(call.path) in choosing and call.argument("initial") is None


def targets_of(call: Call) -> list[Operand]:
    """The arrays that the call is known to write to."""
    in_place = call.is_augmented or (call.is_method and call.path in ("sort", "partition"))
    if in_place or call.path in _WRITES_FIRST:
        return list(operands_in(call.args[:1] or list(call.kwargs.values())[:1]))[:1]
    return list(operands_in(call.argument("out")))


def may_write(call: Call) -> bool:
    """Whether the call might change its arrays in a way that no rule follows."""
    if call.path not in RULES and call.is_method and not hasattr(np, call.path):
        return True
    given = (*call.args, *call.kwargs.values())
    calls_back = any(callable(value) and not isinstance(value, type) for value in leaves(given))
    is_in_place = call.path == "nan_to_num" and not call.argument("copy", True)
    is_in_place |= call.is_method and call.path == "resize"
    return calls_back or is_in_place or bool(call.argument("overwrite_input"))


def effect_of(call: Call, shape: Shape, output: int | None) -> Effect:
    """What the call did to one result, or an unknown effect that says why it cannot be told."""
    operands = list(operands_in((call.args, call.kwargs)))
    try:
        if (rule := RULES.get(call.path)) is None or may_write(call):
            raise NoRule("")
        effect = rule(call, shape, output)
        if _overwrites_its_source(call, effect):
            raise NoRule("when it writes over the cells that it reads")
        if effect.formula and _computes_in_integers(call, effect):
            effect = replace(effect, formula=replace(effect.formula, is_exact=False))
        call.feeders(call.target, call.argument("out"))
        if any(operand.traced and not operand.accounted for operand in operands):
            raise NoRule("with an array in one of its options")
    except (NoRule, LookupError, TypeError, ValueError) as gap:
        # NumPy took the call, so any of these means a spelling that the rule does not know.
        detail = str(gap) if isinstance(gap, NoRule) else "with these arguments"
        subject = call.spelling.rstrip("(") if call.spelling[-2:-1].isalnum() else call.name
        subject = {"setitem": "an assignment", "getitem": "indexing"}.get(subject, subject)
        return Effect(
            "unknown",
            ((),) * len(shape),
            tuple(dict.fromkeys(operand.step.number for operand in operands)),
            reason=f"there is no rule for {subject} {detail}".rstrip(),
        )
    return effect


def _computes_in_integers(call: Call, effect: Effect) -> bool:
    """Whether a `dtype` or an `out` cuts off fractions, which the formula does not show."""
    if call.name == "astype" or effect.operation == "cast":
        return False
    dtype = call.target.step.dtype if call.target else call.argument("dtype")
    if dtype is None or np.dtype(dtype).kind not in "biu":
        return False
    is_plain = call.argument("dtype") is None and "casting" not in call.kwargs
    return not (is_plain and call.ufunc is not None)


def _overwrites_its_source(call: Call, effect: Effect) -> bool:
    """Whether a cell can be read after it was written, so that no map can be promised.

    Ufuncs and most assignments act as if the source had been copied first. The others do not.
    """
    if call.target is None or call.ufunc is not None:
        return False
    target = memory_of(call.target.value)
    sources = [
        memory_of(operand.value)
        for operand in operands_in((call.args, call.kwargs))
        if operand is not call.target
        and operand.step.number in effect.operands
        and not (effect.kind == "each" and operand.step.layout == call.target.step.layout)
        and np.shares_memory(target, memory_of(operand.value))
    ]
    if not sources or call.path != "setitem":
        return bool(sources)
    key = values_in(call.args[1])
    if any(np.asarray(item).dtype == bool for item in (key if type(key) is tuple else (key,))):
        return True
    place, source = target[key], sources[0]
    if np.ndim(place) != 1 or source.size < 2 or not np.shares_memory(place, source):
        return False
    writes, reads = place.strides[0], source.strides[-1]
    return bool(writes != reads and writes * reads > 0)  # The same direction, at different paces.
