"""What a TIFF's stored numbers stand for, as GDAL and ImageJ state it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ndviz.sources.files.packing import Packing, storable
from ndviz.sources.meaning import Meaning

_STRAIGHT_LINE = 0  # ImageJ's number for that calibration function.
_UNCALIBRATED = 20
Sidecar = dict[int, dict[str, str | None]]
"""For each band, counted from 0, the texts that an `.aux.xml` file gives, by lower-case name."""


def calibrated(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    if values.dtype.kind not in "iuf":
        return values, meaning
    if series.parent.is_imagej and {"cf", "vunit"} & series.parent.imagej_metadata.keys():
        return _as_imagej(values, meaning, series.parent.imagej_metadata)
    return _as_gdal(values, meaning, series)


def _as_imagej(values: Any, meaning: Meaning, stated: dict[str, Any]) -> tuple[Any, Meaning]:
    unit = None if stated.get("vunit") in (None, "Gray Value") else str(stated["vunit"])
    if values.dtype.kind == "f":  # ImageJ calibrates only integers.
        return values, replace(meaning, unit=unit)
    if stated.get("cf", _UNCALIBRATED) == _UNCALIBRATED:
        return values, meaning
    if stated["cf"] != _STRAIGHT_LINE:
        return values, replace(meaning, remarks=["ImageJ's calibration curve is not applied"])
    offset = float(stated.get("c0", 0))
    scale = float(stated.get("c1", 1))
    # ImageJ has no signed 16-bit type, and keeps one as unsigned with this calibration.
    if (offset, scale, values.dtype.name) == (-32768, 1, "uint16"):
        packing = Packing(np.dtype(np.int16), offset=-32768)
    else:
        packing = Packing(np.result_type(values.dtype, np.float32), scale, offset)
    remarks = packing.remarks
    if remarks:
        values = packing.applied_to(values)
    if stated.get("zeroclip"):
        values = np.maximum(values, 0)
        remarks.append("negative values as 0")
    return values, replace(meaning, unit=unit, remarks=remarks)


def _as_gdal(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    page = series.keyframe
    sidecar = _sidecar_bands(series.parent)
    in_file = page.tags.valueof("GDAL_NODATA", "")
    no_data = {
        sidecar.get(band, {}).get("nodatavalue") or in_file for band in range(page.samplesperpixel)
    }
    shared_no_data = next(iter(no_data)) if len(no_data) == 1 else in_file
    fills = storable(_no_data(shared_no_data, values.dtype), values.dtype)
    scales = [float(text or 1) for text in _of_each_band(page, sidecar, "scale")]
    offsets = [float(text or 0) for text in _of_each_band(page, sidecar, "offset")]
    units = set(_of_each_band(page, sidecar, "unittype"))
    meaning = replace(meaning, unit=units.pop() if len(units) == 1 else None)
    dtype = values.dtype.newbyteorder("=")
    if set(scales) != {1} or set(offsets) != {0}:
        dtype = np.result_type(dtype, np.float32)
    is_shared = len(set(scales)) == len(set(offsets)) == 1
    packing = Packing(dtype, fills=fills)
    if is_shared:
        packing = replace(packing, scale=scales[0], offset=offsets[0])
    remarks = packing.remarks
    if remarks:
        values = packing.applied_to(values)
    if not is_shared:
        shape = [-1 if letter == "S" else 1 for letter in series.axes]
        values = values * np.array(scales, dtype).reshape(shape)
        values = values + np.array(offsets, dtype).reshape(shape)
        remarks.insert(0, "decoded: each band's scale")
    if any({"nodatavalue", "scale", "offset"} & facts.keys() for facts in sidecar.values()):
        remarks.append("read with the .aux.xml beside it")
    if len(no_data) > 1:
        remarks.append("the no-data values in its .aux.xml differ by band, and are not applied")
    return values, replace(meaning, remarks=remarks)


def _sidecar_bands(file: Any) -> Sidecar:
    """GDAL keeps what is set on a read-only TIFF in a file beside it, which takes precedence."""
    path = Path(f"{file.filehandle.path}.aux.xml")
    if not path.is_file():
        return {}
    try:
        bands = ElementTree.parse(path).findall("PAMRasterBand")
    except ElementTree.ParseError as error:
        raise ValueError(f"{path.name!r} beside it is damaged; decode=False ignores it") from error
    return {
        int(band.get("band", 1)) - 1: {fact.tag.lower(): fact.text for fact in band}
        for band in bands
    }


def _of_each_band(page: Any, sidecar: Sidecar, role: str) -> list[str | None]:
    """GDAL lists such facts in XML, as `<Item role="scale" sample="0">0.5</Item>`."""
    text = page.tags.valueof("GDAL_METADATA", "")
    items = ElementTree.fromstring(text).findall(f"Item[@role='{role}']") if role in text else []
    by_band = {item.get("sample", "0"): item.text for item in items}
    return [
        sidecar.get(band, {}).get(role) or by_band.get(str(band))
        for band in range(page.samplesperpixel)
    ]


def _no_data(text: str, dtype: np.dtype[Any]) -> list[int | float]:
    """Return the numbers that GDAL's text for the no-data value may stand for."""
    text = text.strip().replace(",", ".")
    if not text or re.fullmatch(r"-?1\.#(QNAN|SNAN|IND)0*", text):  # Windows spelt NaN so.
        return []
    if text.lstrip("-").isdigit():
        return [int(text)]
    value = float(re.sub(r"1\.#INF0*", "inf", text))
    # The limit of a float type is often written with too few digits to give it back.
    if dtype.kind == "f" and abs(abs(value) / float(np.finfo(dtype).max) - 1) < 1e-5:
        limit = float(np.copysign(np.finfo(dtype).max, value))
        if abs(value) < abs(limit):
            return [limit, value]
        return [limit]
    return [value]
