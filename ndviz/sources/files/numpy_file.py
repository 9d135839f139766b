"""NumPy's .npy and .npz files."""

import io
import zipfile
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ndviz.core.extra_dtypes import extra_dtypes
from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.files.limits import DEFLATE_RATIO, check_claim, check_whole, is_small
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Meaning
from ndviz.sources.raw import RawSource
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Index

_PICKLED = "it holds pickled Python objects, which can run code, and ndviz never unpickles"
_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: DEFLATE_RATIO}
_MAX_IN_A_MEMBER = 2**34
_LOST_TYPES = {1: "float8_e4m3fn", 2: "bfloat16"}


def read(path: Path, decode: bool) -> Any:
    stamp = Stamp(path)
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            return _archive(path, stamp)
        file.seek(0)
        shape, dtype = _checked_header(file, path.stat().st_size)
    if dtype.hasobject:
        raise ValueError(_PICKLED)
    if is_small(prod(shape) * dtype.itemsize):
        return _noting_a_lost_type(np.load(path, allow_pickle=False))
    # The map is never touched. It is NumPy's one public way to read a header of any version.
    layout = np.load(path, mmap_mode="r", allow_pickle=False)
    source = RawSource(stamp, layout.offset, layout.shape, layout.dtype, layout.strides)
    return _noting_a_lost_type(LazyArray(source))


def _noting_a_lost_type(values: Any) -> Any:
    is_bytes = values.dtype.kind == "V" and not values.dtype.names
    if not is_bytes or values.itemsize not in _LOST_TYPES:
        return values
    extra_dtypes()  # The remark tells the user to use one of its names.
    remark = f"np.save lost the type: if it was {_LOST_TYPES[values.itemsize]}, view it as that"
    return described(values, Meaning(remarks=[remark]))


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


def _archive(path: Path, stamp: Stamp) -> Archive:
    size = path.stat().st_size
    at_once = is_small(size)
    archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()) if at_once else path)

    def header(entry: zipfile.ZipInfo) -> tuple[Index, np.dtype[Any]]:
        if entry.compress_type not in _RATIOS:
            raise ValueError(f"{entry.filename!r} is compressed in a way that NumPy's never are")
        stored = min(entry.compress_size, size - entry.header_offset)
        with archive.open(entry) as file:
            return _checked_header(
                file, min(entry.file_size, stored * _RATIOS[entry.compress_type])
            )

    def values(entry: zipfile.ZipInfo) -> Any:
        check_whole(entry.file_size, _MAX_IN_A_MEMBER)
        if at_once:
            return _member_values(archive, entry)
        with stamp.unchanged(), zipfile.ZipFile(stamp.path) as reopened:
            return _member_values(reopened, entry)

    def member(entry: zipfile.ZipInfo) -> Member:
        try:
            shape, dtype = header(entry)
        except Exception as error:
            return Member.failed(cause_of(error))
        if dtype.hasobject:
            return Member.unreadable(AbsentSource(shape, dtype, _PICKLED))
        return Member(partial(values, entry))

    entries = archive.infolist()
    members = {e.filename[:-4]: member(e) for e in entries if e.filename.endswith(".npy")}
    if not at_once:
        archive.close()
    if entries and not members:
        is_pickle = any(entry.filename.endswith(".pkl") for entry in entries)
        raise ValueError(_PICKLED if is_pickle else "it is a zip file with no .npy file in it")
    return Archive(path, members, archive.close)


def _member_values(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    with archive.open(entry) as file:
        return _noting_a_lost_type(np.asarray(npy.read_array(file, allow_pickle=False)))
