"""What a file states is applied, as its own field's reader applies it."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import tifffile
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import ndviz as nv
from ndviz.cli import main
from ndviz.sources.adapters import as_source
from tests.sources.foreign import assert_same_figures, noise

# netCDF4's build trips a check of NumPy's, and xarray consolidates Zarr's metadata.
pytestmark = pytest.mark.filterwarnings(
    "ignore:numpy.ndarray size changed", "ignore:Consolidated metadata"
)
WRITERS = {
    "four.nc": lambda data, path: data.to_netcdf(path, engine="netcdf4"),
    "three.nc": lambda data, path: data.to_netcdf(path, engine="scipy"),
    "two.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
    "three.zarr": lambda data, path: data.to_zarr(path, zarr_format=3),
}
ENCODINGS = {
    "packed": {"dtype": "i2", "scale_factor": 0.5, "add_offset": 100.0, "_FillValue": -1},
    "filled": {"dtype": "f4", "_FillValue": 1e20},
    "counts": {"dtype": "i4", "_FillValue": -9999},
    "missing": {"missing_value": -999.0, "_FillValue": None},
    "plain": {},
}


def weather():
    values = np.arange(100.0, 124).reshape(2, 3, 4)
    values[1, 1, 1] = np.nan
    coordinates = {
        "time": pd.date_range("2020-03-01", periods=2),
        "lat": ("lat", [60.0, 50, 40], {"units": "degrees_north"}),
    }
    data = xr.Dataset(coords=coordinates)
    for name, encoding in ENCODINGS.items():
        data[name] = xr.Variable(("time", "lat", "x"), values, {"units": "K"}, dict(encoding))
    data["wet"] = ("x", [True, False, True, True])
    return data


@pytest.mark.parametrize("name", WRITERS)
def test_variables_equal_xarrays(name, tmp_path, any_size):
    WRITERS[name](weather(), path := tmp_path / name)
    with (
        nv.load(path) as decoded,
        nv.load(path, decode=False) as stored,
        xr.open_dataset(path) as wanted,
        xr.open_dataset(path, decode_cf=False) as raw,
    ):
        assert set(decoded) == set(wanted.variables)  # The bare dimension x is not among them.
        for key in decoded:
            assert_array_equal(decoded[key], wanted[key].values)
            assert_array_equal(stored[key], raw[key].values)
        assert decoded["packed"].dtype == wanted["packed"].dtype
        assert decoded["packed"].attrs["add_offset"] == 100 and decoded["packed"][0, 0, 1] == 101
        assert_same_figures(nv.show(decoded).summaries["packed"], wanted["packed"].values)

        source = as_source(decoded["packed"])
        assert list(map(str, source.labels[0])) == ["2020-03-01", "2020-03-02"]
        assert (source.axis_steps, source.axis_directions) == ({1: 10}, {1: "south"})
        header = repr(nv.show(decoded["packed"])).split("\n")[0]
        for words in ("(time 2, lat 3, x 4)", "packed [K]", "lat in degrees_north"):
            assert words in header
        assert "decoded: stored × 0.5 + 100  fill -1 as NaN" in header
        assert "[K]" not in repr(nv.show(stored["packed"]))


def test_files_that_differ_only_in_packing_or_epoch_differ(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, offset in ("p.nc", 0.0), ("q.nc", 100.0):
        encoding = ENCODINGS["packed"] | {"add_offset": offset}
        times = pd.date_range(f"{2000 + offset:.0f}", periods=3)
        data = xr.Dataset({"t": ("x", np.array([1.0, 2, np.nan]) + offset), "when": ("x", times)})
        data.to_netcdf(name, encoding={"t": encoding})
    assert main(["p.nc", "--against", "q.nc"]) == 1
    assert "2 of 2 keys differ" in capsys.readouterr().out
    assert main(["p.nc", "t", "--against", "q.nc", "--raw"]) == 0
    assert main(["p.nc", "when", "--against", "q.nc", "--raw"]) == 1  # Its units name the epoch.


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_unsigned_bytes_and_unwritten_cells_equal_netcdf4s(form, tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=form) as file:
        file.createDimension("x", 3)
        file.createVariable("partly", "f4", "x")[0] = 1
        file.createVariable("bytes", "i1", "x")[:] = [1, -56, -2]
        file["bytes"].setncatts({"_Unsigned": "true", "scale_factor": np.float32(2)})
    with netCDF4.Dataset(tmp_path / "a.nc") as file, nv.load(tmp_path / "a.nc") as loaded:
        for name in ("partly", "bytes"):
            assert_array_equal(loaded[name], file[name][:].filled(np.nan))
        assert nv.show(file["partly"]).summary.masked == 2


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_masked_integers_with_no_fill_value_equal_netcdf4s(form, tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=form) as file:
        file.createDimension("x", 3)
        file.createVariable("packed", "i2", "x").scale_factor = 0.5
        file.createVariable("counts", "i4", "x")
        file["packed"][:] = file["counts"][:] = np.ma.array([1, 2, 3], mask=[0, 1, 0])
    with netCDF4.Dataset(tmp_path / "a.nc") as file, nv.load(tmp_path / "a.nc") as loaded:
        assert_array_equal(loaded["packed"], file["packed"][:].filled(np.nan))
        assert loaded["counts"][:].tolist() == file["counts"][:].tolist() == [1, None, 3]
        assert nv.summarize(loaded["counts"]).mean == 2
        assert "unwritten elements masked" in repr(nv.show(loaded["counts"]))
        assert loaded["counts"].dtype == np.int32


def test_a_wide_integer_with_a_fill_is_masked_and_stays_exact(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["plain"] = [2**60 + 1, -1], [1]
        file["x"].attrs["_FillValue"] = -1
    with nv.load(tmp_path / "a.h5") as loaded:
        assert loaded["x"][:].tolist() == [2**60 + 1, None]
        assert not np.ma.isMaskedArray(loaded["plain"])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_upright(suffix, orientation, tmp_path, any_size):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x112] = orientation
    Image.fromarray((noise(6, 9, 3) * 30 + 128).astype("u1")).save(path, exif=exif)
    with Image.open(path) as image:
        assert_array_equal(nv.load(path), ImageOps.exif_transpose(image))
    assert nv.load(path, decode=False).shape == (6, 9, 3)
    assert ("upright" in repr(nv.show(nv.load(path)))) == (orientation > 1)


@pytest.mark.parametrize("name", ["P.png", "P.tif", "P.gif", "CMYK.jpg", "CMYK.tif"])
def test_palettes_and_inks_give_their_colours(name, tmp_path, any_size):
    inks = np.random.default_rng(0).integers(0, 256, (6, 9, 4), "u1")
    image = Image.frombytes("CMYK", (9, 6), inks.tobytes())
    (image.convert("RGB").quantize(7) if name[0] == "P" else image).save(path := tmp_path / name)
    with Image.open(path) as saved:
        assert_array_equal(nv.load(path), saved.convert("RGB"))
        assert_array_equal(nv.load(path, decode=False), saved)
    assert "as RGB" in repr(nv.show(nv.load(path)))


@pytest.mark.parametrize(("dtype", "text"), [("f4", "-9999"), ("i2", "-9999"), ("f4", "-3.4e+38")])
def test_geotiff_no_data_is_left_out(dtype, text, tmp_path, any_size):
    x = np.array([[1, 2, 6], [float(text), 3, 3]]).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", x, extratags=[(42113, "s", 0, text)])
    summary = nv.summarize(nv.load(tmp_path / "a.tif"))
    assert (summary.mean, summary.nan + summary.masked) == (3, 1)
    assert_array_equal(nv.load(tmp_path / "a.tif", decode=False), x)


@pytest.mark.parametrize(
    ("shape", "options", "names"),
    [
        ((8, 9, 3), {"photometric": "rgb"}, "y x rgb"),
        ((8, 9, 4), {"photometric": "rgb"}, "y x rgba"),
        ((8, 9, 4), {"photometric": "rgb", "extrasamples": [0]}, "y x channel"),
        ((3, 8, 9), {"photometric": "rgb", "planarconfig": "separate"}, "rgb y x"),
        ((8, 9, 3), {"photometric": "rgb", "compression": "jpeg"}, "y x rgb"),
        ((8, 9, 4), {"photometric": "separated"}, "y x rgb"),
        ((8, 9, 3), {"photometric": "ycbcr", "subsampling": (1, 1)}, "y x ycbcr"),
        ((8, 9, 3), {"photometric": "cielab"}, "y x lab"),
        ((3, 8, 9), {"photometric": "minisblack"}, "page y x"),
        ((3, 8, 9), {"photometric": "minisblack", "metadata": None}, "page y x"),
    ],
)
def test_a_tiffs_axes_say_whether_it_has_colours(shape, options, names, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros(shape, "u1"), **options)
    assert as_source(nv.load(tmp_path / "a.tif")).names == tuple(names.split())


@pytest.mark.parametrize("name", ["RGB.png", "RGBA.png", "RGB.jpg", "RGB.jp2"])
def test_an_images_colours_are_named(name, tmp_path):
    mode = name.partition(".")[0]
    Image.new(mode, (9, 8)).save(tmp_path / name)
    assert as_source(nv.load(tmp_path / name)).names == ("y", "x", mode.lower())
    with Image.open(tmp_path / name) as image:
        assert "axes differ" not in repr(nv.compare(nv.load(tmp_path / name), image))


def microscope_axes(loaded):
    source = as_source(loaded)
    return source.names, source.axis_steps, source.axis_units


def test_ome_tiff_and_imagej_give_their_axes(tmp_path):
    x = noise(2, 3, 2, 5, 6)
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5, "TimeIncrement": 9}
    ome = {"axes": "TZCYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", x, metadata=ome)
    imagej = {"axes": "TZCYX", "spacing": 2, "unit": "um", "finterval": 9}
    tifffile.imwrite(tmp_path / "j.tif", x, imagej=True, resolution=(2, 4), metadata=imagej)
    for name in ("a.ome.tif", "j.tif"):
        assert microscope_axes(nv.load(tmp_path / name)) == (
            ("time", "z", "channel", "y", "x"),
            {0: 9, 1: 2, 3: 0.25, 4: 0.5},
            {0: "s", 1: "µm", 3: "µm", 4: "µm"},
        )
    assert as_source(nv.load(tmp_path / "a.ome.tif")).labels[2] == ["DAPI", "GFP"]


@pytest.mark.parametrize("version", [2, 3])
def test_each_level_of_an_ome_zarr_has_its_own_steps(version, tmp_path):
    axes = [{"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    levels = [
        {"path": str(n), "coordinateTransformations": [{"type": "scale", "scale": [1, step, step]}]}
        for n, step in enumerate([0.5, 1.0])
    ]
    attrs = {"multiscales": [{"axes": axes, "datasets": levels}]}
    attrs = {"ome": attrs} if version == 3 else attrs
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=version, attributes=attrs)
    for level, side in enumerate([8, 4]):
        group.create_array(str(level), data=noise(2, side, side))
    with nv.load(tmp_path / "a.zarr") as loaded:
        assert microscope_axes(loaded["0"])[:2] == (("channel", "y", "x"), {1: 0.5, 2: 0.5})
        assert microscope_axes(loaded["1"])[1:] == ({1: 1, 2: 1}, {1: "µm", 2: "µm"})


def test_matlab_7_3_gives_what_its_older_twin_does(tmp_path):
    x, z = noise(2, 3, 4).astype(float), np.array([[1 + 2j, 3j]])
    cell = np.empty((1, 1), object)
    cell[0, 0] = x
    scipy.io.savemat(tmp_path / "old.mat", {"x": x, "s": {"z": z}, "word": "hé", "c": cell})
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["x"], file["#refs#/a"] = x.T, x.T
        file["s/z"] = z.T.copy().view([("real", "f8"), ("imag", "f8")])
        file["word"] = np.array([[ord("h")], [ord("é")]], "u2")
        file["word"].attrs["MATLAB_class"] = np.bytes_("char")
        file["c"] = np.array([[file["#refs#/a"].ref]], h5py.ref_dtype)
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    with nv.load(tmp_path / "old.mat") as old, nv.load(tmp_path / "new.mat") as new:
        assert set(old) == set(new) == {"x", "s/z", "word", "c[0]"}
        assert nv.compare(new, old)
        assert_array_equal(new["x"], x, strict=True)
    with nv.load(tmp_path / "new.mat", decode=False) as stored:
        assert stored["x"].shape == (4, 3, 2)
