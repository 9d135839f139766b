"""An error inside ndviz is raised as ndviz's, and only the user's own errors are drawn."""

import einops
import numpy as np
import pytest

import ndviz as nv
from ndviz.tracing.internal import InternalError
from ndviz.tracing.journal import Journal
from tests.diagnosis.planted import function_of

LIBRARIES = ["numpy", "torch", "jax.numpy"]


def ones(library):
    return __import__(library, fromlist=["ones"]).ones((2, 3))


@pytest.mark.parametrize("kind", [KeyError, TypeError, ValueError])
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "function", [lambda x: x * 2, lambda x: einops.reduce(x, "a b -> a", "sum")]
)
def test_a_fault_in_the_recorder_is_raised_as_ndvizs(function, library, kind, monkeypatch):
    def broken(*args):
        raise kind("planted")

    monkeypatch.setattr(Journal, "note_nonfinite", broken)
    with pytest.raises(InternalError, match=r"planted.*bug in ndviz") as raised:
        nv.explain(function, ones(library))
    assert type(raised.value.__cause__) is kind


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "code",
    [
        *("x.nothing", "len(x.sum())", "list(x.sum())", "int(x)", "bool(x)", "x.item()", "x + 'a'"),
        *("x.sum(axis=5)", "x.reshape(7)", "x[0, 0, 0]", "f'{x:d}'", "missing", "1 / 0", "x @ x"),
        *("np.zeros(-1)", "np.zeros(2, 3)", "x.__setitem__((0, 0, 0), 1)", "np.nothing(x)"),
        *("__import__('no_such_module')", "np.array([x[0], x])", "setattr(x, 'ndim', 7)"),
    ],
)
def test_the_users_own_error_is_drawn_as_it_is(code, library):
    function = function_of(code, ["x"], {"np": np})
    with pytest.raises(Exception) as raised:
        function(ones(library))
    assert type(nv.explain(function, ones(library)).error) is raised.type


def test_an_error_that_jax_raises_only_on_values_is_drawn():
    import jax

    with jax.debug_nans(True):
        assert type(nv.explain(jax.numpy.log, -ones("jax.numpy")).error) is FloatingPointError
