"""Opens results that were pickled in formats 1 and 2, which held ndviz's private classes.

Such a pickle names each class by its module, and gives its fields as they were then. `install`
prepares for both. It puts each class that has moved back under its old name, and it gives each
class whose fields have changed a `__setstate__` that accepts the old ones. Nothing else in the
package knows about old pickles. If you move a class or change its fields and a test of a stored
`.pickle` file fails, add a line to one of the tables here.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.keys import NOT_COMPARED, Keys, NotCompared
from ndviz.analysis.comparison.renaming import Renaming
from ndviz.analysis.comparison.verdict import Verdict, verdict_on
from ndviz.analysis.partial import Extreme
from ndviz.analysis.ranges import ValueRange
from ndviz.api.compare import Comparison
from ndviz.api.watch import Run, _Outputs
from ndviz.scene.checks import Style
from ndviz.scene.layout import Layout
from ndviz.scene.legend import Legend
from ndviz.scene.raster import OverlayPixels, Raster
from ndviz.scene.scale import Scale
from ndviz.tracing.failure import Failure, Fix
from ndviz.tracing.step import Formula, Iteration
from ndviz.watching.ledger import Ledger
from ndviz.watching.record import Doubt, Record
from ndviz.watching.roles import POLES
from ndviz.watching.step import UNWATCHED, Step
from ndviz.watching.taint import Birth, Taint


class _Unused:
    """Stands for a class whose instances are no longer needed."""

    def __init__(self, *fields: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


_MOVED: dict[str, type] = {
    "analysis.comparison.diagnosis:Hint": Hint,
    "analysis.comparison.spread:Spread": _Unused,
    "analysis.extremes:Extreme": Extreme,
    "display.settings:Style": Style,
    "scene.raster:Sheet": OverlayPixels,
    "sources.mapped:Mapped": np.ndarray,
    "tracing.fixes:Fix": Fix,
    "tracing.step:Turn": Iteration,
    "watching.ledger:Birth": Birth,
    "watching.ledger:Taint": Taint,
    "watching.step:Figures": ValueRange,
}
"""The class to use for each old name below `ndviz`."""

_CHANGED: dict[type, Mapping[str, str]] = {
    Birth: {"is_cellwise": "is_elementwise", "open_up": "decompose"},
    Failure: {},
    Fix: {},
    Formula: {},
    Hint: {},
    Layout: {},
    Legend: {},
    Raster: {},
    Record: {},
    Scale: {},
    Step: {"figures": "statistics"},
    Taint: {},
}
"""The dataclasses that have gained fields, each with the new names of its renamed fields.

A frozen dataclass with slots stores its fields by position, so it must add new ones at its end.
"""


def install() -> None:
    for old_name, cls in _MOVED.items():
        module, _, name = old_name.partition(":")
        setattr(_module_or_stand_in(f"ndviz.{module}"), name, cls)
    for cls, renamed in _CHANGED.items():
        cls.__setstate__ = _state_setter(renamed)  # type: ignore[attr-defined]
    Comparison.__setstate__ = _restore_comparison  # type: ignore[attr-defined]
    Run.__setstate__ = _restore_run  # type: ignore[attr-defined]
    _Outputs.__setstate__ = _restore_outputs  # type: ignore[attr-defined]


def _module_or_stand_in(name: str) -> ModuleType:
    if name not in sys.modules and find_spec(name) is None:
        sys.modules[name] = ModuleType(name)
    return import_module(name)


def _state_setter(renamed: Mapping[str, str]) -> Callable[[Any, Any], None]:
    def set_state(instance: Any, state: Any) -> None:
        declared = fields(instance)
        if isinstance(state, list):
            values = {field.name: value for field, value in zip(declared, state, strict=False)}
        else:
            _, slots = state
            values = {renamed.get(name, name): value for name, value in slots.items()}
        for field in declared:
            if field.name in values:
                value = values[field.name]
            elif field.default_factory is MISSING:
                value = field.default
            else:
                value = field.default_factory()
            object.__setattr__(instance, field.name, value)

    return set_state


class _OldComparison(Comparison):
    """Has the stored numbers, and compares the stored arrays again when more is asked for."""

    _old_outcome: Any
    _old_order: tuple[str, ...]
    _old_renamed: tuple[Hint, ...]

    @cached_property
    def _outcome(self) -> Verdict | Keys:  # type: ignore[override]
        if isinstance(self._old_outcome, Verdict):
            return _judged_again(self._old_outcome)
        outcomes: dict[str, Verdict | str] = {}
        for key, old in self._old_outcome.items():
            if isinstance(old, Verdict):
                outcomes[key] = _judged_again(old)
            elif old.startswith("not compared"):
                outcomes[key] = NotCompared(NOT_COMPARED + old.removeprefix("not compared"))
            else:
                outcomes[key] = old
        actual_order = tuple(outcomes)
        expected_order = [key for key in self._old_order or outcomes if key in outcomes]
        renamings = tuple(_renaming_from(hint, outcomes) for hint in self._old_renamed)
        return Keys({key: outcomes[key] for key in expected_order}, actual_order, renamings)


def _renaming_from(hint: Hint, outcomes: Mapping[str, Verdict | str]) -> Renaming:
    """Read a hint that ends as "kernel is weight.T". Its two arrays were not stored."""
    ours = [key for key, why in outcomes.items() if why == "only in actual"]
    theirs = [key for key, why in outcomes.items() if why == "only in expected"]
    actual_key = max((key for key in ours if f"{key} is " in hint.text), key=len)
    expression = hint.text.rpartition(f"{actual_key} is ")[2]
    expected_key = max((key for key in theirs if key in expression), key=len)
    return Renaming(actual_key, expected_key, expression.replace(expected_key, "expected", 1), ())


def _judged_again(old: Verdict) -> Verdict:
    return verdict_on(old.actual, old.expected, old.tolerance, None)


def _restore_comparison(comparison: Comparison, state: dict[str, Any]) -> None:
    comparison.__class__ = _OldComparison
    kept = "close skipped first_difference worst mismatches max_abs max_ulp _style"
    vars(comparison).update({name: state[name] for name in kept.split()})
    vars(comparison).update(
        _plain=state.get("_plain", False),
        _old_outcome=state["_outcome"],
        _old_order=state.get("_reference_order", ()),
        _old_renamed=state.get("_renamed", ()),
    )


def _restore_outputs(outputs: _Outputs, state: dict[str, Any]) -> None:
    arrays = state["_arrays"] | dict.fromkeys(state["_gone"])
    _Outputs.__init__(outputs, arrays, state["_keep"])


def _restore_run(run: Run, state: dict[str, Any]) -> None:
    record: Record = state["_record"]
    vars(record.ledger).update(vars(Ledger()) | vars(record.ledger))
    birth = record.culprit
    while birth:
        birth.is_overflow = bool(birth.step.inf) and birth.step.operator not in POLES
        birth = birth.inside
    for step in record.ledger.faults:
        if step.name == "result":
            step.name = UNWATCHED
    if not record.culprit:
        # That release did not note what became of a NaN that is not in the outcome.
        record.doubts = [Doubt("unread", step) for step in record.ledger.faults]
    Run.__init__(run, state["result"], state["error"], record, record.keep)
    _ = run.error  # An error that was stored must not be logged as one that nobody has seen.
    run._width = state["_width"]
