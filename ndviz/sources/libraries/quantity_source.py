"""pint's and astropy's quantities: another array, with a unit."""

from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.source import Source


def adapt(quantity: Any) -> Source:
    if isinstance(quantity, np.ndarray):
        values, library, unit = quantity.value, "astropy", str(quantity.unit)  # type: ignore[attr-defined]
    else:
        values, library, unit = quantity.magnitude, "pint", f"{quantity.units:~P}"
    if hasattr(values, "unmasked"):  # astropy's own masks, which NumPy does not see.
        values = np.ma.MaskedArray(values.unmasked, values.mask)
    source = as_source(values)
    source.library = f"{library} on {source.library}" if source.library else library
    source.unit = unit or None
    return source
