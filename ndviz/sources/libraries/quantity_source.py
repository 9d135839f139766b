"""pint's and astropy's quantities: another array, with a unit."""

from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.source import Source


def adapt(quantity: Any) -> Source:
    if isinstance(quantity, np.ndarray):
        library = "astropy"
        values = quantity.value  # type: ignore[attr-defined]
        unit = str(quantity.unit)  # type: ignore[attr-defined]
    else:
        library = "pint"
        values = quantity.magnitude
        unit = f"{quantity.units:~P}"
    if hasattr(values, "unmasked"):  # astropy has masks of its own, which NumPy does not see.
        values = np.ma.MaskedArray(values.unmasked, values.mask)
    source = as_source(values)
    source.library = f"{library} on {source.library}" if source.library else library
    source.unit = unit or None
    return source
