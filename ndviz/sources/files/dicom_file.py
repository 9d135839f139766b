"""DICOM files, and folders of them as volumes."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from ndviz.sources.archive import Archive, Member, blaming, cause_of
from ndviz.sources.files.formats import is_dicom
from ndviz.sources.files.limits import check_whole, is_small
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.libraries.dicom_geometry import (
    corner_of,
    frame_count,
    grid_of,
    position_of,
    slice_axis,
    tilt_remarks,
)
from ndviz.sources.libraries.pydicom_source import (
    PADDING_MASKED,
    image_of,
    padding_of,
    scaling_of,
    stored_bytes,
)
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import HostArray
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Window, shape_of

_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read(path: Path, decode: bool) -> Any:
    if path.is_dir():
        return _folder(path, decode)
    return described(*_image(path, decode))


def _dataset(path: Path, header_only: bool = False) -> Any:
    """Old scanners write no preamble and no transfer syntax, which pydicom then works out."""
    try:
        dataset = pydicom.dcmread(path, stop_before_pixels=header_only, force=True)
    except Exception as error:
        raise ValueError(f"it is cut short, damaged or not DICOM: {error}") from error
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES.get(dataset.original_encoding)
    return dataset


def _image(path: Path, decode: bool) -> tuple[HostArray, Meaning]:
    check_whole(path.stat().st_size)
    return image_of(_dataset(path), decode)


def _folder(folder: Path, decode: bool) -> Any:
    series: dict[object, dict[Path, Any]] = defaultdict(dict)
    members = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or not is_dicom(path):  # macOS leaves "._a.dcm" beside each.
            continue
        try:
            header = _dataset(path, header_only=True)
            if "Rows" in header:
                series[_series_key(header)][path] = header
            elif "image" in _kind_of(header).lower():
                raise ValueError("it is cut short or damaged: it does not describe its pixels")
        except ValueError as error:
            members[path.name] = Member.failed(cause_of(error))
    if len(series) == 1 and not members:
        return _volume(series.popitem()[1], decode)
    if not series:
        raise ValueError("it is a folder whose DICOM files hold no image")
    for headers in series.values():
        first = next(iter(headers.values()))
        name = f"series{first.get('SeriesNumber') or ''}"
        if name in members:
            name += f" from {next(iter(headers)).name}"
        members[name] = Member(partial(_volume, headers, decode))
    return Archive(folder, members)


def _kind_of(header: Any) -> str:
    """A file too short to say what it is may have been a slice."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return str(kind.name) if kind else "image"


def _series_key(header: Any) -> object:
    """Return a key that is equal for the slices of one volume.

    The series' UID is not enough: a series may also hold a localizer, which is a preview image of
    another size or in another plane. The orientation is rounded, since its last digits vary.
    """
    names = ("SeriesInstanceUID", "Rows", "Columns", "NumberOfFrames", "PhotometricInterpretation")
    attributes = tuple(header.get(name) for name in names)
    orientation = np.array(header.get("ImageOrientationPatient") or [], float)
    return attributes, tuple(orientation.round(2).flat)


def _volume(headers: dict[Path, Any], decode: bool) -> Any:
    """Stack the files of one series, in the order of their positions."""
    positions = {path: position_of(header) for path, header in headers.items()}
    paths = sorted(
        headers, key=lambda p: (positions[p] or 0, headers[p].get("InstanceNumber") or 0)
    )
    stamps = {path: Stamp(path) for path in paths}

    def image(path: Path) -> tuple[HostArray, Meaning]:
        with blaming(repr(str(path))), stamps[path].unchanged():
            return _image(stamps[path].path, decode)

    first, meaning = image(paths[0])
    if len(paths) == 1:
        return described(first, meaning)
    dtype = first.dtype
    remarks = list(meaning.remarks)
    if decode and len(set(map(scaling_of, headers.values()))) > 1:
        dtype = np.dtype(float)
        remarks = ["decoded: each slice's scale"]
    if decode and any(map(padding_of, headers.values())) and PADDING_MASKED not in remarks:
        remarks.append(f"any {PADDING_MASKED}")
    corners = [corner_of(headers[path]) for path in paths]
    remarks += tilt_remarks(headers[paths[0]], corners)
    axis = slice_axis(headers[paths[0]], [positions[path] for path in paths])
    if axis is None:
        remarks.append("positions repeat or are missing: slices also go by instance number")
    elif axis.step is None:
        remarks.append("slices are unevenly spaced")

    def take(window: Window) -> HostArray:
        values = np.empty(shape_of(window), dtype)
        is_padding = np.zeros(values.shape, bool)
        for number, path in enumerate(paths[window[0]]):
            part = image(path)[0][window[1:]]
            np.copyto(values[number], part, casting="safe")
            is_padding[number] = np.ma.getmask(part)
        if is_padding.any():
            return np.ma.MaskedArray(values, is_padding)
        return values

    volume: Any = LazyArray(
        SlicedSource(take, (len(paths), *first.shape), dtype, (1, *first.shape))
    )
    if is_small(sum(map(stored_bytes, headers.values()))):
        volume = volume[...]
    axes = [axis or Axis("slice"), *meaning.axes]
    if frame_count(headers[paths[0]]) > 1:  # Each file is a volume, as in a series in time.
        grid = meaning.grid and meaning.grid.rearranged([None, *range(first.ndim)])
    else:
        grid = grid_of(headers[paths[0]], corners)
    return described(volume, replace(meaning, axes=axes, remarks=remarks, grid=grid))
