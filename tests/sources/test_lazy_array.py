"""A lazy array gives what NumPy gives for the same values, without holding them all."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices, integer_array_indices
from numpy.testing import assert_allclose, assert_array_equal

import ndviz as nv
from ndviz.sources import lazy_indexing, raw, source
from ndviz.sources.adapters import as_source
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.stamp import Stamp
from tests.memory import memory_below

SHAPE = (6, 7, 8)
VALUES = np.random.default_rng(0).normal(5, 3, SHAPE).astype("f4")
MASK = VALUES[0] > 5


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_VALUES", 20)
        patch.setattr(lazy_indexing, "_SLAB_VALUES", 20)
        patch.setattr(raw, "_MAX_BUFFERED", 100)
        yield


def in_file(path, values):
    path.write_bytes(b"header" + values.tobytes("A"))
    return LazyArray(raw.RawSource(Stamp(path), 6, values.shape, values.dtype, values.strides))


@pytest.fixture(scope="module", params="CF")
def lazy(request, tmp_path_factory):
    return in_file(tmp_path_factory.mktemp("lazy") / "x", VALUES.copy(request.param))


FANCY = [np.s_[:, MASK], np.s_[1, :, [4, -5]], np.s_[[], 2], np.s_[..., MASK[0]], VALUES > 5]
FANCY += [np.s_[[0, -1]], np.s_[[[0], [5]], ::-2, [1, 7]], np.s_[None, 2:, [3, 0], None, 1], True]


@given(basic_indices(SHAPE, allow_newaxis=True) | integer_array_indices(SHAPE), st.booleans())
def test_any_index_gives_what_numpy_gives(lazy, index, are_calls_cheap):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "_BYTES_PER_CALL", 0 if are_calls_cheap else 50)
        assert_array_equal(lazy[index], VALUES[index], strict=True)


@pytest.mark.parametrize("index", FANCY, ids=range(len(FANCY)))
def test_arrays_as_an_index(lazy, index):
    assert_array_equal(lazy[index], VALUES[index], strict=True)


STAYS_LAZY = [
    "x > 5",
    "1 / (x * 2 - 1) ** 2",
    "(x > 2) & ~(x > 7)",
    "abs(-x).astype('u1')",
    "x - x.mean(axis=0)",
    "x / x.std(axis=(1, 2), keepdims=True)",
    "x + [1, 2, 3, 4, 5, 6, 7, 8]",
    "np.where(x > 5, x, 0)",
    "np.clip(x, 0, None).round(1)",
    "x.clip(2, 7).real",
    "np.isin(x.astype(int), [1, 2])",
    "np.nan_to_num(np.exp(x), nan=1)",
    "x.T",
    "x.transpose(1, 2, 0).swapaxes(0, -1)",
    "np.flip(x, (0, 2))",
]
OTHERS = [
    "x[x > 5]",
    "np.flip(x)[1:5:2, ::-3]",
    "x + np.ones(x.shape)",
    "x.reshape(-1, 8)[3:9]",
    "x.ravel()[100]",
    "np.median(x)",
    "np.concatenate([x, x])",
    "x @ np.ones(8)",
    "divmod(x, 2)[1]",
    "x.cumsum(1)",
    "list(x)",
    "np.histogram(x, 5)[0]",
    "np.histogram(x, [0, 3, 9])[0]",
    "np.where(x > 9)[1]",
    "np.zeros_like(x)",
    "np.add.reduce(x)",
    "np.allclose(x, x + 1), np.array_equal(x, x), 100 in x, np.ndim(x), len(list(x))",
    "pickle.loads(pickle.dumps(x))",
]


@pytest.mark.parametrize("code", STAYS_LAZY + OTHERS)
def test_numpys_idioms(lazy, code):
    found, wanted = (eval(code, {"np": np, "pickle": pickle, "x": x}) for x in (lazy, VALUES))
    assert isinstance(found, LazyArray) == (code in STAYS_LAZY)
    assert_allclose(np.asarray(found), np.asarray(wanted), rtol=1e-5, atol=1e-5, strict=True)


NAMES = "sum prod min max any all mean var std argmin argmax count_nonzero"
NAMES += " nansum nanmin nanmax nanmean nanvar nanstd"


def with_nan():
    values = VALUES / 5
    values[2, 3, 4] = values[4, 1, 1] = values[:, 6, 7] = np.nan
    return values


KINDS = {"NaN": with_nan(), "ties": VALUES.astype("i1"), "bool": VALUES > 9}
KINDS |= {"swapped": (VALUES / 5).astype(">f8", "F"), "complex": (VALUES + 1j * VALUES[::-1]) / 8}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy warns of a column of NaN.
@pytest.mark.parametrize("kind", KINDS)
def test_reductions(kind, tmp_path):
    values = KINDS[kind]
    lazy = in_file(tmp_path / "x", values)
    for name in NAMES.split():
        for axis in (None, 0, -1) if name.startswith("arg") else (None, 0, (0, 2)):
            found, wanted = (getattr(np, name)(x, axis=axis) for x in (lazy, values))
            assert np.isscalar(found) == np.isscalar(wanted) and not np.ma.isMaskedArray(found), (
                name
            )
            assert_allclose(found, wanted, rtol=1e-4, strict=True, err_msg=name)


def test_the_options_of_a_reduction(lazy):
    for code in ("x.std(1, ddof=1)", "x.sum(0, 'f8')", "x.max(keepdims=True)", "x.max(initial=99)"):
        assert_allclose(eval(code, {"x": lazy}), eval(code, {"x": VALUES}), 1e-5, strict=True)


@pytest.mark.parametrize("name", ["sum", "min", "max", "mean", "std", "argmax"])
@pytest.mark.parametrize("axis", [None, 0])
def test_masked_values_are_left_out(name, axis):
    values = np.ma.masked_greater(VALUES.astype(int), 4)
    found, wanted = (getattr(x, name)(axis) for x in (LazyArray(as_source(values)), values))
    assert_allclose(np.ma.filled(found, -99), np.ma.filled(wanted, -99))


def test_a_result_does_not_follow_later_changes_to_an_operand(lazy):
    offsets = np.ones(8, "f4")
    shifted = lazy + offsets
    offsets[:] = 0
    assert_array_equal(shifted, VALUES + 1)


def test_one_value_is_a_number(tmp_path):
    x = in_file(tmp_path / "x", np.array(2.5))
    assert (float(x), int(x), bool(x > 3), x[()]) == (2.5, 2, False, 2.5)


def test_what_numpy_refuses_is_refused(lazy):
    for error, code in [
        (ValueError, "bool(x > 0)"),
        (ValueError, "x + np.ones(3)"),
        (TypeError, "x & 1"),
        (IndexError, "x[6]"),
        (ValueError, "x += 1"),
        (ValueError, "x[0] = 1"),
    ]:
        with pytest.raises(error):
            exec(code, {"np": np, "x": lazy})


def test_the_idioms_hold_only_a_part_of_the_array(tmp_path, all_large, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_VALUES", 2**13)
    monkeypatch.setattr(lazy_indexing, "_SLAB_VALUES", 2**13)
    np.save(tmp_path / "a.npy", np.arange(2.0**20).reshape(1024, 1024))
    x = nv.load(tmp_path / "a.npy")
    with memory_below(x.nbytes // 8):
        assert x.mean() == (2**20 - 1) / 2 and (x > 0).sum() == 2**20 - 1
        assert x.astype("f4").max(axis=0)[-1] == x.argmax() == 2**20 - 1
        assert x[[0, -1]].shape == (2, 1024) and x[:, 5][1] == 1029
        assert x[x < 3].tolist() == [0, 1, 2] and np.nanstd(x) > 0
