"""Finds what went wrong without an error in one PyTorch operator."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ndviz.analysis.ranges import NonFiniteCounts
from ndviz.tracing import checks
from ndviz.tracing.checks import Remarks
from ndviz.tracing.journal import Journal
from ndviz.tracing.sites import Site
from ndviz.tracing.step import Step
from ndviz.tracing.torch.guard import is_plain
from ndviz.tracing.torch.operator import OperatorCall
from ndviz.tracing.torch.rules.moves import places_of
from ndviz.tracing.torch.tensors import nonfinite_in, values_of


def check(op: OperatorCall, step: Step, tensor: Any, before: NonFiniteCounts | None) -> None:
    """Add the remarks on one result to the journal.

    If the operator wrote over an argument, `before` has the counts of the arguments as they were.
    """
    journal = op.grouping.journal
    effect = step.effect
    if effect.kind == "new" or not is_plain(tensor) or step.dtype.hasobject:
        return
    only_moves = effect.kind in ("move", "sort") and op.decomposed_results is None
    if not only_moves or journal.uses_hidden_nonfinite(effect):
        in_result = nonfinite_in(tensor)
        journal.note_nonfinite(step.number, in_result, lambda: before or nonfinite_in(op.tensors))
    if effect.kind != "unknown":
        journal.add_remarks(step.number, _on_integers(op, step, tensor) | _on_indices(op))


def check_assignment(write: Step, site: Site, journal: Journal) -> None:
    """Add a remark if an assignment went into a copy that no variable holds."""
    owner = write.layout.buffer
    if site.writes_to_temporary and owner not in journal.names:
        journal.add_remarks(write.number, checks.lost_write(journal.steps[owner]))


def _on_integers(op: OperatorCall, step: Step, tensor: Any) -> Remarks:
    if step.dtype.kind not in "iu":
        return {}
    given = [op.tensors[name] for name in op.signature.positional]
    if op.name in ("copy", "fill"):
        return checks.changed_by_write(_on_host(given[1]), step.dtype)
    if op.name in ("mm", "bmm", "mv", "dot"):
        return checks.elementwise_overflow(values_of(tensor), np.matmul, list(map(_on_host, given)))
    if step.operation not in checks.CAN_OVERFLOW or op.get("alpha", 1) != 1:
        return {}
    operand_count = 1 if step.operation == "cast" else 2
    arguments = list(map(_on_host, given[:operand_count]))
    if op.name == "rsub":
        arguments.reverse()
    compute = checks.CAN_OVERFLOW[step.operation]
    return checks.elementwise_overflow(values_of(tensor), compute, arguments)


def _on_host(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return values_of(value)
    return value


def _on_indices(op: OperatorCall) -> Remarks:
    if op.name == "index":
        key = tuple(slice(None) if index is None else [0] for index in op["indices"])
        if checks.moves_picked_axis(key):
            return checks.AXIS_MOVED
    elif op.name == "index_put" and not op["accumulate"] and op["values"].size > 1:
        return checks.repeated_index(places_of(op), "index_put_ with accumulate=True")
    elif _flattens(op):
        return checks.FLATTENED
    return {}


def _flattens(op: OperatorCall) -> bool:
    """Return whether the user's call has no axis, and so treats its array as a vector."""
    site = op.grouping.site
    reads = op.grouping.group.reads
    if site is None or site.name not in checks.FLATTEN_WITHOUT_AXIS or not reads:
        return False
    if op.grouping.journal.steps[next(iter(reads))].ndim < 2:
        return False
    if op.name in ("roll", "argmax", "argmin"):
        return op.get("dim") is None and not op.get("dims")
    # `repeat_interleave` runs as several operators, of which one of these makes the vector.
    may_make_vector = op.name in ("view", "_unsafe_view", "index_select")
    return site.name == "repeat_interleave" and may_make_vector and op.results[0].ndim == 1
