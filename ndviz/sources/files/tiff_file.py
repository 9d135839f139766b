"""TIFF images and stacks."""

import logging
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tifffile
import zarr

from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.claims import DEFLATE_RATIO, check_claim

DECODED_AT_ONCE = 2**28
"""Bytes. A larger series that cannot be mapped is decoded as it is read, through Zarr."""
# The most that each compression can expand by. An LZW code has 12 bits, and gives up to 4096 bytes.
_RATIOS = {"NONE": 1, "PACKBITS": 64, "LZW": 2731}
_RATIOS |= dict.fromkeys(("DEFLATE", "ADOBE_DEFLATE"), DEFLATE_RATIO)


def read(path: Path) -> Any:
    with _damage_refused(), tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image")
        for series in file.series:
            _check(series, file)
        readers = [_reader(path, number, series) for number, series in enumerate(file.series)]
    if len(readers) == 1:
        return readers[0]()
    members = {f"series{number}": Member(reader) for number, reader in enumerate(readers)}
    return Archive(path, members, lambda: None)


def _check(series: Any, file: Any) -> None:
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


def _reader(path: Path, number: int, series: Any) -> Any:
    if series.dataoffset is not None and series.keyframe.is_memmappable:
        return partial(tifffile.memmap, path, series=number, mode="r")
    if series.nbytes <= DECODED_AT_ONCE:
        return partial(tifffile.imread, path, series=number)
    return partial(_through_zarr, path, number)


def _through_zarr(path: Path, number: int) -> Any:
    store = tifffile.imread(path, series=number, level=0, aszarr=True)
    array = zarr.open(store, mode="r")
    weakref.finalize(array, store.close)
    return array


@contextmanager
def _damage_refused() -> Iterator[None]:
    """For a cut stack, tifffile logs an error and gives the pages that it found."""
    errors: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(re.sub(r"^<[^>]*> ", "", record.getMessage()))
        return False

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if errors:
        raise ValueError(f"it is cut short or damaged: {errors[0]}")
