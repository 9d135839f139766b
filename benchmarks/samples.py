"""Opens every sample file that other packages ship, and checks it against their own readers."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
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
    return [pixels.apply_modality_lut(dataset.pixel_array, dataset)]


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
    dataset = xr.open_dataset(path, concat_characters=False, decode_timedelta=False)
    return {name: variable.values for name, variable in dataset.variables.items()}


def sound(path: Path) -> list[Any]:
    if soundfile.info(path).subtype == "ULAW":  # SciPy does not read it.
        return [soundfile.read(path, dtype="int16")[0]]
    return [scipy.io.wavfile.read(path)[1]]


def table(path: Path) -> list[Any]:
    from astropy.io import ascii as astropy_ascii

    try:
        return [np.loadtxt(path, delimiter="," if path.suffix == ".csv" else None)]
    except ValueError:
        read = astropy_ascii.read(path)
        columns = [c for c in read.itercols() if c.dtype.kind in "iuf"]
        return [np.column_stack([np.ma.filled(c.astype(float), np.nan) for c in columns]).squeeze()]


def hdf5(path: Path) -> dict[str, Any]:
    import h5py

    return dict(h5py.File(path))


REFERENCES = {
    ".nii .hdr .img .mgz .mnc .par .rec .head .brik .gii .v": volume,
    ".dcm": dicom,
    ".mat": matlab,
    ".fits": astronomy,
    ".nc": netcdf,
    ".hdf5": hdf5,
    ".wav": sound,
    ".txt .csv": table,
    ".npy": lambda path: [np.load(path)],
    ".npz": np.load,
    ".tif": lambda path: [tifffile.imread(path)],
    ".png .jpg .gif": lambda path: [imageio.imread(path)],
}


def is_same(ours: Any, theirs: Any) -> bool:
    if scipy.sparse.issparse(theirs):
        return bool(np.array_equal(ours.toarray(), theirs.toarray()))
    if names := getattr(theirs.dtype, "names", None):
        pairs = zip(ours.dtype.names, names, strict=True)
        return all(is_same(ours[our], theirs[their]) for our, their in pairs)
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype.kind == "O":
        return ours.shape == theirs.shape and all(map(np.array_equal, ours.flat, theirs.flat))
    if theirs.dtype.kind in "SU":
        ours, theirs = (np.strings.rstrip(texts.astype("U")) for texts in (ours, theirs))
    return np.array_equal(ours, theirs, equal_nan=theirs.dtype.kind in "fcmM")


def outcome(path: Path) -> tuple[str, str]:
    name = path.name.lower().removesuffix(".gz").removesuffix(".bz2")
    matching = (read for names, read in REFERENCES.items() if name.endswith(tuple(names.split())))
    try:
        reference = next(matching, dicom)(path)
        reference = {key: reference[key] for key in reference} if isinstance(reference, Mapping) else [x if hasattr(x, "toarray") else np.asanyarray(x) for x in reference]
    except Exception:
        reference = None
    try:
        loaded = nv.load(path)
        nv.show(loaded)
    except (ValueError, ImportError) as error:
        return "refused, and its library reads it" if reference else "refused", str(error)
    arrays = {"": loaded}
    if isinstance(loaded, Mapping):
        arrays = {k: loaded[k] for k, x in loaded.sources() if not getattr(x, "absent", None)}
    if reference is None:
        return ("read, with no reference" if arrays else "refused"), repr(nv.show(loaded))[:200]
    ours = [arrays.get(key) for key in reference] if isinstance(reference, dict) else [*arrays.values()]
    theirs = list(reference.values()) if isinstance(reference, dict) else reference
    is_equal = len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    return "equal" if is_equal else "differs", repr(nv.show(loaded))[:200]


def main() -> None:
    warnings.simplefilter("ignore")
    counts = {package: Counter() for package in PACKAGES}
    for package in PACKAGES:
        for path in samples(package):
            kind, detail = outcome(path)
            counts[package][kind] += 1
            if kind not in ("equal", "refused"):
                print(f"{kind}: {package} {path.name}: {detail}", file=sys.stderr)
    kinds = sorted({kind for count in counts.values() for kind in count})
    print_table(["", *kinds], [[name, *(counts[name][kind] for kind in kinds)] for name in counts])


if __name__ == "__main__":
    main()
