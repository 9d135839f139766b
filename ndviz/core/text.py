"""The two text forms of an NDArray."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ndviz.core.buffers import Buffer, on_host
from ndviz.core.formatting import shape_text
from ndviz.core.storage import Storage

_NO_VALUES = "[not allocated]"
_KEPT_PER_AXIS = 6


def plain_form(array: Storage) -> str:
    """Return NumPy's text, and then a line with the shape and the context."""
    values = _NO_VALUES
    if array._allocated:
        values = str(array._buffer)
    shape = "x".join(map(str, array.shape)) or "()"
    if array.names:
        shape = shape_text(array.shape, array.names)
    return f"{values}\n<NDArray {shape} @{array.context}>"


def nested_form(array: Storage, threshold: float) -> str:
    """Return a line for each row and each bracket, and then one with the shape and the context."""
    if threshold < 0:
        raise ValueError(f"threshold is a number of values, so it cannot be {threshold}")
    if not array._allocated:
        values = _NO_VALUES
    elif array.ndim == 0:
        values = _value(on_host(array._buffer)[()])
    else:
        values = "\n".join(_lines(array._buffer, _kept_counts(array.shape, threshold), ""))
    shape = f"({','.join(map(str, array.shape))})"
    if array.names:
        shape = shape_text(array.shape, array.names)
    return f"{values}\n<NDArray {shape} {array.context}>"


def _kept_counts(shape: tuple[int, ...], threshold: float) -> list[int]:
    """Return how many positions of each axis can be printed within the threshold."""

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
    head = block[: (kept[0] + 1) // 2]
    tail = block[size - kept[0] // 2 :]
    is_shortened = kept[0] < size
    if block.ndim == 1:
        values = [_value(value) for value in on_host(head)]
        if is_shortened:
            values.append("...")
        values += [_value(value) for value in on_host(tail)]
        yield f"{indent}[{','.join(values)}]"
        return
    yield f"{indent}["
    for row in head:
        yield from _lines(row, kept[1:], indent + " ")
    if is_shortened:
        yield f"{indent} ..."
    for row in tail:
        yield from _lines(row, kept[1:], indent + " ")
    yield f"{indent}]"


def _value(value: object) -> str:
    # Quotes keep a comma inside a string apart from those between values.
    if isinstance(value, str):
        return repr(str(value))
    return str(value)
