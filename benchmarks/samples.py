"""Opens every sample file that other packages ship, and checks it against their own readers."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import astropy.io.ascii
import h5py
import imagecodecs
import imageio.v3 as imageio
import netCDF4
import nibabel
import numpy as np
import pydicom
import scipy.io
import scipy.sparse
import soundfile
import tifffile
import xarray as xr
from astropy.io import fits
from pydicom import pixels

import ndviz as nv
from benchmarks.timing import print_table

PACKAGES = ("nibabel", "pydicom", "scipy", "astropy", "xarray", "skimage")
_CODE = {".py", ".pyc", ".pyi", ".so", ".pyx", ".pxd", ".c", ".h", ".f", ".f90"}


def samples(package: str) -> Iterator[Path]:
    folder = Path(find_spec(package).origin).parent
    for path in sorted(folder.rglob("*")):
        is_sample = not {"data", "tests"}.isdisjoint(path.relative_to(folder).parts)
        if is_sample and path.is_file() and path.suffix not in _CODE:
            yield path


def volume(path: Path) -> list[Any]:
    image = nibabel.ecat.load(path) if path.suffix == ".v" else nibabel.load(path)
    return [one.data for one in image.darrays] if hasattr(image, "darrays") else [image.dataobj]


def dicom(path: Path) -> list[Any]:
    dataset = pydicom.dcmread(path, force=True)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return [pixels.apply_color_lut(dataset.pixel_array, dataset)]
    frames = dataset.get("PerFrameFunctionalGroupsSequence")
    if frames and "PixelValueTransformationSequence" in frames[0]:
        rules = [frame.PixelValueTransformationSequence[0] for frame in frames]
        return [np.stack(list(map(pixels.apply_modality_lut, dataset.pixel_array, rules)))]
    values = pixels.apply_modality_lut(dataset.pixel_array, dataset)
    return [values * float(dataset.get("DoseGridScaling") or 1)]


def matlab(path: Path) -> list[Any]:
    def leaves(value: Any) -> Iterator[Any]:
        if isinstance(value, scipy.io.matlab.MatlabFunction | scipy.io.matlab.MatlabOpaque):
            return
        if not isinstance(value, np.ndarray) or not value.dtype.hasobject or not value.size:
            yield np.zeros((0, 0)) if value is None else value
            return
        for cell in np.asarray(value).ravel("F"):
            for inner in cell if value.dtype.names else [cell]:
                yield from leaves(inner)

    twin = path.with_name(path.name.replace("testhdf5", "testdouble"))  # SciPy reads no 7.3 file.
    variables = scipy.io.loadmat(twin)
    return [leaf for name in variables if name[:2] != "__" for leaf in leaves(variables[name])]


def astronomy(path: Path) -> list[Any]:
    return [unit.data for unit in fits.open(path) if unit.data is not None and unit.data.size]


def netcdf(path: Path) -> dict[str, Any]:
    """xarray's values, but for cells that were never written, which only netCDF4 masks."""
    dataset = xr.open_dataset(path, concat_characters=False, decode_timedelta=False)
    stored = xr.open_dataset(path, decode_cf=False)
    unwritten = netCDF4.default_fillvals["f4"]

    def values(name: str) -> Any:
        if stored[name].dtype.kind == "S":
            return stored[name].values
        array = dataset[name]
        return (array.where(array != unwritten) if array.dtype.kind == "f" else array).values

    return {name: values(name) for name in dataset.variables}


def sound(path: Path) -> list[Any]:
    try:
        return [scipy.io.wavfile.read(path)[1]]
    except ValueError:
        is_wide = soundfile.info(path).subtype == "PCM_24"
        return [soundfile.read(path, dtype="int32" if is_wide else "int16")[0]]


def table(path: Path) -> list[Any]:
    try:
        return [np.loadtxt(path, delimiter="," if path.suffix == ".csv" else None)]
    except ValueError:
        records = astropy.io.ascii.read(path).as_array()
    names = [name for name in records.dtype.names if not np.ma.getmaskarray(records[name]).all()]
    if any(records.dtype[name].kind == "U" for name in names[1:]):
        return [records[names]]
    names = [name for name in names if records.dtype[name].kind != "U"]  # Text labels the rows.
    columns = [np.ma.filled(records[name].astype(float), np.nan) for name in names]
    return [np.column_stack(columns) if len(columns) > 1 else columns[0]]


REFERENCES = {
    ".nii .hdr .img .mgz .mnc .par .rec .head .brik .gii .v": volume,
    ".dcm": dicom,
    ".mat": matlab,
    ".fits": astronomy,
    ".nc": netcdf,
    ".hdf5": h5py.File,
    ".wav": sound,
    ".txt .csv": table,
    ".npy": lambda path: [np.load(path)],
    ".npz": np.load,
    ".tif": lambda path: [tifffile.imread(path)],
    ".png": lambda path: [imagecodecs.png_decode(path.read_bytes())],
    ".jpg .gif": lambda path: [imageio.imread(path)],
}


def is_same(ours: Any, theirs: Any) -> bool:
    if scipy.sparse.issparse(theirs):
        return bool(np.array_equal(ours.toarray(), theirs.toarray()))
    if names := getattr(theirs.dtype, "names", None):
        if len(ours.dtype.names or ()) != len(names):
            return False
        pairs = zip(ours.dtype.names, names, strict=True)
        return all(is_same(ours[our], theirs[their]) for our, their in pairs)
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype.kind == "O":
        return ours.shape == theirs.shape and all(map(np.array_equal, ours.flat, theirs.flat))
    if theirs.dtype.kind in "SU":
        ours, theirs = (np.strings.rstrip(texts.astype("U")) for texts in (ours, theirs))
    return np.array_equal(ours, theirs, equal_nan=theirs.dtype.kind in "fcmM")


def reference_of(path: Path) -> dict[Any, Any]:
    """The library's arrays by name, or by position. There are none if it cannot read the file."""
    name = path.name.lower().removesuffix(".gz").removesuffix(".bz2")
    matching = (read for names, read in REFERENCES.items() if name.endswith(tuple(names.split())))
    try:
        arrays = next(matching, dicom)(path)
        pairs = arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays)
        return {key: x if scipy.sparse.issparse(x) else np.asanyarray(x) for key, x in pairs}
    except Exception:
        return {}


def outcome(path: Path) -> tuple[str, str]:
    reference = reference_of(path)
    try:
        loaded = nv.load(path)
        text = repr(nv.show(loaded))[:300]
    except (ValueError, ImportError) as error:
        return "refused by ndviz alone" if reference else "refused by both", str(error)
    arrays = {0: loaded}
    if isinstance(loaded, Mapping):
        readable = [key for key, x in loaded.sources() if not getattr(x, "absent", None)]
        arrays = {key if 0 not in reference else n: loaded[key] for n, key in enumerate(readable)}
    if not reference:
        return "read by ndviz alone" if arrays else "refused by both", text
    is_equal = arrays.keys() == reference.keys()
    is_equal = is_equal and all(is_same(arrays[key], reference[key]) for key in arrays)
    return "equal" if is_equal else "differs", text


def main() -> None:
    warnings.simplefilter("ignore")
    counts = {package: Counter() for package in PACKAGES}
    for package in PACKAGES:
        for path in samples(package):
            kind, detail = outcome(path)
            counts[package][kind] += 1
            if kind not in ("equal", "refused by both"):
                print(f"{kind}: {package} {path.name}: {detail}", file=sys.stderr)
    kinds = sorted({kind for count in counts.values() for kind in count})
    print_table(["", *kinds], [[name, *(counts[name][kind] for kind in kinds)] for name in counts])


if __name__ == "__main__":
    main()
