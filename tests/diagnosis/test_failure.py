"""A failed call is lined up, and every fix that is offered runs."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from ndviz.diagnosis.diagnose import diagnosed
from ndviz.tracing.numpy import run


def trace(function, inputs):
    return diagnosed(run.trace(function, inputs))


def failure_of(code, *shapes):
    function = eval(f"lambda {', '.join('xy'[: len(shapes)])}: {code}")
    return trace(function, [np.ones(shape) for shape in shapes]).failure


@pytest.mark.parametrize(
    ("code", "shapes", "clashes", "fix"),
    [
        ("x + y", [(3, 4), (3,)], (1,), "x + y[:, None]"),
        ("x - y", [(3, 4), (4, 3)], (0, 1), "x - y.T"),
        ("np.clip(x, y, np.inf)", [(3, 4), (3,)], (1,), "np.clip(x, y[:, None], float('inf'))"),
        ("x - y", [(8, 3, 5, 5), (3,)], (3,), "x - y[:, None, None]"),
        ("x - x.mean(1)", [(3, 4)], (1,), "x - x.mean(1, keepdims=True)"),
        ("x.__iadd__(y)", [(3, 4), (3,)], (1,), "x += y[:, None]"),
        ("x.__setitem__(0, y)", [(2, 3, 4), (4, 3)], (0, 1), "x[0] = y.T"),
        ("x @ y", [(2, 3), (2, 3)], (1,), "x @ y.T"),
        ("x @ y", [(8, 12, 512, 64), (8, 12, 512, 64)], (3,), "x @ y.mT"),
        ("np.einsum('ij,jk', x, y)", [(2, 3), (4, 3)], (1,), "np.einsum('ij,jk', x, y.T)"),
        ("np.concatenate([x, y])", [(2, 3), (3,)], (0,), "np.concatenate([x, y[None, :]])"),
        ("np.stack([x, y])", [(2, 3), (3, 2)], (0, 1), "np.stack([x, y.T])"),
        ("x[y > 0]", [(3, 4), (4,)], (0,), "x[:, y > 0]"),
        ("x.reshape(3, 5)", [(12,)], (), "x.reshape(3, -1)"),
        ("x.reshape(5, -1)", [(2, 3, 4)], (), "x.reshape(x.shape[0], -1)"),
        ("x.reshape(-1, 784)", [(10, 32, 32)], (), "x.reshape(-1, 1024)"),
        ("x.reshape(-1, 400)", [(4, 16, 6, 6)], (), "x.reshape(-1, 576)"),
        ("x.reshape(28, 28)", [(10, 784)], (), "x.reshape(-1, 28, 28)"),
        ("x @ y.T", [(2, 3), (3, 4)], (1,), "x @ y"),
        ("x * y", [(2, 3), (3, 4)], (0, 1), "x @ y"),
        ("x * y", [(3, 2), (2, 1)], (0,), "x @ y"),
        ("x @ y", [(784, 10), (32, 784)], (1,), "y @ x"),
        ("(x + 1).T * (y - 2)", [(4, 3), (3,)], (1,), "(x + 1).T * (y - 2)[:, None]"),
    ],
)
def test_the_clash_is_marked_and_the_usual_fix_comes_first(code, shapes, clashes, fix):
    failure = failure_of(code, *shapes)
    assert failure.fixes[0].code == fix
    assert failure.clashes == clashes


CALLS = [
    *("x + y", "x * y.T", "x @ y", "x.T @ y", "np.dot(x, y)", "np.where(x, y, 0)", "x[y > 0]"),
    *("np.concatenate([x, y])", "np.hstack([x, y])", "np.stack([x, y])", "x.reshape(y.shape)"),
    *("x - y.sum(-1)", "x.reshape(-1, *y.shape)", "x.reshape(*y.shape, -1)"),
]


@pytest.mark.filterwarnings("ignore:numpy.dot received")
@settings(max_examples=600)
@given(
    st.sampled_from(CALLS),
    st.tuples(*[npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)] * 2),
)
@pytest.mark.slow
def test_every_fix_runs_and_gives_the_shape_that_it_claims(code, shapes):
    failure = failure_of(code, *shapes)
    for fix in failure.fixes if failure else []:
        arrays = dict(zip("xy", map(np.ones, shapes), strict=True))
        assert np.shape(eval(fix.code, {"np": np, **arrays})) == fix.shape


@pytest.mark.parametrize(
    ("code", "shapes"),
    [
        ("x - y", [(32, 10), (31, 10)]),
        ("x + y", [(3,), (4,)]),
        ("x + y", [(3, 3, 3, 3, 5), (3,)]),
        ("x + y", [(2, 3, 4, 5), (5, 4, 3, 2)]),
        ("x.reshape(-1, 7)", [(10, 12)]),
        ("x.reshape(4, 5)", [(2, 3, 4)]),
        ("x.reshape(256, 256)", [(512, 512)]),
        ("x.reshape(512, 256)", [(512, 512)]),
        ("x.reshape(10, 32, 32)", [(10, 3072)]),
        ("x.reshape(32, 32)", [(3072,)]),
        ("np.dot(x, y)", [(2, 3, 4), (2, 3, 4)]),
    ],
)
def test_where_no_fix_is_likely_none_is_offered(code, shapes):
    failure = failure_of(code, *shapes)
    assert failure.need and not failure.fixes


def test_a_fix_has_the_variables_of_the_function_that_failed():
    def centre(rows):
        mean = rows.mean(1)
        return rows - mean

    failure = trace(lambda x: centre(x * 2), [np.ones((3, 4))]).failure
    assert [fix.code for fix in failure.fixes] == ["rows - mean[:, None]"]


def test_a_fix_for_huge_arrays_is_not_run_at_full_size():
    failure = failure_of("x + y", (10**6,), (10**6 + 1,))
    assert failure.clashes == (0,)
    assert all(fix.shape is None for fix in failure.fixes)


def test_shapes_are_not_blamed_for_another_error():
    failure = failure_of("x & y", (3,), (3,))
    assert (failure.clashes, failure.fixes) == ((), ())


def test_sizes_are_not_blamed_for_a_reshape_that_may_not_copy():
    assert failure_of("x.T.reshape(6, copy=False)", (2, 3)).need == ""


def test_an_error_that_the_function_caught_is_no_failure():
    def careful(x):
        try:
            return x.reshape(5)
        except ValueError:
            return x.T

    record = trace(careful, [np.ones((2, 3))])
    assert (record.error, record.failure, record.unknown) == (None, None, "")


def test_explanations_that_an_earlier_release_pickled_are_still_drawn():
    stored = pickle.loads(Path(__file__).with_name("explanations.pickle").read_bytes())
    assert "Try x - x.mean(1, keepdims=True): this gives shape" in repr(stored["failure"])
    assert "has size 4, but axis 0 of" in stored["failure"]._repr_html_()
    assert "out[2] = max(t2[2,0], t2[2,1], t2[2,2], t2[2,3])" in stored["success"]._repr_html_()
    assert len(stored["success"].sources(2)[0]) == 12
