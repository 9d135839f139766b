"""MATLAB files of versions 4 to 7, through SciPy."""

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
                members.update(_leaves(name, loadmat(file, variable_names=[name])[name]))
            except Exception as error:
                members[name] = Member.failed(f"it is cut short or damaged: {cause_of(error)}")
    return Archive(path, members)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Member]]:
    """A struct's fields and a cell array's cells are members of their own."""
    if isinstance(value, str):  # SciPy's report of a variable that it could not read.
        yield key, Member.failed(value)
    elif isinstance(value, MatlabFunction | MatlabOpaque):
        yield key, Member.failed("it is a function or an object that only MATLAB can read")
    elif not isinstance(value, np.ndarray) or not value.dtype.hasobject or not value.size:
        yield key, Member.holding(np.zeros((0, 0)) if value is None else value)
    else:
        for number, cell in enumerate(np.asarray(value).ravel("F")):
            place = key if value.dtype.names and value.size == 1 else f"{key}[{number}]"
            if value.dtype.names:
                for field in value.dtype.names:
                    yield from _leaves(f"{place}/{field}", cell[field])
            else:
                yield from _leaves(place, cell)
