"""Each field's formats, against that field's own library."""

import json
import shutil

import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pydicom
import pytest
import safetensors.torch
import scipy.io
import scipy.sparse
import soundfile
import torch
from astropy.io import fits
from numpy.testing import assert_array_equal

import ndviz as nv
from ndviz.sources.adapters import as_source
from ndviz.sources.files import limits
from tests.sources.foreign import assert_same_figures, noise

AFFINE = np.array([[-2.0, 0, 0, 90], [0, 3, 0, -10], [0, 0, 4, 0], [0, 0, 0, 1]])


def write_nifti(path, x):
    image = nibabel.Nifti1Image(x, AFFINE, dtype="i2")  # nibabel chooses a scale to fit.
    image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, path)


def dicom_slice(values, z=0.0, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
    dataset.set_pixel_data(values, "MONOCHROME2", 16)
    dataset.update({"RescaleSlope": 2, "RescaleIntercept": -1024, "SeriesInstanceUID": "1.2"})
    dataset.ImageOrientationPatient, dataset.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.5, 0.25]
    dataset.update({"ImagePositionPatient": [0, 0, z], **elements})
    return dataset


def write_dicom(path, values, **elements):
    dicom_slice(values, **elements).save_as(path, enforce_file_format=True)


def whole_numbers(*shape):
    return (noise(*shape) * 1000).astype("i2")


@pytest.mark.parametrize("name", ["a.nii", "A.NII.GZ", "a.img", "a.mgz"])
def test_volumes_equal_nibabels(name, tmp_path, any_size):
    write_nifti(path := tmp_path / name, noise(4, 5, 6, 2))
    proxy, loaded = nibabel.load(path, mmap=False).dataobj, nv.load(path)
    assert_array_equal(loaded, np.asarray(proxy))
    assert_array_equal(nv.load(path, decode=False), proxy.get_unscaled())
    for volume in (loaded, nibabel.load(path, mmap=False)):
        assert_same_figures(nv.summarize(volume), np.asarray(proxy))
        source = as_source(volume)
        assert source.names[:3] == ("x", "y", "z") and list(source.labels[0]) == [90, 88, 86, 84]
        assert source.axis_directions == {0: "left", 1: "anterior", 2: "superior"}
        assert [source.axis_steps[axis] for axis in range(3)] == [2, 3, 4]
    if name != "a.mgz":
        assert "x, y, z in mm  time in s  decoded: stored ×" in repr(nv.show(loaded))


def test_a_dicom_file_and_its_dataset_are_in_hounsfield_units(tmp_path):
    write_dicom(tmp_path / "IM0001", x := whole_numbers(5, 6))
    dataset, loaded = pydicom.dcmread(tmp_path / "IM0001"), nv.load(tmp_path / "IM0001")
    assert_array_equal(loaded, pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset))
    assert_array_equal(nv.load(tmp_path / "IM0001", decode=False), x, strict=True)
    for scan in (loaded, dataset):
        assert "[HU]" in repr(nv.show(scan)) and "× 2 − 1024" in repr(nv.show(scan))
        assert as_source(scan).axis_steps == {0: 0.5, 1: 0.25} and nv.compare(scan, loaded)


def test_a_dicom_files_colours_are_named_for_what_they_are(tmp_path):
    dataset = dicom_slice(whole_numbers(4, 6))
    dataset.set_pixel_data(np.zeros((4, 6, 3), "u1"), "YBR_FULL", 8)
    dataset.save_as(path := tmp_path / "a.dcm", enforce_file_format=True)
    assert as_source(nv.load(path)).names[-1] == "rgb"
    assert as_source(nv.load(path, decode=False)).names[-1] == "ybr"


def test_a_dicom_folder_is_one_volume_in_order_of_position(tmp_path, any_size):
    x = whole_numbers(3, 5, 6)
    (tmp_path / "notes.txt").write_text("not a slice")
    for number, at in enumerate([2, 0, 1]):
        elements = {"z": 2.5 * at, "InstanceNumber": number, "RescaleSlope": at + 1}
        write_dicom(tmp_path / f"{number}.dcm", x[at], **elements)
    volume = nv.load(tmp_path)
    assert_array_equal(volume, x * np.array([1, 2, 3.0])[:, None, None] - 1024)
    source = as_source(volume)
    assert (source.names, list(source.labels[0])) == (("z", "y", "x"), [0, 2.5, 5])
    assert source.axis_directions == {0: "superior", 1: "posterior", 2: "left"}

    write_dicom(tmp_path / "other.dcm", x[0, :2], SeriesInstanceUID="1.3", SeriesNumber=7)
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "0.dcm").read_bytes()[:200])
    with nv.load(tmp_path) as series:
        assert (series["series"].shape, series["series7"].shape) == ((3, 5, 6), (2, 6))
        with pytest.raises(ValueError, match="cut short"):
            series["cut.dcm"]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "u8", "f4", "scaled"])
def test_fits_images_equal_astropys(dtype, tmp_path, any_size):
    unit = fits.PrimaryHDU(whole_numbers(5, 6).astype("i2" if dtype == "scaled" else dtype))
    if dtype == "scaled":
        unit.header.update(BSCALE=0.5, BZERO=7, BLANK=int(unit.data[0, 0]))
    unit.header["BUNIT"] = "Jy"
    unit.writeto(path := tmp_path / "a.fits")
    wanted, loaded = fits.getdata(path, memmap=False), nv.load(path)
    assert_array_equal(loaded, wanted)
    assert loaded.dtype.name == wanted.dtype.name and "[Jy]" in repr(nv.show(loaded))
    stored = fits.getdata(path, memmap=False, do_not_scale_image_data=True)
    assert_array_equal(nv.load(path, decode=False), stored)


def test_a_fits_file_of_several_units_is_a_mapping(tmp_path):
    x = whole_numbers(20, 30)
    table = fits.BinTableHDU.from_columns([fits.Column("n", "J", null=-1, array=[4, -1])], name="T")
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(x, name="SCI"), table]).writeto(
        tmp_path / "a.fits.gz"
    )
    with nv.load(tmp_path / "a.fits.gz") as loaded:
        assert list(loaded) == ["SCI", "T"] and loaded["T"]["n"].tolist() == [4, None]
        assert_array_equal(loaded["SCI"], x)


@pytest.mark.parametrize("name", ["a.mrc", "a.map.gz"])
def test_an_mrc_map_has_its_voxel_size(name, tmp_path, any_size):
    mrcfile.write(tmp_path / name, x := noise(3, 4, 5), voxel_size=(1.1, 2, 3))
    assert_array_equal(loaded := nv.load(tmp_path / name), x)
    source = as_source(loaded)
    assert (source.names, source.axis_steps) == (("z", "y", "x"), {0: 3, 1: 2, 2: 1.1})


@pytest.mark.filterwarnings("ignore:Chunk .non-data. not understood")
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
@pytest.mark.parametrize("shape", [(900,), (900, 2)])
def test_sound_equals_scipys(subtype, shape, tmp_path, any_size):
    soundfile.write(tmp_path / "a.wav", noise(*shape) / 9, 8000, subtype)
    wanted = scipy.io.wavfile.read(tmp_path / "a.wav")[1]
    loaded = nv.load(tmp_path / "a.wav")
    assert_array_equal(np.asarray(loaded), wanted, strict=True)
    assert_array_equal(loaded[5:700:7], wanted[5:700:7])
    assert as_source(loaded).labels[0][800] == 0.1 and "time in s" in repr(nv.show(loaded))


def test_flac_and_jpeg_2000_keep_every_bit(tmp_path):
    soundfile.write(tmp_path / "a.flac", sound := whole_numbers(900, 2), 8000)
    assert_array_equal(nv.load(tmp_path / "a.flac"), sound, strict=True)
    image = whole_numbers(40, 50, 3).astype("u2")
    imagecodecs.imwrite(tmp_path / "a.jp2", image, codec="jpeg2k", reversible=True)
    assert_array_equal(nv.load(tmp_path / "a.jp2"), image, strict=True)


def test_a_sparse_matlab_matrix_stays_sparse(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"a": scipy.sparse.eye_array(10**5, format="csc")})
    assert nv.summarize(nv.load(tmp_path / "a.mat")["a"]).zeros == 10**10 - 10**5


FLOATS = [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.float16, torch.float64]
SAVERS = {"safetensors": safetensors.torch.save_file, "bin": torch.save}


def weights():
    tensors = {f"h.{3 * n}": torch.tensor(noise(3, n + 1)).to(t) for n, t in enumerate(FLOATS)}
    return tensors | {"mask": torch.ones(3, dtype=bool), "none": torch.ones(0), "s": torch.ones(())}


def assert_same_weights(loaded, tensors):
    assert list(loaded) == list(tensors)
    for name, tensor in tensors.items():
        assert f"torch.{loaded[name].dtype}" == str(tensor.dtype)
        assert_array_equal(np.asarray(loaded[name], float), tensor.double(), strict=True)


@pytest.mark.parametrize("suffix", SAVERS)
def test_weights_whole_and_in_shards(suffix, tmp_path, any_size):
    tensors = weights()
    SAVERS[suffix](tensors, tmp_path / f"whole.{suffix}")
    assert_same_weights(nv.load(tmp_path / f"whole.{suffix}"), tensors)

    places = {name: f"part{n % 2}.{suffix}" for n, name in enumerate(tensors)}
    for file in set(places.values()):
        SAVERS[suffix]({k: v for k, v in tensors.items() if places[k] == file}, tmp_path / file)
    (index := tmp_path / f"model.{suffix}.index.json").write_text(
        json.dumps({"weight_map": places})
    )
    assert_same_weights(nv.load(index), tensors)
    assert_same_weights(nv.load(tmp_path), tensors)

    (tmp_path / f"part1.{suffix}").unlink()
    table = nv.show(nv.load(tmp_path))
    assert table.summaries["h.0"] and f"part1.{suffix}: the file is missing" in repr(table)
    index.write_text(json.dumps({"weight_map": {"x": "../other.safetensors"}}))
    with pytest.raises(ValueError, match="outside its own folder"):
        nv.load(index)


def test_a_checkpoint_is_flattened_and_one_tensor_is_an_array(tmp_path):
    torch.save({"model": {"w": torch.ones(2)}, "epoch": 3, "note": "best"}, tmp_path / "a.ckpt")
    loaded = nv.load(tmp_path / "a.ckpt")
    assert (list(loaded), loaded["epoch"]) == (["model.w", "epoch", "note"], 3)
    torch.save(torch.arange(3), tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    assert nv.load(tmp_path / "a.pt").tolist() == [0, 1, 2]


def test_a_pytorch_that_is_not_safe_is_not_used(tmp_path, monkeypatch):
    torch.save(torch.ones(1), tmp_path / "a.pt")
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.9.1"))
    with pytest.raises(ImportError, match=r"2\.9\.1 cannot open a checkpoint safely"):
        nv.load(tmp_path / "a.pt")


def write_netcdf3(path, x):
    with scipy.io.netcdf_file(path, "w") as file:
        file.createDimension("n", x.size)
        file.createVariable("x", "i2", "n")[:] = x.ravel()


WHOLE = {
    "a.nii.gz": write_nifti,
    "a.dcm": write_dicom,
    "a.fits.gz": fits.writeto,
    "a.mrc.gz": mrcfile.write,
    "a.mat": lambda path, x: scipy.io.savemat(path, {"x": x}),
    "a.jp2": lambda path, x: imagecodecs.imwrite(path, x, codec="jpeg2k"),
    "a.pt": lambda path, x: torch.save(torch.tensor(x), path),
}
IN_PARTS = {
    "a.nii": write_nifti,
    "a.fits": fits.writeto,
    "a.mrc": mrcfile.write,
    "a.nc": write_netcdf3,
    "a.wav": lambda path, x: soundfile.write(path, x.ravel(), 8000),
    "a.flac": lambda path, x: soundfile.write(path, x.ravel(), 8000),
}


def only_array(path):
    loaded = nv.load(path)
    return loaded["x"] if hasattr(loaded, "keys") else loaded


@pytest.mark.parametrize("name", WHOLE | IN_PARTS)
@pytest.mark.parametrize("share", [0.002, 0.5, 0.9, None])
def test_a_cut_or_mislabelled_file_is_refused_in_one_line(name, share, tmp_path):
    (WHOLE | IN_PARTS)[name](path := tmp_path / name, whole_numbers(100, 120))
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))] if share else b"just some notes\n" * 200)
    with pytest.raises(ValueError, match=name) as caught:
        nv.summarize(only_array(path))
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", [*IN_PARTS, "a.dcm", "a.mat", "a.jp2", "a.pt"])
def test_the_first_bytes_name_the_format(name, tmp_path):
    (WHOLE | IN_PARTS)[name](tmp_path / name, whole_numbers(10, 12))
    shutil.copy(tmp_path / name, tmp_path / "other.png")
    assert_array_equal(only_array(tmp_path / "other.png"), only_array(tmp_path / name))


@pytest.mark.parametrize("name", WHOLE)
def test_what_is_read_whole_has_a_limit(name, tmp_path, monkeypatch):
    WHOLE[name](tmp_path / name, whole_numbers(100, 120))
    monkeypatch.setattr(limits, "MAX_READ_WHOLE", 20_000)
    with pytest.raises(ValueError, match="over the limit"):
        nv.load(tmp_path / name)


def test_a_cut_jpeg_2000_file_is_said_to_be_cut(tmp_path):
    encoded = imagecodecs.jpeg2k_encode(np.random.default_rng(0).integers(0, 256, (64, 64), "u1"))
    (tmp_path / "a.jp2").write_bytes(encoded[:-400])
    with pytest.raises(ValueError, match="cut short or damaged"):
        nv.load(tmp_path / "a.jp2")
