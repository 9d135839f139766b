"""What a TIFF's stored numbers stand for, as GDAL and ImageJ state it."""

import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ndviz.sources.files.packing import Packing, storable
from ndviz.sources.meaning import Meaning

_STRAIGHT_LINE = 0  # ImageJ's number for that calibration function.
_UNCALIBRATED = 20


def calibrated(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    if values.dtype.kind not in "iuf":
        return values, meaning
    if series.parent.is_imagej and "cf" in series.parent.imagej_metadata:
        return _as_imagej(values, meaning, series.parent.imagej_metadata)
    return _as_gdal(values, meaning, series)


def _as_imagej(values: Any, meaning: Meaning, stated: dict[str, Any]) -> tuple[Any, Meaning]:
    if stated["cf"] == _UNCALIBRATED:
        return values, meaning
    if stated["cf"] != _STRAIGHT_LINE:
        return values, replace(meaning, remarks=["ImageJ's calibration curve is not applied"])
    offset, scale = float(stated.get("c0", 0)), float(stated.get("c1", 1))
    # ImageJ has no signed 16-bit type, and keeps one as unsigned with this calibration.
    if (offset, scale, values.dtype.name) == (-32768, 1, "uint16"):
        packing = Packing(np.dtype(np.int16), offset=-32768)
    else:
        packing = Packing(np.result_type(values.dtype, np.float32), scale, offset)
    unit = None if stated.get("vunit") in (None, "Gray Value") else str(stated["vunit"])
    values = packing.applied_to(values) if packing.remarks else values
    return values, replace(meaning, unit=unit, remarks=packing.remarks)


def _as_gdal(values: Any, meaning: Meaning, series: Any) -> tuple[Any, Meaning]:
    page = series.keyframe
    fills = storable(_no_data(page, values.dtype), values.dtype)
    scales = [float(text or 1) for text in _of_each_band(page, "scale")]
    offsets = [float(text or 0) for text in _of_each_band(page, "offset")]
    units = set(_of_each_band(page, "unittype"))
    meaning = replace(meaning, unit=units.pop() if len(units) == 1 else None)
    dtype = values.dtype.newbyteorder("=")
    if set(scales) != {1} or set(offsets) != {0}:
        dtype = np.result_type(dtype, np.float32)
    is_shared = len(set(scales)) == len(set(offsets)) == 1
    packing = (
        Packing(dtype, scales[0], offsets[0], fills) if is_shared else Packing(dtype, fills=fills)
    )
    remarks = packing.remarks
    if remarks:
        values = packing.applied_to(values)
    if not is_shared:
        shape = [-1 if letter == "S" else 1 for letter in series.axes]
        values = values * np.array(scales, dtype).reshape(shape)
        values = values + np.array(offsets, dtype).reshape(shape)
        remarks.insert(0, "decoded: each band's scale")
    return values, replace(meaning, remarks=remarks)


def _of_each_band(page: Any, role: str) -> list[str | None]:
    """GDAL lists such facts in XML, as `<Item role="scale" sample="0">0.5</Item>`."""
    text = page.tags.valueof("GDAL_METADATA", "")
    items = ElementTree.fromstring(text).findall(f"Item[@role='{role}']") if role in text else []
    by_band = {item.get("sample", "0"): item.text for item in items}
    return [by_band.get(str(band)) for band in range(page.samplesperpixel)]


def _no_data(page: Any, dtype: np.dtype[Any]) -> list[int | float]:
    """GDAL writes it as text."""
    text = page.tags.valueof("GDAL_NODATA", "").strip().replace(",", ".")
    if not text or re.fullmatch(r"-?1\.#(QNAN|SNAN|IND)0*", text):  # Windows spelt NaN so.
        return []
    if text.lstrip("-").isdigit():
        return [int(text)]
    value = float(re.sub(r"1\.#INF0*", "inf", text))
    # The limit of a float type is often written with too few digits to give it back.
    if dtype.kind == "f" and abs(abs(value) / float(np.finfo(dtype).max) - 1) < 1e-5:
        limit = float(np.copysign(np.finfo(dtype).max, value))
        return [limit, value] if abs(value) < abs(limit) else [limit]
    return [value]
