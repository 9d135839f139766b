"""The oldest versions of PyTorch and JAX whose operations ndviz can follow."""

import re
from importlib import import_module

_OLDEST = {"torch": ("PyTorch", "2.9"), "jax": ("JAX", "0.6.2")}


def check_version(library: str) -> None:
    """Refuse a library that is too old. `library` is "torch" or "jax"."""
    name, oldest = _OLDEST[library]
    installed = str(import_module(library).__version__)
    if _release(installed) < _release(oldest):
        raise ImportError(
            f"explain and watch need {name} {oldest} or later, but {installed} is installed. "
            f'To upgrade it, run: pip install --upgrade "{library}>={oldest}"'
        )


def _release(version: str) -> tuple[int, ...]:
    """Return the numbers of a version, so that a nightly build counts as its release.

    >>> _release("2.9.0a0+git1234")
    (2, 9, 0)
    """
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])
