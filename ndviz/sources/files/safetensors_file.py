"""safetensors files. The library checks the header against the file's length."""

import re
from dataclasses import replace
from math import prod
from pathlib import Path

import ml_dtypes  # noqa: F401  It registers "bfloat16" and the 8-bit floats with NumPy.
import numpy as np
from safetensors import safe_open

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import is_small
from ndviz.sources.files.shards_file import in_natural_order, weight_member
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.raw import RawSource
from ndviz.sources.stamp import Stamp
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
    return Archive(path, {name: replace(one, effort=0) for name, one in members.items()})


def members_of(path: Path, at_once: bool) -> dict[str, Member]:
    """The library cannot give NumPy an 8-bit float, so it is asked only where each tensor lies."""
    stamp = Stamp(path)
    with safe_open(path, framework="numpy") as file:
        tensors = [(name, file.get_slice(name)) for name in file.offset_keys()]
        layout = [(name, one.get_dtype(), tuple(one.get_shape())) for name, one in tensors]
    data = np.fromfile(path, np.uint8) if at_once else None
    members = {}
    end = path.stat().st_size
    for name, code, shape in reversed(layout):  # They fill the file to its end, with no gaps.
        start = end - prod(shape) * _bits(code) // 8
        if code not in _DTYPES:
            members[name] = _packed_member(code, shape)
        elif data is None:
            members[name] = weight_member(
                RawSource(stamp, start, shape, _DTYPES[code]), "safetensors"
            )
        else:
            values = data[start:end].view(_DTYPES[code]).reshape(shape)
            members[name] = weight_member(NumpySource(values), "safetensors")
        end = start
    return in_natural_order(members)


def _bits(code: str) -> int:
    digits = re.search(r"[0-9]+", code)
    return int(digits[0]) if digits else 8


def _packed_member(code: str, shape: Index) -> Member:
    absent = AbsentSource(shape, np.dtype(np.uint8), f"NumPy has no packed type like {code}")
    absent.own_dtype = code
    absent.device = "on disk"
    return Member.unreadable(absent)
