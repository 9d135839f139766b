"""TIFF images and stacks."""

import logging
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tifffile

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.geotiff import map_grid
from ndviz.sources.files.limits import DEFLATE_RATIO, check_claim, is_small
from ndviz.sources.files.ome import tiff_axes
from ndviz.sources.files.tiff_tags import decoded
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Meaning
from ndviz.sources.raw import RawSource
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.stamp import Stamp

# The most that each compression can expand by. An LZW code has 12 bits, and gives up to 4096 bytes.
_RATIOS = {"NONE": 1, "PACKBITS": 64, "LZW": 2731}
_RATIOS |= dict.fromkeys(("DEFLATE", "ADOBE_DEFLATE"), DEFLATE_RATIO)


def read(path: Path, decode: bool) -> Any:
    with _damage_refused(), tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image")
        at_once = is_small(sum(series.nbytes for series in file.series))
        image = partial(_image, path, file, at_once=at_once, decode=decode)
        if len(file.series) == 1:
            return image(0)
        numbers = range(len(file.series))
        return Archive(path, {f"series{n}": Member.attempt(partial(image, n)) for n in numbers})


def _image(path: Path, file: Any, number: int, at_once: bool, decode: bool) -> Any:
    series = file.series[number]
    _check(series, file)
    stamp = Stamp(path).including(_files_of(series))
    if at_once:
        values = series.asarray()
    elif _is_in_one_run(series, file):
        dtype = series.dtype.newbyteorder(file.byteorder)
        values = LazyArray(RawSource(stamp, series.dataoffset, series.shape, dtype))
    else:
        values = _through_zarr(path, number, stamp)
    meaning = Meaning(tiff_axes(file, number), grid=map_grid(series))
    levels = []
    if not at_once:  # A small image is downsampled from its own values.
        coarser = range(1, len(series.levels))
        levels = [_through_zarr(path, number, stamp, level) for level in coarser]
    if decode:
        levels = [decoded(level, meaning, series)[0] for level in levels]
        values, meaning = decoded(values, meaning, series)
    alike = [as_source(level) for level in levels if len(level.shape) == len(values.shape)]
    remarks = [*meaning.remarks, *_missing_plane_remarks(series)]
    return described(values, replace(meaning, levels=alike, remarks=remarks))


def _missing_plane_remarks(series: Any) -> list[str]:
    """A recording may have been stopped early, or one file of a series may be lost."""
    if series.dataoffset is not None:
        return []
    missing = sum(page is None for page in series.pages)
    if not missing:
        return []
    return [f"{missing:,} of {len(series.pages):,} planes are missing, and read as 0"]


def _is_in_one_run(series: Any, file: Any) -> bool:
    is_here = series.keyframe.parent is file
    return is_here and series.dataoffset is not None and series.keyframe.is_memmappable


def _files_of(series: Any) -> set[Path]:
    """Return the files that hold a series. An OME series may span several."""
    if not series.is_multifile:
        return set()
    return {Path(page.parent.filehandle.path) for page in series.pages if page is not None}


def _check(series: Any, file: Any) -> None:
    """Raise if the series claims more data than the file can hold, or needs a missing codec."""
    size = file.filehandle.size
    if series.dataoffset is not None:
        check_claim(series.nbytes, size - series.dataoffset)
        return
    for page in series.pages:
        if page is None or page.parent is not file:
            continue  # A series may span several files.
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False):
            check_claim(count, size - offset)
        key = page.keyframe
        # A tile that is left out has a count of 0, and is blank.
        name = getattr(key.compression, "name", key.compression)
        if name in _RATIOS and all(page.databytecounts):
            check_claim(key.size * key.bitspersample // 8, sum(page.databytecounts) * _RATIOS[name])
        if key.compression not in tifffile.TIFF.DECOMPRESSORS and not find_spec("imagecodecs"):
            raise ModuleNotFoundError(
                f"its {name} compression needs imagecodecs. "
                "Install that with: pip install imagecodecs",
                name="imagecodecs",
            )


def _through_zarr(path: Path, number: int, stamp: Stamp, level: int = 0) -> LazyArray:
    import zarr

    store = tifffile.imread(path, series=number, level=level, aszarr=True)
    array = zarr.open(store, mode="r")
    weakref.finalize(array, store.close)

    source = SlicedSource(
        array.__getitem__, array.shape, array.dtype, array.chunks, file=str(path), stamp=stamp
    )
    return LazyArray(source)


@contextmanager
def _damage_refused() -> Iterator[None]:
    """For a cut stack, tifffile logs an error and gives the pages that it found."""
    errors: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        # The standard says to skip a tag of an unknown type.
        if record.levelno >= logging.ERROR and "invalid data type" not in record.getMessage():
            errors.append(re.sub(r"^<[^>]*> ", "", record.getMessage()))
        return False

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if errors:
        raise ValueError(f"it is cut short or damaged: {errors[0]}")
