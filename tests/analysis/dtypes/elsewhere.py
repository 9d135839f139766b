"""A Source whose blocks obey only the array API, and whose kernels must survive pickling."""

import numpy as np
import pytest

from ndviz.sources.source import Block, Source
from ndviz.sources.windows import origin_of


class Elsewhere(Source):
    def __init__(self, values):
        self._xp = pytest.importorskip("array_api_strict")
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def block(self, window):
        values = self._xp.asarray(self._values[window])
        return Block(values, origin_of(window), self._xp, np.from_dlpack)

    def reduce(self, kernel, *others, **options):
        pickle = pytest.importorskip("cloudpickle")
        return super().reduce(pickle.loads(pickle.dumps(kernel)), *others, **options)
