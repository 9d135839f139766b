"""nibabel's images: NIfTI, MGH, MINC and its other volumes."""

import threading
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.files.limits import check_whole
from ndviz.sources.grid import PATIENT, Grid
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import EXACT_LIMIT, Block, HostArray, Source, host_block
from ndviz.sources.windows import Index, Window, whole

_COMPRESSED = (".gz", ".mgz", ".bz2", ".zst")
_DIRECTIONS = (("left", "right"), ("posterior", "anterior"), ("inferior", "superior"))
_UNITS = {"meter": "m", "micron": "µm", "sec": "s", "msec": "ms", "usec": "µs", "hz": "Hz"}
_UNITS |= {"unknown": ""}
_MILLIMETRES = {1: 1000, 3: 0.001}  # By NIfTI's codes for metres and microns.


def adapt(image: Any) -> Source:
    proxy = image.dataobj
    source = ProxySource(proxy) if nibabel.is_proxy(proxy) else as_source(proxy)
    source.library = "nibabel"
    meaning = Meaning(axes_of(image), remarks=orientation_remarks(image), grid=grid_of(image))
    return meaning.given_to(source)


class ProxySource(SlicedSource):
    """The scaled values of a file, most often in column-major order."""

    def __init__(self, proxy: Any) -> None:
        shape = tuple(map(int, proxy.shape))
        corner = proxy[(slice(0, 1),) * len(shape)]  # Its own dtype is that before scaling.
        super().__init__(proxy.__getitem__, shape, corner.dtype)
        self._order = getattr(proxy, "order", "C")
        file = getattr(proxy, "file_like", None)
        self._is_packed = isinstance(file, str) and Path(file).suffix.lower() in _COMPRESSED
        self.lazy = self._is_packed and self.size > EXACT_LIMIT
        self._lock = threading.Lock()
        self._whole: HostArray | None = None

    def block(self, window: Window) -> Block:
        if not self._is_packed:
            return super().block(window)
        with self._lock:  # It is read once, since each read decompresses it from its start.
            if self._whole is None:
                check_whole(self.nbytes)
                self._whole = super().block(whole(self.shape)).values
        return host_block(self._whole[window], window)

    def axis_order(self) -> Index:
        return super().axis_order()[:: -1 if self._order == "F" else 1]


def axes_of(image: Any) -> list[Axis]:
    shape = image.shape
    if getattr(image, "affine", None) is None:  # Such as CIFTI, whose axes are not in space.
        return []
    space, time = "mm", ""
    if isinstance(image.header, nibabel.Nifti1Header):
        try:
            space, time = (_UNITS.get(unit, unit) for unit in image.header.get_xyzt_units())
        except KeyError:  # A code that the standard does not have.
            space = ""
    if isinstance(image, nibabel.Minc1Image):  # Its spatial axes are the last.
        return [Axis()] * (len(shape) - 3) + _spatial_axes(image, shape[-3:], space)
    axes = _spatial_axes(image, shape[:3], space)
    if len(shape) > 3 and time:
        name = "time" if time.endswith("s") else "frequency"
        step = _tidy(image.header.get_zooms()[3])
        start = _tidy(np.nan_to_num(image.header["toffset"]))
        axes.append(Axis.even(name, shape[3], step, time, start=start))
    return axes + [Axis()] * (len(shape) - len(axes))


def grid_of(image: Any) -> Grid | None:
    if getattr(image, "affine", None) is None or not _states_orientation(image.header):
        return None
    rank = len(image.shape)
    first = rank - 3 if isinstance(image, nibabel.Minc1Image) else 0
    # A header that names no unit is taken to be in mm, as every viewer of scans takes it.
    code = image.header["xyzt_units"] & 7 if isinstance(image.header, nibabel.Nifti1Header) else 0
    affine = image.affine[:3] * _MILLIMETRES.get(int(code), 1)
    steps = {first + number: affine[:, number] for number in range(min(3, rank))}
    return Grid.checked(PATIENT, "mm", affine[:, 3], steps)


def orientation_remarks(image: Any) -> list[str]:
    """NIfTI has two affines. If one mirrors the other, viewers disagree on which side is left."""
    header = image.header
    if not isinstance(header, nibabel.Nifti1Header):
        return []
    if not (header["sform_code"] and header["qform_code"]):
        return []
    # The qform is a rotation, so only the sign in pixdim[0] can make it a mirror image.
    qform_sign = -1 if header["pixdim"][0] < 0 else 1
    if qform_sign * np.linalg.det(np.nan_to_num(header.get_sform())) >= 0:
        return []
    return ["the file's sform and qform disagree on left and right: the sform is used"]


def _spatial_axes(image: Any, shape: Index, unit: str) -> list[Axis]:
    """Each is named for the nearest axis of the scanner, and has its coordinates if parallel."""
    affine = image.affine
    if not np.isfinite(affine).all():
        return [Axis()] * len(shape)
    steps, axes = nibabel.affines.voxel_sizes(affine), []
    turns = nibabel.io_orientation(affine)
    for number, (size, step, (world, sign)) in enumerate(zip(shape, steps, turns, strict=False)):
        if not _states_orientation(image.header) or np.isnan(turns).any():
            axes.append(Axis.even("xyz"[number], size, _tidy(step), unit))
            continue
        row, start = affine[int(world)], 0.0
        if np.allclose(np.delete(row[:3], number), 0, atol=1e-6 * step):
            step, start = row[number], _tidy(row[3])
        direction = _DIRECTIONS[int(world)][int(sign > 0)]
        axes.append(Axis.even("xyz"[int(world)], size, _tidy(step), unit, direction, start))
    return axes


def _states_orientation(header: Any) -> bool:
    """For a file that does not, nibabel makes up an affine."""
    if isinstance(header, nibabel.Nifti1Header):
        return bool(header["sform_code"] or header["qform_code"])
    return not isinstance(header, nibabel.AnalyzeHeader)


def _tidy(number: Any) -> float:
    """A header's float32, without the digits that widening it adds."""
    return float(str(np.float32(number)))
