"""A source whose values are computed from other sources as they are read."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ndviz.sources.source import EXACT_LIMIT, Block, Source, host_block
from ndviz.sources.windows import Index, Window


class Elementwise(Source):
    """`function(*operands)`. An operand is a scalar, or a source that broadcasts as in NumPy."""

    def __init__(self, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        self._function = function
        self._operands = operands
        sources = [operand for operand in operands if isinstance(operand, Source)]
        self.shape = np.broadcast_shapes(*(source.shape for source in sources))
        # A trial on no values gives the result's type, and NumPy's own error for a wrong type.
        empty = [np.empty(0, one.dtype) if isinstance(one, Source) else one for one in operands]
        self.dtype = function(*empty).dtype
        in_files = [source for source in sources if not source.in_memory] or sources
        # Blocks follow the layout of a full-size operand in a file, which is the slowest to read.
        self._lead = next((one for one in in_files if one.shape == self.shape), None)
        if self._lead:
            self.chunks = self._lead.chunks
        self.read_as(self._lead or in_files[0])
        self.quick_size = EXACT_LIMIT  # Computing the values takes longer than reading them.
        self.lazy = any(source.lazy for source in sources)
        self.reads_on_any_thread = all(source.reads_on_any_thread for source in in_files)

    def axis_order(self) -> Index:
        if self._lead:
            return self._lead.axis_order()
        return super().axis_order()

    def block(self, window: Window) -> Block:
        parts = [self._part_of(operand, window) for operand in self._operands]
        with np.errstate(all="ignore"):
            return host_block(self._function(*parts), window)

    def _part_of(self, operand: Any, window: Window) -> Any:
        """Read the part of an operand that broadcasts to a window of the result."""
        if not isinstance(operand, Source):
            return operand
        first_axis = len(window) - len(operand.shape)
        operand_window = []
        for axis, size in enumerate(operand.shape, first_axis):
            if size == self.shape[axis]:
                operand_window.append(window[axis])
            else:
                operand_window.append(slice(0, 1))
        return operand.read(tuple(operand_window))
