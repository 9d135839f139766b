"""NumPy's .npy and .npz files."""

import zipfile
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.claims import DEFLATE_RATIO, check_claim
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_PICKLED = "it holds pickled Python objects, which can run code, and ndviz never unpickles"
_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: DEFLATE_RATIO}


def read(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            return _archive(path)
        file.seek(0)
        if _checked_header(file, path.stat().st_size)[1].hasobject:
            raise ValueError(_PICKLED)
    return np.load(path, mmap_mode="r", allow_pickle=False)


def _checked_header(file: IO[bytes], size: int) -> tuple[Index, np.dtype[Any]]:
    if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
        raise ValueError("it does not begin as a NumPy file does")
    is_first_version = file.read(2)[:1] == b"\x01"
    start = file.tell()
    check_claim(int.from_bytes(file.read(2 if is_first_version else 4), "little"), size - start)
    file.seek(start)
    # Version 3 differs from 2 only in how the names of fields are encoded.
    reader = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = reader(file)
    if not dtype.hasobject:
        check_claim(prod(shape) * dtype.itemsize, size - file.tell())
    return shape, dtype


def _archive(path: Path) -> Archive:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise ValueError(f"it is cut short or damaged: {error}") from error

    def header(entry: zipfile.ZipInfo) -> tuple[Index, np.dtype[Any]]:
        if entry.compress_type not in _RATIOS:
            raise ValueError(f"{entry.filename!r} is compressed in a way that NumPy's never are")
        stored = min(entry.compress_size, size - entry.header_offset)
        with archive.open(entry) as file:
            return _checked_header(
                file, min(entry.file_size, stored * _RATIOS[entry.compress_type])
            )

    def values(entry: zipfile.ZipInfo) -> HostArray:
        with archive.open(entry) as file:
            return np.asarray(npy.read_array(file, allow_pickle=False))

    def member(entry: zipfile.ZipInfo) -> Member:
        shape, dtype = header(entry)
        if dtype.hasobject:
            return Member.unreadable(AbsentSource(shape, dtype, _PICKLED))
        return Member(partial(values, entry))

    try:
        size, entries = path.stat().st_size, archive.infolist()
        members = {e.filename[:-4]: member(e) for e in entries if e.filename.endswith(".npy")}
        if entries and not members:
            is_pickle = any(entry.filename.endswith(".pkl") for entry in entries)
            raise ValueError(_PICKLED if is_pickle else "it is a zip file with no .npy file in it")
    except BaseException:
        archive.close()
        raise
    return Archive(path, members, archive.close)
