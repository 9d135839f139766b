"""How many values of each kind of storage `show` reads in about two seconds.

The sizes are fixed, so that a file always gives the same picture. They were measured on one core,
with the file cached, by `python -m benchmarks.sampling`. Whatever is not listed has `EXACT_LIMIT`.
"""

from typing import Any, NamedTuple

import numpy as np

from ndviz.sources.source import EXACT_LIMIT


class Quick(NamedTuple):
    """Narrow types are limited by their number of values, and wide ones by their bytes."""

    values: int
    bytes: int

    def size_for(self, dtype: np.dtype[Any]) -> int:
        is_real = dtype.kind in "biuf" or dtype.type.__module__ == "ml_dtypes"
        # Other types miss the compiled scan, which then sets the pace whatever the storage is.
        if not (is_real and dtype.isnative and dtype.itemsize <= 8):
            return EXACT_LIMIT
        return max(EXACT_LIMIT, min(self.values, self.bytes // dtype.itemsize))


UNCOMPRESSED = Quick(2**30, 3 * 2**30)
WAV = Quick(2**29, 2**30)
UNCOMPRESSED_HDF5 = Quick(2**28, 2**30)
ZARR = Quick(3 * 2**26, 3 * 2**28)
"""With its usual compressors, zstd and Blosc, or with none."""
