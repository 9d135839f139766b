"""Every setting of a view, and the rules that keep them consistent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Any

from ndviz.analysis.collapse import folds_of
from ndviz.analysis.quantities import Quantity
from ndviz.display.colour import can_be_colour
from ndviz.display.settings import check_range
from ndviz.scene.text import axis_name
from ndviz.sources.windows import Index
from ndviz.widgets.slices.checks import CHECKS, Spans
from ndviz.widgets.slices.subject import Subject

_ROLES = ("rows", "cols", "channel_axis", "collapse", "facets")


@dataclass(frozen=True, slots=True)
class ViewState:
    subject: Subject
    index: Index
    part: str
    rows: int | None = None
    cols: int | None = None
    channel_axis: int | None = None
    collapse: Mapping[int, str] = field(default_factory=lambda: MappingProxyType({}))
    facets: tuple[int, ...] = ()
    viewport: Spans = field(default_factory=lambda: MappingProxyType({}))
    region: Spans = field(default_factory=lambda: MappingProxyType({}))
    profile: int | None = None
    cmap: str | None = None
    vmin: float | None = None
    vmax: float | None = None
    per_slice: bool = False
    log_scale: bool = False
    precision: int | None = None
    width: int = 700
    title: str | None = None

    @property
    def plane(self) -> tuple[int, ...]:
        return tuple(axis for axis in (self.rows, self.cols) if axis is not None)

    @property
    def sliders(self) -> tuple[int, ...]:
        taken = {axis for role in _ROLES for axis in _axes_in(getattr(self, role))}
        return tuple(axis for axis in range(len(self.index)) if axis not in taken)

    @property
    def quantity(self) -> Quantity:
        return self.subject.parts[self.part]

    @property
    def has_own_range(self) -> bool:
        """Whether colours span the view. A sum, for one, is not within the array's range."""
        return self.per_slice or bool(self.collapse)

    def span(self, axis: int) -> tuple[int, int]:
        return self.viewport.get(axis, (0, self.subject.shape[axis]))

    def changed(self, **changes: Any) -> ViewState:
        """The state with these settings, and with whatever they displace moved out of their way."""
        if isinstance(changes.get("index"), Mapping):  # The other axes stay where they are.
            moves = {self.subject.axis(axis): at for axis, at in changes["index"].items()}
            changes["index"] = [moves.get(axis, at) for axis, at in enumerate(self.index)]
        checked = {name: CHECKS[name](self.subject, value) for name, value in changes.items()}
        new = replace(self, **checked)
        if checked.keys() & {"vmin", "vmax"}:
            new = new._with_ordered_range(checked)
        if checked.keys() & set(_ROLES):
            new = new._with_one_role_each(self, [role for role in _ROLES if role in checked])
            if "region" not in checked:  # An axis that leaves the plane takes its span along.
                gone = [axis for axis in self.plane if axis not in new.plane]
                new = replace(new, region=_without(new.region, gone))
        if "index" in checked and "viewport" not in checked:
            new = new._following(self.index)
        for fold in new.collapse.values():
            if fold not in folds_of(new.quantity.dtype):
                raise ValueError(f"{new.quantity.dtype} values have no {fold}: use max or min")
        return new

    def fitted_to(self, subject: Subject) -> ViewState:
        """The same view of another array of as many axes, less whatever no longer applies."""
        shape = subject.shape
        index = tuple(max(0, min(at, size - 1)) for at, size in zip(self.index, shape, strict=True))
        parts, channel = subject.parts, self.channel_axis
        part = self.part if self.part in parts else subject.usual_part
        if channel is not None and not can_be_colour(shape, subject.dtype, channel):
            channel = None
        folds = folds_of(parts[part].dtype)
        return replace(self, subject=subject, index=index, part=part, channel_axis=channel).changed(
            collapse={axis: fold for axis, fold in self.collapse.items() if fold in folds},
            viewport={a: span for a, span in self.viewport.items() if span[0] < shape[a]},
            region={a: span for a, span in self.region.items() if span[0] < shape[a]},
        )

    def _with_ordered_range(self, given: Mapping[str, Any]) -> ViewState:
        if given.keys() >= {"vmin", "vmax"}:
            check_range(self.vmin, self.vmax)
        if self.vmin is None or self.vmax is None or self.vmin < self.vmax:
            return self
        # Ends are set one after the other, so the first may pass the old second.
        return replace(self, vmax=None) if "vmin" in given else replace(self, vmin=None)

    def _with_one_role_each(self, old: ViewState, given: list[str]) -> ViewState:
        claimed = [axis for role in given for axis in _axes_in(getattr(self, role))]
        if twice := [axis for axis in claimed if claimed.count(axis) > 1]:
            roles = [role for role in given if twice[0] in _axes_in(getattr(self, role))]
            name = axis_name(self.subject.names, twice[0])
            raise ValueError(f"one axis cannot have two roles: {name} is in {' and '.join(roles)}")
        kept: dict[str, Any] = {
            role: _without(getattr(self, role), claimed) for role in _ROLES if role not in given
        }
        new = replace(self, **kept)
        for role, other in (("rows", "cols"), ("cols", "rows")):
            if getattr(self, role) is not None and getattr(new, role) is None:
                spare = [axis for axis in new.sliders if self.subject.shape[axis] > 1]
                swaps = getattr(new, other) == getattr(old, role)
                filler: dict[str, Any] = {role: getattr(old, other) if swaps else None}
                if not swaps and spare:
                    filler[role] = spare[-1]
                if filler[role] not in claimed:
                    new = replace(new, **filler)
        return new if new.cols is not None else replace(new, rows=None, cols=new.rows)

    def _following(self, before: Index) -> ViewState:
        """Pans just far enough to keep a cursor that has moved in sight."""
        viewport = dict(self.viewport)
        for axis, (start, stop) in self.viewport.items():
            if (at := self.index[axis]) != before[axis]:
                shift = min(0, at - start) + max(0, at + 1 - stop)
                if abs(shift) > 1:  # After a jump, its surroundings matter too.
                    last = self.subject.shape[axis] - stop
                    shift = min(max(at - (start + stop) // 2, -start), last)
                viewport[axis] = (start + shift, stop + shift)
        return replace(self, viewport=MappingProxyType(viewport))


SETTINGS = tuple(setting.name for setting in fields(ViewState) if setting.name != "subject")


def blank_state(subject: Subject) -> ViewState:
    return ViewState(subject, (0,) * len(subject.shape), subject.usual_part)


def _axes_in(role: Any) -> list[int]:
    return [] if role is None else [role] if isinstance(role, int) else list(role)


def _without(role: Any, axes: list[int]) -> Any:
    if isinstance(role, Mapping):
        return MappingProxyType({axis: role[axis] for axis in role if axis not in axes})
    if isinstance(role, tuple):
        return tuple(axis for axis in role if axis not in axes)
    return None if role in axes else role
