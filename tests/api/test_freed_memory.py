"""A dropped result frees its arrays at once. The cycle collector counts objects, not bytes."""

import gc
import weakref

import numpy as np
import pytest

import ndviz as nv

CALLS = {
    "show": nv.show,
    "show a dict": lambda x: nv.show({"x": x}),
    "cast_report": lambda x: nv.cast_report(x, "float16"),
    "compare": lambda x: nv.compare(x, x.T),
    "compare dicts": lambda x: nv.compare({"x": x}, {"x": x * 3}),
    "explain views": lambda x: nv.explain(lambda x: {"out": x[::-1].T}, x),
    "explain a mask": lambda x: nv.explain(lambda x: x[x > 0.5], x),
    "explain a failure": lambda x: nv.explain(lambda x: x * 2 + np.ones(7), x),
    "explain a leak": lambda x: nv.explain(lambda x: np.asarray(x) * 2, x),
    "explain a second run": lambda x: nv.explain(lambda x: memoryview(x).shape, x),
}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("shape", [(2, 3, 4), (64, 64, 3)])
@pytest.mark.parametrize("name", CALLS)
def test_a_dropped_result_frees_its_array(no_collector, name, shape):
    x = np.random.default_rng(0).random(shape)
    alive = weakref.ref(x)
    result = CALLS[name](x)
    repr(result), result._repr_html_()
    del x, result
    assert alive() is None
