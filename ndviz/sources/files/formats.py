"""Finds a file's format, and opens it with that format's reader."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from ndviz.sources.archive import blaming


@dataclass(frozen=True, slots=True)
class Format:
    reader: str
    suffixes: str
    signatures: tuple[bytes, ...] = ()
    extra: str | None = None


_ZARR = Format("zarr", ".zarr", extra="zarr")
_HDF5 = Format("hdf5", ".h5 .hdf5 .he5", (b"\x89HDF",), "hdf5")
_SAFETENSORS = Format("safetensors", ".safetensors", extra="safetensors")
_FORMATS = (
    Format("numpy", ".npy .npz", (b"\x93NUMPY", b"PK\x03\x04")),
    _SAFETENSORS,
    _HDF5,
    Format("tiff", ".tif .tiff .btf", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "tiff"),
    Format(
        "image",
        ".png .jpg .jpeg .gif .bmp .webp .pbm .pgm .ppm",
        (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"),
    ),
)
_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_USER_BLOCK = 512  # Bytes before the HDF5 part of a MATLAB file.
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib")


def open_file(path: Path) -> Any:
    if path.name in _ZARR_MARKS:
        path = path.parent
    form = _format_of(path)
    try:
        reader = import_module(f"ndviz.sources.files.{form.reader}_file")
    except ImportError as error:
        raise ImportError(
            f"cannot read {str(path)!r}: it needs {error.name}. "
            f"Install that, or ndviz's extra [{form.extra}]",
            name=error.name,
        ) from error
    with blaming(repr(str(path))):
        return reader.read(path)


def _format_of(path: Path) -> Format:
    """What the file begins with counts for more than its name."""
    if path.is_dir():
        with blaming(repr(str(path))):
            if not any((path / name).exists() for name in _ZARR_MARKS):
                raise ValueError("it is a folder that holds no Zarr array or group")
        return _ZARR
    path.stat()  # A missing file is the system's own error, with its name.
    with blaming(repr(str(path))):
        if not path.is_file():  # Reading a pipe might never end.
            raise ValueError("it is not a regular file")
        with path.open("rb") as file:
            start, suffix = file.read(_USER_BLOCK + 8), path.suffix.lower()
        if not start:
            raise ValueError("the file is empty")
        if suffix in _PICKLES:
            raise ValueError(
                "it is a pickle, which can run code, and ndviz never opens one. If you trust it, "
                "load it yourself and pass the arrays, or save them as .safetensors"
            )
        matches = [form for form in _FORMATS if start.startswith(form.signatures)]
        matches += [form for form in _FORMATS if suffix in form.suffixes.split()]
        if start[8:10] == b'{"':  # safetensors begins with the length of its JSON header.
            matches.append(_SAFETENSORS)
        if start.startswith(_HDF5.signatures, _USER_BLOCK):
            matches.append(_HDF5)
        if not matches:
            raise ValueError(
                "unknown format. ndviz reads .npy, .npz, .safetensors, HDF5, Zarr folders, TIFF, "
                "PNG, JPEG, GIF, BMP, WebP and PPM"
            )
        return matches[0]
