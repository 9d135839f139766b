"""What NumPy's recorder does for a cell, whose variables hold tracers while it runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndviz.tracing.cell import Cell, TracerHooks
from ndviz.tracing.numpy.recorder import NumpyRecorder
from ndviz.tracing.numpy.scope import Scope
from ndviz.tracing.numpy.tracer import Tracer, plain, step_of


def hooks_for(recorder: NumpyRecorder, scope: Scope, cell: Cell) -> TracerHooks:
    """Return the functions through which a cell reaches this recorder."""
    journal = recorder.journal
    known = [x for x in cell.inputs.values() if isinstance(x, np.ndarray)]

    def adopt(name: str, value: Any) -> Any:
        """Make an input of an array that no traced call made, as `rng.normal(size=3)` does."""
        if not cell.is_live or type(value) is not np.ndarray or value.dtype.hasobject:
            return value
        # After values have left the trace, a new array may have been computed from them.
        if recorder.leaks.reason or any(np.may_share_memory(value, other) for other in known):
            return value
        known.append(value)
        state = recorder.keeper.add(
            "input", "", value, journal.input_effect(value.shape, None), None
        )
        journal.names[state.step.number] = name
        return Tracer(recorder, state)

    def note_name(name: str, value: Any) -> None:
        if type(value) is Tracer:
            journal.names.setdefault(step_of(value).number, name)

    def real_value(value: Any) -> Any:
        if type(value) is Tracer:
            return plain(value)
        return value

    return TracerHooks(scope.stand_in, adopt, note_name, real_value)
