"""With `rich_print=True`, makes `print` in a cell show each array as a picture."""

import builtins
import sys
from collections.abc import Callable
from typing import Any

from IPython.display import display

from ndviz.api.options import cell_listeners, cell_options
from ndviz.api.show import show
from ndviz.ipython.displays import holds_arrays
from ndviz.sources.trees import is_array


def install(shell: Any) -> Callable[[], None]:
    """Keep a `print` among the user's variables while the option is on.

    The builtin is never replaced, so libraries print as they always do.
    """
    variables = shell.user_global_ns
    cell_output = sys.stdout

    def rich_print(
        *values: Any, sep: str | None = " ", end: str | None = "\n", **options: Any
    ) -> None:
        """Print as usual, but show each array as a picture."""
        is_redirected = options.get("file") is not None or sys.stdout is not cell_output
        if is_redirected or not any(map(_is_pictured, values)):
            builtins.print(*values, sep=sep, end=end, **options)
            return
        words: list[Any] = []
        for value in values:
            if not _is_pictured(value):
                words.append(value)
                continue
            if words:
                builtins.print(*words, sep=sep, flush=True)
                words = []
            display(show(value))
        if words:
            builtins.print(*words, sep=sep, end=end, **options)

    def note_output(*_: Any) -> None:
        nonlocal cell_output
        cell_output = sys.stdout
        update()  # `%reset` removes every variable.

    def update(is_loaded: bool = True) -> None:
        if is_loaded and cell_options().rich_print:
            variables.setdefault("print", rich_print)
            shell.user_ns_hidden["print"] = rich_print
        elif variables.get("print") is rich_print:
            del variables["print"]

    def remove() -> None:
        shell.events.unregister("pre_run_cell", note_output)
        cell_listeners.remove(update)
        update(is_loaded=False)

    shell.events.register("pre_run_cell", note_output)
    cell_listeners.append(update)
    update()
    return remove


def _is_pictured(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return holds_arrays(value)
    # A number reads best among its words, and a table of pandas or xarray has labels to print.
    has_labels = type(value).__module__.partition(".")[0] in ("pandas", "xarray", "polars")
    return is_array(value) and not has_labels and value.shape != () and str(value.dtype) != "object"
