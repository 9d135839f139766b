"""`load` and a first picture, of a small file and of one 64 times its size. Needs 5 GB of disk."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import netCDF4
import nibabel
import numpy as np
from safetensors.numpy import save_file

from benchmarks.timing import print_table

SIDES = {"64 MiB": 256, "4 GiB": 1024}  # Of a cube of float32.
# A new process, so that its peak of resident memory is the picture's.
MEASURE = """
import re, sys, pathlib, ndviz as nv
from benchmarks.timing import median_ms

def resident(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(field + r":\\s+(\\d+)", status)[1]) * 1024 / 1e6

def first_picture(path):
    loaded = nv.load(path)
    nv.show(loaded["x"] if path.endswith(".nc") else loaded)._repr_html_()

first_picture(sys.argv[1])  # Imports the reader.
before = resident("VmRSS")
first_picture(sys.argv[2])
print(resident("VmHWM") - before, *median_ms(lambda: first_picture(sys.argv[2]), repeat=5))
"""


def cube(side: int) -> np.ndarray:
    plane = np.random.default_rng(0).random((side, side), np.float32)
    return np.broadcast_to(plane, (side, side, side))


def write_nifti(folder: Path, side: int) -> Path:
    nibabel.save(nibabel.Nifti1Image(cube(side).T, np.eye(4)), folder / "x.nii")
    return folder / "x.nii"


def write_netcdf(folder: Path, side: int, form: str) -> Path:
    with netCDF4.Dataset(folder / "x.nc", "w", format=form) as file:
        for name in "zyx":
            file.createDimension(f"n{name}", None if name == "z" and "3" in form else side)
        variable = file.createVariable("x", "f4", ("nz", "ny", "nx"), fill_value=-9999)
        for number, plane in enumerate(cube(side)):
            variable[number] = plane
    return folder / "x.nc"


def write_shards(folder: Path, side: int) -> Path:
    """64 tensors in 4 files."""
    tensor, places = np.ascontiguousarray(cube(side)[: max(1, side // 64)]).reshape(-1, side), {}
    for shard in range(4):
        tensors = {f"layer.{16 * shard + number}": tensor for number in range(16)}
        save_file(tensors, folder / f"{shard}.safetensors")
        places |= dict.fromkeys(tensors, f"{shard}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


WRITERS = {
    "NIfTI": write_nifti,
    "netCDF-4": lambda folder, side: write_netcdf(folder, side, "NETCDF4"),
    "netCDF-3": lambda folder, side: write_netcdf(folder, side, "NETCDF3_64BIT_OFFSET"),
    "Sharded safetensors, as a table": write_shards,
}


def measure(name: str, side: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as tiny, tempfile.TemporaryDirectory() as folder:
        paths = [WRITERS[name](Path(tiny), 16), WRITERS[name](Path(folder), side)]
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, *paths])
    megabytes, milliseconds = map(float, printed.split())
    return milliseconds, megabytes


if __name__ == "__main__":
    rows = []
    for name in WRITERS:
        (small, _), (large, megabytes) = (measure(name, side) for side in SIDES.values())
        rows.append([name, small, large, large / small, megabytes])
    print_table(["", *(f"{size}, ms" for size in SIDES), "Ratio", "4 GiB, extra MB"], rows)
