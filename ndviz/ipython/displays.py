"""Gives a picture to plain arrays, to containers of them, and to models."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ndviz.api.show import show
from ndviz.display.modules import module_table
from ndviz.sources.trees import is_array

_RICH_METHODS = tuple(
    f"_repr_{kind}_" for kind in ("html", "mimebundle", "markdown", "latex", "svg", "png", "jpeg")
)
# The types are given by module and name, as IPython matches them, so that no library is imported
# for this. Dask, xarray, pandas and Pillow have displays of their own.
ARRAY_TYPES = (
    "numpy.ndarray",
    "ndviz.sources.lazy_array.LazyArray",
    "torch.Tensor",
    "jaxlib._jax.ArrayImpl",
    "cupy.ndarray",
    "zarr.core.array.Array",
    "h5py._hl.dataset.Dataset",
    "scipy.sparse._base._spbase",
    "array_api_strict._array_object.Array",
)
_CONTAINER_TYPES = ("builtins.dict", "builtins.list", "builtins.tuple")
_MODULE_TYPES = (
    "torch.nn.modules.module.Module",
    "flax.nnx.module.Module",
    "flax.linen.module.Module",
)
_NUMBERS = (bool, int, float, complex, np.number, np.bool_)
_MAX_DEPTH = 16
_MAX_LEADING_NUMBERS = 64
"""A container that starts with more numbers than this is not searched for an array."""
_MAX_LISTED_ARRAYS = 256
"""A longer list is a data set, and to measure all of it would keep the user waiting."""


def install(shell: Any) -> Callable[[], None]:
    """Register the pictures as HTML. The text of each object stays as it is."""
    printers = {
        **dict.fromkeys(ARRAY_TYPES, _array_html),
        **dict.fromkeys(_CONTAINER_TYPES, _container_html),
        **dict.fromkeys(_MODULE_TYPES, _module_html),
    }
    deferring = {name: partial(_unless_it_has_its_own, draw) for name, draw in printers.items()}
    return register(shell.display_formatter.formatters["text/html"], deferring)


def register(formatter: Any, printers: dict[Any, Any]) -> Callable[[], None]:
    """Give a formatter a printer for each type. Return the function that puts back the old ones."""
    earlier = {kind: formatter.pop(kind, None) for kind in printers}
    for kind, printer in printers.items():
        formatter.for_type(kind, printer)

    def restore() -> None:
        for kind, printer in earlier.items():
            formatter.pop(kind, None)
            if printer:
                formatter.for_type(kind, printer)

    return restore


def _unless_it_has_its_own(draw: Callable[[Any], str | None], value: Any) -> Any:
    # A registered printer beats a subclass's own methods, so it has to defer to them itself.
    if hasattr(type(value), "_repr_html_"):
        return value._repr_html_()
    if any(hasattr(type(value), method) for method in _RICH_METHODS):
        return None
    return draw(value)


def _array_html(array: Any) -> str:
    return show(array)._repr_html_()


def _module_html(module: Any) -> str | None:
    table = module_table(module)
    if table is None:
        return None
    return table.html()


def _container_html(container: Any) -> str | None:
    # Nobody asked for this picture, so if a member cannot be read, the text will do.
    with suppress(RuntimeError, TypeError, ValueError):
        if holds_arrays(container):
            return show(container)._repr_html_()
    return None


def holds_arrays(container: Any, depth: int = 0) -> bool:
    """Return whether a container has an array in it, and nothing that a picture would leave out.

    So `(x, x.shape)` and the `(figure, axes)` of matplotlib keep their text.
    """
    items: Iterable[Any] = container
    if isinstance(container, dict):
        items = dict.values(container)
    elif len(container) > _MAX_LISTED_ARRAYS:
        return False
    are_numbers = (_is_number(item) for item in islice(items, _MAX_LEADING_NUMBERS))
    if depth > _MAX_DEPTH or all(are_numbers):
        return False
    return all(_may_be_member(item, depth) for item in items)


def _is_number(item: Any) -> bool:
    return isinstance(item, _NUMBERS) or (is_array(item) and item.shape == ())


def _may_be_member(item: Any, depth: int) -> bool:
    if isinstance(item, dict | list | tuple):
        return holds_arrays(item, depth + 1)
    if is_array(item):
        return str(item.dtype) != "object"
    return isinstance(item, _NUMBERS)
