"""The two text forms of an NDArray."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ndviz.core.buffers import Buffer, on_host
from ndviz.core.storage import Storage

_NO_VALUES = "[not allocated]"
_KEPT_PER_AXIS = 6


def plain_form(array: Storage) -> str:
    """NumPy's text, then a line with the shape and context."""
    values = str(array._buffer) if array._allocated else _NO_VALUES
    return f"{values}\n<NDArray {'x'.join(map(str, array.shape)) or '()'} @{array.context}>"


def nested_form(array: Storage, threshold: float) -> str:
    """A line per row and per bracket, then a line with the shape and context."""
    if threshold < 0:
        raise ValueError(f"threshold is a number of values, so it cannot be {threshold}")
    if not array._allocated:
        values = _NO_VALUES
    elif array.ndim == 0:
        values = _value(on_host(array._buffer)[()])
    else:
        values = "\n".join(_lines(array._buffer, _kept_counts(array.shape, threshold), ""))
    return f"{values}\n<NDArray ({','.join(map(str, array.shape))}) {array.context}>"


def _kept_counts(shape: tuple[int, ...], threshold: float) -> list[int]:
    """How many positions of each axis to print, to stay within the threshold."""

    def too_many(counts: list[int]) -> bool:
        # An empty row still takes a line.
        return prod(max(count, 1) for count in counts) > max(threshold, 1)

    kept = list(shape)
    if too_many(kept):
        kept = [min(size, _KEPT_PER_AXIS) for size in shape]
    while too_many(kept):
        kept[kept.index(max(kept))] -= 1
    return kept


def _lines(block: Buffer, kept: list[int], indent: str) -> Iterator[str]:
    size = len(block)
    head, tail = block[: (kept[0] + 1) // 2], block[size - kept[0] // 2 :]
    gap = ["..."] if kept[0] < size else []
    if block.ndim == 1:
        values = [*map(_value, on_host(head)), *gap, *map(_value, on_host(tail))]
        yield f"{indent}[{','.join(values)}]"
        return
    yield f"{indent}["
    for row in head:
        yield from _lines(row, kept[1:], indent + " ")
    yield from (f"{indent} {dots}" for dots in gap)
    for row in tail:
        yield from _lines(row, kept[1:], indent + " ")
    yield f"{indent}]"


def _value(value: object) -> str:
    # Quotes keep a comma inside a string apart from those between values.
    return repr(str(value)) if isinstance(value, str) else str(value)
