"""Arrays whose values are not in plain memory, against their libraries' own conversions."""

import os
import subprocess
import sys
from importlib.util import find_spec

import astropy.units
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import torch
import xarray as xr
from astropy.utils.masked import Masked
from jax.experimental import sparse as jax_sparse
from numpy.testing import assert_array_equal

import ndviz as nv
from ndviz.sources.adapters import as_source
from ndviz.sources.disagreements import disagreements
from tests.sources.foreign import assert_same_figures, noise, spoilt


def run(code, folder, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_a_masked_tensor_is_masked():
    x = torch.arange(6.0)
    masked = torch.masked.masked_tensor(x, x > 3)
    assert as_source(masked).read().tolist() == [None] * 4 + [4, 5]


class Wrapper(torch.Tensor):
    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (4,))

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return Wrapper()


def freed():
    tensor = torch.ones(1000)
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(("make", "cause"), [(freed, "freed"), (Wrapper, "in its own way")])
def test_a_tensor_without_its_memory_says_so(make, cause):
    assert cause in repr(nv.show(make()))
    with pytest.raises(ValueError, match=cause):
        nv.summarize(make())


def test_a_dtensor_is_read_only_if_all_of_it_is_here():
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        mesh, x = init_device_mesh("cpu", (2,)), spoilt(4, 5)
        whole, *parts = (
            DTensor.from_local(torch.tensor(x), mesh, [place], run_check=False)
            for place in (Replicate(), Shard(0), Partial())
        )
        assert_same_figures(nv.summarize(whole), x)
        assert all("x.to_local()" in repr(nv.show(part)) for part in parts)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_jax_arrays_in_shards(tmp_path):
    code = """
import jax, numpy as np, ndviz as nv
from jax.sharding import NamedSharding, PartitionSpec as P
from ndviz.sources.adapters import as_source

x = np.arange(64 * 64, dtype="f4").reshape(64, 64)
x[40, 7] = np.nan
mesh, window = jax.make_mesh((2, 2), ("a", "b")), np.s_[3:61:7, 30:35]
for spec in (P("a"), P("a", "b"), P(None, ("a", "b")), P()):
    for kind in ("device", "pinned_host"):
        sharded = jax.device_put(x, NamedSharding(mesh, spec, memory_kind=kind))
        with jax.set_mesh(mesh):
            np.testing.assert_array_equal(as_source(sharded).read(window), x[window])
            assert nv.show(sharded).summary.first_nan == (40, 7)
        assert nv.compare(sharded, x) and nv.compare(sharded, np.nan_to_num(x)).mismatches == 1
"""
    root = os.path.dirname(nv.__path__[0])  # noqa: PTH120
    flags = "--xla_force_host_platform_device_count=4"
    run(code, tmp_path, XLA_FLAGS=flags, JAX_PLATFORMS="cpu", PYTHONPATH=root)


@pytest.mark.parametrize("kind", [jax_sparse.BCOO, jax_sparse.BCSR])
@pytest.mark.slow
def test_sparse_jax_arrays(kind):
    x = spoilt(3, 5, 6)
    for array in (kind.fromdense(x[1], nse=40), kind.fromdense(x, n_batch=1)):
        assert_array_equal(as_source(array).read(), array.todense())


@pytest.mark.skipif(not find_spec("sparse"), reason="it needs Numba")
@pytest.mark.parametrize("fill", [0, np.nan])
def test_the_sparse_package(fill):
    import sparse

    array = sparse.COO([[0, 2], [1, 3]], [1.5, -2], (3, 4), fill_value=fill, sorted=True)
    assert_same_figures(nv.summarize(array), array.todense())


TABLES = {
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_columns_keep_their_values(table):
    matrix = as_source(table({"a": [1.5, 2.5], "b": [300.25, 4.0]}))
    assert (matrix.read().tolist(), list(matrix.labels[1])) == (
        [[1.5, 300.25], [2.5, 4]],
        ["a", "b"],
    )
    times = np.array(["2020-01-01", "2021-06-01"], "M8[us]")
    mixed = table({"n": [2**60 + 1, None], "word": ["x", None], "when": times})
    records = as_source(mixed).read()
    assert records["n"].tolist() == [2**60 + 1, None] and records["word"][0] == "x"
    assert_array_equal(records["when"].data, times, strict=True)
    assert nv.show(mixed) and nv.compare(mixed, mixed)


def test_a_handle_whose_slices_change_type_is_not_believed():
    class Shifty:
        shape, dtype = (3,), None

        def __getitem__(self, window):
            return np.full(3, 300.25)[window] if window[0].stop else np.zeros(0, "i1")

    with pytest.raises(ValueError, match="disagree"):
        nv.summarize(Shifty())


def test_quantities_give_their_unit():
    x = noise(4, 5)
    for quantity in (pint.Quantity(x, "km"), x * astropy.units.km):
        for array in (quantity, xr.DataArray(quantity)):
            assert "[km]" in repr(nv.show(array))
            assert_same_figures(nv.summarize(array), x)
    assert nv.summarize(Masked(x * astropy.units.km, x > 0)).masked == (x > 0).sum()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_small_variable_of_a_local_file_is_drawn_unasked(tmp_path):
    data = xr.Dataset({"t": (("y", "x"), x := spoilt(4, 5), {"units": "K"})})
    data.to_netcdf(tmp_path / "a.nc", engine="scipy")
    data.to_zarr(tmp_path / "a.zarr")
    for name, engine in (("a.nc", "scipy"), ("a.zarr", "zarr")):
        with xr.open_dataset(tmp_path / name, engine=engine) as opened:
            picture = nv.show(opened["t"])
            assert_same_figures(picture.summary, x)
            assert "t [K]" in repr(picture) and not opened["t"].variable._in_memory


def test_another_librarys_gpu_array_reaches_the_host_without_cupy():
    x = noise(3)

    class OnGpu:
        __cuda_array_interface__ = None

        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return x.__dlpack__(**options)

    assert nv.array(OnGpu()).tolist() == x.tolist()


def grid(latitudes, names=("lat", "lon"), **attrs):
    return xr.DataArray(np.eye(3), {names[0]: latitudes}, names, attrs=attrs)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (grid([1, 2, 3]), grid([3, 2, 1]), "the coordinates of lat run opposite ways"),
        (grid([1, 2, 3]), grid([1, 2.5, 3]), "the coordinates of lat differ (2 against 2.5)"),
        (grid([1, 2, 3]), grid(list("abc")), "the coordinates of lat differ (1 against a)"),
        (grid([1, 2, 3]), grid([1, 2, 3]).T, "(lat, lon) against (lon, lat)"),
        (pint.Quantity([1], "km"), [1] * astropy.units.m, "not converted: km against m"),
        (grid([50.1, 50.2, 50.3]), grid(np.float32([50.1, 50.2, 50.3])), None),
        (grid([1, 2, 3], units="K"), np.eye(3), None),
    ],
)
def test_names_coordinates_and_units_that_differ(actual, expected, words):
    notes = list(disagreements(as_source(actual), as_source(expected)))
    assert (len(notes) == 1 and words in notes[0]) if words else not notes
