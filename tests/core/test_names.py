import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ndviz as nv


def assert_names_are_true(move, shape):
    """Move each axis's coordinates: a named axis must be the only one along which they vary."""
    names = list("abcd"[: len(shape)])
    result = move(nv.zeros(shape, names=names))
    if not isinstance(result, nv.NDArray) or result.names is None:
        return
    assert len(result.names) == result.ndim
    for source, coordinates in zip(names, np.indices(shape), strict=True):
        moved = move(coordinates)
        for axis, name in enumerate(result.names):
            if np.diff(moved, axis=axis).any():
                assert name == source or (name is None and source not in result.names)


PARTS = st.sampled_from(
    [0, -1, slice(None), slice(None, None, -1), None, ..., True, np.array(1), [1, 0], [[0], [1]]]
) | st.sampled_from([np.array([True, True]), np.eye(2, dtype=bool), nv.array([0, 1]), (0, 1)])


@settings(max_examples=600)
@given(st.lists(PARTS, max_size=4).map(tuple))
def test_indexing_never_misnames_an_axis(key):
    try:
        np.zeros((2, 2, 2, 2))[key]
    except IndexError:
        assume(False)
    assert_names_are_true(lambda x: x[key], (2, 2, 2, 2))


@given(hnp.array_shapes(max_dims=4, max_side=4), st.data(), st.sampled_from("CF"))
def test_reshaping_never_misnames_an_axis(shape, data, order):
    sizes = list(data.draw(st.permutations([*shape, 1])))
    merged = data.draw(st.integers(0, len(sizes) - 1))
    sizes[merged : merged + 2] = [-1]
    assert_names_are_true(lambda x: x.reshape(sizes, order=order), shape)


# x is (n 2, c 1, t 4) and w is (t 4, k 3). A dash is an axis without a name.
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x[0]", "ct"),
        ("x[..., None, 1:]", "nc-t"),
        ("x[:, :, [0, 2]]", "nct"),
        ("x[0, :, [0, 2]]", "tc"),
        ("x[[0, 1], :, [0, 2]]", "-c"),
        ("x[x[:, 0, 0] == 0]", "nct"),
        ("x[x == 0]", None),
        ("w[x[:, 0].astype(int)]", "ntk"),
        ("next(iter(x))", "ct"),
        ("x.T", "tcn"),
        ("x.mT", "ntc"),
        ("x.transpose('t', 0, 'c')", "tnc"),
        ("x.swapaxes('n', 'c')", "cnt"),
        ("np.transpose(a=x, axes=['c', 't', 'n'])", "ctn"),
        ("np.moveaxis(x, 'n', -1)", "ctn"),
        ("np.rollaxis(x, 't')", "tnc"),
        ("x.sum('t')", "nc"),
        ("x.mean(axis=('n', -1))", "c"),
        ("x.max('n', keepdims=True)", "nct"),
        ("x.argmax('c')", "nt"),
        ("np.sum(x, 'n', None, None, True)", "nct"),
        ("np.percentile(x, [5, 50], 't')", "-nc"),
        ("np.linalg.norm(x, axis='t')", "nc"),
        ("np.add.reduce(x)", "ct"),
        ("np.add.reduce(x, 't')", "nc"),
        ("np.add.accumulate(x, axis='t')", "nct"),
        ("np.multiply.outer(x[:, 0, 0], w)", "ntk"),
        ("x.cumsum('t')", "nct"),
        ("x.cumsum()", None),
        ("x.take(0, 't')", "nc"),
        ("x.take([[0]], 'c')", "n--t"),
        ("x.repeat(2, 'c')", "nct"),
        ("x.diagonal(0, 'n', 't')", "c-"),
        ("x.squeeze()", "nt"),
        ("x.squeeze('c')", "nt"),
        ("x.expand_dims((0, -1))", "-nct-"),
        ("x.reshape(0, -1)", "nt"),
        ("x.reshape(2, 2, 2)", "n--"),
        ("x.reshape(4, 2)", None),
        ("x.flatten()", None),
        ("x.astype(int).copy().clip(0).round().real", "nct"),
        ("x + np.ones((5, 1, 1, 1))", "-nct"),
        ("x - x.mean('t', keepdims=True)", "nct"),
        ("x + w[:, 0]", "nct"),
        ("w[:, 0] + w[:, 0, None]", None),
        ("np.where(x > 0, 1, x)", "nct"),
        ("np.where(w[0] == 0)[0]", None),
        ("x @ w", "nck"),
        ("x @ w[:, 0]", "nc"),
        ("w[:, 0] @ w", "k"),
        ("w.T @ w", None),
        ("np.ones((5, 4)) @ w", "-k"),
        ("x.dot(w)", "nck"),
        ("np.tensordot(w, x, ('t', 't'))", "knc"),
        ("np.tensordot(x, w, 1)", "nck"),
        ("np.concatenate([np.ones(x.shape), x], 't')", "nct"),
        ("np.stack([x, x], 1)", "n-ct"),
        ("np.unstack(x, axis='t')[0]", "nc"),
        ("np.split(x, 2, 't')[1]", "nct"),
        ("np.zeros_like(w, shape=(3, 4))", None),
        ("np.broadcast_to(w, (2, 4, 3))", "-tk"),
        ("np.rot90(w)", "kt"),
        ("np.fft.fft(x, axis='t')", "nct"),
    ],
)
def test_names_follow_their_axes(expression, expected):
    x, w = nv.zeros((2, 1, 4), names=list("nct")), nv.zeros((4, 3), names=list("tk"))
    names = eval(expression, {"np": np, "nv": nv, "x": x, "w": w}).names
    assert names == (expected and tuple(None if name == "-" else name for name in expected))


def test_a_name_means_the_same_axis_as_its_number():
    values = np.arange(24.0).reshape(2, 3, 4)
    x = nv.array(values, names=("n", "y", "x"))
    assert np.array_equal(np.flip(x, "y"), values[:, ::-1])
    assert np.array_equal(np.apply_along_axis(np.sum, "y", x), values.sum(1))
    assert np.array_equal(np.vecdot(x, x[0], axis="y"), (values * values[0]).sum(1))


def test_renaming_shares_memory_and_leaves_the_original():
    x = nv.zeros(2, names="old")
    renamed = nv.asarray(x, names=["new"])
    assert (x.names, renamed.names, nv.array(x).names) == (("old",), ("new",), ("old",))
    assert np.shares_memory(x, renamed)
    assert nv.asarray(x, names=[None]).names is None


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["a"], ValueError, "length 1, but the array has 2 axes"),
        ("ab", ValueError, "length 1"),
        (["a", "a"], ValueError, "'a' is repeated"),
        (["a", 1], TypeError, "string or None, not 1"),
        ({"a", "b"}, TypeError, "sequence"),
    ],
)
def test_bad_names_are_refused(names, error, message):
    with pytest.raises(error, match=message):
        nv.zeros((2, 2), names=names)


def test_an_unknown_name_lists_those_there_are():
    with pytest.raises(ValueError, match="no axis named 'z': the names are 'y', 'x'"):
        nv.zeros((2, 2), names=("y", "x")).sum("z")
    with pytest.raises(ValueError, match="has no axis names"):
        nv.zeros(2).sum("z")
