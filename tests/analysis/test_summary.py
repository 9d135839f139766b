import statistics
from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

import ndviz as nv
from tests.arrays import any_layout
from tests.zoo import CASES

pytestmark = pytest.mark.usefixtures("tiny_blocks")


def first(where):
    return tuple(np.argwhere(where)[0].tolist()) if where.any() else None


@given(any_layout(["f2", "f4", "f8", ">f4", "i1", "i8", "u1", "u8", "?"]))
def test_figures_agree_with_numpy_and_exact_arithmetic(x):
    s = nv.summarize(x)
    data, shown = np.asarray(x), ~np.ma.getmaskarray(x)
    finite = np.isfinite(data) & shown
    assert (s.nan, s.masked) == ((np.isnan(data) & shown).sum(), (~shown).sum())
    assert s.posinf == (np.isposinf(data) & shown).sum()
    assert s.neginf == (np.isneginf(data) & shown).sum()
    assert s.zeros == ((data == 0) & shown).sum()
    assert s.first_nan == first(np.isnan(data) & shown)
    if not finite.any():
        assert (s.min, s.max, s.mean, s.std, s.argmin, s.argmax) == (None,) * 6
        return
    assert (s.min, s.max) == (data[finite].min(), data[finite].max())
    assert type(s.min) is data.dtype.type
    assert (s.argmin, s.argmax) == (
        first(finite & (data == s.min)),
        first(finite & (data == s.max)),
    )
    values = [Fraction(value) for value in data[finite].tolist()]
    reach = float(max(map(abs, values)))
    assert s.mean == pytest.approx(float(statistics.mean(values)), abs=1e-14 * reach + 1e-323)
    assert s.std == pytest.approx(statistics.pstdev(values), rel=1e-12, abs=1e-323)


@pytest.mark.parametrize("name", ["float16", "near_constant", "full_range_float64", "bfloat16"])
def test_std_is_right_where_naive_sums_fail(name):
    x = CASES[name]()[:20]
    expected = statistics.pstdev(x.astype(float).ravel().tolist())
    assert nv.summarize(x).std == pytest.approx(expected, rel=1e-12)


def test_large_integers_never_pass_through_a_float():
    s = nv.summarize(CASES["uint64_above_2_63"]()[:2])
    assert (int(s.min), int(s.max), s.std) == (2**63, 2**63 + 1, 0.5)


def test_long_double_keeps_its_range():
    x = CASES["longdouble"]()
    assert nv.summarize(x).mean / (x[0, 0] / x.size) == pytest.approx(1)


def test_complex_values_have_a_mean_but_no_order():
    x = np.array([1 + 2j, 3 - 4j, complex(np.inf, np.nan), complex(0, -np.inf), 0])
    s, finite = nv.summarize(x), x[np.isfinite(x)]
    assert (s.min, s.nan, s.posinf, s.zeros) == (None, 1, 1, 1)
    assert (s.mean, s.std) == (pytest.approx(finite.mean()), pytest.approx(finite.std()))


def test_not_a_time_counts_as_nan():
    x = CASES["datetime_nat"]()
    s = nv.summarize(x)
    assert (s.nan, s.first_nan, s.min, s.max) == (1, (1,), x[0], x[2])


@pytest.mark.parametrize(
    ("x", "index"),
    [
        (CASES["structured"](), (1,)),
        (CASES["stringdtype"](), (1, 0)),
        (np.array(["a", 1, float("nan")], object), (2,)),
        (np.array([0, np.nan], ml_dtypes.float8_e4m3fn), (1,)),
        (np.array([([0, np.nan],), ([np.inf, 1],)], [("pose", "f4", 2)]), (0,)),
    ],
)
def test_a_nan_is_found_inside_any_type(x, index):
    s = nv.summarize(x)
    assert (s.nan, s.first_nan) == (1, index)


def test_an_empty_array_has_no_figures():
    s = nv.summarize(np.zeros((3, 0)))
    assert (s.shape, s.size, s.mean, s.nan) == ((3, 0), 0, None, 0)


def test_an_unallocated_array_is_refused_and_stays_unallocated():
    x = nv.empty((3, 4), delay_alloc=True)
    with pytest.raises(ValueError, match="no memory is allocated"):
        nv.summarize(x)
    assert "no memory is allocated" in x._repr_html_()
    assert not x._allocated


def test_figures_of_durations_take_a_finer_unit_rather_than_round_to_nothing():
    found = nv.summarize(np.array([1, 2], "m8[D]"))
    assert (found.mean, found.std) == (np.timedelta64(36, "h"), np.timedelta64(12, "h"))


def test_every_sort_of_nan_and_infinity_among_objects_is_counted():
    nans = [Decimal("NaN"), complex("nan"), np.datetime64("NaT", "s"), ml_dtypes.bfloat16("nan")]
    plain = [Decimal(1), 1j, np.int8(1), np.str_("nan"), Decimal("1e999")]
    found = nv.summarize(np.array([*plain, *nans, Decimal("-inf")], object))
    assert (found.nan, found.first_nan, found.neginf, found.posinf) == (4, (5,), 1, 0)


def test_a_mapping_gives_a_summary_for_each_key():
    x = np.array([1.0, np.nan, 4.0])
    summaries = nv.summarize({"w": x, "layers": [{"b": x[:1]}], "hook": object()})
    assert summaries == {"w": nv.summarize(x), "layers[0].b": nv.summarize(x[:1]), "hook": None}
    with pytest.raises(ValueError, match=r"Two members have the path 'a\.b'"):
        nv.summarize({"a.b": x, "a": {"b": x}})


def test_missing_applies_to_the_members_that_could_hold_it():
    members = {"t": [1.0, -9999.0], "station": ["a", "b"], "day": np.zeros(2, "M8[D]")}
    assert [s.masked for s in nv.summarize(members, missing=-9999).values()] == [1, 0, 0]
    with pytest.raises(TypeError, match="missing must be one value"):
        nv.summarize(members, missing=[1, 2])
