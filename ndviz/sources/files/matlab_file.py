"""MATLAB files of versions 4 to 7, through SciPy."""

import warnings
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabOpaque

from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.files.limits import check_whole

_WIDTHS = {"sparse": 0, "logical": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "single": 4}


def read(path: Path, decode: bool) -> Archive:
    check_whole(path.stat().st_size)
    members: dict[str, Member] = {}
    with path.open("rb") as file:
        try:
            listed = whosmat(file)
        except Exception as error:
            raise ValueError(f"it is cut short, damaged or not MATLAB's: {error}") from error
        check_whole(sum(prod(shape) * _WIDTHS.get(kind, 8) for _, shape, kind in listed))
        for name in (name for name, _, _ in listed if name != "__function_workspace__"):
            try:
                members.update(_variable(file, name, decode))
            except Exception as error:
                members[name] = Member.failed(f"it is cut short or damaged: {cause_of(error)}")
    return Archive(path, members)


def _variable(file: Any, name: str, decode: bool) -> Iterator[tuple[str, Member]]:
    """Read one variable, and yield each array in it with its path.

    A file may store a double such as 200 in one byte. With `mat_dtype`, SciPy gives it as a double.
    """
    with warnings.catch_warnings(record=True, action="always") as warned:
        leaves = dict(_leaves(name, loadmat(file, variable_names=[name], mat_dtype=decode)[name]))
    # But SciPy then drops the imaginary parts, and only warns of that.
    if any(issubclass(one.category, np.exceptions.ComplexWarning) for one in warned):
        for key, stored in _leaves(name, loadmat(file, variable_names=[name])[name]):
            if isinstance(stored, np.ndarray) and stored.dtype.kind == "c":
                leaves[key] = leaves[key] + 1j * stored.imag.astype(leaves[key].real.dtype)
    for key, leaf in leaves.items():
        yield key, leaf if isinstance(leaf, Member) else Member.holding(leaf)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the arrays in a struct or a cell array. An unreadable one is a failed Member."""
    if isinstance(value, str):  # SciPy gives a text for a variable that it could not read.
        yield key, Member.failed(value)
    elif isinstance(value, MatlabFunction | MatlabOpaque):
        yield key, Member.failed("it is a function or an object that only MATLAB can read")
    elif not isinstance(value, np.ndarray) or not value.dtype.hasobject or not value.size:
        yield key, np.zeros((0, 0)) if value is None else value
    else:
        for number, cell in enumerate(np.asarray(value).ravel("F")):
            place = key if value.dtype.names and value.size == 1 else f"{key}[{number}]"
            if value.dtype.names:
                for field in value.dtype.names:
                    yield from _leaves(f"{place}/{field}", cell[field])
            else:
                yield from _leaves(place, cell)
