"""safetensors files. The library checks the header against the file's length."""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  The reader asks NumPy for "bfloat16", which this registers.
import numpy as np
from safetensors import safe_open

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def read(path: Path) -> Archive:
    with ExitStack() as stack:
        file = stack.enter_context(safe_open(path, framework="numpy"))
        members = {name: _member(file, name) for name in sorted(file.keys(), key=_natural)}
        return Archive(path, members, stack.pop_all().close)


def _natural(name: str) -> list[Any]:
    """The file keeps no order of its own, and layer 2 belongs before layer 10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part), part) if number % 2 else part for number, part in enumerate(parts)]


def _member(file: Any, name: str) -> Member:
    tensor = file.get_slice(name)
    shape, code = tuple(tensor.get_shape()), tensor.get_dtype()
    if code not in _DTYPES:
        reason = f"the safetensors library cannot give {code} values to NumPy"
        absent = AbsentSource(shape, np.dtype(np.uint8), reason)
        absent.own_dtype, absent.device = code, "on disk"
        return Member.unreadable(absent)

    def source() -> Source:
        return SlicedSource(tensor.__getitem__, shape, np.dtype(_DTYPES[code]))

    return Member(partial(file.get_tensor, name), source)
