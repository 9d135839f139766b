"""HDF5 datasets. h5py holds a lock of its own around every read."""

from typing import Any

import h5py
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source, usable_names
from ndviz.sources.windows import Window

_MAYBE_REMOTE = ("ros3", "fileobj")


def adapt(dataset: Any) -> Source:
    source: Source
    if not dataset:
        source = AbsentSource((None,), np.dtype(object), "its file has been closed")
    elif dataset.shape is None:
        source = AbsentSource((), dataset.dtype, "the dataset has a type but no values")
    else:
        source = _sliced(dataset)
    source.library, source.device = "h5py", source.device if not source.absent else "on disk"
    return source


def _sliced(dataset: Any) -> Source:
    rank, inner = dataset.ndim, dataset.dtype.shape  # A type may have axes of its own.
    text = h5py.check_string_dtype(dataset.dtype)
    is_text = text is not None and text.length is None  # h5py gives these as Python objects.
    dtype = np.dtypes.StringDType() if is_text else dataset.dtype.base

    def take(window: Window) -> Any:
        if not dataset:
            raise ValueError("the HDF5 dataset cannot be read: its file has been closed")
        if is_text:
            return np.asarray(dataset.asstr("utf-8", "backslashreplace")[window], dtype)
        values = dataset[window[:rank]]
        return values[(..., *window[rank:])] if inner else values

    source = SlicedSource(
        take,
        dataset.shape + inner,
        dtype,
        dataset.chunks and dataset.chunks + inner,
        remote=dataset.file.driver in _MAYBE_REMOTE,
        file=dataset.file.filename,
    )
    source.names = usable_names([axis.label for axis in dataset.dims], len(source.shape))
    source.remarks = (dataset.compression,) if dataset.compression else ()
    return source
