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
from ndviz.sources.trees import is_array, walk

_RICH_METHODS = tuple(
    f"_repr_{kind}_" for kind in ("mimebundle", "markdown", "latex", "svg", "png", "jpeg")
)
# The types are given by module and name, as IPython matches them, so that no library is imported
# for this. Dask, xarray, pandas and Pillow have displays of their own.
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
_MAX_DEPTH = 16
_replaced: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _holds_only_arrays(mapping: dict[Any, Any]) -> bool:
    """Return whether every leaf of nested dicts is an array. Other dicts keep their text."""
    return all(
        is_array(leaf) and not np.isscalar(leaf)
        for _, leaf in walk(mapping, _open_dict, _MAX_DEPTH)
    )


def _open_dict(x: Any) -> dict[Any, Any] | None:
    if isinstance(x, dict) and x:
        return x
    return None


def _picture(array: Any) -> Any:
    # A registered printer beats a subclass's own methods, so it has to defer to them itself.
    if own_html := getattr(type(array), "_repr_html_", None):
        return own_html(array)
    if any(hasattr(type(array), method) for method in _RICH_METHODS):
        return None
    if isinstance(array, dict) and not _holds_only_arrays(array):
        return None
    return show(array)._repr_html_()


def _running_cell() -> int | None:
    """Return the number of the cell that is running.

    `execution_count` will not do: IPython 9 raises it before a cell runs, and IPython 8 afterwards.
    """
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
        name = line.strip()
        if name and not name.isidentifier():
            raise UsageError(f"%%watch takes a name for the run, or nothing; not {name!r}")
        # Lines count as in the notebook, although IPython drops the magic and leading blank lines.
        skipped = 1 + len(list(takewhile(lambda text: not text.strip(), cell.splitlines())))
        source = "\n" * skipped + shell.transform_cell(cell)
        run = watch_cell(source, shell.user_ns, _running_cell())
        if name:
            shell.user_ns[name] = run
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
