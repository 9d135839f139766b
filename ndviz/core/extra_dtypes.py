"""Imports ml_dtypes only when it is needed, since that takes longer than to import all of ndviz.

An array of one of its types cannot exist before it is imported. So only code that makes such a
type, or that is given its name, has to call `extra_dtypes`.
"""

from functools import cache
from typing import Any

import numpy as np


@cache
def extra_dtypes() -> Any:
    """Return the module ml_dtypes. From then on, NumPy knows names such as "bfloat16"."""
    import ml_dtypes

    return ml_dtypes


def is_extra(dtype: np.dtype[Any]) -> bool:
    """Return whether a type is one of those that ml_dtypes adds to NumPy."""
    return dtype.type.__module__ == "ml_dtypes"


def finfo(dtype: Any) -> Any:
    """Return the limits of any float type."""
    if is_extra(np.dtype(dtype)):
        return extra_dtypes().finfo(dtype)
    return np.finfo(dtype)


def iinfo(dtype: Any) -> Any:
    """Return the limits of any integer type."""
    if is_extra(np.dtype(dtype)):
        return extra_dtypes().iinfo(dtype)
    return np.iinfo(dtype)
