"""How an axis is named and coloured, wherever it appears."""

from __future__ import annotations

from dataclasses import dataclass

from ndviz.core.formatting import printable
from ndviz.display import theme
from ndviz.tracing.axes import Axis
from ndviz.tracing.step import Step


@dataclass(frozen=True, slots=True)
class Chip:
    """`colours` has the accent of each input axis in this one, or grey for an axis that is new."""

    name: str
    size: int
    colours: tuple[str, ...]

    @property
    def text(self) -> str:
        return f"{self.name} {self.size}".lstrip()

    @property
    def line(self) -> str:
        return self.colours[0]

    @property
    def tint(self) -> str:
        return stripes(
            [f"{colour}{'26' if len(self.colours) == 1 else '4d'}" for colour in self.colours]
        )


def stripes(colours: list[str]) -> str:
    """A CSS background of equal upright stripes."""
    if len(colours) == 1:
        return colours[0]
    edges = [100 * i // len(colours) for i in range(1, len(colours))]
    stops = (f"{colours[i]} {edge}%,{colours[i + 1]} {edge}%" for i, edge in enumerate(edges))
    return f"linear-gradient(90deg,{','.join(stops)})"


def chip_of(axis: Axis, size: int) -> Chip:
    is_named = all(part.name and part.whole for part in axis)
    name = "·".join(printable(part.name, 24) for part in axis) if is_named else ""
    colours = dict.fromkeys(theme.accent(part.origin) for part in axis)
    return Chip(name, size, tuple(colours) or (theme.GREY,))


def chips_of(step: Step) -> list[Chip]:
    return [chip_of(*pair) for pair in zip(step.effect.axes, step.shape, strict=True)]


def shape_text(step: Step) -> str:
    chips = chips_of(step)
    lone = len(chips) == 1 and not chips[0].name
    return f"({', '.join(chip.text for chip in chips)}{',' if lone else ''})"


def axes_text(step: Step, axes: tuple[int, ...] | list[int]) -> str:
    """Some of a step's axes in words: "axis 1", "axes 0 and 2", or their names."""
    chips = chips_of(step)
    names = [chips[axis].name for axis in axes]
    if all(names) and len(set(names)) == len(names):
        return listed(names)
    return f"{'axis' if len(axes) == 1 else 'axes'} {listed([str(axis) for axis in axes])}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
