"""safetensors files. The library checks the header against the file's length."""

import re
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It registers "bfloat16" and the 8-bit floats with NumPy.
import numpy as np
from safetensors import safe_open

from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import is_small
from ndviz.sources.files.shards_file import in_natural_order
from ndviz.sources.mapped import Mapped, Stamp
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def read(path: Path, decode: bool) -> Archive:
    """Programs rely on the exact summaries of a single file's table, so it is never sampled."""
    members = members_of(path, is_small(path))
    return Archive(path, {name: replace(one, mapped_bytes=0) for name, one in members.items()})


def members_of(path: Path, at_once: bool) -> dict[str, Member]:
    """The library cannot give NumPy an 8-bit float, so it is asked only where each tensor lies."""
    stamp = Stamp(path)
    with safe_open(path, framework="numpy") as file:
        tensors = [(name, file.get_slice(name)) for name in file.offset_keys()]
        layout = [(name, one.get_dtype(), tuple(one.get_shape())) for name, one in tensors]
    if at_once:
        data = np.fromfile(path, np.uint8)
    else:
        data = Mapped.guarding(np.memmap(path, mode="r"), stamp)
    members, end = {}, len(data)
    for name, code, shape in reversed(layout):  # They fill the file to its end, with no gaps.
        start = end - prod(shape) * _bits(code) // 8
        members[name], end = _member(data[start:end], code, shape), start
    return in_natural_order(members)


def _bits(code: str) -> int:
    digits = re.search(r"[0-9]+", code)
    return int(digits[0]) if digits else 8


def _member(data: HostArray, code: str, shape: Index) -> Member:
    if code not in _DTYPES:
        absent = AbsentSource(shape, np.dtype(np.uint8), f"NumPy has no packed type like {code}")
        absent.own_dtype, absent.device = code, "on disk"
        return Member.unreadable(absent)
    values = data.view(_DTYPES[code]).reshape(shape)

    def array() -> Any:
        stays_mapped = isinstance(values, Mapped) and not is_small(values.nbytes)
        return values if stays_mapped else np.array(values[...])

    def source() -> Source:
        source = as_source(values)
        source.library = "safetensors"
        return source

    return Member(array, source, values.nbytes)
