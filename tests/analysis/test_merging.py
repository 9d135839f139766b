import numpy as np
import pytest

import ndviz as nv
from ndviz.analysis.merging import merge_statistics
from ndviz.analysis.ranges import NonFiniteCounts, count_nonfinite, value_range

COUNTS = ("size", "nan", "posinf", "neginf", "zeros", "masked")


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_merged_statistics_are_those_of_all_the_values(scale):
    arrays = np.random.default_rng(0).normal(size=(45, 30)) * scale
    arrays[3, :4] = [np.nan, np.inf, -np.inf, 0]
    arrays[7] = np.nan
    arrays = np.ma.masked_array(arrays)
    arrays[9, :5] = np.ma.masked

    merged = merge_statistics([nv.summarize(array) for array in arrays])

    whole = nv.summarize(arrays)
    for name in (*COUNTS, "min", "max"):
        assert getattr(merged, name) == getattr(whole, name)
    assert merged.mean == pytest.approx(whole.mean, rel=1e-12, abs=0)
    assert merged.std == pytest.approx(whole.std, rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", ["bool", "int64", "float16", "complex64", "m8[s]", "M8[D]"])
def test_every_type_merges(dtype):
    arrays = np.array([[0, 20, 40], [60, 80, 1000]]).astype(dtype)
    merged = merge_statistics([nv.summarize(array) for array in arrays])
    whole = nv.summarize(arrays)
    assert (merged.min, merged.max) == (whole.min, whole.max)
    if arrays.dtype.kind in "mM":
        assert merged.mean is None
    else:
        assert merged.mean == pytest.approx(whole.mean)
        assert merged.std == pytest.approx(whole.std)


def test_arrays_without_finite_values_have_no_mean():
    merged = merge_statistics([nv.summarize([np.nan]), nv.summarize([np.inf])])
    assert (merged.nan, merged.posinf) == (1, 1)
    assert (merged.min, merged.mean, merged.std) == (None, None, None)


@pytest.mark.parametrize("size", [6, 6000])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_the_quick_count_agrees_with_the_full_statistics(size, dtype):
    array = np.full(size, 6e4, dtype)
    assert count_nonfinite([array]) == (0, 0)
    array[:3] = [np.nan, np.inf, -np.inf]
    found = value_range(array)
    assert count_nonfinite([array]) == (found.nan, found.inf) == (1, 2)


def test_counts_add_up_over_arrays_numbers_and_earlier_counts():
    values = [np.array([np.nan, 1.0]), np.inf, NonFiniteCounts(2, 3), "text", np.arange(3)]
    assert count_nonfinite(values) == NonFiniteCounts(nan=3, inf=4)


def test_a_complex_number_that_is_both_nan_and_infinite_counts_once():
    array = np.array([complex(np.nan, np.inf)])
    summary = nv.summarize(array)
    assert count_nonfinite([array]) == (summary.nan, summary.posinf) == (1, 0)
