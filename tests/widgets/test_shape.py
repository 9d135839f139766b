import gc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from ndviz.api.explore_shape import explore_shape
from ndviz.core.creation import asarray
from tests.memory import memory_below

X = np.arange(24).reshape(2, 3, 4)


@pytest.fixture
def w():
    x = X[...]
    widget = explore_shape(x)
    yield widget
    widget.close()


def act(widget, action, axis=0, text=""):
    widget._handle_custom_msg({"action": action, "axis": axis, "text": text}, [])


@pytest.mark.parametrize(
    ("gesture", "expected"),
    [
        (("later", 0), X.transpose(1, 0, 2)),
        (("earlier", 2), X.transpose(0, 2, 1)),
        (("merge", 1), X.reshape(2, 12)),
        (("split", 2, "2 × 2"), X.reshape(2, 3, 2, 2)),
        (("add", 1), X[:, None]),
        (("add", 3), X[..., None]),
        (("flip", 1), np.flip(X, 1)),
        (("slice", 2, "1:3"), X[..., 1:3]),
        (("reduce", 1, "max"), X.max(1)),
    ],
)
def test_each_control_does_what_it_says(w, gesture, expected):
    act(w, *gesture)
    np.testing.assert_array_equal(w.result, expected, strict=True)


@settings(max_examples=40)
@given(npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4), st.data())
def test_the_code_to_copy_gives_the_result_and_undo_goes_back(shape, data):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    w, seen = explore_shape(x), []
    for _ in range(3):
        gestures = [("add", len(w._frame["axes"]))] + [
            (action, axis, choice)
            for axis, own in enumerate(w._frame["axes"])
            for action, code in own["offers"].items()
            for choice in (code if isinstance(code, dict) else [""])
        ]
        before = w.expression
        act(w, *data.draw(st.sampled_from(gestures)))
        if w._error:
            assert "zero-size" in w._error  # the largest of no cells
            continue
        seen.append(before)
        if np.size(w.result) and not np.isnan(w.result).any():
            np.testing.assert_array_equal(w.result, eval(w._frame["code"]), strict=True)
    for before in reversed(seen):
        act(w, "undo")
        assert w.expression == before
    assert not w._frame["canUndo"]
    w.close()


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("x.reshape(2, -1).T", "x.reshape(2, -1).T"),
        ("x.reshape(0, -3)", "x.reshape(2, 12)"),
        ("x.reshape((-1, 0), reverse=True).expand_dims(0)", "np.expand_dims(x.reshape(6, 4), 0)"),
        ("x.reshape(-4, 1, -1, -2)", "x.reshape(1, 2, 3, 4)"),
        ("x.reshape(x.shape[0] * 2, -1, order='F')", None),
        ("np.concatenate([x, -x], axis=1)[..., [0, 2], np.newaxis]", None),
        ("np.pad(x[0], 1, mode='edge') + 1", None),
        ("x[x % 2 == 0]", None),
        ("x @ np.tile(x.mT, (1, 2))", None),
    ],
)
def test_typed_text_becomes_plain_numpy(w, typed, code):
    act(w, "type", text=typed)
    assert (w.expression, w._error, w._frame["code"]) == (typed, "", code or typed)
    np.testing.assert_array_equal(w.result, eval(code or typed, {"np": np, "x": X}), strict=True)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("print(x)", "not an array operation"),
        ("x.__class__", "not an array operation"),
        ("[row for row in x]", "not an array operation"),
        ("y.T", "not an array operation"),
        ("x.tofile('x.bin')", "tofile is not one of"),
        ("np.zeros(3)", "zeros is not one of"),
        ("x.sum(out=x)", "no keyword out"),
        ("x.reshape(", "cannot read"),
        ("x.shape", "must give an array"),
        ("x.reshape(5, -1)", "do not divide by 5"),
        ("x + x.T", "has size 2, but axis 0 of t1 has size 4"),
        ("x[5]", "out of bounds"),
        ("x" + ".T" * 400, "longer than"),
        ("-" * 500 + "x", "nested too deeply"),
    ],
)
def test_anything_else_is_refused_and_the_view_stays(w, typed, reason):
    w.expression = "x.T"
    act(w, "type", text=typed)
    assert reason in w._error
    with pytest.raises(ValueError, match=reason):
        w.expression = typed
    assert (w.expression, w.result.shape) == ("x.T", (4, 3, 2))


@pytest.mark.parametrize(
    "typed",
    [
        "np.tile(x, (9999, 9999))",
        "x.repeat(99999999)",
        "np.pad(x, 9999)",
        "np.broadcast_to(x, (99999999, 2, 3, 4)).copy()",
        "x.repeat(999)[:, None] + x.repeat(999)",
        "x.repeat(999)[:, None] @ x.repeat(999)[None]",
        "np.triu(x.repeat(999))",
        "np.broadcast_to(x, (1, 600000, 2, 3, 4))[[0, 0, 0, 0]]",
        "x[:0].reshape(99999, 99999, 0).sum(2)",
        "x.repeat(x.ravel() ** 9)",
        "x * 9 ** 9 ** 9",
        "x[[0] * 999999999]",
    ],
)
def test_an_expression_that_needs_huge_memory_is_refused_before_it_runs(w, typed):
    with memory_below(5e6), pytest.raises(ValueError, match=r"stops at|numbers"):
        w.expression = typed


def test_observers_see_the_new_result(w):
    shapes = []
    w.observe(lambda change: shapes.append(w.result.shape), "expression")
    act(w, "merge", 0)
    act(w, "undo")
    assert shapes == [(6, 4), (2, 3, 4)]


def test_an_ndarray_comes_back_with_its_names():
    w = explore_shape(asarray(X, names=["a", "b", "c"]), expression="x.T[0]")
    assert w.result.names == ("b", "a")
    assert [axis["text"] for axis in w._frame["axes"]] == ["b 3", "a 2"]
    w.close()


def test_closing_releases_the_array():
    x = np.zeros((2, 3))
    w, held = explore_shape(x, expression="x.T"), weakref.ref(x)
    del x
    w.close()
    gc.collect()
    assert held() is None


def test_patches_get_named_parts_and_short_code_on_the_users_variable():
    batch = np.arange(2 * 8 * 8 * 3).reshape(2, 8, 8, 3)
    w = explore_shape(batch, names=list("NHWC"))
    act(w, "split", 1, "2 × 4")
    act(w, "split", 3, "2 × 4")
    parts = ["N 2", "H outer 2", "H inner 4", "W outer 2", "W inner 4", "C 3"]
    assert [axis["text"] for axis in w._frame["axes"]] == parts
    for action, axis in [("later", 2), ("earlier", 5), ("earlier", 4), ("merge", 1), ("merge", 2)]:
        act(w, action, axis)
    code = "batch.reshape(2, 2, 4, 2, 4, 3).transpose(0, 1, 3, 5, 2, 4).reshape(2, 4, 12, 4)"
    assert w._frame["code"] == code
    np.testing.assert_array_equal(w.result, eval(code))
    w.expression = code
    assert w.result.shape == (2, 4, 12, 4)
    w.close()


def test_the_code_to_copy_starts_from_the_argument_as_it_was_written():
    x = np.arange(24).reshape(2, 3, 4)
    for w, code in [
        (explore_shape(x[:1], expression="x.T"), "x[:1].T"),
        (explore_shape(x=x + 1, expression="x[0] * x[1]"), "(x + 1)[0] * (x + 1)[1]"),
        (explore_shape(x.tolist(), expression="x.T"), "np.asarray(x.tolist()).T"),
    ]:
        assert w._frame["code"] == code
        np.testing.assert_array_equal(w.result, eval(code), strict=True)
        w.close()


def foreign(library):
    if library == "pandas":
        return __import__("pandas").DataFrame(X.reshape(6, 4))
    if library == "scipy.sparse":
        return __import__(library, fromlist=["csr_array"]).csr_array(X.reshape(6, 4))
    return __import__(library, fromlist=["asarray"]).asarray(X.reshape(6, 4))


@pytest.mark.parametrize("library", ["torch", "jax.numpy", "pandas", "scipy.sparse"])
@pytest.mark.parametrize(
    ("typed", "is_torchs"),
    [
        ("x.reshape(2, 3, 4).swapaxes(0, 1).swapaxes(1, 2)[:, ::-1]", True),
        ("x.reshape(2, 3, 4).T[None, 2::-1, ..., np.newaxis].squeeze(0)", True),
        ("x.reshape(x.shape[::-1])", True),
        ("x.T.T[1, ::-2].T", True),
        ("x.T.mean(axis=1) + x.max(axis=0) - x.min(0, keepdims=True).sum()", True),
        ("x.reshape(0, 2, -1).transpose((2, 0, 1)).expand_dims(1).copy().ravel()", True),
        ("x[x % 2 == 0].reshape(x.size // 8, -1).transpose()", True),
        ("x.reshape(2, 3, 4)[0, :, [1, 2]]", False),
        ("np.roll(x.repeat(2, 0), 1).std(0)", False),
        ("x.reshape(4, 6, order='F') @ (x / 2)", False),
    ],
)
def test_the_code_to_copy_runs_on_another_librarys_array(library, typed, is_torchs):
    array = foreign(library)
    w = explore_shape(array, expression=typed)
    variables = {"np": np, "array": array}
    if library == "jax.numpy":
        variables["jnp"] = __import__("jax").numpy
    copied = eval(w._frame["code"], variables)
    assert copied.shape == w.result.shape
    np.testing.assert_allclose(np.asarray(copied), w.result, rtol=1e-6)
    if library == "torch":
        assert (type(copied) is type(array)) == (w._frame["library"] == "PyTorch") == is_torchs
    w.close()
