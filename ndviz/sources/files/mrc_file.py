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

_ANGLES = ("alpha", "beta", "gamma")
_IMOD_STAMP = 1146047817
_IMOD_STAMP_AT = 152  # This is an offset in bytes. The flags follow the stamp.
_SIGNED_BYTES = 1  # These are bits of IMOD's flags.
_STANDARD_ORIGIN = 4
_TWO_VALUES_IN_A_BYTE = 16
_MRC2014 = 20140


def read(path: Path, decode: bool) -> Any:
    stamp = Stamp(path)
    with mrcfile.open(path, header_only=True) as file:
        header = file.header
        is_plain = type(file) is mrcfile.mrcfile.MrcFile  # Its subclasses are compressed.
        shape = tuple(map(int, data_shape_from_header(header)))
        dtype = data_dtype_from_header(header)
        axes = _axes(file, shape)
        grid = _grid(file, axes)
    remarks = []
    if decode and _has_unsigned_bytes(header):
        dtype = np.dtype(np.uint8)
        remarks.append("read as uint8, as IMOD wrote it")
    if header.mode == 0 and (_imod_flags(header) or 0) & _TWO_VALUES_IN_A_BYTE:
        remarks.append("each byte holds two 4-bit values, which are not unpacked")
    size = prod(shape) * dtype.itemsize
    offset = header.nbytes + int(header.nsymbt)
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
    flags = _imod_flags(header)
    if flags is not None and not flags & _STANDARD_ORIGIN and header.nversion < _MRC2014:
        origin = -origin  # IMOD once wrote it with the other sign.
    if not origin.any():
        starts = (header.nxstart, header.nystart, header.nzstart)
        for axis, start in zip(reversed(range(len(axes))), starts, strict=False):
            origin += int(start) * steps.get(axis, 0)
    return Grid.checked("a density map", "Å", origin, steps)


def _imod_flags(header: Any) -> int | None:
    """Return IMOD's flags, or None if IMOD did not write the file."""
    integers = np.frombuffer(header.tobytes(), header.mode.dtype)
    stamp, flags = integers[_IMOD_STAMP_AT // 4 :][:2]
    if stamp != _IMOD_STAMP:
        return None
    return int(flags)


def _has_unsigned_bytes(header: Any) -> bool:
    """The standard's bytes are signed. IMOD's are not, unless the first of its flags is set."""
    flags = _imod_flags(header)
    return bool(header.mode == 0 and flags is not None and not flags & _SIGNED_BYTES)


def _has_top_row_first(header: Any) -> bool:
    """The first row is usually the bottom one. These are the two exceptions that IMOD knows."""
    is_from_fei = header.exttyp.item().startswith(b"FEI") and header.nversion == _MRC2014
    return bool(_imod_flags(header) is None and (is_from_fei or header.mapr == -2))


def _axes(file: Any, shape: tuple[int, ...]) -> list[Axis]:
    """The header says which of x, y and z the sections, the rows and the columns run along."""
    order = [int(file.header[name]) for name in ("maps", "mapr", "mapc")]
    if sorted(order) != [1, 2, 3]:
        order = [3, 2, 1]
    names = ["xyz"[number - 1] for number in order]
    directions = {"y": "down" if _has_top_row_first(file.header) else "up"}
    axes = [
        Axis.even(name, size, float(str(file.voxel_size[name])), "Å", directions.get(name))
        for name, size in zip(reversed(names), reversed(shape), strict=False)
    ][::-1]
    if len(shape) == 3 and file.header.ispg == IMAGE_STACK_SPACEGROUP:
        axes[0] = Axis("image")
    return [Axis("volume")] * (len(shape) - 3) + axes
