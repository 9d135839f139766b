"""What sort of values a dtype holds, for NumPy's types and those of ml_dtypes alike."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ndviz.core.extra_dtypes import is_extra

Kind = Literal["bool", "int", "float", "complex", "time", "text", "record", "object"]
REAL_KINDS = ("bool", "int", "float")
NUMBER_KINDS = (*REAL_KINDS, "complex")

_NUMPY_KINDS: dict[str, Kind] = {
    **dict.fromkeys("iu", "int"),
    **dict.fromkeys("mM", "time"),
    **dict.fromkeys("SUT", "text"),
    "b": "bool",
    "f": "float",
    "c": "complex",
}


@lru_cache(maxsize=256)
def kind_of(dtype: np.dtype[Any]) -> Kind:
    """Return what sort of values a dtype holds."""
    # The types of ml_dtypes mostly have the kind letter "V", so their names must tell.
    if is_extra(dtype):
        if "int" in dtype.type.__name__:
            return "int"
        if "complex" in dtype.type.__name__:
            return "complex"
        return "float"
    if dtype.names:
        return "record"
    return _NUMPY_KINDS.get(dtype.kind, "object")


@lru_cache(maxsize=256)
def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return a type that holds every value of this one exactly, and is fast in NumPy."""
    kind = kind_of(dtype)
    if kind == "time":
        return np.dtype(np.int64)
    if kind == "bool":
        return np.dtype(np.uint8)
    if kind == "int" and dtype.kind not in "iu":
        return np.dtype(np.int8)
    if kind == "float" and dtype.itemsize < 4:
        return np.dtype(np.float32)
    if kind == "complex" and dtype.itemsize < 8:
        return np.dtype(np.complex64)
    if not dtype.isnative:
        return dtype.newbyteorder("=")
    return dtype
