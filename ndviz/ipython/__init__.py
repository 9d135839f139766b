"""`%load_ext ndviz`: help in the cells that people have already written.

Each module here adds one thing to a shell, and returns the function that takes it away again.
"""

from typing import Any

from ndviz.ipython import displays, errors, magics, printing, terminal

_REMOVERS = "_ndviz_removers"
"""The shell keeps the functions under this name, so that they do not keep it alive."""


def load(shell: Any) -> None:
    """Turn the extension on. If it is on already, it starts afresh."""
    unload(shell)
    parts = (displays, errors, magics, printing, terminal)
    vars(shell)[_REMOVERS] = [part.install(shell) for part in parts]


def unload(shell: Any) -> None:
    """Leave the shell as it was before `load`."""
    for remove in reversed(vars(shell).pop(_REMOVERS, [])):
        remove()
