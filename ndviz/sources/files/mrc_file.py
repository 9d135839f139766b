"""MRC maps and stacks, through mrcfile."""

from math import prod
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile.constants import IMAGE_STACK_SPACEGROUP
from mrcfile.utils import data_dtype_from_header, data_shape_from_header

from ndviz.sources.files.limits import check_claim, check_whole, is_small
from ndviz.sources.grid import Grid
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.raw import RawSource
from ndviz.sources.stamp import Stamp

_DIRECTIONS = {"y": "up"}  # The first pixel of a section is its lower left.
_ANGLES = ("alpha", "beta", "gamma")
_IMOD_STAMP = 1146047817
_IMOD_STAMP_AT = 152  # Bytes into the header. The flags follow it.


def read(path: Path, decode: bool) -> Any:
    stamp = Stamp(path)
    with mrcfile.open(path, header_only=True) as file:
        header, is_plain = file.header, type(file) is mrcfile.mrcfile.MrcFile
        shape = tuple(map(int, data_shape_from_header(header)))
        dtype = data_dtype_from_header(header)
        axes = _axes(file, shape)
        grid = _grid(file, axes)
    remarks = []
    if decode and _has_unsigned_bytes(header):
        dtype = np.dtype(np.uint8)
        remarks.append("read as uint8, as IMOD wrote it")
    size, offset = prod(shape) * dtype.itemsize, header.nbytes + int(header.nsymbt)
    if is_plain:
        check_claim(size, path.stat().st_size - offset)
    if is_plain and not is_small(size):
        values: Any = LazyArray(RawSource(stamp, offset, shape, dtype))
    else:
        check_whole(size)
        values = mrcfile.read(path).view(dtype)
    return described(values, Meaning(axes, remarks=remarks, grid=grid))


def _grid(file: Any, axes: list[Axis]) -> Grid | None:
    """A map gives its origin in Å, or else as the number of its first column, row and section."""
    header = file.header
    alpha, beta, gamma = np.radians([float(header.cellb[name]) or 90 for name in _ANGLES])
    # These are the edges of a crystal's cell, with the first along x and the second in x and y.
    lean = (np.cos(alpha) - np.cos(beta) * np.cos(gamma)) / np.sin(gamma)
    edges = {
        "x": np.array([1, 0, 0]),
        "y": np.array([np.cos(gamma), np.sin(gamma), 0]),
        "z": np.array([np.cos(beta), lean, np.sqrt(np.sin(beta) ** 2 - lean**2)]),
    }
    steps = {
        n: edges[axis.name] * (axis.step or 0) for n, axis in enumerate(axes) if axis.name in edges
    }
    origin = np.array([float(header.origin[name]) for name in "xyz"])
    if not origin.any():
        starts = (header.nxstart, header.nystart, header.nzstart)
        for axis, start in zip(reversed(range(len(axes))), starts, strict=False):
            origin += int(start) * steps.get(axis, 0)
    return Grid.checked("a density map", "Å", origin, steps)


def _has_unsigned_bytes(header: Any) -> bool:
    """The standard's bytes are signed. IMOD's are not, unless the first of its flags is set."""
    integers = np.frombuffer(header.tobytes(), header.mode.dtype)
    stamp, flags = integers[_IMOD_STAMP_AT // 4 :][:2]
    return bool(header.mode == 0 and stamp == _IMOD_STAMP and not flags & 1)


def _axes(file: Any, shape: tuple[int, ...]) -> list[Axis]:
    """The header says which of x, y and z the sections, the rows and the columns run along."""
    order = [int(file.header[name]) for name in ("maps", "mapr", "mapc")]
    names = ["xyz"[number - 1] for number in order] if sorted(order) == [1, 2, 3] else list("zyx")
    axes = [
        Axis.even(name, size, float(str(file.voxel_size[name])), "Å", _DIRECTIONS.get(name))
        for name, size in zip(reversed(names), reversed(shape), strict=False)
    ][::-1]
    if len(shape) == 3 and file.header.ispg == IMAGE_STACK_SPACEGROUP:
        axes[0] = Axis("image")
    return [Axis("volume")] * (len(shape) - 3) + axes
