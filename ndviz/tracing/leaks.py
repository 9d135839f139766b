"""What every recorder does once the values of an input have left the trace.

Values *leak* when the function takes them out of a traced array, as `float(x)` and `x.tolist()`
do. They can come back as any number or any new array, and the recorder cannot see that. So after
a leak, whatever brings in values of its own has an unknown map.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ndviz.tracing import operations
from ndviz.tracing.code import reference
from ndviz.tracing.journal import Journal
from ndviz.tracing.layout import Shape
from ndviz.tracing.sites import Site
from ndviz.tracing.step import Effect, Step


class Leaks:
    """Remembers the first leak of a run, and says what is no longer known because of it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.reason = ""
        """This describes the first leak. It is empty while there has been none."""

    def note(self, reason: str) -> None:
        """Note a leak, unless there was an earlier one."""
        self.reason = self.reason or reason

    def note_values_taken(self, number: int, how: str) -> str:
        """Note that a step's values left the trace, and return a clause that says so.

        That is a leak only if the step was computed from an input.
        """
        reason = f"the values of {reference(number)} were taken out of the array by {how}"
        if number in self._journal.from_inputs:
            self.note(reason)
        return reason

    def may_hold_input(self, step: Step) -> bool:
        """Return whether any values of an input can be in this step."""
        return bool(self.reason) or step.number in self._journal.from_inputs

    def effect_of_new_array(self, shape: Shape) -> Effect:
        """Return the effect of an array that was made outside the trace, while the function ran."""
        if self.reason:
            return operations.leaked(shape, self.reason)
        return operations.new(shape)

    def effect_of_sharing(self, step: Step, reason: str) -> Effect | None:
        """Return the new effect of an array that code outside the trace can write to.

        That code can write at any time. The result is None if this changes nothing that is known.
        """
        if step.effect.hides_operands or not self.may_hold_input(step):
            return None
        return replace(operations.leaked(step.shape, reason), axes=step.effect.axes)

    def with_numbers(self, effect: Effect, numbers: Sequence[Any], site: Site | None) -> Effect:
        """Return the effect of a call whose result also depends on these Python numbers.

        After a leak, a number that is not written out at the call may be an input's value.
        """
        if not self.reason or not numbers or (site and site.spells_out(numbers)):
            return effect
        return replace(effect.as_unknown(self.reason), hides_operands=True)
