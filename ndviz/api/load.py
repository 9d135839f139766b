"""Arrays from files."""

from os import PathLike
from pathlib import Path
from typing import Any

from ndviz.sources.files.formats import open_file


def load(
    path: str | PathLike[str],
    *,
    decode: bool = True,
    header: bool | None = None,
    encoding: str | None = None,
) -> Any:
    """Open a file of arrays: NumPy, model weights, HDF5, netCDF, Zarr, images, scans and more.

    A file of one array gives that array, which is lazy above 256 MiB. A file of named arrays
    gives a read-only mapping, which has `close()` and works in `with`. What the file states is
    applied, such as packing, fill values, a palette or an orientation; `decode=False` gives the
    values as stored. No file can run code. One that cannot be read is a `ValueError` that says
    why, and a missing reader is an `ImportError` that names the extra to install.

    Two keywords are for a table in text. `header=True` or `False` settles whether its first row is
    its header. `encoding` names one other than UTF-8, UTF-16 or Windows-1252, such as "cp1251".

    >>> import tempfile, numpy as np, ndviz as nv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/run.npz", loss=[0.9, 0.4], step=[1, 2])
    ...     with nv.load(f"{folder}/run.npz") as run:
    ...         list(run), run["loss"]
    (['loss', 'step'], array([0.9, 0.4]))
    """
    if header is not None and not isinstance(header, bool):
        # pandas' header=0 means the first row, and would here be taken for False.
        raise TypeError(f"header must be True, False or None, not {header!r}")
    return open_file(Path(path).expanduser(), decode, header, encoding)
