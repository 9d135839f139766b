"""What a format's specification says of values, where its usual Python reader does not apply it."""

import gzip
import struct

import h5py
import mrcfile
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
import xarray as xr
import zarr
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

import ndviz as nv
from ndviz.sources.adapters import as_source
from tests.sources.test_formats import dicom_slice, whole_numbers, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
NAN = np.nan


def header(x):
    return repr(nv.show(x)).split("\n")[0]


def netcdf_variable(path, form, stored, **attrs):
    import netCDF4

    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("x", len(stored))
        variable = file.createVariable("v", stored.dtype, "x")
        variable[:] = stored
        for name, value in attrs.items():
            is_string = isinstance(value, str) and form == "NETCDF4"
            (variable.setncattr_string if is_string else variable.setncattr)(name, value)
    return nv.load(path)["v"]


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    ("stored", "attrs", "wanted"),
    [
        (np.float32([10, 12, 320]), {"valid_range": np.float32([0, 50])}, [10, 12, NAN]),
        (np.float32([0.1, 0.05, 9]), {"valid_min": 0.1}, [0.1, NAN, 9]),
        (np.int32([1, 7, -3]), {"valid_max": np.int32(5)}, [1, NAN, -3]),
        (np.int16([2, 9]), {"scale_factor": 10.0, "valid_range": np.int16([0, 5])}, [20, NAN]),
        (np.int16([2, 9]), {"scale_factor": 10.0, "valid_range": [0.0, 50.0]}, [20, NAN]),
        (np.int8([-56, -2]), {"_Unsigned": "true", "valid_range": np.int8([0, -6])}, [200, NAN]),
    ],
)
def test_values_outside_the_valid_range_are_missing(
    form, stored, attrs, wanted, tmp_path, any_size
):
    x = netcdf_variable(tmp_path / "a.nc", form, stored, **attrs)
    assert_allclose(np.ma.filled(x[:].astype(float), NAN), wanted, 1e-6)
    assert "stored values" in header(x)
    assert_array_equal(nv.load(tmp_path / "a.nc", decode=False)["v"], stored)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_attributes_of_either_type_of_text(form, tmp_path):
    assert "[°C]" in header(netcdf_variable(tmp_path / "a.nc", form, np.ones(2), units="°C"))
    times = {"units": "days since 2000-01-01", "calendar": "360_day"}
    x = netcdf_variable(tmp_path / "a.nc", form, np.float64([59]), **times)
    assert x[0] == 59 and "times stay numbers, in the 360_day calendar" in header(x)


def test_a_360_day_calendar_labels_its_axis_with_dates(tmp_path):
    times = xr.date_range("2000-02-29", periods=3, calendar="360_day", use_cftime=True)
    data = xr.DataArray([1.0, 2, 3], {"time": times}, name="v")
    data.to_netcdf(tmp_path / "a.nc")
    for x in (data, nv.load(tmp_path / "a.nc")["v"]):
        assert list(as_source(x).labels[0]) == ["2000-02-29", "2000-02-30", "2000-03-01"]


@pytest.mark.parametrize("side", [60, 1500])
def test_ids_that_a_fill_value_made_floats_are_labels(side, tmp_path):
    ids = np.kron([[3.0, 17], [40, NAN]], np.ones((side // 2, side // 2)))
    encoding = {"ids": {"dtype": "i2", "_FillValue": -1}}
    xr.Dataset({"ids": (("y", "x"), ids)}).to_netcdf(tmp_path / "a.nc", encoding=encoding)
    as_integers = np.asarray(nv.show(np.nan_to_num(ids).astype(int)).to_image())
    for x in (nv.load(tmp_path / "a.nc")["ids"], xr.load_dataset(tmp_path / "a.nc")["ids"]):
        picture = nv.show(x)
        assert any("as labels" in note for note in picture.notes)
        assert picture.summary.nan == side**2 // 4
        pixels = np.asarray(picture.to_image())
        assert_array_equal(pixels[:50], as_integers[:50])
        assert (pixels[-5, -5] != as_integers[-5, -5]).any()
        assert nv.show(np.eye(side), overlay=x)._raster.legend.others[0].swatches
        assert not any("as labels" in note for note in nv.show(x / 7).notes)


@pytest.mark.parametrize("is_old", [False, True])
def test_nexus_names_the_axes(is_old, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("entry/data")
        group["counts"], group["angle"] = np.ones((3, 4, 2)), [10.0, 20, 30]
        group["edges"] = np.arange(3.0)  # A histogram's axis has one more than its bins.
        group["angle"].attrs["units"] = "deg"
        if is_old:
            group["counts"].attrs["axes"] = "angle:.:edges"
        else:
            group.attrs.update(signal="counts", axes=["angle", ".", "edges"])
    source = as_source(nv.load(tmp_path / "a.h5")["entry/data/counts"])
    assert (source.names, source.axis_units) == (("angle", None, "edges"), {0: "deg"})
    assert list(source.labels) == [0] and list(source.labels[0]) == [10, 20, 30]


def with_class(data, old, new):
    """A file of SciPy's, whose arrays of one MATLAB class now claim another, as MATLAB's own do."""
    flags = struct.pack("<II", 6, 8)
    return data.replace(flags + bytes([old]), flags + bytes([new]))


def test_matlab_arrays_have_their_class(tmp_path):
    path, small = tmp_path / "a.mat", np.uint8([[1, 2, 200]])
    scipy.io.savemat(path, {"flags": small > 1, "single": np.complex64([[1j]])})
    loaded = nv.load(path)
    assert_array_equal(loaded["flags"], small > 1, strict=True)
    assert_array_equal(loaded["single"], np.complex64([[1j]]), strict=True)
    scipy.io.savemat(path, {"x": small, "s": {"x": small, "z": np.array([[0.1 + 2j]])}})
    path.write_bytes(with_class(path.read_bytes(), old=9, new=6))  # From uint8 to double.
    loaded = nv.load(path)
    for key in ("x", "s/x"):
        assert_array_equal(loaded[key] - 3, [[-2.0, -1, 197]], strict=True)
    assert loaded["s/z"] == 0.1 + 2j and nv.load(path, decode=False)["x"].dtype == np.uint8


def test_a_matlab_7_3_logical_is_bools(tmp_path, any_size):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["x"] = np.uint8(np.eye(4))
        file["x"].attrs["MATLAB_class"] = np.bytes_("logical")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_array_equal(nv.load(tmp_path / "a.mat")["x"][:], np.eye(4, dtype=bool), strict=True)


@pytest.mark.parametrize(
    ("stated", "wanted", "words"),
    [
        ({"cf": 0, "c0": -32768.0, "c1": 1.0}, np.int16(-1000), "stored − 32768"),
        ({"cf": 0, "c0": 1.0, "c1": 0.5, "vunit": "K"}, np.float32(15885), "[K]"),
        ({"cf": 1, "c0": 0, "c1": 1, "c2": 3}, np.uint16(31768), "curve is not applied"),
    ],
)
def test_imagejs_calibration(stated, wanted, words, tmp_path, any_size):
    metadata = {"axes": "ZYX", "unit": "um", **stated}
    tifffile.imwrite(
        tmp_path / "a.tif", np.full((2, 5, 6), 31768, "u2"), imagej=True, metadata=metadata
    )
    x = nv.load(tmp_path / "a.tif")
    assert_array_equal(x[0, 0, 0], wanted, strict=True)
    assert words in header(x) and as_source(x).axis_steps[0] == 1


def gdal_tags(no_data, **roles):
    items = [
        f'<Item name="{role.upper()}" sample="{band}" role="{role}">{value}</Item>'
        for role, values in roles.items()
        for band, value in enumerate(values)
    ]
    return [
        (42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>"),
        (42113, "s", 0, no_data),
    ]


def test_a_geotiffs_scale_and_offset(tmp_path, any_size):
    tags = gdal_tags("-1", scale=[0.5], offset=[100], unittype=["K"])
    tifffile.imwrite(tmp_path / "a.tif", np.int16([[2, 4, -1]] * 2), extratags=tags)
    assert_array_equal(x := nv.load(tmp_path / "a.tif"), [[101, 102, NAN]] * 2)
    assert "[K]" in header(x) and "× 0.5 + 100" in header(x)
    options = {"photometric": "minisblack", "planarconfig": "contig"}
    tags = gdal_tags("-1", scale=[0.5, 10])
    tifffile.imwrite(
        tmp_path / "a.tif", np.int16([[[2, 2], [-1, 3]]] * 2), extratags=tags, **options
    )
    assert_array_equal(nv.load(tmp_path / "a.tif"), [[[1, 20], [NAN, 30]]] * 2)


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("-3.40282e+38", np.finfo("f4").min),
        ("1.#QNAN", NAN),
        ("-1.#IND", NAN),
        ("-1.#INF", -np.inf),
    ],
)
def test_a_geotiffs_no_data_as_old_programs_wrote_it(text, stored, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.float32([[1, stored]]), extratags=gdal_tags(text))
    assert_array_equal(nv.load(tmp_path / "a.tif"), [[1, NAN]])


def test_a_dose_is_in_grays(tmp_path):
    dataset = dicom_slice(np.full((3, 4, 5), 1254, "u2"), GridFrameOffsetVector=[0, 2, 4])
    del dataset.RescaleSlope, dataset.RescaleIntercept
    dataset.update({"DoseGridScaling": 1e-3, "DoseUnits": "GY", "Modality": "RTDOSE"})
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    dose = nv.load(tmp_path / "a.dcm")
    assert dose.max() == pytest.approx(1.254) and "[Gy]" in header(dose)
    assert list(as_source(dose).labels[0]) == [0, 2, 4]


@pytest.mark.parametrize("written", [("SS", -2000), ("US", 63536)])
def test_dicom_padding_is_masked(written, tmp_path, any_size):
    for z in range(3):
        dataset = dicom_slice(np.int16([[-2000 if z else 600, 600], [600, 600]]), z)
        dataset.add_new("PixelPaddingValue", *written)
        dataset.save_as(tmp_path / f"{z}.dcm", enforce_file_format=True)
    for path, masked in (tmp_path / "1.dcm", 1), (tmp_path, 2):
        summary = nv.summarize(scan := nv.load(path))
        assert (summary.masked, summary.min, scan.min()) == (masked, 176, 176)
        assert "padding masked" in header(scan) and as_source(scan > 0).names[-1] == "x"


def test_where_a_file_says_so_the_least_value_is_white(tmp_path):
    ramp = np.arange(1600, dtype="i2").reshape(40, 40)
    write_dicom(tmp_path / "a.dcm", ramp, PhotometricInterpretation="MONOCHROME1")
    tifffile.imwrite(tmp_path / "a.tif", ramp, photometric="miniswhite")
    for name in ("a.dcm", "a.tif"):
        picture = nv.show(nv.load(tmp_path / name))
        pixels = np.asarray(picture.to_image())
        assert pixels[2, 2, 0] > 240 and pixels[-3, -3, 0] < 15
        assert any("min is white" in note for note in picture.notes)


@pytest.mark.parametrize(("shift", "words"), [(0, None), (1, "gantry tilt of 26.6°")])
def test_a_tilted_gantry_is_said(shift, words, tmp_path):
    for z in range(3):
        write_dicom(
            tmp_path / f"{z}.dcm", whole_numbers(4, 5), ImagePositionPatient=[0, shift * z, 2 * z]
        )
    text = header(nv.load(tmp_path))
    assert words in text if words else "tilt" not in text


def test_enhanced_files_with_unlike_slopes(tmp_path, any_size):
    def group(slope):
        rule = pydicom.Dataset()
        rule.RescaleSlope, rule.RescaleIntercept = slope, 0
        frame = pydicom.Dataset()
        frame.PixelValueTransformationSequence = [rule]
        return frame

    for number, slopes in enumerate([(1, 1), (1, 0.5)]):
        dataset = dicom_slice(np.full((2, 3, 4), 3, "i2"), InstanceNumber=number)
        del dataset.RescaleSlope, dataset.RescaleIntercept
        dataset.PerFrameFunctionalGroupsSequence = list(map(group, slopes))
        dataset.save_as(tmp_path / f"{number}.dcm", enforce_file_format=True)
    assert nv.load(tmp_path)[:, :, 0, 0].tolist() == [[3, 3], [3, 1.5]]
    assert "each frame's scale" in header(nv.load(tmp_path / "1.dcm"))


@pytest.mark.parametrize(
    ("stamp", "flags", "wanted"), [(b"IMOD", 0, 200), (b"IMOD", 1, -56), (b"\0\0\0\0", 0, -56)]
)
def test_imods_bytes_are_unsigned(stamp, flags, wanted, tmp_path, any_size):
    mrcfile.write(path := tmp_path / "a.mrc", np.full((2, 3, 4), -56, "i1"))
    with path.open("r+b") as file:
        file.seek(152)
        file.write(stamp + struct.pack("<i", flags))
    assert nv.load(path)[0, 0, 0] == wanted


def test_a_compressed_fits_file_that_is_cut_in_its_second_image(tmp_path):
    units = [fits.PrimaryHDU(whole_numbers(99, 99)), fits.ImageHDU(whole_numbers(99, 99) + 1)]
    fits.HDUList(units).writeto(tmp_path / "a.fits")
    packed = gzip.compress((tmp_path / "a.fits").read_bytes())
    (tmp_path / "a.fits.gz").write_bytes(packed[: len(packed) * 3 // 4])
    with pytest.raises(ValueError, match="cut short"):
        nv.load(tmp_path / "a.fits.gz")


@pytest.mark.parametrize(("version", "chunk"), [(2, "1.0"), (3, "c/1/0")])
def test_a_chunk_that_is_not_stored_is_said(version, chunk, tmp_path, any_size):
    path = tmp_path / "a.zarr"
    own = zarr.create_array(path, data=np.ones((4, 4)), chunks=(2, 2), zarr_format=version)
    assert "stored" not in header(nv.load(path))
    (path / chunk).unlink()
    for x in (own, nv.load(path)):
        assert header(x).count("3 of 4 chunks stored: the rest read as 0") == 1
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (4, 4), "f4", chunks=(2, 2))[0] = 1
    assert "2 of 4 chunks stored" in header(nv.load(tmp_path / "a.h5")["x"])
