"""Arrays from files."""

from os import PathLike
from pathlib import Path
from typing import Any

from ndviz.sources.files.formats import open_file


def load(path: str | PathLike[str]) -> Any:
    """Open a .npy, .npz, .safetensors, HDF5, TIFF or image file, or a Zarr folder.

    A file of one array gives that array, mapped or lazy where the format allows. A file of
    several gives a read-only mapping of name to array, which has `close()` and works in `with`.
    Nothing is ever unpickled. A file that cannot be read is a `ValueError` that says why, and a
    missing reader is an `ImportError` that names the extra to install.

    >>> import tempfile, numpy as np, ndviz as nv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/run.npz", loss=[0.9, 0.4], step=[1, 2])
    ...     with nv.load(f"{folder}/run.npz") as run:
    ...         list(run), run["loss"]
    (['loss', 'step'], array([0.9, 0.4]))
    """
    return open_file(Path(path).expanduser())
