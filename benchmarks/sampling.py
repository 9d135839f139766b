"""How fast `show` reads every value of each format. The sizes in `reading_speeds.py` follow it."""

import tempfile
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import soundfile
import tifffile
import zarr
from astropy.io import fits
from safetensors.numpy import save_file

import ndviz as nv
from benchmarks.timing import best_ms, print_table
from ndviz.sources.adapters import as_source

SIZE = 320 * 2**20  # Bytes: enough to stay in the file.
SIDE = 1024


def planes(dtype: object) -> np.ndarray:
    plane = (np.random.default_rng(0).random((SIDE, SIDE)) * 100).astype(dtype)
    return np.tile(plane, (SIZE // plane.nbytes, 1, 1))


def write_hdf5(path: Path, x: np.ndarray, **options: object) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, **options)


def write_packed(path: Path, x: np.ndarray) -> None:
    write_hdf5(path, x)
    with h5py.File(path, "r+") as file:
        file["x"].attrs.update(scale_factor=np.float32(0.5), _FillValue=np.int16(-1))


CHUNKS = (1, SIDE // 2, SIDE)
FILES = {
    "uint8.npy": ("u1", np.save),
    "float16.npy": ("f2", np.save),
    "float32.npy": ("f4", np.save),
    "float64.npy": ("f8", np.save),
    "complex64.npy": ("c8", np.save),
    "bfloat16.safetensors": (ml_dtypes.bfloat16, lambda path, x: save_file({"x": x}, path)),
    "big-endian.fits": ("f4", fits.writeto),
    "plain.h5": ("f4", write_hdf5),
    "chunked.h5": ("f4", lambda path, x: write_hdf5(path, x, chunks=CHUNKS)),
    "scaled.h5": ("i2", write_packed),
    "gzip.h5": ("f4", lambda path, x: write_hdf5(path, x, chunks=CHUNKS, compression=1)),
    "zstd.zarr": ("f4", lambda path, x: zarr.create_array(path, data=x, chunks=CHUNKS)),
    "zstd-bytes.zarr": ("u1", lambda path, x: zarr.create_array(path, data=x, chunks=CHUNKS)),
    "deflate.tif": ("u2", lambda path, x: tifffile.imwrite(path, x, compression="zlib")),
    "sound.wav": ("i2", lambda path, x: soundfile.write(path, x.reshape(-1, 2), 48_000)),
}


def measure(name: str) -> list[object]:
    dtype, write = FILES[name]
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / name, planes(dtype))
        loaded = nv.load(path)
        source = as_source(loaded["x"] if hasattr(loaded, "keys") else loaded)
        seconds = best_ms(lambda: nv.show(source, exact=True), repeat=2)[0] / 1000
    at_limit = seconds * source.quick_size / source.size
    return [
        name,
        SIZE / seconds / 1e6,
        source.size / seconds / 1e6,
        source.quick_size >> 20,
        at_limit,
    ]


if __name__ == "__main__":
    headings = ["", "MB/s", "million values/s", "read whole up to, Mi values", "which takes, s"]
    print_table(headings, [measure(name) for name in FILES])
