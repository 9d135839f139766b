"""FITS images and tables, through astropy."""

import bz2
import gzip
import warnings
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits

from ndviz.sources.archive import Archive, Member
from ndviz.sources.columns import as_records
from ndviz.sources.files.limits import check_claim, check_whole, is_small
from ndviz.sources.files.packing import Packing, storable
from ndviz.sources.grid import Grid
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.raw import RawSource
from ndviz.sources.source import HostArray
from ndviz.sources.stamp import Stamp

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open}
_DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_OTHER_SIGNS = {(8, -128): "i1", (16, 2**15): "u2", (32, 2**31): "u4", (64, 2**63): "u8"}


def read(path: Path, decode: bool) -> Any:
    members: dict[str, Member] = {}
    with path.open("rb") as file, warnings.catch_warnings(record=True, action="always") as warned:
        _check_stream(file)
        is_plain = file.read(6) == b"SIMPLE"
        file.seek(0)
        with fits.open(file, memmap=False, do_not_scale_image_data=True) as hdus:
            sizes = [_bytes_in(hdu) for hdu in hdus]
            # astropy warns of a header that it cannot read, and leaves out the rest of the file.
            damage = [w for w in warned if "Error validating header" in str(w.message)]
            at_once = is_small(sum(sizes))
            for number, hdu in enumerate(hdus):
                if sizes[number]:
                    name = _name(hdu, number, [one.name for one in hdus])
                    array = partial(_array, path, hdu, is_plain, at_once, decode)
                    members[name] = Member.attempt(array)
    if damage:
        members["the rest"] = Member.failed("it is cut short or damaged: a header cannot be read")
    if not members:
        raise ValueError("it has headers, but no image or table")
    if len(members) > 1:
        return Archive(path, members)
    (only,) = members.values()
    return only.array()


def _check_stream(file: IO[bytes]) -> None:
    """astropy takes the end of a compressed file that was cut for the end of its last image."""
    opener = _OPENERS.get(file.read(2))
    file.seek(0)
    if opener is None:
        return
    try:
        with opener(file) as stream:
            while stream.read(2**20):
                check_whole(stream.tell())
    except EOFError:
        raise ValueError("it is cut short: its compressed data does not end") from None
    file.seek(0)


def _name(hdu: Any, number: int, names: list[str]) -> str:
    if hdu.name and names.count(hdu.name) == 1:
        return str(hdu.name)
    return f"{hdu.name}[{number}]"


def _is_image(hdu: Any) -> bool:
    if isinstance(hdu, fits.GroupsHDU):
        return False
    return isinstance(hdu, fits.PrimaryHDU | fits.ImageHDU)


def _bytes_in(hdu: Any) -> int:
    if not _is_image(hdu):
        return int(hdu.size)
    if not hdu.shape:
        return 0
    # An image's `size` may be that of its compressed tiles.
    return int(prod(hdu.shape) * abs(hdu.header["BITPIX"]) // 8)


def _array(path: Path, hdu: Any, is_plain: bool, at_once: bool, decode: bool) -> Any:
    if not _is_image(hdu) and not hasattr(hdu, "columns"):
        raise ValueError("it is neither a standard image nor a table")
    is_in_place = is_plain and not isinstance(hdu, fits.CompImageHDU)
    if is_in_place:
        check_claim(hdu.size, path.stat().st_size - hdu.fileinfo()["datLoc"])
    if not _is_image(hdu):
        check_whole(_bytes_in(hdu))
        return _records(hdu, decode)
    header = hdu.header
    packing = _packing(header)
    if is_in_place and not at_once:
        offset = hdu.fileinfo()["datLoc"]
        dtype = _DTYPES[header["BITPIX"]]
        values: Any = LazyArray(RawSource(Stamp(path), offset, hdu.shape, dtype))
    else:
        check_whole(_bytes_in(hdu))
        values = hdu.data
    # FITS numbers its axes from 1, and starts with the fastest.
    axes = [_axis(header, number) for number in range(len(hdu.shape), 0, -1)]
    meaning = Meaning(axes, grid=_sky_grid(header, len(axes)))
    if packing.remarks and not decode:
        return described(values, meaning)  # The unit belongs to the decoded values.
    if packing.remarks:
        values = packing.applied_to(values)
    unit_name = str(header.get("BUNIT") or "") or None
    return described(values, replace(meaning, unit=unit_name, remarks=packing.remarks))


def _sky_grid(header: Any, rank: int) -> Grid | None:
    """Return the sky's coordinates, as if they were linear about the reference pixel."""
    if rank < 2 or "CRVAL1" not in header or "CRVAL2" not in header:
        return None

    def numbers(pattern: str, defaults: Any) -> HostArray:
        return np.array([header.get(pattern % n, defaults[n - 1]) for n in (1, 2)], float)

    try:
        if "CD1_1" in header or "CD1_2" in header:
            matrix = np.array([numbers("CD1_%d", (0, 0)), numbers("CD2_%d", (0, 0))])
        elif "CROTA2" in header and "PC1_1" not in header:
            angle = np.radians(float(header["CROTA2"]))
            rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            matrix = rotation * numbers("CDELT%d", (1, 1))
        else:
            matrix = np.array([numbers("PC1_%d", (1, 0)), numbers("PC2_%d", (0, 1))])
            matrix *= numbers("CDELT%d", (1, 1))[:, None]
        # FITS counts pixels from 1.
        origin = numbers("CRVAL%d", (0, 0)) + matrix @ (1 - numbers("CRPIX%d", (0, 0)))
    except (TypeError, ValueError):  # A keyword is not a number. The pixels can still be read.
        return None
    space = ", ".join(str(header.get(f"CTYPE{n}", ""))[:4].strip("- ") for n in (1, 2))
    steps = {rank - 1: matrix[:, 0], rank - 2: matrix[:, 1]}
    return Grid.checked(
        space.strip(", ") or None, str(header.get("CUNIT1") or "deg"), origin, steps
    )


def _packing(header: Any) -> Packing:
    """Return how to decode an image, to the same type as astropy does."""
    stored = np.dtype(_DTYPES[header["BITPIX"]])
    scale = header.get("BSCALE", 1)
    offset = header.get("BZERO", 0)
    blank = header.get("BLANK")
    fills: tuple[Any, ...] = ()
    if isinstance(blank, int) and stored.kind != "f":
        fills = storable([blank], stored)
    # FITS has only unsigned bytes and signed wider integers. An offset stands for the other sign.
    other_sign = _OTHER_SIGNS.get((header["BITPIX"], offset))
    if other_sign and scale == 1 and not fills:
        return Packing(np.dtype(other_sign), offset=int(offset))
    return Packing(np.result_type(stored, np.float32), scale, offset, fills)


def _axis(header: Any, number: int) -> Axis:
    """The first pixel of an image is its lower left. A sky's coordinates are not linear."""
    if number == 1:
        return Axis("x")
    if number == 2:
        return Axis("y", direction="up")
    return Axis(str(header.get(f"CTYPE{number}", "")).lower() or None)


def _records(hdu: Any, decode: bool) -> Any:
    stored = hdu.data.view(np.ndarray)
    if not decode:
        return np.array(stored)

    def values(number: int, null: Any) -> HostArray:
        column = np.asarray(hdu.data.field(number))
        cells = stored[stored.dtype.names[number]]
        if hdu.columns[number].format.endswith("L"):
            null = 0  # A logical is stored as "T" or "F", or as a zero byte if it is undefined.
        if null in (None, "") or cells.shape != column.shape:
            return column
        if cells.dtype.kind == "S":  # An ASCII table pads its cells with spaces.
            cells = np.strings.strip(cells)
            null = str(null).strip().encode()
        is_null = cells == null
        if column.dtype == bool and not is_null.any():
            return column
        return np.ma.MaskedArray(column, is_null)

    columns = [values(number, column.null) for number, column in enumerate(hdu.columns)]
    remarks = []
    if any(column.bscale or column.bzero for column in hdu.columns):
        remarks.append("decoded: the columns' scaling")
    if any(map(np.ma.is_masked, columns)):
        remarks.append("nulls masked")
    return described(as_records(hdu.columns.names, columns), Meaning(remarks=remarks))
