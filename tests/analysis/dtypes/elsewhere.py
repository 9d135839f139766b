"""A Source whose blocks obey only the array API, and whose kernels must survive pickling."""

import array_api_strict as strict
import cloudpickle
import numpy as np

from ndviz.sources.source import Block, Source
from ndviz.sources.windows import origin_of


class Elsewhere(Source):
    def __init__(self, values):
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def block(self, window):
        values = strict.asarray(self._values[window])
        return Block(values, origin_of(window), strict, np.from_dlpack)

    def reduce(self, kernel, *others, **options):
        return super().reduce(cloudpickle.loads(cloudpickle.dumps(kernel)), *others, **options)
