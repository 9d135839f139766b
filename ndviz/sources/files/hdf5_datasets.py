"""An HDF5 file's datasets as arrays that do not need the file to stay open."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import cause_of
from ndviz.sources.files.limits import is_small
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.libraries.h5py_source import adapt
from ndviz.sources.raw import RawSource
from ndviz.sources.sliced import guarded
from ndviz.sources.source import Source
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Window

# A chunk that fits in this many bytes is read in one call, however little of it is wanted.
_CHUNK_CACHE = 2**25


class Datasets:
    """Reads a small file's datasets at once, and makes lazy arrays of a large file's."""

    def __init__(self, stamp: Stamp, every: list[Any]) -> None:
        self._stamp = stamp
        with_values = [dataset for dataset in every if dataset.shape is not None]
        # Texts of any length count as a pointer each, so only the file's size tells of them.
        has_texts = any(dataset.dtype.hasobject for dataset in with_values)
        self._at_once = is_small(sum(dataset.nbytes for dataset in with_values))
        if has_texts and not is_small(stamp.path):
            self._at_once = False

    def stored(self, dataset: Any) -> Any:
        """Return a NumPy array, a lazy array, or a source that says why there are no values."""
        source = adapt(dataset)
        if source.absent:
            return source
        if not self._at_once:
            return LazyArray(self._in_one_run(dataset) or self._reopening(dataset, source))
        try:
            return source.read()
        except ValueError as error:  # A chunk may be damaged.
            return AbsentSource(source.shape, source.dtype, cause_of(error))

    def _in_one_run(self, dataset: Any) -> Source | None:
        """Return a source that reads the file directly, if the values lie in it as one plain run.

        Through a Python file, HDF5 would make a call for each value of a sample or a column.
        """
        if dataset.dtype.kind not in "iuf" or dataset.chunks or dataset.external:
            return None
        is_as_numpys = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
        is_written = dataset.id.get_storage_size() == dataset.nbytes > 0
        offset = dataset.id.get_offset()
        if offset is None or not (is_as_numpys and is_written):
            return None
        return RawSource(self._stamp, offset, dataset.shape, dataset.dtype)

    def _reopening(self, dataset: Any, like: Source) -> Source:
        """Return a source that opens the file again for each read."""
        path = self._stamp.path
        name = h5py.h5i.get_name(dataset.id)
        is_elsewhere = dataset.is_virtual or bool(dataset.external)

        def take(window: Window) -> Any:
            with _opened(path, by_name=is_elsewhere) as file:
                return adapt(file[name]).read(window)

        stamp = self._stamp.including(_other_files(dataset, path.parent))
        return guarded(like, take, stamp, str(path))


def _other_files(dataset: Any, folder: Path) -> list[Path]:
    """Return the files that hold the values of a virtual or external dataset."""
    names = [name for name, _, _ in dataset.external or ()]
    if dataset.is_virtual:
        names += [source.file_name for source in dataset.virtual_sources()]
    return [folder / name for name in set(names) if name != "."]


@contextmanager
def _opened(path: Path, *, by_name: bool) -> Iterator[Any]:
    """Given a Python file, HDF5 takes no lock, so not even a scan that is running fails a writer.

    But it can then open no other file, as a virtual dataset needs.
    """
    with ExitStack() as stack:
        target = path if by_name else stack.enter_context(path.open("rb", buffering=0))
        yield stack.enter_context(h5py.File(target, "r", rdcc_nbytes=_CHUNK_CACHE))


def attributes_of(dataset: Any) -> dict[str, Any]:
    attributes = {}
    for name in dataset.attrs:
        try:
            attributes[name] = dataset.attrs[name]
        except (OSError, TypeError):  # NumPy has no type for it.
            continue
    return attributes
