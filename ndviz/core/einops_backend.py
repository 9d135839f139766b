"""Lets einops, which refuses types it does not know, take ours. ndviz never imports einops."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np

_admitted: list[type] = []


def admit(cls: type) -> None:
    """Make einops treat instances of `cls` as NumPy arrays, now or whenever it is imported."""
    if cls in _admitted:
        return
    _admitted.append(cls)
    if not _register() and _ImportWatcher not in sys.meta_path:
        sys.meta_path.insert(0, _ImportWatcher)


class _ImportWatcher:
    """An import finder that finds nothing: it only notices einops arriving.

    einops imports more of its own modules after the one that holds its backends.
    """

    @staticmethod
    def find_spec(fullname: str, path: object = None, target: object = None) -> None:
        if fullname.startswith("einops."):
            _register()


def _register() -> bool:
    numpy_backend = getattr(sys.modules.get("einops._backends"), "NumpyBackend", None)
    if numpy_backend is not None:
        _define_backend(numpy_backend)
    return numpy_backend is not None


# The cache also keeps the class alive: einops finds it through __subclasses__, which is weak.
@cache
def _define_backend(numpy_backend: Any) -> type:
    class NdvizBackend(numpy_backend):  # type: ignore[misc]
        framework_name = "ndviz"

        def is_appropriate_type(self, tensor: object) -> bool:
            return isinstance(tensor, tuple(_admitted))

        def to_numpy(self, x: Any) -> Any:
            if hasattr(type(x), "asnumpy"):
                return x.asnumpy()
            return np.asarray(x)

    return NdvizBackend
