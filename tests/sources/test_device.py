"""Arrays on a device are reduced there. The tests marked `gpu` need a real one."""

import sys

import array_api_strict as strict
import jax
import numpy as np
import pytest
import torch

import ndviz as nv
from ndviz.analysis.collapse import FOLDS, Collapsed
from ndviz.sources import device
from ndviz.sources.adapters import as_source
from ndviz.sources.libraries import cupy_source
from ndviz.sources.libraries.torch_source import on_device
from tests.core.test_gpu import simulation
from tests.pages import text_of
from tests.sources.foreign import (
    ON_DEVICE,
    assert_same_figures,
    assert_same_picture,
    noise,
    on_strict,
    spoilt,
)


@pytest.fixture
def moved(monkeypatch):
    """The bytes of each copy to the host. Off its default device, DLPack is the only way out."""
    sizes, kind = [], type(strict.asarray(0))
    export = kind.__dlpack__

    def counted(self, **options):
        sizes.append(self._array.nbytes)
        return export(self, **options)

    monkeypatch.setattr(kind, "__dlpack__", counted)
    return sizes


@pytest.mark.parametrize("name", ["device1", "no_float64"])
@pytest.mark.slow
def test_only_results_reach_the_host(name, moved):
    x = spoilt(3000, 4000)
    there = on_strict(name)(x)
    assert_same_figures(nv.summarize(there), x)
    assert 0 < sum(moved) < x.nbytes / 400
    for look in (
        lambda: nv.show(there),
        lambda: nv.cast_report(there, "float16"),
        lambda: nv.compare(there * 2, there),
    ):
        moved.clear()
        assert text_of(look())
        assert 0 < sum(moved) < x.nbytes / 6  # The picture's pixels, in float64.


@pytest.mark.parametrize("fold", FOLDS)
@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f4"])
def test_an_axis_is_collapsed_on_the_device(fold, dtype, moved):
    x = spoilt(60, 50, 40) if dtype == "f4" else (abs(noise(60, 50, 40)) * 9 // 1).astype(dtype)
    expected = Collapsed(as_source(x), 0, fold).read()
    for convert in ON_DEVICE.values():
        found = Collapsed(as_source(convert(x)), 0, fold).read()
        np.testing.assert_allclose(found, expected, atol=1e-12, strict=True)
    moved.clear()
    Collapsed(as_source(on_strict("device1")(x)), 0, fold).read()
    assert 0 < sum(moved) <= expected.nbytes


HARD = {
    "offset": lambda: 1e6 + noise(300, 400),
    "outlier": lambda: np.append(noise(10**6), np.float32(1e30)),
    "full range": lambda: np.linspace(-1, 1, 5000, dtype="f4") * np.finfo("f4").max,
    "counts": lambda: np.append(np.arange(10**5, dtype="i4") % 3, np.int32(2**30)),
    "int32 limits": lambda: np.array([-(2**31), 2**31 - 1, 5], "i4"),
    "uint32": lambda: np.array([2**32 - 1, 7, 2**31], "u4"),
    "subnormal": lambda: np.array([0, 5e-45, 1], "f4"),
    "all NaN": lambda: np.full(9, np.nan, "f4"),
    "positive and NaN": lambda: np.array([np.nan, 3, 2, np.inf], "f4"),
}


@pytest.mark.parametrize("convert", ON_DEVICE.values(), ids=ON_DEVICE)
@pytest.mark.parametrize("case", HARD)
def test_figures_stay_right_where_sums_lose_digits(convert, case):
    x = HARD[case]()
    assert_same_figures(nv.summarize(convert(x)), x)


@pytest.mark.parametrize("name", ["strict", "torch kernels"])
def test_blocks_that_cut_through_pixels_merge(name, monkeypatch):
    monkeypatch.setattr(device, "DEVICE_BLOCK_VALUES", 70_001)
    x = spoilt(3, 610, 1030)
    picture = nv.show(ON_DEVICE[name](x))
    assert_same_figures(picture.summary, x)
    assert_same_picture(picture, x)


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float8_e4m3fn", "uint64", "int64"])
def test_torch_kernels_take_every_type(name):
    tensor = torch.tensor(noise(50, 60) * 20).abs().to(getattr(torch, name)).T
    # Only the summary of the tensor itself names a device, which stands before the statistics.
    texts = [repr(nv.summarize(x)).partition("min")[2] for x in (on_device(tensor), tensor)]
    assert texts[0] == texts[1] != ""
    assert_same_picture(nv.show(on_device(tensor)), tensor)


def test_a_cupy_array_is_reduced_with_its_own_device_current(monkeypatch):
    """On the simulation, which refuses work while another device is current."""
    monkeypatch.setattr(cupy_source, "array_namespace", lambda array: "its namespace")
    with simulation(2) as cupy:
        cupy.cuda.runtime.getDevice = lambda: cupy.empty(0).device.id
        source = as_source(nv.arange(6, ctx=nv.gpu(1)))
        seen = source.reduce(lambda block: [block.xp, block.to_host(block.values[4:]).tolist()])
        assert (seen, source.device) == (["its namespace", [4, 5]], "gpu(1)")
        outside = source.block(np.s_[1:3,])
        assert (outside.xp, outside.values.tolist()) == (np, [1, 2])


@pytest.fixture(params=["cupy", "ndviz", "torch", "jax"])
def to_gpu(request):
    if request.param == "torch" and torch.cuda.is_available():
        return lambda x: torch.tensor(x, device="cuda")
    if request.param == "jax" and jax.default_backend() == "gpu":
        return jax.numpy.asarray
    if request.param == "cupy" and nv.num_gpus():
        return sys.modules["cupy"].asarray
    if request.param == "ndviz" and nv.num_gpus():
        return lambda x: nv.array(x, ctx=nv.gpu(0))
    pytest.skip(f"{request.param} has no GPU here")


@pytest.mark.gpu
def test_a_real_gpu_gives_numpys_answers(to_gpu):
    x = spoilt(3000, 4000)
    assert_same_picture(nv.show(to_gpu(x)), x)
    for values in (x, x.astype("f2"), *(make() for make in HARD.values())):
        assert_same_figures(nv.summarize(to_gpu(values)), values)
    found, wanted = nv.compare(to_gpu(x * 2), to_gpu(x)), nv.compare(x * 2, x)
    assert (found.mismatches, found.hints) == (wanted.mismatches, wanted.hints)
    assert nv.cast_report(to_gpu(x), "float16").rounded == nv.cast_report(x, "float16").rounded


def test_a_hint_is_checked_in_blocks_sized_for_the_device(monkeypatch):
    x, sizes = noise(1000, 1500), []
    take = device.DeviceSource._take

    def counted(self, window):
        sizes.append((values := take(self, window)).size)
        return values

    monkeypatch.setattr(device.DeviceSource, "_take", counted)
    there = on_strict("device1")
    assert nv.compare(there(x[::-1]), there(x)).hints[0].kind == "flipped"
    assert set(sizes) == {1, x.size}


@pytest.mark.parametrize("name", ["strict", "torch kernels", "jax kernels"])
@pytest.mark.slow
def test_the_smallest_values_are_not_taken_for_zero(name):
    """JAX's kernels flush them on the CPU too."""
    there, x = ON_DEVICE[name], np.float32([[0, 5e-45, 1.3e-38], [-1e-40, 0, 1]])
    assert_same_figures(nv.summarize(there(x)), x)
    for other in (x * (np.abs(x) > 1e-39), np.where(x == x[0, 2], np.float32(1.2e-38), x)):
        assert repr(nv.compare(there(x), there(other))) == repr(nv.compare(x, other))
    for values in (x, np.float32([0, 1, 0.1])):
        found, wanted = (repr(nv.cast_report(one, "bfloat16")) for one in (there(values), values))
        assert found == wanted
    ordinary, moved = np.float32([0, 1, 1000]), np.float32([0, 1.5, 1001])
    assert nv.compare(there(moved), there(ordinary)).max_ulp == 2**22
