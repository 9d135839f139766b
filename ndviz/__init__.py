"""See any array."""

from importlib import import_module
from typing import TYPE_CHECKING

from ndviz import nd, nd4j
from ndviz.analysis.comparison.hints import Hint
from ndviz.api import migration as _migration
from ndviz.api import pickling as _pickling
from ndviz.api.assert_close import assert_close
from ndviz.api.cast_report import CastReport, cast_report
from ndviz.api.compare import Comparison, compare
from ndviz.api.dtype_info import DtypeInfo, dtype_info
from ndviz.api.explain import Explanation, explain
from ndviz.api.explain_error import ErrorExplanation, explain_error
from ndviz.api.explore import explore
from ndviz.api.explore_dtype import explore_dtype
from ndviz.api.explore_shape import explore_shape
from ndviz.api.load import load
from ndviz.api.options import options
from ndviz.api.show import Picture, show
from ndviz.api.summarize import Summary, summarize
from ndviz.api.watch import Run, watch
from ndviz.core.context import Context, best_context, cpu, gpu, num_gpus, waitall
from ndviz.core.creation import arange, array, asarray, empty, full, ones, zeros
from ndviz.core.ndarray import NDArray
from ndviz.core.type_flags import TypeFlag
from ndviz.tracing.errors import UntracedError

if TYPE_CHECKING:
    from ndviz.widgets.dtypes.widget import DtypeExplorer
    from ndviz.widgets.shape.widget import ShapeExplorer
    from ndviz.widgets.slices.widget import Explorer

__version__ = "0.1.0"

__all__ = [
    "CastReport",
    "Comparison",
    "Context",
    "DtypeExplorer",
    "DtypeInfo",
    "ErrorExplanation",
    "Explanation",
    "Explorer",
    "Hint",
    "NDArray",
    "Picture",
    "Run",
    "ShapeExplorer",
    "Summary",
    "TypeFlag",
    "UntracedError",
    "arange",
    "array",
    "asarray",
    "assert_close",
    "best_context",
    "cast_report",
    "compare",
    "cpu",
    "dtype_info",
    "empty",
    "explain",
    "explain_error",
    "explore",
    "explore_dtype",
    "explore_shape",
    "full",
    "gpu",
    "load",
    "nd",
    "nd4j",
    "num_gpus",
    "ones",
    "options",
    "show",
    "summarize",
    "waitall",
    "watch",
    "zeros",
]

# To open any pickle of a result, Python imports this package first.
_pickling.install()
_migration.install()

_WIDGET_PACKAGES = {"DtypeExplorer": "dtypes", "Explorer": "slices", "ShapeExplorer": "shape"}

# A type checker that saw `__getattr__` would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        """Widget classes are imported when asked for: they load IPython, which is slow."""
        if name not in _WIDGET_PACKAGES:
            raise AttributeError(f"module 'ndviz' has no attribute {name!r}")
        return getattr(import_module(f"ndviz.widgets.{_WIDGET_PACKAGES[name]}.widget"), name)


def load_ipython_extension(shell: object) -> None:
    """Called by `%load_ext ndviz`."""
    from ndviz import ipython

    ipython.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """Called by `%unload_ext ndviz`."""
    from ndviz import ipython

    ipython.unload(shell)
