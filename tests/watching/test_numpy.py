"""`watch` follows NumPy code, and changes none of its results."""

import copy
import io
import json
import math
import numbers
import pickle
import warnings
from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest

import ndviz as nv
from tests.pages import text_of

CALLS = 0


def count_calls(x):
    global CALLS
    CALLS += 1
    return globals()["CALLS"] > 0


def under_errstate(x):
    try:
        with np.errstate(all="raise"):
            return np.log(-x)
    except FloatingPointError as error:
        return str(error)


def under_a_filter(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return np.log(-x)
        except RuntimeWarning as warning:
            return str(warning)


def resized(x):
    own = x * 2
    own.resize(8)
    return own


def matched(x):
    match x.sum():
        case float():
            return "a float"
    return "something else"


def saved(x):
    np.save(file := io.BytesIO(), x * 2)
    return file.getvalue()


def shuffled(x):
    np.random.default_rng(0).shuffle(x)
    return x


AS_IN_A_PLAIN_CALL = [
    lambda x: np.isscalar(x.sum()),
    lambda x: json.dumps(x.sum()),
    lambda x: (type(x), type(x + 1), type(x.sum()), type(x[0, 0])),
    lambda x: isinstance(x.sum(), numbers.Real),
    lambda x: (np.asarray(x) is x, x.T.base is x.base, (x + 1).flags.owndata),
    lambda x: (x > 0).all() is np.True_,
    lambda x: bytes(memoryview(x * 2)),
    lambda x: pickle.dumps(x + 1),
    lambda x: {x.sum(): 1}[21.0],
    lambda x: np.array([x.sum(), None]),
    lambda x: np.geterr(),
    lambda x: copy.deepcopy({"x": x + 1}),
    lambda x: sorted(locals()),
    lambda x: np.add(*(row for row in x), dtype="f4"),
    lambda x: np.apply_along_axis(lambda row: row @ row, 1, x),
    count_calls,
    under_errstate,
    under_a_filter,
    resized,
    matched,
    saved,
    shuffled,
]


@pytest.mark.parametrize("function", AS_IN_A_PLAIN_CALL)
def test_the_result_is_that_of_a_plain_call(function):
    code = function.__code__
    run = nv.watch(function, np.arange(1.0, 7).reshape(2, 3))
    assert run.error is None
    assert repr(run.result) == repr(function(np.arange(1.0, 7).reshape(2, 3)))
    assert function.__code__ is code


def test_an_errstate_around_the_call_holds():
    with np.errstate(all="raise"):
        run = nv.watch(lambda x: np.log(x), -np.ones(2))
    assert isinstance(run.error, FloatingPointError)
    assert "raised by log" in repr(run)


def test_nothing_of_ndviz_is_left_in_what_the_function_stored():
    history = deque()

    def step(x):
        def scale(y):
            return y * 2

        history.extend([x.sum(), scale(x), scale])

    nv.watch(step, np.ones(2))
    total, doubled, scale = history
    assert (type(total), type(doubled)) == (np.float64, np.ndarray)
    assert scale.__code__ in step.__code__.co_consts


def test_code_without_source_is_followed():
    function = eval("lambda x: np.log(x).argmax()", {"np": np})
    assert nv.watch(function, -np.ones(2)).culprit.name == "log"


WEIGHTS = np.array([1.0, -1.0])


@dataclass
class Vector:
    values: np.ndarray

    def __neg__(self):
        return Vector(np.log(self.values))

    @property
    def logarithm(self):
        return np.log(self.values)


def element_by_element(x):
    out = np.zeros(2)
    for i, value in enumerate(x):
        out[i] = np.log(value)
    return out


def into_out(x):
    out = np.empty(2)
    np.log(x, out=out)
    return out


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.log(WEIGHTS),
        lambda x: -Vector(x),
        lambda x: Vector(x).logarithm.T,
        lambda x: sum(np.log(value) for value in x),
        lambda x: [value > 0 for value in np.log(x)],
        lambda x: np.apply_along_axis(lambda row: np.log(row), 0, x),
        lambda x: math.floor(np.log(x).argmax()),
        lambda x: np.log(nv.array(x)),
        lambda x: np.log(x).tolist(),
        element_by_element,
        into_out,
        np.log,
    ],
)
def test_a_nan_is_found_wherever_the_users_code_makes_it(function):
    assert nv.watch(function, WEIGHTS.copy()).culprit.name == "log"


def test_a_nan_that_is_overwritten_is_harmless():
    def function(x):
        y = np.log(x)
        y[x < 0] = 0
        return y

    assert text_of(nv.watch(function, WEIGHTS)).startswith("✓")


def test_a_warning_that_no_step_explains_prevents_the_check_mark():
    run = nv.watch(lambda x: x // 0, np.arange(3))
    assert text_of(run).startswith("? The results are finite, but NumPy gave a warning")
    assert "divide by zero" in repr(run)


def test_a_table_in_the_result_is_measured():
    pd = pytest.importorskip("pandas")
    run = nv.watch(lambda x: pd.DataFrame({"x": x}).diff(), WEIGHTS)
    assert run.culprit.name == "unwatched"


def test_an_operation_of_pandas_prevents_the_check_mark():
    series = pytest.importorskip("pandas").Series([1, np.nan])
    run = nv.watch(lambda series: (series > 0).sum(), series)
    assert text_of(run).startswith("? watch could not read the results of 1 operation")


def test_a_result_that_has_not_been_computed_is_not_passed():
    run = nv.watch(lambda x: (np.log(value) for value in x), WEIGHTS)
    assert not run
    assert run.culprit is None


def test_numpy_changes_what_it_changes():
    def update(params, x):
        scores = np.exp(params["w"] @ x)
        params["w"] -= scores[:, None] / scores.sum()
        return params["w"].sum()

    params = {"w": (weight := np.ones((2, 3)))}
    run = nv.watch(update, params, np.ones(3))
    assert run.culprit is None and params["w"] is weight and type(run.result) is np.float64
    np.testing.assert_array_equal(weight, 0.5)
    run = nv.watch(update, params, np.full(3, 1000.0))
    assert run.culprit.line == "np.exp(params['w'] @ x)" and "overflows float64" in repr(run)
    assert nv.watch(update, params, np.ones(3)).culprit.scope == "params.w"


@pytest.mark.parametrize("product", [np.matmul, lambda a, b: np.vecdot(a, b.T)])
@pytest.mark.parametrize("width", [3, 5])
def test_a_numpy_product_that_overflows_is_not_taken_for_one_of_two_cells(product, width):
    a = np.full((3, width), 200, "f2")
    run = nv.watch(product, a, a.T)
    assert "overflows float16 (its max is 65504)" in text_of(
        run
    ) and "its inputs are 200 and 200" in repr(run)


def test_numpy_weights_are_watched_and_left_plain_wherever_they_are_stored():
    class Net:
        def __init__(self):
            self.w, self.losses = np.ones(2), []

        def step(self, x):
            self.w = self.w - np.log(x)
            self.losses.append(x.sum())

    def in_place(x):
        nonlocal w
        w -= np.log(x)

    def rebound(layers, x):
        layers[0] = layers[0][0] - np.log(x), "relu"

    x, net, w, layers = np.array([1.0, -1.0]), Net(), np.ones(2), [(np.ones(2), "relu")]
    for run in (nv.watch(net.step, x), nv.watch(in_place, x), nv.watch(rebound, layers, x)):
        assert run.culprit.name == "log" and "changed weight" in repr(run)
    assert type(net.w) is type(w) is type(layers[0][0]) is np.ndarray
    assert type(net.losses[0]) is np.float64
    assert nv.watch(lambda batch: (batch[0] / 0).sum(), (x, x)).culprit.name == "divide"


def test_a_mask_that_is_written_into_an_array_hides_no_nan():
    def function(x):
        scores = np.log(x)
        scores[0] = -np.inf
        return scores

    assert nv.watch(function, np.array([1.0, -1.0])).culprit.name == "log"
