"""Names print, index, and refuse to pair two different axes."""

import einops
import numpy as np
import pytest
import xarray as xr

import ndviz as nv

VALUES = np.arange(16.0).reshape(4, 4) ** 2


@pytest.fixture
def g():
    return nv.array(VALUES, names=("student", "exam"))


def test_names_print(g):
    assert repr(g).endswith("<NDArray (student 4, exam 4) @cpu(0)>")
    assert str(g) == f"{g}" == repr(g)
    assert g.to_string().endswith("<NDArray (student 4, exam 4) cpu(0)>")


@pytest.mark.parametrize(
    "fail",
    [
        lambda g: g + np.ones(3),
        lambda g: g @ np.ones(3),
        lambda g: g[7],
        lambda g: g[{"exam": 7}],
        lambda g: g[0, 0, 0],
        lambda g: g.reshape(5, -1),
        lambda g: g.reshape_like(np.ones(3)),
        lambda g: g.set([1, 2, 3]),
        lambda g: np.concatenate([g, np.ones((2, 3))]),
        lambda g: g.transpose(0),
        lambda g: g.sum(2),
        lambda g: g.sum("week"),
        lambda g: g.squeeze("exam"),
    ],
)
def test_an_error_tells_the_names(g, fail):
    with pytest.raises((ValueError, IndexError)) as raised:
        fail(g)
    assert "exam" in str(raised.value)


def test_indexing_and_assigning_by_name(g):
    part = g[{"exam": 0, "student": slice(1, 3)}]
    assert part.names == ("student",)
    assert part.tolist() == VALUES[1:3, 0].tolist()
    assert np.shares_memory(part, g)
    assert g[{"exam": 1, "student": 2}] == VALUES[2, 1]
    assert g[{"exam": [3, 0]}].tolist() == VALUES[:, [3, 0]].tolist()
    g[{"exam": -1}] = 0
    assert g[:, 3].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ({"week": 0}, "no axis named 'week'"),
        ({"exam": 0, 1: 0}, "one axis twice"),
        ("exam", "use a dict"),
        ({"exam": None}, "a position, a slice"),
    ],
)
def test_a_bad_index_by_name(g, key, words):
    with pytest.raises(IndexError, match=words):
        g[key]


def test_rename(g):
    assert g.rename(exam="test").names == ("student", "test")
    assert g.rename(exam="student", student="exam").names == ("exam", "student")
    assert g.rename(("a", "b")).names == g.rename("a", "b").names == ("a", "b")
    assert g.rename(None).rename({-1: "x"}).names == (None, "x")
    assert g[0].rename("x").names == ("x",)
    assert np.shares_memory(g.rename(None), g)
    assert g.names == ("student", "exam")
    with pytest.raises(ValueError, match="must differ"):
        g.rename(exam="student")
    with pytest.raises(TypeError, match="either all the names"):
        g.rename()


def test_renaming_allocates_nothing():
    huge = nv.empty((2**20, 2**20), delay_alloc=True).rename("y", "x")
    assert repr(huge).startswith("[not allocated]\n<NDArray (y 1048576, x 1048576)")


def test_names_pass_to_and_from_xarray(g):
    labelled = g.to_xarray()
    assert labelled.identical(xr.DataArray(VALUES, dims=("student", "exam")))
    assert type(labelled.data) is np.ndarray
    assert nv.array(labelled.T).names == nv.asarray(labelled.T).names == ("exam", "student")
    assert np.shares_memory(nv.asarray(labelled), g)


def test_names_survive_einops():
    x = nv.zeros((2, 6, 8), names=("batch", "token", "feature"))
    assert einops.rearrange(x, "b t f -> t b f").names == ("token", "batch", "feature")
    assert einops.rearrange(x, "b t (h d) -> b h t d", h=2).names == ("batch", None, "token", None)
    assert einops.reduce(x, "b t f -> f b", "mean").names == ("feature", "batch")
    assert einops.repeat(x, "b t f -> b t 3 f").names == ("batch", "token", None, "feature")
    assert einops.einsum(x, x[0], "b t f, t f -> b t").names == ("batch", "token")


STACK = np.random.default_rng(0).normal(size=(2, 3, 3))


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("np.linalg.det(x)", "n"),
        ("np.linalg.svd(x).S", "n-"),
        ("np.linalg.qr(x).Q", "n--"),
        ("np.linalg.inv(x)", "nci"),
        ("np.linalg.solve(x, x[0, :, 0])", "nc"),
        ("np.trapezoid(x, axis='i')", "nc"),
        ("np.apply_along_axis(np.sum, 'i', x)", "nc"),
        ("np.apply_along_axis(lambda v: v[:2], 1, x)", "n-c"),
        ("np.unique(x, axis='n')", "nic"),
        ("np.select([x > 0], [x])", "nic"),
        ("np.cross(x, x)", "nic"),
        ("np.searchsorted([0, 1], x)", "nic"),
        ("np.digitize(x, [0, 1])", "nic"),
        ("np.fft.rfft(x, axis='i')", "nic"),
        ("np.rot90(x)", "inc"),
        ("x.argsort('i')", "nic"),
        ("x.view('i8')", "nic"),
    ],
)
def test_names_survive_with_their_axes(code, names):
    result = eval(code, {"np": np, "x": nv.array(STACK, names=list("nic"))})
    assert "".join(name or "-" for name in result.names) == names


def assign(g):
    g[0] = g[:, 0]


def add_in_place(g):
    g += g.T


CLASHES = {
    "a mean": lambda g: g - g.mean(1),
    "a transpose": lambda g: g * g.T,
    "equality": lambda g: g == g.T,
    "a power": lambda g: g ** (g.T > 5),
    "where": lambda g: np.where(g > 3, g.T, 0),
    "clip": lambda g: g.clip(max=g.max(1)),
    "allclose": lambda g: np.allclose(g, g.T),
    "out": lambda g: np.negative(g.T.copy(), out=g),
    "in place": add_in_place,
    "assignment": assign,
    "matmul": lambda g: g @ g,
    "dot": lambda g: g.dot(g[:, 0]),
    "einsum": lambda g: np.einsum("ij,ij->i", g, g.T),
    "tensordot": lambda g: np.tensordot(g, g, 1),
    "concatenate": lambda g: np.concatenate([g, g.T]),
    "stack": lambda g: np.stack([g[0], g[:, 0]]),
    "vstack": lambda g: np.vstack([g, g[:, 0]]),
    "weights": lambda g: np.average(g, 1, g[:, 1]),
    "trapezoid": lambda g: np.trapezoid(g, g[:, 0]),
    "solve": lambda g: np.linalg.solve(g + np.eye(4), g[0]),
    "take_along_axis": lambda g: np.take_along_axis(g, g.T.argsort(1), 1),
    "a mask": lambda g: g[g.mean(0) > 70],
    "a mask after an ellipsis": lambda g: g[..., g.mean(1) > 70],
}


@pytest.mark.parametrize("case", CLASHES)
def test_different_names_are_never_paired(g, case):
    with pytest.raises(ValueError, match=r"rename\(None\)") as raised:
        CLASHES[case](g)
    assert "'student'" in str(raised.value)
    assert "'exam'" in str(raised.value)
    assert g.tolist() == VALUES.tolist()
    CLASHES[case](g.rename(None))


def test_the_error_lines_the_shapes_up_and_its_fix_works(g):
    with pytest.raises(ValueError) as raised:
        g - g.mean("exam")
    assert str(raised.value).splitlines()[1:4] == [
        "  first:  student 4     exam 4",
        "  second:            student 4",
        "                     ^^^^^^^^^",
    ]
    assert "add [:, None] to the second array" in str(raised.value)
    assert "keepdims=True" in str(raised.value)
    expected = VALUES - VALUES.mean(1, keepdims=True)
    assert np.array_equal(g - g.mean("exam")[:, None], expected)
    assert np.array_equal(g - g.mean("exam", keepdims=True), expected)


def test_the_fix_for_a_transposed_operand_and_for_a_product(g):
    with pytest.raises(ValueError, match=r"add \.transpose\('student', 'exam'\) to the second"):
        g + g.T
    with pytest.raises(ValueError, match=r"add \.swapaxes\('student', 'exam'\) to the second"):
        g @ g
    assert np.array_equal(g @ g.swapaxes("student", "exam"), VALUES @ VALUES.T)


@pytest.mark.parametrize(
    "correct",
    [
        lambda g: g - g.mean(0),
        lambda g: g + VALUES.T,
        lambda g: g[:, 0, None] * g[0],
        lambda g: g[:, None] - g[None],
        lambda g: g.T @ g,
        lambda g: np.outer(g[0], g[:, 0]),
        lambda g: np.einsum("ii->i", g),
        lambda g: np.einsum("ij,ji->i", g, g.T),
        lambda g: np.concatenate([g[0], g[:, 0]]),
        lambda g: np.append(g, g.T),
        lambda g: g[g.mean(1) > 70],
        lambda g: g[g > 70],
        lambda g: np.array_equal(g[0], g[:3, 0]),
        lambda g: np.average(g, 1, g[1]),
        lambda g: np.linalg.solve(g + np.eye(4), g[:, 0]),
        lambda g: np.take_along_axis(g, g.argsort(1), 1),
    ],
)
def test_correct_code_is_not_refused(g, correct):
    assert np.array_equal(correct(g), correct(VALUES))


def test_names_go_when_numpy_changes_the_shape_in_place():
    a = nv.zeros((2, 3), names=("y", "x"))
    a.resize(3, 2)
    assert a.names is None


def test_explain_follows_an_index_by_name_and_a_renaming(g):
    explanation = nv.explain(lambda g: g.rename(student="pupil")[{"exam": 2}], g)
    assert "(pupil 4)" in repr(explanation)
    assert explanation.sources(1)[0].tolist() == [[1, 2]]
