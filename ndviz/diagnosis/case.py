"""What a rule is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ndviz.diagnosis.alignment import Alignment
from ndviz.diagnosis.spelling import pastable
from ndviz.tracing.call import Call, Operand, mapped, method_named
from ndviz.tracing.operators import Library
from ndviz.tracing.step import Step


@dataclass(frozen=True, slots=True)
class Case:
    """One failed call. Each of its operands has the user's own code for it, in `text`."""

    call: Call
    error: Exception
    library: Library
    alignment: Alignment
    steps: Sequence[Step] = ()
    """These are the steps before the call. There are none if the code was not traced."""

    @property
    def arrays(self) -> list[Operand]:
        """The operands whose shapes were lined up."""
        return [argument for argument in self.alignment.arguments if type(argument) is Operand]


@dataclass(frozen=True, slots=True)
class Proposal:
    """A fix that has not been run yet.

    `code` is what the user reads. `call` is what is run, after each operand in `suffixes` has
    had that code, such as ".T", applied to it.
    """

    code: str
    call: Call
    meaning: str = ""
    suffixes: Mapping[Operand, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finding:
    """A mistake, with its fixes, the likeliest first.

    A finding with proposals counts only if one of them runs. Unless it `is_certain`, later rules
    may add other readings of the same failure.
    """

    cause: str
    proposals: Sequence[Proposal] = ()
    is_certain: bool = True


Rule = Callable[[Case], Finding | None]


def is_values_and_indices(operand: Operand) -> bool:
    """Return whether the operand is both results of a call such as PyTorch's `max`."""
    return isinstance(operand.value, tuple) and hasattr(operand.value, "indices")


def instead(call: Call, meaning: str = "") -> Proposal:
    """Propose this call in place of the failed one."""
    return Proposal(pastable(call), call, meaning)


def with_suffix(
    call: Call, operand: Operand, suffix: str, meaning: str = "", text: str = ""
) -> Proposal:
    """Propose the same call with `suffix` after `operand`. `text` is a better way to write that."""
    changed = replace(operand, text=text or operand.text + suffix)
    if type(operand.value) in (list, tuple):  # NumPy took it for an array, but it has no axes.
        changed.value = np.array(operand.value)
        changed.text = f"np.array({operand.text}){suffix}"
    call = with_operand(call, operand, changed)
    return Proposal(pastable(call), call, meaning, {changed: suffix})


def with_operand(call: Call, old: Operand, new: Operand) -> Call:
    """Return the call with one operand replaced."""

    def swapped(leaf: Any) -> Any:
        return new if leaf is old else leaf

    args, kwargs = mapped((call.args, call.kwargs), swapped)
    return replace(call, args=args, kwargs=kwargs, target=swapped(call.target))


def only_suffix(operand: Operand, suffix: str) -> Proposal:
    """Propose `operand` followed by `suffix`, in place of the whole call."""
    call = Call("", "", lambda array: array, (operand,))
    return Proposal(operand.text + suffix, call, suffixes={operand: suffix})


def as_method(call: Call, name: str, *args: Any, **kwargs: Any) -> Call:
    """Return a call of the method `name` on the first argument of `call`."""
    return Call(
        name, f".{name}(", method_named(name), (call.subject, *args), kwargs, is_method=True
    )
