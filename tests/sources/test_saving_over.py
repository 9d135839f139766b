"""Load, change and save over the same file, in every format and with that format's own library."""

import os
import shutil
from pathlib import Path

import h5py
import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import soundfile
import tifffile
import torch
import xarray as xr
import zarr
from astropy.io import fits
from numpy.testing import assert_array_equal
from PIL import Image

import ndviz as nv
from ndviz.sources.files import limits, zarr_file
from ndviz.sources.lazy_array import LazyArray
from tests.sources.test_formats import dicom_slice

pytestmark = pytest.mark.filterwarnings(
    "ignore:numpy.ndarray size changed", "ignore:Consolidated metadata"
)
VALUES = np.arange(1, 2401, dtype="i2").reshape(60, 40)


def write_hdf5(path, x, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, **options)


def write_matlab_7_3(path, x):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = x.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def write_dicom(path, x):
    dataset = dicom_slice(x, RescaleSlope=1, RescaleIntercept=0)
    dataset.save_as(path, enforce_file_format=True)


def write_dicom_folder(path, x):
    path.mkdir(exist_ok=True)
    for number, half in enumerate(np.split(x, 2)):
        dataset = dicom_slice(half, z=number, RescaleSlope=1, RescaleIntercept=0)
        dataset.save_as(path / f"{number}.dcm", enforce_file_format=True)


def write_zipped_zarr(path, x):
    with zarr.storage.ZipStore(path, mode="w") as store:
        zarr.create_array(store, data=x)


def write_nifti(path, x):
    nibabel.save(nibabel.Nifti1Image(x, np.eye(4)), path)


def dataset(x):
    return xr.Dataset({"x": (("a", "b"), x)})


IN_PARTS = {
    "a.npy": np.save,
    "a.h5": write_hdf5,
    "packed.h5": lambda path, x: write_hdf5(path, x, compression="gzip"),
    "four.nc": lambda path, x: dataset(x).to_netcdf(path, engine="netcdf4"),
    "three.nc": lambda path, x: dataset(x).to_netcdf(path, engine="scipy"),
    "records.nc": lambda path, x: (
        dataset(x).assign(y=("a", x[:, 0])).to_netcdf(path, engine="scipy", unlimited_dims="a")
    ),
    "a.zarr": lambda path, x: zarr.create_array(path, data=x, chunks=(9, 9), overwrite=True),
    "group.zarr": lambda path, x: dataset(x).to_zarr(path, mode="w", zarr_format=2),
    "a.zarr.zip": write_zipped_zarr,
    "new.mat": write_matlab_7_3,
    "a.safetensors": lambda path, x: safetensors.numpy.save_file({"x": x}, path),
    "a.pt": lambda path, x: torch.save({"first": torch.ones(3), "x": torch.tensor(x)}, path),
    "a.tif": tifffile.imwrite,
    "packed.tif": lambda path, x: tifffile.imwrite(path, x, compression="zlib"),
    "a.nii": write_nifti,
    "a.img": write_nifti,
    "a.fits": lambda path, x: fits.writeto(path, x, overwrite=True),
    "a.mrc": lambda path, x: mrcfile.write(path, x, overwrite=True),
    "a.wav": lambda path, x: soundfile.write(path, x, 8000),
}
WHOLE = {
    "a.npz": lambda path, x: np.savez(path, x=x),
    "packed.npz": lambda path, x: np.savez_compressed(path, x=x),
    "old.mat": lambda path, x: scipy.io.savemat(path, {"x": x}),
    "a.nii.gz": write_nifti,
    "a.fits.gz": IN_PARTS["a.fits"],
    "a.mrc.gz": IN_PARTS["a.mrc"],
    "a.dcm": write_dicom,
    "a.png": lambda path, x: Image.fromarray(x.astype("u2")).save(path),
    "a.jp2": lambda path, x: imagecodecs.imwrite(path, x, codec="jpeg2k", reversible=True),
    "a.csv": lambda path, x: np.savetxt(path, x, "%d", ","),
}
WRITERS = IN_PARTS | WHOLE


def only_array(loaded):
    return loaded["x"] if hasattr(loaded, "keys") else loaded


@pytest.mark.parametrize("name", WRITERS)
def test_a_crop_is_saved_over_its_file(name, tmp_path, any_size):
    WRITERS[name](path := tmp_path / name, VALUES)
    loaded = nv.load(path)  # It is never closed.
    nv.summarize(only_array(loaded))
    crop = only_array(loaded)[:30]
    WRITERS[name](path, crop)
    assert_array_equal(only_array(nv.load(path)), VALUES[:30])
    assert_array_equal(crop, VALUES[:30])


@pytest.mark.parametrize("name", WRITERS)
def test_a_small_file_is_not_needed_again(name, tmp_path):
    WRITERS[name](path := tmp_path / name, VALUES)
    loaded = nv.load(path)
    WRITERS[name](path, only_array(loaded) + 1)
    assert_array_equal(only_array(nv.load(path)), VALUES + 1)
    WRITERS[name](path, only_array(loaded))
    assert_array_equal(only_array(nv.load(path)), VALUES)
    remove(path)
    assert isinstance(only_array(loaded), np.ndarray)
    assert_array_equal(only_array(loaded), VALUES)


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def cut(path, write):
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        os.truncate(file, file.stat().st_size // 2)


def replace(path, write):
    other = path.with_name(f"other.{path.name}")
    write(other, VALUES + 1)
    remove(path)
    other.rename(path)


CHANGES = {
    "cut": cut,
    "replaced": replace,
    "rewritten": lambda path, write: write(path, VALUES + 1),
    "smaller": lambda path, write: write(path, VALUES[:2]),
    "deleted": lambda path, write: remove(path),
}


@pytest.mark.parametrize("name", [*IN_PARTS, "dicom"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_large_file_is_not_read_once_it_has_changed(name, change, tmp_path, all_large):
    write = IN_PARTS.get(name, write_dicom_folder)
    write(path := tmp_path / name, VALUES)
    x = only_array(nv.load(path))
    assert isinstance(x, LazyArray) and x.sum() == VALUES.sum()
    doubled = 2 * x
    CHANGES[change](path, write)
    assert "lazy array" in repr(x)
    for use in (nv.summarize, np.asarray, np.mean, lambda x: x[-1], lambda x: nv.compare(x, x)):
        for array in (x, doubled):
            with pytest.raises(ValueError, match="since it was opened"):
                use(array)


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors", "a.pt", "a.h5", "group.zarr"])
def test_a_member_is_not_taken_from_a_large_file_that_has_changed(name, tmp_path, all_large):
    WRITERS[name](path := tmp_path / name, VALUES)
    loaded = nv.load(path)
    WRITERS[name](path, VALUES[:2])
    with pytest.raises(ValueError, match="changed since it was opened"):
        np.asarray(loaded["x"])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="only Linux lists them")
@pytest.mark.parametrize("name", sorted(IN_PARTS.keys() - {"packed.tif", "a.zarr.zip"}))
def test_a_large_file_is_neither_mapped_nor_open(name, tmp_path, all_large):
    IN_PARTS[name](path := tmp_path / name, VALUES)
    loaded = nv.load(path)
    assert only_array(loaded).max() == VALUES.max()
    opened = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert str(path) not in Path("/proc/self/maps").read_text() + " ".join(opened)


def test_the_size_once_decompressed_decides(tmp_path, monkeypatch):
    write_hdf5(path := tmp_path / "a.h5", np.zeros(10**5), compression="gzip")
    monkeypatch.setattr(limits, "READ_AT_ONCE", 10**5)
    assert path.stat().st_size < 10**5 and isinstance(nv.load(path)["x"], LazyArray)


@pytest.mark.parametrize("most_listed", [100, 3])
def test_a_zarr_chunk_that_is_written_in_place_is_noticed(
    most_listed, tmp_path, all_large, monkeypatch
):
    monkeypatch.setattr(zarr_file, "MAX_LISTED", most_listed)
    own = zarr.create_array(tmp_path / "a.zarr", data=np.arange(9) // 3, chunks=(1,))
    x = nv.load(tmp_path / "a.zarr")
    assert x.sum() == 9
    own[0], own[4], own[8] = 5, 5, 0  # This makes a chunk, changes one and deletes one.
    assert x[5] == 1
    for position in (0, 4, 8):
        with pytest.raises(ValueError, match="changed since it was opened"):
            x[position]


def test_hdf5_datasets_of_any_layout_are_read_as_h5py_reads_them(tmp_path, all_large):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=1024) as file:
        file["plain"], file["swapped"] = VALUES, VALUES.astype(">f8")
        file.create_dataset("unwritten", VALUES.shape, "f4", fillvalue=7)
        file.create_dataset("chunked", data=VALUES, chunks=(7, 9))
        narrow = h5py.h5t.STD_I16LE.copy()
        narrow.set_precision(13)
        narrow.set_offset(3)
        h5py.h5d.create(file.id, b"shifted", narrow, h5py.h5s.create_simple(VALUES.shape))
        file["shifted"][...] = VALUES
        wanted = {name: file[name][5::3, 2] for name in file}
    loaded = nv.load(tmp_path / "a.h5")
    for name, values in wanted.items():
        assert_array_equal(loaded[name][5::3, 2], values, strict=True)


def test_a_virtual_dataset_reads_its_other_file_and_notices_a_change(tmp_path, all_large):
    write_hdf5(tmp_path / "part.h5", VALUES)
    layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "x", VALUES.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    x = nv.load(tmp_path / "a.h5")["x"]
    assert_array_equal(x, VALUES)
    write_hdf5(tmp_path / "part.h5", VALUES[:2])
    with pytest.raises(ValueError, match=r"part\.h5.*changed since"):
        x[0]


@pytest.mark.parametrize("name", ["a.npy", "a"])
def test_numpy_may_save_a_whole_lazy_array_over_its_file(name, tmp_path, all_large):
    np.save(tmp_path / "a.npy", VALUES)
    np.save(tmp_path / name, nv.load(tmp_path / "a.npy") + 1)
    assert_array_equal(np.load(tmp_path / "a.npy"), VALUES + 1)


@pytest.mark.parametrize("name", ["a.h5", "four.nc", "three.nc", "group.zarr"])
def test_a_variable_is_read_only_and_its_slices_are_copies(name, tmp_path, any_size):
    WRITERS[name](path := tmp_path / name, VALUES)
    with nv.load(path) as loaded:
        x = loaded["x"]
    for key in (np.s_[:], np.s_[...], (), 3):
        part = x[key]
        part += 1
    assert_array_equal(x, VALUES)
    assert x.name.strip("/") == "x" and "units" not in x.attrs
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 0


def test_views_in_a_large_checkpoint_are_read_as_pytorch_reads_them(tmp_path, all_large):
    base = torch.arange(2400.0).reshape(60, 40)
    waves = torch.complex(base, base)
    saved = {"none": torch.ones(0), "sparse": torch.eye(9).to_sparse(), "part": base[5:, ::3].T}
    saved |= {"repeated": base[0].expand(7, 40), "conjugate": waves.conj(), "whole": base}
    torch.save(saved, tmp_path / "a.pt")
    loaded = nv.load(tmp_path / "a.pt")
    for name in ("part", "repeated", "conjugate", "whole"):
        assert_array_equal(loaded[name], saved[name].resolve_conj())
    os.truncate(tmp_path / "a.pt", 0)
    assert loaded["sparse"].sum() == 9
