"""Without any extra, everything else works, and a format that needs one says which."""

import subprocess
import sys

import pytest
from PIL import Image

OPTIONAL = "cupy dask distributed h5py jax pandas plutoprint safetensors scipy tifffile torch"
OPTIONAL += " xarray zarr astropy imagecodecs mrcfile nibabel polars pyarrow pydicom soundfile"
USE = """
import numpy as np, ndviz as nv
from PIL import Image
from ndviz.cli import main

x = np.arange(2000.0).reshape(40, 50)
np.savez("a.npz", x=x)
np.savetxt("a.csv", x, delimiter=",")
Image.new("RGB", (20, 20)).save("a.png")
for result in (nv.show(x), nv.compare(x, x + 1), nv.cast_report(x, "int8"), nv.explain(np.sum, x)):
    result.save("page.html")
assert main(["a.npz"]) == main(["a.png"]) == main(["a.csv"]) == 0
"""


def run(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_no_optional_library_is_imported_unasked(tmp_path):
    run(f"{USE}\nimport sys\nassert not sys.modules.keys() & {OPTIONAL.split()}", tmp_path)


@pytest.mark.slow
def test_a_missing_extra_is_named_in_one_line(tmp_path):
    extras = {"a.h5": "hdf5", "a.safetensors": "safetensors", "a.tif": "tiff", "a.zarr": "zarr"}
    extras |= {"a.nii": "nifti", "a.dcm": "dicom", "a.fits": "fits", "a.mrc": "mrc"}
    extras |= {"a.mat": "matlab", "a.cdf": "netcdf", "a.wav": "audio", "a.jp2": "jpeg2000"}
    extras |= {"a.pt": "torch"}
    for name in (name.replace(".zarr", ".zarr/zarr.json") for name in extras):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    block = f"import sys\nsys.modules.update(dict.fromkeys({OPTIONAL.split()}))"
    done = run(f"{block}\n{USE}\nassert all(main([n]) == 2 for n in {list(extras)})", tmp_path)
    for line, (name, extra) in zip(done.stderr.splitlines(), extras.items(), strict=True):
        assert name in line and f"extra [{extra}]" in line


@pytest.mark.slow
def test_a_missing_renderer_is_named_and_costs_no_file(tmp_path):
    code = f"import sys\nsys.modules['plutoprint'] = None\n{USE}"
    line = run(f"{code}\nassert main(['a.npz', '-o', 'a.png']) == 2", tmp_path).stderr
    assert "extra [export]" in line and "pip install plutoprint" in line
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == (20, 20)


@pytest.mark.slow
def test_a_missing_tiff_codec_is_named(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.tif", compression="tiff_lzw")
    code = "import sys\nsys.modules['imagecodecs'] = None\nfrom ndviz.cli import main"
    line = run(f"{code}\nassert main(['a.tif']) == 2", tmp_path).stderr
    assert "'a.tif': its LZW" in line and "pip install imagecodecs" in line
