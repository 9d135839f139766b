"""Finds a file's format, and opens it with that format's reader."""

import warnings
import zipfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from ndviz.sources.archive import blaming


@dataclass(frozen=True, slots=True)
class Format:
    """A file format. `reader` names its module here, and `extra` installs its library."""

    reader: str
    extra: str | None
    suffixes: str
    signatures: tuple[bytes, ...] = ()
    offset: int = 0
    """Where in the file a signature begins."""

    def has_name(self, path: Path) -> bool:
        return path.name.lower().endswith(tuple(self.suffixes.split()))

    def has_start(self, start: bytes) -> bool:
        return start.startswith(self.signatures, self.offset)


def _also_compressed(suffixes: str) -> str:
    return " ".join(name + packing for name in suffixes.split() for packing in ("", ".gz", ".bz2"))


_ZIP = b"PK\x03\x04"
_HDF5 = b"\x89HDF"
_NETCDF3 = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_NUMPY = Format("numpy", None, ".npy .npz", (b"\x93NUMPY",))
_ZARR = Format("zarr", "zarr", ".zarr")
_DICOM = Format("dicom", "dicom", ".dcm .dicom .ima", (b"DICM",), 128)
_SHARDS = Format("shards", None, ".index.json")
# Before zip files, a checkpoint began with a pickle of this number.
_TORCH = Format("torch", "torch", ".pt .pth .ckpt", (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19",))
_TABLE = Format("table", None, _also_compressed(".csv .tsv .txt") + " .csv.xz .tsv.xz .txt.xz")
_FORMATS = (
    _NUMPY,
    _ZARR,
    _SHARDS,
    _TORCH,
    _DICOM,  # Its first 128 bytes may be a TIFF's.
    Format("hdf5", "hdf5", ".h5 .hdf5 .he5 .nc .nc4", (_HDF5,)),
    Format("hdf5", "hdf5", "", (_HDF5,), 512),  # MATLAB 7.3 puts its own header first.
    Format("netcdf3", "netcdf", ".cdf", _NETCDF3),
    Format("matlab", "matlab", ".mat", (b"MATLAB 5",)),
    Format("tiff", "tiff", ".tif .tiff .btf", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    Format(
        "image",
        None,
        ".png .jpg .jpeg .gif .bmp .webp .pbm .pgm .ppm",
        (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"),
    ),
    Format("jpeg2000", "jpeg2000", ".jp2 .j2k .jpx", (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")),
    Format("fits", "fits", _also_compressed(".fits .fit .fts") + " .fz", (b"SIMPLE  =",)),
    Format("mrc", "mrc", _also_compressed(".mrc .mrcs .map"), (b"MAP ",), 208),
    Format("audio", "audio", ".wav .wave", (b"WAVE",), 8),
    Format("audio", "audio", ".flac", (b"fLaC",)),
    Format("nibabel", "nifti", _also_compressed(".nii .hdr .img .gii .brik"), (b"n+1\0",), 344),
    Format("nibabel", "nifti", ".mgh .mgz .par .rec .head .v"),
    # MINC is netCDF or HDF5 with conventions of its own, so only its name tells it apart.
    Format("nibabel", "nifti", _also_compressed(".mnc"), (_HDF5, *_NETCDF3)),
    # It begins with the length of its JSON header.
    Format("safetensors", "safetensors", ".safetensors", (b'{"',), 8),
    _TABLE,
)
ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_PICKLES = (".pkl", ".pickle", ".joblib")
_START = 520  # Every signature lies within this many bytes.


def open_file(
    path: Path, decode: bool = True, header: bool | None = None, encoding: str | None = None
) -> Any:
    """`header` and `encoding` are for tables. Other formats state both, and ignore them."""
    if path.name in ZARR_MARKS:
        path = path.parent
    path.stat()  # A missing file is the system's own error, with its name.
    with blaming(repr(str(path))):
        if path.is_dir():
            form, inner = _format_of_folder(path)
        else:
            form = _format_of_file(path)
            inner = path
        reader = import_reader(form.reader, form.extra)
        # Libraries warn of any departure from a standard. Readers refuse those that change values.
        with warnings.catch_warnings(action="ignore"):
            if form is _TABLE:
                return reader.read(inner, decode, header, encoding)
            return reader.read(inner, decode)


def import_reader(name: str, extra: str | None) -> Any:
    try:
        return import_module(f"ndviz.sources.files.{name}_file")
    except ImportError as error:
        advice = f"it needs {error.name}. Install that, or ndviz's extra [{extra}]"
        raise ModuleNotFoundError(advice, name=error.name) from error


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START)


def is_array_file(name: str) -> bool:
    """Return whether a name has the suffix of a format that ndviz reads."""
    return any(form.has_name(Path(name)) for form in _FORMATS)


def is_dicom(path: Path) -> bool:
    return path.is_file() and (_DICOM.has_name(path) or _DICOM.has_start(_start_of(path)))


def _format_of_folder(path: Path) -> tuple[Format, Path]:
    """Return the format of a folder, and the path that its reader opens."""
    if any((path / name).exists() for name in ZARR_MARKS):
        return _ZARR, path
    for pattern in ("*.safetensors.index.json", "*.safetensors", "*.bin.index.json"):
        weights = sorted(path.glob(pattern))
        if len(weights) > 1:
            raise ValueError(f"it holds {len(weights)} files named {pattern}: name one of them")
        if weights:
            return _format_of_file(weights[0]), weights[0]
    if any(map(is_dicom, path.iterdir())):
        return _DICOM, path
    raise ValueError("it is a folder that holds no Zarr array or group, DICOM file or weights")


def _format_of_file(path: Path) -> Format:
    """What the file begins with counts for more than its name."""
    if not path.is_file():  # Reading a pipe might never end.
        raise ValueError("it is not a regular file")
    start = _start_of(path)
    if not start:
        raise ValueError("the file is empty")
    if start.startswith(_ZIP):
        return _format_of_zip(path)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, not the file itself: git lfs pull fetches that")
    by_start = [form for form in _FORMATS if form.has_start(start)]
    by_name = [form for form in _FORMATS if form.has_name(path)]
    by_both = [form for form in by_start if form in by_name]
    matches = by_both or by_start or by_name
    if matches:
        return matches[0]
    if path.suffix.lower() in _PICKLES:
        raise ValueError(
            "it is a pickle, which can run code, and ndviz never opens one. If you trust it, "
            "load it yourself and pass the arrays, or save them as .safetensors"
        )
    raise ValueError(
        "unknown format. ndviz reads NumPy, safetensors, PyTorch, HDF5, netCDF, Zarr, MATLAB, "
        "TIFF, images, NIfTI, DICOM, FITS, MRC, WAV, FLAC, and .csv, .tsv or .txt tables"
    )


def _format_of_zip(path: Path) -> Format:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise ValueError(f"it is cut short or damaged: {error}") from error
    if "data.pkl" in names:
        return _TORCH
    if names.isdisjoint(ZARR_MARKS):
        return _NUMPY
    return _ZARR
