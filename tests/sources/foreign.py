"""A NumPy array as each other library holds it, and the check that all views agree with NumPy's."""

from functools import partial
from uuid import uuid4

import array_api_strict as strict
import dask.array as da
import h5py
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
import xarray as xr
import zarr

import ndviz as nv
from ndviz.sources.libraries.jax_source import OnDevice
from ndviz.sources.libraries.torch_source import on_device
from tests import zoo
from tests.pages import image_of

EXACT = ("shape", "min", "max", "nan", "posinf", "neginf", "zeros", "masked")
PLACES = ("argmin", "argmax", "first_nan", "first_inf")


class OnlyDLPack:
    def __init__(self, array):
        self._array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


def thirds(x):
    return tuple(size // 3 + 1 for size in x.shape)


def in_hdf5(x):
    file = h5py.File(uuid4().hex, "w", driver="core", backing_store=False)
    return file.create_dataset("x", data=x, chunks=thirds(x) if x.size > 1 else None)


def in_zarr(x):
    return zarr.create_array({}, data=x, chunks=thirds(x))


def on_strict(device):
    return lambda x: strict.asarray(x, device=strict.Device(device))


# What runs on a GPU is ordinary PyTorch and JAX, so it can be run on their CPU arrays too.
ON_DEVICE = {
    "strict": on_strict("device1"),
    "strict without float64": on_strict("no_float64"),
    "torch kernels": lambda x: on_device(torch.tensor(x)),
    "jax kernels": lambda x: OnDevice(jnp.asarray(x)),
}
ANY_SHAPE = {
    **ON_DEVICE,
    "torch": torch.tensor,
    "torch sparse": lambda x: torch.tensor(x).to_sparse(),
    "jax": jnp.asarray,
    "dask": lambda x: da.from_array(x, thirds(x)),
    "xarray": xr.DataArray,
    "xarray on dask": lambda x: xr.DataArray(da.from_array(x, thirds(x))),
    "zarr": in_zarr,
    "h5py": in_hdf5,
    "dlpack": OnlyDLPack,
}
LIBRARIES = {**ANY_SHAPE, "pandas": pd.DataFrame, "scipy": sp.csc_array}


noise = partial(zoo.noise, dtype="f4")  # Not every device has float64.


def spoilt(*shape):
    """Noise with zeros, a NaN and both infinities."""
    x = np.where(noise(*shape, seed=1) > 0.5, 0, noise(*shape))
    x.reshape(-1)[[x.size // 2, x.size // 3, -1]] = np.nan, np.inf, -np.inf
    return x


def assert_same_figures(found, x):
    wanted = nv.summarize(x)
    for name in (*EXACT, *PLACES):
        assert getattr(found, name) == getattr(wanted, name), name
    if wanted.std is not None:
        assert found.std == pytest.approx(wanted.std, rel=1e-5)
        assert found.mean == pytest.approx(wanted.mean, rel=1e-6, abs=1e-6 * wanted.std)


def assert_same_picture(picture, x):
    found, wanted = (image_of(one).astype(int) for one in (picture, nv.show(x)))
    # Sums in another order can tip a pixel into the next colour.
    assert (np.abs(found - wanted).max(axis=-1) > 0).mean() < 0.002
