import pickle

import dask.array as da
import numpy as np
import pytest
import torch
from numpy.linalg import norm

from ndviz.analysis.dtypes.formats import number_types
from ndviz.api.cast_report import cast_report
from tests.api.pictures import colours_in
from tests.pages import text_of

WEIGHTS = np.random.default_rng(0).normal(0, 0.02, (24, 64)).astype("f4")


def test_a_cast_maps_its_fates_only_if_they_differ():
    assert not colours_in(cast_report(np.full((30, 30), 0.1), "float16")._repr_html_())
    assert colours_in(cast_report(np.eye(30) * 0.1, "float16")._repr_html_())


@pytest.mark.parametrize("target", number_types(), ids=str)
def test_every_number_type_can_be_a_target(target):
    assert "magnitudes" in cast_report([-1.0, 1.0, 300.5], target)._repr_html_()


def test_ranges_end_where_the_type_does():
    assert "1 to 127" in cast_report(np.uint8([128]), "int8")._repr_html_()


def test_a_lone_overflow_is_drawn():
    x = np.zeros((1500, 1500), "f4")
    x[700, 900] = 1e9
    assert "#d55e00" in colours_in(cast_report(x, "float16")._repr_html_())[0]


def test_the_report_leads_to_the_worst_overflow():
    x = np.arange(1, 257, dtype="i2").reshape(16, 16)[::-1].copy()
    x[9, 4] = 30000
    assert "Worst overflow: at [9, 4], 30000 becomes 48" in repr(cast_report(x, "uint8"))


@pytest.mark.parametrize("wrap", [np.asarray, np.ma.array])
def test_the_relative_error_is_that_of_the_real_cast(wrap):
    x = WEIGHTS * 1000
    report = cast_report(wrap(np.append(x, [np.nan, 1e9])), "float16")
    assert report.rel_error == pytest.approx(norm(x.astype("f2").astype(float) - x) / norm(x))
    assert "Without the 1 value that cannot be stored" in repr(report)


def test_a_cast_that_leaves_only_zeros_says_so():
    assert "Every value becomes 0. Try scale" in text_of(cast_report(WEIGHTS, "int8"))
    assert "Every value becomes 0" in repr(cast_report(WEIGHTS * 1e-9, "float16"))
    assert "too large" in repr(cast_report(WEIGHTS, "int8", scale=1))
    assert "Every value" not in repr(cast_report(np.append(WEIGHTS, 1), "int8"))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "top"), [("int8", 127), ("int4", 7), ("float8_e4m3fn", 448)])
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, lambda x: x.reshape(1, -1)),
        ({"axis": 0}, lambda x: x),
        ({"axis": -1}, lambda x: x.T),
        ({"axis": 0, "group": 32}, lambda x: x.reshape(-1, 32)),
        ({"axis": 1, "group": 8}, lambda x: x.T.reshape(-1, 8)),
        ({"group": 128}, lambda x: x.reshape(-1, 128)),
    ],
)
def test_a_scaled_cast_loses_what_quantising_does(options, rows, dtype, top, order):
    x = rows(WEIGHTS.astype(float))
    scales = np.abs(x).max(axis=1, keepdims=True) / top
    codes = (np.round(x / scales) if "int" in dtype else x / scales).astype(dtype).astype(float)
    for scale in ("absmax", scales):
        report = cast_report(np.asarray(WEIGHTS, order=order), dtype, scale=scale, **options)
        assert report.rel_error == pytest.approx(norm(codes * scales - x) / norm(x), rel=1e-4)
        assert report.max_abs_error == pytest.approx(np.abs(codes * scales - x).max(), rel=1e-4)
        assert (report.underflowed, report.overflowed) == (np.sum(codes == 0), 0)


def test_groups_are_the_same_across_blocks_and_libraries():
    x = np.random.default_rng(1).standard_normal((700, 1000), "f4")
    options = {"scale": "absmax", "axis": 0, "group": 300}  # The last group is shorter.
    whole = cast_report(x, "int4", **options)
    chunked = cast_report(da.from_array(x, (350, 450)), "int4", **options)
    assert (whole.worst, whole.underflowed) == (chunked.worst, chunked.underflowed)
    assert whole.rel_error == pytest.approx(chunked.rel_error) and "2,800 scales" in repr(whole)


def test_a_given_scale_clips_and_that_counts_in_the_error():
    x = np.ma.array([1, -300, 0.2, np.nan, 9], mask=[0, 0, 0, 0, 1])
    report = cast_report(x, "int8", scale=torch.tensor(1.0))
    assert (report.exact, report.overflowed, report.underflowed, report.invalid) == (1, 1, 1, 1)
    assert report.rel_error == pytest.approx(norm([172, 0.2]) / norm([1, 300, 0.2]))
    assert "-128.0 (clipped)" in repr(report)


def test_a_model_is_ranked_by_what_each_array_loses():
    spiked = WEIGHTS.copy()
    spiked[:, 0] *= 50
    model = {"even": WEIGHTS, "<u>": {"spiked": spiked}, "bias": WEIGHTS[0], "name": "net"}
    report = cast_report(model, "int8", scale="absmax", axis=0)
    assert next(iter(report.members)) == "<u>.spiked" and len(report.members) == 3
    assert (
        report.members["bias"].rel_error
        == cast_report(WEIGHTS[0], "int8", scale="absmax").rel_error
    )
    assert report.rounded == sum(member.rounded for member in report.members.values())
    assert "name is left out" in repr(report) and "<u>" not in report._repr_html_()
    assert pickle.loads(pickle.dumps(report)).members.keys() == report.members.keys()
    assert next(iter(cast_report(model | {"huge": [1e9]}, "float16").members)) == "huge"


@pytest.mark.parametrize(
    ("dtype", "options", "words"),
    [
        ("int8", {"axis": 0}, "give scale"),
        ("int8", {"scale": "minmax"}, "'absmax' or numbers"),
        ("int8", {"scale": [1, 2], "axis": 0}, "has 2 numbers, but this array needs 24"),
        ("int8", {"scale": 0}, "positive"),
        ("int8", {"scale": "absmax", "group": 0}, "at least 1"),
        ("float32", {"scale": "absmax"}, "narrow type"),
    ],
)
def test_a_bad_scale_names_its_cause(dtype, options, words):
    with pytest.raises(ValueError, match=words):
        cast_report(WEIGHTS, dtype, **options)
