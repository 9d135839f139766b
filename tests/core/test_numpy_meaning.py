"""An NDArray gives what the NumPy array inside it gives."""

import collections
import operator
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ndviz as nv
from ndviz.core.name_checks import AxisNameError

SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)
DTYPES = st.sampled_from(["bool", "uint8", "int64", "float16", "float64", "complex64"])
ARRAYS = hnp.arrays(DTYPES, SHAPES)
BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "lshift", "matmul"]


def assert_same(actual, expected):
    if isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    assert type(actual) is (nv.NDArray if isinstance(expected, np.ndarray) else type(expected))
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


def assert_agrees(function, *arrays):
    """The same result or the same kind of error, with or without names."""
    named = [nv.array(x, names=list("abcd"[4 - x.ndim :])) for x in arrays]
    for wrapped in (named, [nv.array(x) for x in arrays]):
        # The names may rightly refuse an operation. The arrays without names are still checked.
        with np.errstate(all="ignore"), suppress(AxisNameError):
            try:
                expected = function(*(x.copy() for x in arrays))
            except (TypeError, ValueError, IndexError, Warning) as error:
                with pytest.raises(type(error)):
                    function(*wrapped)
            else:
                assert_same(function(*wrapped), expected)


@given(st.data(), st.sampled_from([*BINARY, "eq", "ne", "lt", "ge"]))
def test_operators(data, name):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3))
    x, y = (data.draw(hnp.arrays(DTYPES, shape)) for shape in shapes.input_shapes)
    function = getattr(operator, name)
    assert_agrees(function, x, y)
    assert_agrees(lambda a: function(a, 2), x)
    assert_agrees(lambda a: function(2.5, a), x)
    assert_agrees(lambda a: function(y, a), x)
    if name in BINARY:
        assert_agrees(getattr(operator, "i" + name.rstrip("_")), x, y)


@given(ARRAYS, st.data())
def test_indexing_and_assignment(x, data):
    key = data.draw(hnp.basic_indices(x.shape, allow_newaxis=True))
    assert_agrees(lambda a: a[key], x)
    assert_agrees(lambda a: a[a != 0], x)
    assert_agrees(lambda a: (operator.setitem(a, key, 1), a)[1], x)


@given(ARRAYS, st.none() | st.integers(-2, 2), st.booleans())
def test_reductions(x, axis, keepdims):
    for name in ("sum", "prod", "mean", "std", "var", "min", "max", "argmin", "any", "all"):
        assert_agrees(operator.methodcaller(name, axis, keepdims=keepdims), x)


EXPRESSIONS = """
    a.T; a.mT; a.real; a.imag; a.transpose(); a.transpose(1, 0); a.transpose([1, 0]);
    a.transpose(None); a.swapaxes(0, -1); a.squeeze(); a.squeeze(0); a.ravel("F"); a.flatten("F");
    a.repeat(2); a.repeat(2, 0); a.take([0], -1); a.take(0); a.diagonal(); a.astype("c16");
    a.astype("i1", casting="safe"); a.argmax(); a.cumsum(); a.cumsum(0); a.clip(1); a.clip(max=1);
    a.round(1); a.dot(a.T); a.item(); a.tobytes("F"); a.copy("F").strides; a.reshape(-1);
    (a.shape, a.ndim, a.size, a.strides, a.itemsize, a.nbytes); -a; ~a; abs(a); divmod(a, 2);
    len(a); list(a); 1 in a; bool(a); operator.index(a); a == "text"; a != None; a[True];
    np.concatenate([a, a], None); np.stack([a, a], -1); np.where(a); np.where(a, a, 0); np.sort(a);
    np.split(a, 1); np.block([[a, a]]); np.einsum("...->...", a); np.unique_counts(a);
    np.add.reduce(a); np.add.outer(a, a); np.add.accumulate(a); np.modf(a); np.tensordot(a, a, 0);
    np.zeros_like(a); np.broadcast_to(a, (2, *a.shape)); np.moveaxis(a, 0, -1); np.tile(a, 2);
    np.concatenate(collections.deque([a, a])); np.vstack([a]); np.atleast_2d(a); np.outer(a, a);
    np.ones(2, like=a); np.take(a, [[True]], 0); np.trace(a); np.append(a, 1); np.unstack(a)"""


@pytest.mark.parametrize("expression", [text.strip() for text in EXPRESSIONS.split(";")])
def test_members_and_functions(expression):
    modules = {"np": np, "operator": operator, "collections": collections}
    function = eval(f"lambda a: {expression}", modules)
    for shape in [(), (1,), (3,), (0, 2), (2, 3), (1, 2, 2)]:
        x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        assert_agrees(function, x)
        assert_agrees(function, np.array(x / 2))


def test_out_comes_back_as_the_same_object():
    a, out, plain = nv.ones((2, 2)), nv.empty((2, 2)), np.ones((2, 2))
    assert np.add(a, a, out=out) is np.add(a, a, out) is np.dot(a, a, out) is out
    assert np.add(plain, 2, out=out) is out
    assert np.add(a, a, out=plain) is plain
    assert np.divmod(a, 2, out=(None, out))[1] is out
    total = nv.empty(())
    assert a.sum(out=total) is total
    assert float(total) == 4


def test_in_place_operators_write_through_views():
    a = nv.zeros((2, 2))
    row = same = a[0]
    row += 1
    a[1] -= 2
    np.add.at(a, (nv.array([0, 0]), 1), 5)
    assert row is same
    assert a.tolist() == [[1, 11], [-2, -2]]


def test_linalg_gives_its_named_tuples():
    x = np.array([[2.0, 1], [1, 3]])
    for function in (np.linalg.svd, np.linalg.eigh, np.linalg.slogdet, np.linalg.inv):
        assert_agrees(function, x)


def test_a_single_value_acts_as_a_number():
    three = nv.array(3)
    assert (int(three), float(three), complex(three), [0, 1, 2, 9][three]) == (3, 3, 3, 9)
    assert f"{nv.array(0.25):.1e}" == "2.5e-01"
    assert f"{three}" == str(three)
    assert nv.array([three, three]).tolist() == [3, 3]
    with pytest.raises(TypeError, match="unhashable"):
        hash(three)


def test_parts_of_complex_values_can_be_assigned():
    a = nv.zeros(1, complex)
    a.real += 1
    a.imag = 2
    assert a.item() == 1 + 2j


def test_an_array_inside_an_object_array_is_left_as_it_is():
    x = np.empty(2, object)
    x[0] = np.arange(3)
    assert nv.asarray(x)[0] is x[0]


def test_records_compare_and_give_their_fields():
    a = nv.zeros(2, [("id", "i4"), ("point", "f4", 3)], names=["row"])
    assert (a == a).tolist() == [True, True]
    assert (a["point"].names, a[["id"]].names) == (("row", None), ("row",))


def test_unknown_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return inputs[0]

        def __array_function__(self, func, types, args, kwargs):
            return args[0][0]

    a = nv.zeros(2)
    for function in (operator.add, operator.eq, operator.matmul, operator.pow):
        assert function(a, Other()) is a
    assert np.concatenate([a, Other()]) is a


@pytest.mark.parametrize(
    "use",
    [
        nv.array,
        nv.asarray,
        nv.NDArray,
        nv.nd.flatten,
        lambda masked: nv.array([[masked], [masked]]),
        lambda masked: nv.full(2, masked),
        lambda masked: np.add(1, masked, out=nv.zeros(2)),
        lambda masked: nv.zeros(2).set(masked),
        lambda masked: np.concatenate([nv.zeros(2), masked]),
    ],
)
def test_a_mask_is_never_dropped(use):
    with pytest.raises(TypeError, match="holds no mask"):
        use(np.ma.array([1, 2], mask=[0, 1]))


def test_arithmetic_with_a_masked_array_keeps_its_mask():
    masked = np.ma.array([1, 2], mask=[0, 1])
    assert (nv.ones(2) + masked).tolist() == (masked + nv.ones(2)).tolist() == [2, None]
