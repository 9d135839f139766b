"""Each test runs on a real GPU where there is one, and always on a simulation of CuPy.

The simulation keeps CuPy's rules that matter here: work happens on the current device, host
arrays do not mix in, and there are 0-d arrays where NumPy has scalars.
"""

import pickle
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import ndviz as nv
from ndviz.core import context

GPU = nv.gpu(0)


def simulated_cupy(device_count):
    current, waited = [0], []

    class Device:
        def __init__(self, id):
            self.id = id

        def __enter__(self):
            current.append(self.id)

        def __exit__(self, *exception):
            current.pop()

        def synchronize(self):
            waited.append(self.id)

    def unwrap(value):
        if isinstance(value, list | tuple):
            return type(value)(map(unwrap, value))
        assert not isinstance(value, np.ndarray), "a host array reached the device"
        if isinstance(value, Array):
            assert value.device.id == current[-1], "the wrong device is current"
            return value.values
        return value

    def launch(function):
        return lambda *args, **kwargs: Array(
            function(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
        )

    class Array:
        def __init__(self, values):
            self.values, self.device = np.asarray(values), Device(current[-1])
            for name in ("shape", "ndim", "size", "dtype", "strides", "tolist"):
                setattr(self, name, getattr(self.values, name))

        def get(self, order="C"):
            return self.values.copy(order)

        def __array_ufunc__(self, ufunc, method, *args, **kwargs):
            result = launch(getattr(ufunc, method))(*args, **kwargs)
            return kwargs.get("out", [result])[0]

        def __array_function__(self, func, types, args, kwargs):
            return launch(func)(*args, **kwargs)

        def __getitem__(self, key):
            return launch(np.ndarray.__getitem__)(self, key)

        def __setitem__(self, key, value):
            unwrap(self)[unwrap(key)] = unwrap(value)

    def array(source, **options):
        return Array(np.array(getattr(source, "values", source), **options))

    return SimpleNamespace(
        ndarray=Array,
        array=array,
        asarray=array,
        waited=waited,
        cuda=SimpleNamespace(
            Device=Device, runtime=SimpleNamespace(getDeviceCount=lambda: device_count)
        ),
        **{name: launch(getattr(np, name)) for name in ("zeros", "ones", "empty", "arange")},
    )


@contextmanager
def simulation(device_count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy := simulated_cupy(device_count))
        patch.setattr(context, "_gpus_in_use", set())
        yield cupy


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "simulated":
        with simulation(2):
            yield nv.gpu(1)
    elif nv.num_gpus() == 0:
        pytest.skip("there is no GPU")
    else:
        yield GPU


def test_arrays_are_made_on_the_device(device):
    with device:
        made = [nv.zeros(2), nv.arange(2), nv.array([1]), nv.empty(2, delay_alloc=True)]
    assert {array.context for array in made} == {device}
    assert {array._buffer.device.id for array in made} == {device.device_id}
    assert nv.asarray(made[0]._buffer).context == device
    assert nv.array(made[1:2]).tolist() == [[0, 1]]
    assert nv.best_context() == GPU


@pytest.mark.parametrize("dtype", ["int8", "float16", "int64", "bool"])
def test_a_round_trip_keeps_values_dtype_and_names(device, dtype):
    host = nv.array([[1, 0, 1]], dtype, names=("y", "x"))
    there = host.as_in_context(device)
    assert there.as_in_context(device) is there
    back = pickle.loads(pickle.dumps(there)).copy(ctx=nv.cpu())
    assert (back.tolist(), back.dtype, back.names) == (host.tolist(), host.dtype, host.names)


def test_results_stay_on_the_device_and_scalars_come_home(device):
    a = nv.arange(6, ctx=device).reshape(2, 3)
    a += 1
    a[0] = np.array([7, 8, 9])
    result = (a.T * 2).sum(1)
    assert (result.context, result.tolist()) == (device, [22, 26, 30])
    assert type(a.sum()) is type(a[0, 0]) is np.int64
    assert a[0, 0, ...].context == a[:1, :1].squeeze().context == device


def test_nothing_crosses_between_host_and_device_unasked(device):
    a = nv.ones(2, ctx=device)
    for host in (nv.ones(2), np.ones(2)):
        with pytest.raises(ValueError, match=r"gpu\(\d\) with one on cpu\(0\)"):
            a + host
    with pytest.raises(TypeError, match="asnumpy"):
        np.asarray(a)


def test_a_device_past_the_last_is_refused(device):
    with pytest.raises(ValueError, match="the last GPU is"):
        nv.zeros(1, ctx=nv.gpu(nv.num_gpus()))


def test_waitall_waits_for_the_devices_in_use():
    with simulation(3) as cupy:
        nv.ones(2, ctx=nv.gpu(2)).copy(ctx=GPU)
        nv.waitall()
    assert cupy.waited == [0, 2]


def test_a_pickle_from_a_gpu_opens_where_there_is_none():
    with simulation(1):
        stored = pickle.dumps(nv.ones(2, ctx=GPU))
    with simulation(0):
        with pytest.warns(UserWarning, match=r"no gpu\(0\) here"):
            assert pickle.loads(stored).context == nv.cpu(0)
        with pytest.raises(ValueError, match="CuPy finds no GPU"):
            nv.ones(2, ctx=GPU)
