"""Arrays whose values cannot be had, such as a meta tensor or a closed file's."""

from collections.abc import Iterable

import numpy as np

from ndviz.sources.source import UNKNOWN, Block, Source
from ndviz.sources.windows import Window


class AbsentSource(Source):
    """An array that has a shape and a type but no values."""

    def __init__(self, shape: Iterable[object], dtype: np.dtype[np.generic], reason: str) -> None:
        self.shape = tuple(size if isinstance(size, int) else UNKNOWN for size in shape)
        self.dtype = dtype
        self.absent = reason

    def block(self, window: Window) -> Block:
        raise ValueError(f"this array has no values to read: {self.absent}")
