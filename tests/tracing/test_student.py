"""NumPy as a student writes it: loops, branches, and arrays made inside the function."""

import threading

import numpy as np
import pytest
from numpy import zeros

import ndviz as nv

V = np.array([2, 0, 3, 2])
CALLS = 0


def one_hot(v):
    z = zeros((4, 4))
    z[np.arange(4), v] = v
    return z


def running_max(v):
    import numpy

    out, best = numpy.empty(len(v)), v[0]
    for i, value in enumerate(v):
        best = max(best, value)
        out[i] = best if value > 0 else 0
    return out


@pytest.mark.parametrize(
    ("function", "index", "sources"),
    [
        (one_hot, (2, 3), [2]),
        (one_hot, (2, 2), []),
        (lambda v: np.eye(4)[v], (0, 2), []),
        (running_max, 3, [2]),
        (running_max, 1, []),
        (lambda v: np.array(sorted(v)), 0, [1]),
        (lambda v: v if np.allclose(v, 0) else -v, 1, [1]),
        (lambda v: np.ones(v.max() + 1) * v[1], 0, [1]),
        (np.unique, 1, [0, 3]),
        (lambda v: np.unique(v, return_counts=True)[1], 2, [2]),
        (np.bincount, 2, [0, 3]),
        (np.bincount, 1, []),
    ],
)
def test_the_map_is_kept(function, index, sources):
    e = nv.explain(function, V)
    np.testing.assert_array_equal(e.result, function(V), strict=True)
    assert type(e.result) is np.ndarray and e.complete
    assert e.sources(index)[0].ravel().tolist() == sources


def test_a_function_with_no_input_has_its_steps():
    def board():
        z = np.zeros((4, 4))
        z[1::2, ::2] = 1
        return z.T

    assert [step.name for step in nv.explain(board).steps] == ["zeros", "setitem", "transpose"]


def test_a_long_loop_over_constants_is_let_go(monkeypatch):
    def add_squares(v):
        table = np.zeros(300)
        for i in range(300):
            table[i] = i * i
        return v + table[-4:]

    monkeypatch.setattr("ndviz.tracing.numpy.recorder._MAX_STEPS", 20)
    e = nv.explain(add_squares, V)
    np.testing.assert_array_equal(e.result, add_squares(V))
    assert len(e.steps) < 30 and e.sources(1)[0].tolist() == [[1]]


def test_numpy_stays_as_it_is_for_other_code_and_threads():
    seen, real = [], (np.zeros, np)

    def peek(x):
        worker = threading.Thread(target=lambda: seen.append(type(np.zeros(2))))
        worker.start()
        worker.join()
        seen.append((real[1].zeros, one_hot.__globals__.get("np")) == real)
        return x

    nv.explain(peek, V)
    assert seen == [np.ndarray, True]


def test_a_function_can_still_change_its_globals_and_its_enclosing_variables():
    count = 0

    def counted(x):
        global CALLS
        nonlocal count
        CALLS, count = CALLS + 1, count + 1
        return x

    before = CALLS
    nv.explain(counted, V)
    assert (before + 1, 1) == (CALLS, count)


def test_an_unknown_step_spoils_only_the_paths_through_it():
    def partly(x):
        total = float(x.sum())
        return np.concatenate([np.linalg.inv(x), x * 2]), x.T, x / total

    x = np.array([[1.0, 2.0], [3.0, 5.0]])
    e = nv.explain(partly, x)
    assert not e.complete and nv.explain(lambda x: partly(x)[1], x).complete
    assert e.sources((2, 1))[0].tolist() == e.sources((1, 0), output=1)[0].tolist() == [[0, 1]]
    for output in (0, 2):
        with pytest.raises(nv.UntracedError):
            e.sources((0, 0), output)


def test_a_loop_is_folded_into_its_turns():
    text = repr(nv.explain(running_max, V))
    assert "for i, value in enumerate(v):  4 iterations" in text
    assert "iteration 1\n" in text
    assert "iteration 4\n" in text
    assert "iteration 2\n" not in text


def test_axis_names_survive_einsum():
    q = nv.asarray(np.ones((2, 3, 4)), names=["batch", "token", "dim"])
    e = nv.explain(lambda q: np.einsum("...td,...td->t...", q, q), q)
    assert e.result.names == ("token", "batch")
    assert "(token 3, batch 2)" in repr(e)


def halve(x):
    x[0] = x[0] / 2


def count(v):
    c = np.zeros(4)
    c[v] += 1
    return c


def write_to_a_copy(x):
    x[x > 1][0] = 0
    return x


def overwrite_the_source(z):
    y = z.view(np.int32)
    y[:] = z


def write_to_a_view(x):
    x[1:][0] = 0
    x[[0, 0]] = 1
    return x


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "x", "kind", "text"),
    [
        (
            lambda x: x - x.max(-1, keepdims=True),
            np.full((64, 64), -np.inf),
            "nonfinite",
            "4,096 NaN",
        ),
        (lambda x: np.log(x) * 2, np.arange(9999.0), "nonfinite", "1 infinity"),
        (lambda x: x.__itruediv__(0), np.ones(2), "nonfinite", "2 infinities"),
        (lambda x: x - np.uint8([5, 1]), np.uint8([3, 9]), "wrapped", "-2 became 254"),
        (lambda x: x.__iadd__(100), np.full(9999, 200, "u1"), "wrapped", "300 became 44"),
        (lambda x: x.astype("u1"), np.array([256, 3]), "wrapped", "256 became 0"),
        (lambda x: x @ x, np.int8([100, 100]), "wrapped", "20000 became"),
        (np.diff, np.uint8([5, 1]), "wrapped", "-4 became 252"),
        (np.ediff1d, np.uint8([5, 1]), "wrapped", "-4 became 252"),
        (np.ptp, np.int8([-100, 100]), "wrapped", "200 became -56"),
        (lambda x: np.convolve(x, x), np.uint8([20]), "wrapped", "400 became 144"),
        (lambda x: np.subtract.outer(x, x), np.uint8([5, 1]), "wrapped", "-4 became 252"),
        (lambda x: x[1:].__isub__(x[:-1]), np.uint8([9, 5, 7]), "wrapped", "1 value does not"),
        (overwrite_the_source, np.float32([84.5]), "truncated", "84.5 became 84"),
        (halve, np.array([3, 4]), "truncated", "1.5 became 1"),
        (count, V, "repeated-index", "np.add.at"),
        (write_to_a_copy, V, "lost-write", "does not change x"),
        (lambda x: x[0, :, [0, 1]], CUBE, "axis-moved", "moved to the front"),
        (lambda x: np.roll(x, 1), CUBE, "flattened", "flat"),
        (lambda x: x[:, :1] - x[0], np.ones((3, 3)), "outer", "(3, 3)"),
        (lambda x: x.reshape(2, 4, 3), nv.asarray(CUBE, names=list("btc")), "scrambled", "t and c"),
    ],
)
def test_a_remark_names_the_step_that_went_wrong(function, x, kind, text):
    e = nv.explain(function, x)
    (remark,) = e.remarks
    assert remark.kind == kind and text in remark.text
    assert remark.text in repr(e) and "Is this meant?" in e._repr_html_()
    assert e.steps[remark.step].name != "multiply"


@pytest.mark.parametrize(
    "function",
    [
        write_to_a_view,
        lambda x: np.where(x > 3, x, np.nan).__iadd__(1),
        lambda x: np.where(x > 3, x, -np.inf) * 2,
        lambda x: x[:, 0, [0, 1]] - 30,
        lambda x: np.roll(x, 1, 0).ravel().cumsum(),
        lambda x: x.reshape(6, 2, 2).astype("u1"),
        lambda x: (x / 7).astype(int),
        lambda x: x[0, 0][:, None] ** 2 + x[0, 0] ** 2,
        lambda x: np.abs(np.expand_dims(x[0, 0], 1) * 2).astype(float) - x[1, 1],
        lambda x: np.diff(x.astype("u1"), np.int64(1), np.int64(0)) + np.trace(x).sum(),
    ],
)
def test_healthy_code_gets_no_remark(function):
    e = nv.explain(function, CUBE, names=list("btc"))
    assert (e.error, e.remarks) == (None, ())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_remark_is_shown_though_its_step_is_not():
    def shrink(x):
        for k in range(200):
            x = x / (100 - k)
        return x

    html = nv.explain(shrink, np.ones(2))._repr_html_()
    assert "in iteration 101: This operation made 2 infinities" in html


def test_a_product_too_wide_to_print_has_cells_to_point_at():
    x = np.arange(196).reshape(14, 14)
    html = nv.explain(lambda a, b: a @ b, x, x + 1)._repr_html_()
    assert html.count('title="out[') == 196


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(5,), (5, 2)])
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_a_shuffle_loses_no_row(generator, shape):
    def shuffled(x):
        generator(1).shuffle(x)
        return x

    x = np.arange(np.prod(shape)).reshape(shape)
    e = nv.explain(shuffled, x)
    assert np.array_equal(e.result, shuffled(x.copy()))
    for cell in np.ndindex(shape):
        assert e.sources(cell)[0].tolist() == np.argwhere(x == e.result[cell]).tolist()


def test_values_that_are_set_as_an_attribute_are_no_constants():
    def as_complex(v):
        z = np.zeros(4, complex)
        z.imag = v
        return abs(z)

    e = nv.explain(as_complex, V)
    assert np.array_equal(e.result, V) and not e.complete
