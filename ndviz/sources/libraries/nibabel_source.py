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
_MILLIMETRES = {1: 1000, 3: 0.001}  # The keys are NIfTI's codes for metres and microns.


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
        corner = proxy[(slice(0, 1),) * len(shape)]  # The proxy's dtype is the one before scaling.
        super().__init__(proxy.__getitem__, shape, corner.dtype)
        self._order = getattr(proxy, "order", "C")
        file = getattr(proxy, "file_like", None)
        self._is_compressed = isinstance(file, str) and Path(file).suffix.lower() in _COMPRESSED
        self.lazy = self._is_compressed and self.size > EXACT_LIMIT
        self._lock = threading.Lock()
        self._whole: HostArray | None = None

    def block(self, window: Window) -> Block:
        if not self._is_compressed:
            return super().block(window)
        with self._lock:  # It is read once, since each read decompresses it from its start.
            if self._whole is None:
                check_whole(self.nbytes)
                self._whole = super().block(whole(self.shape)).values
        return host_block(self._whole[window], window)

    def axis_order(self) -> Index:
        if self._order == "F":
            return super().axis_order()[::-1]
        return super().axis_order()


def axes_of(image: Any) -> list[Axis]:
    shape = image.shape
    if getattr(image, "affine", None) is None:  # The axes of a CIFTI file are not in space.
        return []
    space, time = _units_of(image.header)
    if isinstance(image, nibabel.Minc1Image):  # Its spatial axes are the last.
        return [Axis()] * (len(shape) - 3) + _spatial_axes(image, shape[-3:], space)
    axes = _spatial_axes(image, shape[:3], space)
    if len(shape) > 3 and time:
        name = "time" if time.endswith("s") else "frequency"
        step = _float32_digits(image.header.get_zooms()[3])
        start = _float32_digits(np.nan_to_num(image.header["toffset"]))
        axes.append(Axis.even(name, shape[3], step, time, start=start))
    return axes + [Axis()] * (len(shape) - len(axes))


def _units_of(header: Any) -> tuple[str, str]:
    """Return the units of space and of time. An empty text means that one is not known."""
    if not isinstance(header, nibabel.Nifti1Header):
        return "mm", ""
    try:
        space, time = header.get_xyzt_units()
    except KeyError:  # The header has a code that the standard does not define.
        return "", ""
    return _UNITS.get(space, space), _UNITS.get(time, time)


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
    """Return the axes that run through space.

    Column n of the affine is the step in the scanner's x, y and z for one step along axis n.
    """
    affine = image.affine
    if not np.isfinite(affine).all():
        return [Axis()] * len(shape)
    voxel_sizes = nibabel.affines.voxel_sizes(affine)
    orientation = nibabel.io_orientation(affine)
    if not _states_orientation(image.header) or np.isnan(orientation).any():
        return [
            Axis.even("xyz"[number], size, _float32_digits(voxel_sizes[number]), unit)
            for number, size in enumerate(shape)
        ]
    axes = []
    for number, size in enumerate(shape):
        # An axis is named after the scanner's axis that it is nearest to.
        scanner_axis, sign = map(int, orientation[number])
        direction = _DIRECTIONS[scanner_axis][sign > 0]
        start, step = _start_and_step(affine[scanner_axis], number, voxel_sizes[number])
        axes.append(Axis.even("xyz"[scanner_axis], size, step, unit, direction, start))
    return axes


def _start_and_step(affine_row: HostArray, number: int, voxel_size: float) -> tuple[float, float]:
    """Return an axis's scanner coordinates, or distances from 0 if the scan is oblique."""
    from_other_axes = np.delete(affine_row[:3], number)
    if np.allclose(from_other_axes, 0, atol=1e-6 * voxel_size):
        return _float32_digits(affine_row[3]), _float32_digits(affine_row[number])
    return 0.0, _float32_digits(voxel_size)


def _states_orientation(header: Any) -> bool:
    """Return whether the file states an orientation. If it does not, nibabel makes one up."""
    if isinstance(header, nibabel.Nifti1Header):
        return bool(header["sform_code"] or header["qform_code"])
    return not isinstance(header, nibabel.AnalyzeHeader)


def _float32_digits(number: Any) -> float:
    """Return a header's float32 as a float, without the digits that widening it would add."""
    return float(str(np.float32(number)))
