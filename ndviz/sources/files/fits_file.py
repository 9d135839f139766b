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


def read(path: Path, decode: bool) -> Any:
    members: dict[str, Member] = {}
    with path.open("rb") as file, warnings.catch_warnings(record=True, action="always") as warned:
        _check_stream(file)
        is_plain = file.read(6) == b"SIMPLE"
        file.seek(0)
        with fits.open(file, memmap=False, do_not_scale_image_data=True) as units:
            sizes = [_bytes_in(unit) for unit in units]
            # astropy warns of a header that it cannot read, and leaves out the rest of the file.
            damage = [w for w in warned if "Error validating header" in str(w.message)]
            at_once = is_small(sum(sizes))
            for number, unit in enumerate(units):
                if sizes[number]:
                    name = _name(unit, number, [one.name for one in units])
                    array = partial(_array, path, unit, is_plain, at_once, decode)
                    members[name] = Member.attempt(array)
    if damage:
        members["the rest"] = Member.failed("it is cut short or damaged: a header cannot be read")
    if not members:
        raise ValueError("it has headers, but no image or table")
    return Archive(path, members) if len(members) > 1 else members.popitem()[1].array()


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


def _name(unit: Any, number: int, names: list[str]) -> str:
    return unit.name if unit.name and names.count(unit.name) == 1 else f"{unit.name}[{number}]"


def _is_image(unit: Any) -> bool:
    return isinstance(unit, fits.PrimaryHDU | fits.ImageHDU) and not isinstance(
        unit, fits.GroupsHDU
    )


def _bytes_in(unit: Any) -> int:
    if _is_image(unit):  # Its `size` may be that of the compressed tiles.
        return int(prod(unit.shape) * abs(unit.header["BITPIX"]) // 8) if unit.shape else 0
    return int(unit.size)


def _array(path: Path, unit: Any, is_plain: bool, at_once: bool, decode: bool) -> Any:
    if not _is_image(unit) and not hasattr(unit, "columns"):
        raise ValueError("it is neither a standard image nor a table")
    is_in_place = is_plain and not isinstance(unit, fits.CompImageHDU)
    if is_in_place:
        check_claim(unit.size, path.stat().st_size - unit.fileinfo()["datLoc"])
    if not _is_image(unit):
        check_whole(_bytes_in(unit))
        return _records(unit, decode)
    header = unit.header
    packing = _packing(header)
    if is_in_place and not at_once:
        stamp, offset = Stamp(path), unit.fileinfo()["datLoc"]
        values: Any = LazyArray(RawSource(stamp, offset, unit.shape, _DTYPES[header["BITPIX"]]))
    else:
        check_whole(_bytes_in(unit))
        values = unit.data
    remarks = packing.remarks
    if decode and remarks:
        values = packing.applied_to(values)
    unit_name = header.get("BUNIT") if decode or not remarks else None
    axes = [_axis(header, number) for number in range(len(unit.shape), 0, -1)]
    meaning = Meaning(axes, None, str(unit_name or "") or None, remarks if decode else [])
    return described(values, replace(meaning, grid=_sky_grid(header, len(axes))))


def _sky_grid(header: Any, rank: int) -> Grid | None:
    """The sky's coordinates, taken as linear about the reference pixel."""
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
    except (TypeError, ValueError):  # A keyword is not a number, which costs no values.
        return None
    space = ", ".join(str(header.get(f"CTYPE{n}", ""))[:4].strip("- ") for n in (1, 2))
    steps = {rank - 1: matrix[:, 0], rank - 2: matrix[:, 1]}
    return Grid.checked(
        space.strip(", ") or None, str(header.get("CUNIT1") or "deg"), origin, steps
    )


def _packing(header: Any) -> Packing:
    """With the types that astropy gives. An offset of half the range stands for the other sign."""
    stored, bits = np.dtype(_DTYPES[header["BITPIX"]]), abs(header["BITPIX"])
    scale, offset = header.get("BSCALE", 1), header.get("BZERO", 0)
    blank = header.get("BLANK")
    fills = storable([blank], stored) if isinstance(blank, int) and stored.kind != "f" else ()
    half_range = -128 if bits == 8 else 2 ** (bits - 1)
    has_other_sign = stored.kind != "f" and scale == 1 and offset == half_range
    if has_other_sign and not fills:
        return Packing(np.dtype("i1" if bits == 8 else f"u{bits // 8}"), offset=int(offset))
    return Packing(np.result_type(stored, np.float32), scale, offset, fills)


def _axis(header: Any, number: int) -> Axis:
    """The first pixel of an image is its lower left. A sky's coordinates are not linear."""
    if number <= 2:
        return Axis("x") if number == 1 else Axis("y", direction="up")
    return Axis(str(header.get(f"CTYPE{number}", "")).lower() or None)


def _records(unit: Any, decode: bool) -> Any:
    stored = unit.data.view(np.ndarray)
    if not decode:
        return np.array(stored)

    def values(number: int, null: Any) -> HostArray:
        column, cells = np.asarray(unit.data.field(number)), stored[stored.dtype.names[number]]
        if unit.columns[number].format.endswith("L"):
            null = 0  # A logical is stored as "T" or "F", or as a zero byte if it is undefined.
        if null in (None, "") or cells.shape != column.shape:
            return column
        if cells.dtype.kind == "S":  # A table in text.
            cells, null = np.strings.strip(cells), str(null).strip().encode()
        is_null = cells == null
        if column.dtype == bool and not is_null.any():
            return column
        return np.ma.MaskedArray(column, is_null)

    columns = [values(number, column.null) for number, column in enumerate(unit.columns)]
    remarks = []
    if any(column.bscale or column.bzero for column in unit.columns):
        remarks.append("decoded: the columns' scaling")
    if any(map(np.ma.is_masked, columns)):
        remarks.append("nulls masked")
    return described(as_records(unit.columns.names, columns), Meaning(remarks=remarks))
