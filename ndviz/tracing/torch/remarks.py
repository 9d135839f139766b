"""Finds what went wrong without an error in one PyTorch operator."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ndviz.tracing import checks
from ndviz.tracing.call import leaves
from ndviz.tracing.checks import Findings, Specials
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.journal import Journal
from ndviz.tracing.sites import Site
from ndviz.tracing.step import Step
from ndviz.tracing.torch.guard import is_plain
from ndviz.tracing.torch.operator import Operator
from ndviz.tracing.torch.rules.moves import places_of
from ndviz.tracing.torch.tensors import specials_of, values_of


def check(op: Operator, step: Step, tensor: Any, before: Specials | None, journal: Journal) -> None:
    """`before` counts the special values of the arguments, if the operator wrote over some."""
    effect = step.effect
    if effect.kind == "new" or not is_plain(tensor) or step.dtype.hasobject:
        return
    is_moved = effect.kind in ("move", "sort") and op.parts is None
    if not is_moved or journal.hides_specials(effect):
        made = specials_of([tensor])
        journal.note_specials(step.number, made, lambda: before or specials_of(leaves(op.tensors)))
    if effect.kind != "unknown":
        journal.remark(step.number, _on_integers(op, step, tensor) | _on_indices(op))


def check_assignment(write: Step, site: Site, grouping: Grouping) -> None:
    journal, owner = grouping.journal, write.layout.buffer
    if site.writes_to_temporary and owner not in journal.names:
        journal.remark(write.number, checks.lost_write(journal.steps[owner]))


def _on_integers(op: Operator, step: Step, tensor: Any) -> Findings:
    if step.dtype.kind not in "iu":
        return {}
    given = [op.tensors[name] for name in op.signature.positional]
    if op.name in ("copy", "fill"):
        written = _on_host(given[1])
        return checks.truncated(written, step.dtype) | checks.wrapped_by_write(written, step.dtype)
    if step.operation in checks.WIDENED and op.get("alpha", 1) == 1:
        arguments = [_on_host(x) for x in given[: 1 if step.operation == "cast" else 2]]
        arguments = arguments[::-1] if op.name == "rsub" else arguments
        return checks.wrapped(values_of(tensor), checks.WIDENED[step.operation], arguments)
    if op.name in ("mm", "bmm", "mv", "dot"):
        return checks.wrapped(values_of(tensor), np.matmul, [_on_host(x) for x in given])
    return {}


def _on_host(value: Any) -> Any:
    return values_of(value) if isinstance(value, torch.Tensor) else value


def _on_indices(op: Operator) -> Findings:
    site = op.grouping.group.origin.site
    if op.name == "index":
        key = tuple(slice(None) if index is None else [0] for index in op["indices"])
        return checks.AXIS_MOVED if checks.moves_picked_axis(key) else {}
    if op.name == "index_put" and not op["accumulate"] and op["values"].size > 1:
        return checks.repeated(places_of(op), "index_put_ with accumulate=True")
    if not (site and site.name in checks.FLAT_WITHOUT_AXIS and op.grouping.group.reads):
        return {}
    source = op.grouping.journal.steps[next(iter(op.grouping.group.reads))]
    has_no_axis = (
        op.name in ("roll", "argmax", "argmin") and op.get("dim") is None and not op.get("dims")
    )
    is_flattened = site.name == "repeat_interleave" and len(op.results[0].shape) == 1
    is_flattened &= op.name in ("view", "_unsafe_view", "index_select")
    return checks.FLATTENED if source.ndim > 1 and (has_no_axis or is_flattened) else {}
