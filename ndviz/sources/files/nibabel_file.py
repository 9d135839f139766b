"""NIfTI, and the other volumes and surfaces that nibabel reads."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import DEFLATE_RATIO, check_claim, check_whole, is_small
from ndviz.sources.files.packing import Packing, scaling_remarks
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.libraries.nibabel_source import axes_of, grid_of, orientation_remarks
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Meaning
from ndviz.sources.raw import RawSource, packed_strides
from ndviz.sources.stamp import Stamp

# This is how much each compression can expand by, where that has a known limit.
_RATIOS = {".gz": DEFLATE_RATIO, ".mgz": DEFLATE_RATIO, ".bz2": None, ".zst": None}


def read(path: Path, decode: bool) -> Any:
    image = _image(path)
    if isinstance(image, nibabel.GiftiImage):
        return _surface(path, image)
    proxy = image.dataobj
    data = Path(image.file_map["image"].filename)
    if not data.is_file():
        raise ValueError(f"it is only a header: its values are in {data.name!r}, which is missing")
    is_ecat = isinstance(image, nibabel.ecat.EcatImage)  # It has a type for each frame.
    stored = np.dtype(image.get_data_dtype(0) if is_ecat else image.get_data_dtype())
    stored_bytes = prod(map(int, image.shape)) * stored.itemsize
    offset = getattr(proxy, "offset", 0)
    ratio = _RATIOS.get(data.suffix.lower(), 1)
    if ratio and isinstance(proxy, ArrayProxy):
        check_claim(stored_bytes, data.stat().st_size * ratio - offset)
    decode = decode and not stored.names  # NIfTI says that colours are never scaled.
    if type(proxy) is ArrayProxy and ratio == 1 and not is_small(stored_bytes):
        values = _in_file(data, proxy, decode)
    else:
        check_whole(stored_bytes)
        values = np.asarray(proxy) if decode else _unscaled(proxy)
    remarks = _scaling(proxy, values.dtype.name != stored.name) if decode else []
    if decode and stored.kind == "c" and getattr(proxy, "inter", 0):
        # NIfTI adds the intercept to both parts, and nibabel only to the real one.
        values = values + 1j * float(proxy.inter)
    remarks += orientation_remarks(image)
    return described(values, Meaning(axes_of(image), remarks=remarks, grid=grid_of(image)))


def _image(path: Path) -> Any:
    if path.suffix.lower() == ".v":  # `nibabel.load` leaves ECAT out.
        return nibabel.ecat.load(path)
    try:
        return nibabel.load(path, mmap=False)
    except FileNotFoundError as error:
        raise ValueError(
            f"it is one of a pair of files, and the other is missing: {error}"
        ) from error
    except nibabel.filebasedimages.ImageFileError as error:
        # nibabel goes by the name, so a NIfTI file under another has to be pointed out.
        with path.open("rb") as file:
            if not nibabel.Nifti1Header.may_contain_header(file.read(348)):
                raise ValueError("it is cut short, damaged or not a volume of nibabel's") from error
        files = nibabel.Nifti1Image.make_file_map({"image": str(path)})
        return nibabel.Nifti1Image.from_file_map(files, mmap=False)


def _in_file(path: Path, proxy: Any, decode: bool) -> Any:
    shape = tuple(map(int, proxy.shape))
    strides = packed_strides(shape, proxy.dtype.itemsize, proxy.order)
    values = LazyArray(RawSource(Stamp(path), proxy.offset, shape, proxy.dtype, strides))
    if not decode or (proxy.slope, proxy.inter) == (1, 0):
        return values
    scaled = proxy[(slice(0, 1),) * len(shape)].dtype
    return Packing(scaled, proxy.slope, proxy.inter).applied_to(values)


def _unscaled(proxy: Any) -> Any:
    if hasattr(proxy, "minc_file"):  # nibabel has no public way to these.
        stored = proxy.minc_file._image
        return np.array(getattr(stored, "data", stored)).view(proxy.minc_file.get_data_dtype())
    if not hasattr(proxy, "get_unscaled"):
        raise ValueError("nibabel gives only the scaled values of this format")
    return np.asarray(proxy.get_unscaled())


def _scaling(proxy: Any, is_converted: bool) -> list[str]:
    """Some formats have a scale for each slice or volume."""
    stated = scaling_remarks(getattr(proxy, "slope", 1), getattr(proxy, "inter", 0))
    if is_converted and not stated:
        return ["decoded: the file's scaling"]
    return stated


def _surface(path: Path, image: Any) -> Any:
    if not image.darrays:
        raise ValueError("it holds no array")
    if len(image.darrays) == 1:
        return np.array(image.darrays[0].data)
    intents = nibabel.nifti1.intent_codes.label
    members = {
        f"{intents[one.intent]}{number}": Member.attempt(partial(np.array, one.data))
        for number, one in enumerate(image.darrays)
    }
    return Archive(path, members)
