"""HDF5 datasets. h5py holds a lock of its own around every read."""

import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.reading_speeds import UNCOMPRESSED_HDF5
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import EXACT_LIMIT, Source, usable_names
from ndviz.sources.windows import Window, count_chunks

_MAYBE_REMOTE = ("ros3", "fileobj")


def adapt(dataset: Any) -> Source:
    source: Source
    if not dataset:
        source = AbsentSource((None,), np.dtype(object), "its file has been closed")
    elif dataset.shape is None:
        source = AbsentSource((), dataset.dtype, "the dataset has a type but no values")
    elif reason := missing_filter(dataset):
        source = AbsentSource(dataset.shape, dataset.dtype, reason)
    else:
        source = _sliced(dataset)
    source.library = "h5py"
    if source.absent:
        source.device = "on disk"
    return source


def missing_filter(dataset: Any) -> str | None:
    """Return why the chunks cannot be decompressed, or None if they can."""
    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            label = name.decode(errors="replace")[:20] or code
            return f"HDF5 lacks its filter, {label}: import hdf5plugin before opening the file"
    return None


def unstored_notes(dataset: Any) -> tuple[str, ...]:
    """Return notes on values that are not stored. HDF5 gives its fill value for those, silently."""
    if dataset.is_virtual:
        return _lost_source_notes(dataset)
    if not dataset.chunks:
        if dataset.size and not dataset.external and not dataset.id.get_storage_size():
            return ("no values are stored: all read as its fill value",)
        return ()
    count = count_chunks(dataset.shape, dataset.chunks)
    stored = dataset.id.get_num_chunks()
    if stored >= count:
        return ()
    return (f"{stored:,} of {count:,} chunks stored: the rest read as its fill value",)


def _lost_source_notes(dataset: Any) -> tuple[str, ...]:
    """A virtual dataset takes its values from other files, which a copy often leaves behind."""
    folder = Path(dataset.file.filename).parent
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(folder))
    folders = [folder, *map(Path, prefixes.split(os.pathsep)), Path()]
    lost = []
    for name in sorted({source.file_name for source in dataset.virtual_sources()}):
        if name == "." or "%b" in name:  # These are the file itself, and a pattern of names.
            continue
        # HDF5 looks for a file that is not at its absolute path by its last name.
        relative = name
        if Path(name).is_absolute():
            relative = Path(name).name
        if not Path(name).exists() and not any((one / relative).exists() for one in folders):
            lost.append(name)
    if not lost:
        return ()
    others = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
    return (f"cannot find its source {lost[0]!r}{others}: that part reads as its fill value",)


def _sliced(dataset: Any) -> Source:
    rank = dataset.ndim
    inner = dataset.dtype.shape  # A type may have axes of its own.
    text = h5py.check_string_dtype(dataset.dtype)
    is_text = text is not None and text.length is None  # h5py gives these as Python objects.
    dtype = np.dtypes.StringDType() if is_text else dataset.dtype.base

    file = dataset.file
    is_plain_file = file.driver == "sec2" and file.mode == "r"

    def take(window: Window) -> Any:
        if not dataset:
            raise ValueError("the HDF5 dataset cannot be read: its file has been closed")
        # HDF5 reads zeros past the end of a file.
        if is_plain_file and os.fstat(file.id.get_vfd_handle()).st_size < file.id.get_filesize():
            raise ValueError("it has been cut short since it was opened")
        if is_text:
            return np.asarray(dataset.asstr("utf-8", "backslashreplace")[window], dtype)
        values = dataset[window[:rank]]
        if inner:
            return values[(..., *window[rank:])]
        return values

    is_filtered = dataset.id.get_create_plist().get_nfilters() > 0
    source = SlicedSource(
        take,
        dataset.shape + inner,
        dtype,
        dataset.chunks and dataset.chunks + inner,
        remote=file.driver in _MAYBE_REMOTE,
        file=file.filename,
        quick_size=EXACT_LIMIT if is_filtered else UNCOMPRESSED_HDF5.size_for(dtype),
    )
    source.names = usable_names([axis.label for axis in dataset.dims], len(source.shape))
    if dataset.compression:
        source.remarks = (dataset.compression,)
    return source
