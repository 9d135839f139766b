"""From a failed call to its lined-up shapes, its cause, and fixes that have been run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ndviz.diagnosis.alignment import Alignment, alignment_of
from ndviz.diagnosis.case import Case, Library
from ndviz.diagnosis.rules import RULES
from ndviz.diagnosis.spelling import in_users_words
from ndviz.diagnosis.trial import tried
from ndviz.diagnosis.untraced import failed_call
from ndviz.sources.adapters import is_instance
from ndviz.tracing import labels
from ndviz.tracing.call import Call, Operand, mapped, operands_in
from ndviz.tracing.code import code_of, with_labels
from ndviz.tracing.failure import AlignedShape, Failure
from ndviz.tracing.fixes import Fix
from ndviz.tracing.sites import is_users, sites_of
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_MAX_FIXES = 3


def diagnosed(trace: Trace) -> Trace:
    """The trace with its `failure` filled in, and without the arrays of the failed call."""
    if trace.refused is None and isinstance(trace.error, AttributeError):
        # A method that does not exist is never called, so no recorder has seen the call.
        return replace(trace, failure=diagnose_error(trace.error))
    if trace.refused is None or trace.error is None:
        return trace
    failure = diagnose(trace.refused, trace.error, trace.arrays)
    return replace(trace, failure=failure, refused=None)


def diagnose_error(error: Exception) -> Failure | None:
    """The same for code that was not traced, from the traceback. None if it is not about arrays.

    Call it at once, while the variables of the failed line still hold what they held.
    """
    call = failed_call(error)
    return diagnose(call, error) if call else None


def diagnose(call: Call, error: Exception, steps: Sequence[Step] = ()) -> Failure:
    """`steps` are those of the trace that the call's operands refer to."""
    names = [step.label for step in steps]
    alignment = alignment_of(call)
    columns = _columns(alignment)
    failure = Failure(
        code=_labelled(call, names),
        need=alignment.need,
        rows=_rows(call, alignment, columns, names),
        clashes=tuple(i for i, label in enumerate(columns) if label in alignment.clashes),
        fixes=(),
        is_write=call.target is not None,
    )
    if not call.is_users:  # A change to a library's own line is of no use.
        return failure
    users_sites = [site for _, site in sites_of(error) if is_users(site.code.co_filename)]
    if users_sites:
        call = in_users_words(call, users_sites[-1])
    cause, fixes = _cause_and_fixes(Case(call, error, _library_of(call), alignment, steps))
    wanted = fixes[0].shape if alignment.need == "layout" and fixes else None
    return replace(failure, cause=cause, fixes=fixes, wanted=wanted or ())


def _cause_and_fixes(case: Case) -> tuple[str, tuple[Fix, ...]]:
    cause = ""
    fixes: dict[str, Fix] = {}
    for rule in RULES[case.alignment.need]:
        if (finding := rule(case)) is None:
            continue
        running = [fix for proposal in finding.proposals if (fix := tried(proposal, case))]
        if finding.proposals and not running:
            continue
        if not fixes:
            cause = finding.cause
        for fix in running:
            fixes.setdefault(fix.code, fix)
        if finding.is_certain:
            break
    return cause, tuple(fixes.values())[:_MAX_FIXES]


def _library_of(call: Call) -> Library:
    values = [operand.value for operand in operands_in((call.args, call.kwargs))]
    if any(is_instance(value, "torch.Tensor") for value in values):
        return "torch"
    return "jax" if any(is_instance(value, "jax.Array") for value in values) else "numpy"


def _columns(alignment: Alignment) -> list[Any]:
    """The labels in the order that they are drawn: those that broadcast come first."""
    used = list(dict.fromkeys(label for row in alignment.labels for label in row))
    return sorted(used, key=lambda label: label if isinstance(label, int) else len(used))


def _rows(
    call: Call, alignment: Alignment, columns: list[Any], names: Sequence[str]
) -> tuple[AlignedShape, ...]:
    recorded = [operand for operand in operands_in(call.args) if operand.step.number >= 0]
    rows = []
    for argument, axis_labels in zip(alignment.arguments, alignment.labels, strict=True):
        if not axis_labels and type(argument) is not Operand:
            continue
        axes = tuple(axis_labels.index(own) if own in axis_labels else None for own in columns)
        is_recorded = any(argument is operand for operand in recorded)
        number = argument.step.number if is_recorded else None
        label = _label(call, argument, names)
        rows.append(AlignedShape(label, labels.shape_of(argument), axes, number))
    return tuple(rows)


def _label(call: Call, argument: Any, names: Sequence[str]) -> str:
    if type(argument) is not Operand:
        return "value"
    if call.path == "setitem" and all(argument is not arg for arg in call.args):
        return _labelled(replace(call, spelling="[]"), names)
    return names[argument.step.number] if argument.traced else argument.text


def _labelled(call: Call, names: Sequence[str]) -> str:
    """The call with the labels of the picture. A fix has the user's own text instead."""

    def labelled(leaf: Any) -> Any:
        return replace(leaf, text="") if type(leaf) is Operand and leaf.traced else leaf

    args, kwargs = mapped((call.args, call.kwargs), labelled)
    return with_labels(code_of(replace(call, args=args, kwargs=kwargs)), names)
