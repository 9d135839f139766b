"""An overlay is drawn only where its file says that it lies."""

import mrcfile
import nibabel
import numpy as np
import pytest
import tifffile
import xarray as xr
from astropy.io import fits
from numpy.testing import assert_array_equal

import ndviz as nv
from ndviz.sources.files import limits
from tests.sources.foreign import noise
from tests.sources.test_formats import write_dicom

SHAPE = (20, 24, 16)
VALUES = noise(*SHAPE)
NOTE = "matched by position"


def affine(shift=(0, 0, 0), degrees=0, steps=(2, 2, 3)):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return nibabel.affines.from_matvec(rotation * steps, np.add(shift, (-20, -24, 0)))


@pytest.fixture(params=["small", "large"])
def nifti(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(limits, "READ_AT_ONCE", 10)

    def load(placing, values=VALUES, unit="unknown"):
        image = nibabel.Nifti1Image(values, placing)
        image.header.set_xyzt_units(unit)
        nibabel.save(image, path := tmp_path / f"{len(list(tmp_path.iterdir()))}.nii")
        return nv.load(path)

    return load


def notes(array, overlay, **keywords):
    return " ".join(nv.show(array, overlay=overlay, **keywords).notes)


def assert_checked(array, twin, *others):
    assert NOTE not in notes(array, twin > 0) and NOTE in notes(array, np.asarray(twin) > 0)
    for other in others:
        for overlay in (other, other > 0):
            with pytest.raises(ValueError, match=r"The overlay's .* Resample"):
                nv.show(array, overlay=overlay)


@pytest.mark.parametrize("degrees", [0, 20])
def test_nifti_masks_that_are_flipped_shifted_or_turned(nifti, degrees):
    assert_checked(
        nifti(affine(degrees=degrees), unit="mm"),
        nifti(affine((0.3, 0, 0.01), degrees)),
        nifti(affine((38, 0, 0), degrees, steps=(-2, 2, 3))),
        nifti(affine((0, 20, 0), degrees)),
        nifti(affine((0, 0, 3), degrees)),
        nifti(affine(degrees=degrees + 5)),
        nifti(affine(degrees=degrees, steps=(2, 2, 3.3))),
    )


def test_the_message_gives_the_distance(nifti):
    with pytest.raises(ValueError, match="corners lie up to 20 mm from the array's"):
        nv.explore(nifti(affine()), overlay=nifti(affine((0, 20, 0))) > 0)


def test_a_header_in_metres_is_the_same_grid(nifti):
    in_metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ affine()
    assert NOTE not in notes(nifti(affine(), unit="mm"), nifti(in_metres, unit="meter"))


@pytest.mark.parametrize("view", ["slice", "ortho", "volume"])
def test_a_mask_whose_header_has_no_orientation_is_matched_by_position(nifti, view):
    assert NOTE in notes(nifti(affine(steps=(1, 1, 1))), nifti(None) > 0, view=view)
    assert NOTE not in notes(VALUES, VALUES > 0, view=view)


def test_a_small_map_is_stretched_only_if_it_covers_the_array(nifti):
    scan, half = nifti(affine()), VALUES[::2, ::2]
    for shift in ((0, 0, 0), (1, 1, 0)):
        assert "stretched" in notes(scan, nifti(affine(shift, steps=(4, 4, 3)), half))
    with pytest.raises(ValueError, match="corners lie"):
        nv.show(scan, overlay=nifti(affine(), half))


def test_arithmetic_leaves_a_scan_upright(nifti):
    scan = nifti(affine())
    assert_array_equal(nv.show(scan * 2).to_image(), nv.show(scan).to_image())


def test_the_mean_over_time_fits_its_series(nifti):
    series = nifti(affine(), noise(*SHAPE, 5))
    assert NOTE not in notes(series, series.mean(-1) > 0)
    with pytest.raises(ValueError, match="corners lie"):
        nv.show(series, overlay=nifti(affine((9, 0, 0)), noise(*SHAPE, 5)).mean(-1) > 0)
    bare = np.asarray(series)
    mask = bare.mean(-1) > 0
    with pytest.raises(ValueError, match=r"pass mask\[\.\.\., None\]"):
        nv.show(bare, overlay=mask)


def test_dicom_and_nifti(tmp_path, nifti):
    def series(name, x=0, heights=(0, 2, 4, 6)):
        (tmp_path / name).mkdir()
        for z in heights:
            pixels = np.arange(500, 530, dtype="i2").reshape(5, 6)
            write_dicom(tmp_path / name / f"{z}.dcm", pixels, ImagePositionPatient=[x, 7, z])
        return nv.load(tmp_path / name)

    scan = series("scan")
    assert_checked(scan, series("twin"), series("moved", 1), series("uneven", 0, (0, 1, 2, 6)))
    # DICOM's x and y run the other way from NIfTI's.
    placing = nibabel.affines.from_matvec(np.diag([-0.25, -0.5, 2]), [0, -7, 0])
    assert NOTE not in notes(scan, nifti(placing, noise(6, 5, 4)) > 0)
    placing[1, 3] = 7
    with pytest.raises(ValueError, match="14 mm"):
        nv.show(scan, overlay=nifti(placing, noise(6, 5, 4)) > 0)
    slices = [nv.load(tmp_path / name) for name in ("scan/0.dcm", "twin/0.dcm", "twin/2.dcm")]
    assert_checked(*slices)


def test_mrc_maps(tmp_path):
    def load(name, origin=(0, 0, 0), start=0):
        with mrcfile.new(tmp_path / name, VALUES) as file:
            file.voxel_size, file.header.origin, file.header.nxstart = 2, origin, start
        return nv.load(tmp_path / name)

    assert_checked(load("a.mrc", (8, 0, 0)), load("b.mrc", start=4), load("c.mrc", (8, 0, 9)))


def test_geotiffs(tmp_path):
    def load(name, east=500_000, system=32633):
        keys = (1, 1, 0, 1, 3072, 0, 1, system)
        tags = [(33550, "d", 3, (30, 30, 0)), (34735, "H", 8, keys)]
        tags.append((33922, "d", 6, (0, 0, 0, east, 4e6, 0)))
        tifffile.imwrite(tmp_path / name, VALUES[0], extratags=tags)
        return nv.load(tmp_path / name)

    assert_checked(
        load("a.tif"), load("b.tif"), load("c.tif", 500_030), load("d.tif", system=32634)
    )


def test_fits_images(tmp_path):
    def load(name, **keywords):
        sky = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 80, "CRVAL2": 20}
        sky |= {"CDELT1": -0.001, "CDELT2": 0.001, "CRPIX1": 5, "CRPIX2": 5}
        fits.writeto(tmp_path / name, VALUES[0], fits.Header(sky | keywords))
        return nv.load(tmp_path / name)

    twin = load("b.fits", CD1_1=-0.001, CD2_2=0.001)
    assert_checked(load("a.fits"), twin, load("c.fits", CRPIX1=7), load("d.fits", CROTA2=30))


def test_coordinates_are_compared_even_if_uneven_or_in_another_unit():
    def field(depths, unit="m"):
        depth = ("depth", np.array(depths), {"units": unit, "positive": "down"})
        return xr.DataArray(noise(4, 30), {"depth": depth}, ("depth", "x"))

    twin = field([0, 0.01, 0.05, 0.2], "km")
    assert_checked(
        field([0, 10, 50, 200]), twin, field([0, 10, 90, 200]), field([0, 10, 50, 200], "km")
    )
