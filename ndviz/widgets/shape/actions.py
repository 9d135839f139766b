"""What each control does to an expression: it adds the code that a person would write."""

from __future__ import annotations

from math import isqrt
from typing import Any

from ndviz.tracing.layout import Shape

REDUCTIONS = ("sum", "mean", "max", "min")
_MAX_SPLITS = 40
_LARGEST_TRIAL = 10**5


def splits(size: int) -> list[int]:
    """Return the sizes that the outer axis can have when an axis of this size is split in two."""
    small = [n for n in range(2, min(isqrt(size), _LARGEST_TRIAL) + 1) if size % n == 0]
    kept = small[: _MAX_SPLITS // 2]
    return sorted({*kept, *(size // n for n in kept)})


def _index(axis: int, key: str) -> str:
    return f"[{':, ' * axis}{key}]"


def _reshape(*sizes: int) -> str:
    return f".reshape({', '.join(map(str, sizes))})"


def _swap(shape: Shape, axis: int) -> str:
    if len(shape) == 2:
        return ".T"
    return f".swapaxes({axis}, {axis + 1})"


def offered(shape: Shape, axis: int) -> dict[str, Any]:
    """Return the code that each possible action would add for this axis.

    An action that needs a choice, such as "split", has a dict with the code for each choice.
    """
    size = shape[axis]
    before = shape[:axis]
    after = shape[axis + 1 :]
    codes: dict[str, Any] = {
        "flip": _index(axis, "::-1"),
        "add": _index(axis, "None"),
        "reduce": {name: f".{name}(axis={axis})" for name in REDUCTIONS},
    }
    if before:
        codes["earlier"] = _swap(shape, axis - 1)
    if after:
        codes["later"] = _swap(shape, axis)
        codes["merge"] = _reshape(*before, size * after[0], *after[1:])
    if size == 1:
        codes["squeeze"] = f".squeeze({axis})"
    if parts := splits(size):
        codes["split"] = {
            f"{n} × {size // n}": _reshape(*before, n, size // n, *after) for n in parts
        }
    return codes


def suffix(shape: Shape, action: str, axis: int, choice: str = "") -> str:
    """Return the code for one action. "add" inserts before `axis`, which may be past the last."""
    if action == "add" and axis == len(shape):
        return "[..., None]"
    if not 0 <= axis < len(shape):
        raise IndexError(f"there is no axis {axis} in shape {shape}")
    if action == "slice":
        if not choice.strip():
            raise ValueError("type a position such as 0, or a slice such as 1:3 or ::2")
        return _index(axis, choice.strip())
    code = offered(shape, axis).get(action)
    if isinstance(code, dict):
        code = code.get(choice)
    if code is None:
        raise ValueError(f"cannot {f'{action} {choice}'.strip()} axis {axis} of shape {shape}")
    return str(code)
