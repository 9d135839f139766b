"""`%load_ext ndviz`: pictures for plain arrays, `%explain` and `%%watch`."""

import inspect
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from ndviz.api.explain import Explanation, explain_expression
from ndviz.api.show import show
from ndviz.api.watch import Run, watch_cell
from ndviz.display.watch.places import cell_number

_RICH_METHODS = tuple(
    f"_repr_{kind}_" for kind in ("mimebundle", "markdown", "latex", "svg", "png", "jpeg")
)
# By module and name, as IPython matches them, so that no library is imported for this. Dask,
# xarray, pandas and Pillow have displays of their own.
_ARRAY_TYPES = (
    "builtins.dict",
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
_DEEPEST = 16
_replaced: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _holds_only_arrays(mapping: dict[Any, Any], depth: int = 0) -> bool:
    def is_array(value: Any) -> bool:
        if isinstance(value, dict):
            return depth < _DEEPEST and _holds_only_arrays(value, depth + 1)
        return (
            hasattr(type(value), "shape")
            and hasattr(type(value), "dtype")
            and not np.isscalar(value)
        )

    return bool(mapping) and all(map(is_array, mapping.values()))


def _picture(array: Any) -> Any:
    # A registered printer beats a subclass's own methods, so it has to defer to them itself.
    if own := getattr(type(array), "_repr_html_", None):
        return own(array)
    if any(hasattr(type(array), method) for method in _RICH_METHODS):
        return None
    if isinstance(array, dict) and not _holds_only_arrays(array):
        return None
    return show(array)._repr_html_()


def _running_cell() -> int | None:
    """`execution_count` would do, but IPython 9 raises it before a cell runs, and 8 afterwards."""
    numbers = (cell_number(frame.filename) for frame in inspect.stack(context=0))
    return next((number for number in numbers if number is not None), None)


def load(shell: Any) -> None:
    formatter = shell.display_formatter.formatters["text/html"]
    _replaced.setdefault(shell, {name: formatter.pop(name, None) for name in _ARRAY_TYPES})
    for name in _ARRAY_TYPES:
        formatter.for_type(name, _picture)

    def explain(line: str) -> Explanation:
        """`%explain x.T + y` pictures each step of an expression. Its arrays are the inputs."""
        return explain_expression(line, shell.user_ns)

    # IPython would otherwise replace `{...}` and `$x` in the line before the magic sees it.
    shell.register_magic_function(no_var_expand(explain), "line")

    def watch(line: str, cell: str) -> Run:
        """`%%watch` watches a cell as `nv.watch` does a function. `%%watch run` also keeps it."""
        if line.strip() and not line.strip().isidentifier():
            raise UsageError(f"%%watch takes a name for the run, or nothing; not {line.strip()!r}")
        # Lines count as in the notebook, although IPython drops the magic and leading blank lines.
        skipped = 1 + len(list(takewhile(lambda text: not text.strip(), cell.splitlines())))
        source = "\n" * skipped + shell.transform_cell(cell)
        run = watch_cell(source, shell.user_ns, _running_cell())
        shell.user_ns.update({line.strip(): run} if line.strip() else {})
        return run

    shell.register_magic_function(no_var_expand(watch), "cell")


def unload(shell: Any) -> None:
    shell.magics_manager.magics["line"].pop("explain", None)
    shell.magics_manager.magics["cell"].pop("watch", None)
    formatter = shell.display_formatter.formatters["text/html"]
    for name, previous in _replaced.pop(shell, {}).items():
        formatter.pop(name, None)
        if previous:
            formatter.for_type(name, previous)
