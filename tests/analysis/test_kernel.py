"""The compiled loops give what their NumPy versions give, on every instruction set at hand."""

from contextlib import contextmanager
from dataclasses import astuple, replace
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ndviz as nv
from ndviz.analysis import compiled
from ndviz.analysis.comparison.locations import locations_at, locations_from_flags
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.pooling import pooled_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.dtypes.casts import count_cast
from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.scan import scan_array
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import kind_of
from ndviz.scene.scale import Scale
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Block
from ndviz.sources.windows import whole

pytestmark = pytest.mark.skipif(not compiled.IS_BUILT, reason="the kernel is not built")

FLOATS = ["float16", "bfloat16", "float32", "float64"]
TYPES = [*FLOATS, "bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
TARGETS = [*TYPES, "complex64", "int4", "float4_e2m1fn", "float8_e4m3fn", "float8_e8m0fnu"]
# Some are a few runs long, with rows that are longer and shorter than a run and than a vector.
SHAPES = [(), (1,), (7,), (5000,), (3, 2500), (1700, 3), (70, 90), (5, 40, 33), (31, 50, 3)]
SHAPES += [(2, 1, 9, 20, 17), (3, 4, 5, 6, 7)]
SEEDS = st.integers(0, 2**32)
many = settings(max_examples=300)


@contextmanager
def using(loops):
    before = compiled.in_use()
    compiled.use(loops)
    try:
        yield
    finally:
        compiled.use(before)


def both_ways(random, job):
    """What the job gives with the compiled loops, and then with NumPy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ndviz.sources.source.BLOCK_VALUES", pick(random, [50, 400, 2**19]))
        with using(pick(random, compiled.INSTRUCTION_SETS)):
            ours = job()
    with using("numpy"):
        return ours, job()


def pick(random, choices):
    return choices[random.integers(len(choices))]


@np.errstate(all="ignore")
def values(random, dtype, shape):
    dtype, noise = np.dtype(dtype), random.standard_normal(shape)
    if kind_of(dtype) != "float":
        any_bits = random.integers(0, 2**64, shape, np.uint64)
        choices = [
            any_bits,
            any_bits % np.uint64(3),
            any_bits % np.uint64(9) + np.uint64(2**63 - 4),
        ]
        return np.array(pick(random, [*choices, np.int64(100 * noise)])).astype(dtype)
    limits = ml_dtypes.finfo(dtype)
    ramp = np.arange(noise.size).reshape(shape) - noise.size // 3
    wide = noise * 2.0 ** random.integers(limits.minexp - 10, limits.maxexp, shape)
    huge, tiny = np.tanh(noise) * float(limits.max), noise * float(limits.smallest_subnormal) * 9
    choices = [
        noise,
        noise.round(),
        1e9 + noise,
        300 + noise,
        0 * noise + 0.1,
        ramp,
        wide,
        huge,
        tiny,
    ]
    x = np.array(pick(random, choices)).astype(dtype)
    for special in (np.nan, np.inf, -np.inf, -0.0):
        x[random.random(shape) < pick(random, [0, 0, 0, 0, 0.001, 0.001, 0.2, 0.9])] = special
    return x


def scrambled(random, x):
    """The same values, with the axes in any order in memory: reversed, sliced or unaligned."""
    order = random.permutation(x.ndim) if random.random() < 0.6 else np.arange(x.ndim)
    steps = [pick(random, [1, 1, 1, 1, -1, 2]) for _ in order]
    sizes = [
        x.shape[axis] * abs(step) + pick(random, [0, 0, 1])
        for axis, step in zip(order, steps, strict=True)
    ]
    memory = np.zeros(int(np.prod(sizes)) * x.itemsize + 1, np.uint8)
    stored = np.ndarray(sizes, x.dtype, memory, offset=int(random.random() < 0.1))
    view = stored[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view = view[(*whole(x.shape), ...)]
    view[...] = x
    return view


def any_array(random, dtypes=TYPES):
    return scrambled(random, values(random, pick(random, dtypes), pick(random, SHAPES)))


def any_pooling(random, shape):
    starts = [pick(random, [0, 0, random.integers(size)]) for size in shape]
    window = tuple(slice(int(start), size) for start, size in zip(starts, shape, strict=True))
    factors = tuple(pick(random, [1, 1, 2, 5, size // 2 + 1, size + 1]) for size in shape)
    return Downsampling(window, factors, extremes=bool(random.integers(2)))


def assert_same_statistics(ours, theirs):
    assert replace(ours, mean=None, std=None) == replace(theirs, mean=None, std=None)
    assert type(ours.min) is type(theirs.min)
    if theirs.mean is None:
        assert ours.mean is None
        return
    spread = 1e-9 * theirs.std + 5e-324
    assert ours.mean == pytest.approx(theirs.mean, rel=5e-16, abs=spread)
    assert ours.std == pytest.approx(theirs.std, rel=0, abs=spread)


@np.errstate(all="ignore")
def assert_same_pixels(ours, theirs, x):
    np.testing.assert_equal((ours.count, ours.specials), (theirs.count, theirs.specials))
    np.testing.assert_equal((ours.low, ours.high), (theirs.low, theirs.high))
    sizes = np.abs(x.astype(float))
    slack = (
        1e-5 * sizes[np.isfinite(sizes)].max(initial=0) + 1e-300
    )  # NumPy's twin adds in float32.
    assert ours.mean.shape == theirs.mean.shape
    assert ((abs(ours.mean - theirs.mean) <= slack) | (ours.count == 0)).all()


@pytest.mark.parametrize("dtype", TYPES)
def test_these_types_reach_the_loops_without_a_copy(dtype):
    x = np.zeros((4, 6), dtype).T[::2]
    with using("baseline"):
        assert compiled.operand_of(Block(x, (0, 0))).values is x
        assert compiled.operand_of(Block(np.ma.array(x), (0, 0))) is None


@many
@given(SEEDS)
def test_statistics(seed):
    random = np.random.default_rng(seed)
    source = as_source(any_array(random))
    assert_same_statistics(*both_ways(random, lambda: compute_statistics(source)))


@pytest.mark.slow
@many
@given(SEEDS)
def test_scans_and_their_pixels(seed):
    random = np.random.default_rng(seed)
    x = any_array(random)
    source, quantity, pooling = (
        as_source(x),
        overall_quantity(x.dtype),
        any_pooling(random, x.shape),
    )
    ours, theirs = both_ways(random, lambda: scan_array(source, quantity, pooling, locate=True))
    assert_same_statistics(ours.statistics, theirs.statistics)
    assert (ours.firsts, ours.special_bins) == (theirs.firsts, theirs.special_bins)
    np.testing.assert_array_equal(ours.sample, theirs.sample)
    assert_same_pixels(ours.pooled, theirs.pooled, x)
    assert_same_pixels(*both_ways(random, lambda: pooling.run(source)), x)


@np.errstate(all="ignore")
def any_pair(random):
    x = any_array(random, [*TYPES, *FLOATS * 3])
    dtype = pick(random, [x.dtype, x.dtype, pick(random, TYPES), pick(random, FLOATS)])
    other = pick(random, [x, x.astype(float) * (1 + 3e-7)]).astype(dtype)
    changed = random.random(x.shape) < pick(random, [0, 0.001, 0.5, 1])
    other = scrambled(random, np.where(changed, values(random, dtype, x.shape), other))
    return (x, other) if random.integers(2) else (other, x)


def assert_same_differences(ours, theirs):
    assert replace(ours, max_ulps=None) == replace(theirs, max_ulps=None)
    assert (ours.max_ulps is None) == (theirs.max_ulps is None)
    if theirs.max_ulps and isinstance(theirs.max_ulps.value, int):
        assert ours.max_ulps == theirs.max_ulps
    elif theirs.max_ulps:  # Both round a count that has a fraction.
        assert ours.max_ulps.value == pytest.approx(theirs.max_ulps.value, rel=1e-12, abs=1e-300)
    assert ours.nans == theirs.nans
    # A build that does not vectorise adds 2,048 float32 squares in a row.
    assert ours.norms.rel_error == pytest.approx(theirs.norms.rel_error, rel=2e-4, abs=0)
    assert ours.norms.cosine == pytest.approx(theirs.norms.cosine, abs=2e-4)
    if theirs.mismatches:
        for field in ("low", "high", "counts", "edge_distance"):
            np.testing.assert_equal(
                getattr(ours.locations, field), getattr(theirs.locations, field)
            )


@pytest.mark.slow
@many
@given(SEEDS)
def test_comparisons_and_their_panels(seed):
    random = np.random.default_rng(seed)
    a, b = any_pair(random)
    sources, pooling = (as_source(a), as_source(b)), any_pooling(random, a.shape)
    bounds = pick(random, [0, 3e-7, 0.1]), pick(random, [0, 0, 0.3, 2])
    tolerance = Tolerance(*bounds, equal_nan=bool(random.integers(2)))
    ours, theirs = both_ways(random, lambda: differences_of(*sources, tolerance))
    assert_same_differences(ours, theirs)
    if ours.rounded_side:
        coarse, fine = (a, b) if ours.rounded_side == "actual" else (b, a)
        assert_is_nearest(coarse, fine)

    ours, theirs = both_ways(random, lambda: pooled_pair(*sources, tolerance, pooling))
    assert_same_differences(ours[0], theirs[0])
    assert ours[1].keys() == theirs[1].keys()
    both = np.stack([a.astype(float), b.astype(float)])
    for name, panel in theirs[1].items():
        assert_same_pixels(ours[1][name], panel, np.ones(1) if name == "mismatches" else both)


@np.errstate(all="ignore")
def assert_is_nearest(coarse, fine):
    if coarse.dtype == "bfloat16" and fine.dtype == "float64":  # ml_dtypes rounds that twice.
        fine = fine.astype("f4")
    np.testing.assert_array_equal(coarse.astype(float), fine.astype(coarse.dtype).astype(float))


def test_a_tie_that_was_rounded_the_wrong_way_is_not_taken_for_a_cast():
    fine = as_source(np.array([1 + 2.0**-11, 3.3], "f4"))
    with using("avx512"):
        sides = [
            differences_of(as_source(np.array([tie, 3.3], "f2")), fine, Tolerance()).rounded_side
            for tie in (1, 1 + 2.0**-10)
        ]
    assert sides == ["actual", None]


@pytest.mark.slow
@many
@given(SEEDS)
def test_casts(seed):
    random = np.random.default_rng(seed)
    x, target = any_array(random, [*TYPES, *FLOATS * 2]), np.dtype(pick(random, TARGETS))
    pooling = replace(any_pooling(random, x.shape), window=whole(x.shape), extremes=True)
    ours, theirs = both_ways(random, lambda: count_cast(as_source(x), target, pooling))
    assert (ours.counts, ours.firsts, ours.worst) == (theirs.counts, theirs.firsts, theirs.worst)
    assert ours.furthest == theirs.furthest
    assert ours.norms.rel_error == pytest.approx(theirs.norms.rel_error, rel=1e-6, abs=0)
    assert dict(ours.magnitudes) == dict(theirs.magnitudes)
    assert_same_pixels(pooling.finish(ours.patch), pooling.finish(theirs.patch), np.ones(1))


@pytest.mark.parametrize("loops", compiled.INSTRUCTION_SETS)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_is_read_as_its_value(dtype, loops):
    x = np.arange(2**16, dtype="u2").view(dtype)
    with using(loops), np.errstate(all="ignore"):
        pixels, wide = Downsampling(whole(x.shape), (1,)).run(as_source(x)), x.astype(float)
    np.testing.assert_array_equal(pixels.mean, np.where(np.isfinite(wide), wide, 0))
    np.testing.assert_array_equal(pixels.specials["nan"], np.isnan(wide))


@pytest.mark.parametrize("loops", compiled.INSTRUCTION_SETS)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int16"])
@pytest.mark.parametrize("middle", [-40, 0, 40])
def test_a_late_extreme_is_found_in_16_bits_of_either_sign(middle, dtype, loops):
    x = np.random.default_rng(0).integers(middle - 9, middle + 10, 2**15).astype(dtype)
    x[10_001], x[20_007] = middle - 20, middle + 20
    with using(loops):
        ours = compute_statistics(as_source(x))
    assert (ours.argmin, ours.argmax) == ((10_001,), (20_007,))
    with using("numpy"):
        assert_same_statistics(ours, compute_statistics(as_source(x)))


@pytest.mark.parametrize("first", [0, 1e9, -1e15])
def test_an_outlier_at_the_start_costs_no_digits(first):
    x = 1e9 + np.random.default_rng(0).integers(0, 8, 300_000) / 8
    x[0] = first
    eighths = [int(value) for value in (8 * x).tolist()]
    mean = Fraction(sum(eighths), 8 * x.size)
    variance = Fraction(sum(value**2 for value in eighths), 64 * x.size) - mean**2
    with using("avx512"):
        figures = compute_statistics(as_source(x))
    assert figures.std == pytest.approx(float(variance) ** 0.5, rel=1e-10)
    assert figures.mean == pytest.approx(float(mean), rel=5e-16, abs=1e-10 * figures.std)


def test_rows_too_long_for_a_line_are_pooled():
    x = np.random.default_rng(0).random((4, 30_000, 3), "f4")
    pooling = Downsampling(whole(x.shape), (3, 7, 1), extremes=True)
    with using("avx512"):
        ours = pooling.run(as_source(x))
    with using("numpy"):
        assert_same_pixels(ours, pooling.run(as_source(x)), x)


@np.errstate(all="ignore")
def mistaken(random, x):
    wide = x.astype(float)
    through = [x.astype(name) for name in ("float16", "float32", "float8_e5m2")]
    unbounded = np.ldexp(np.ldexp(wide, -20).astype("f2").astype(float), 20)
    return pick(random, [wide * 2, wide / -3, wide + 8, x[::-1], unbounded, *through]).astype(
        x.dtype
    )


@pytest.mark.slow
@many
@given(SEEDS)
def test_hints(seed):
    random = np.random.default_rng(seed)
    x = scrambled(
        random, values(random, pick(random, TYPES + FLOATS * 3), pick(random, SHAPES[2:8]))
    )
    actual = mistaken(random, x)
    if random.random() < 0.3:  # One cell then refutes the hint, and it is not the first tried.
        actual.flat[-2] = x.flat[-2]
    ours, theirs = both_ways(random, lambda: [hint.kind for hint in nv.compare(actual, x).hints])
    assert ours == theirs


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(700, 600), (6, 70000)])
def test_many_mismatches_spread_as_their_list_does(shape, order):
    flags = np.zeros((shape[0] - 1, shape[1] - 3), bool, order)
    flags[1:, 5:-2] = np.random.default_rng(0).random(flags[1:, 5:-2].shape) < 0.5
    summed = locations_from_flags(Block(flags, (1, 3)), int(flags.sum()), shape)
    listed = locations_at((np.argwhere(flags) + np.array([1, 3])).T, shape)
    np.testing.assert_equal(astuple(summed), astuple(listed))


@many
@given(SEEDS)
def test_values_get_the_same_levels(seed):
    random = np.random.default_rng(seed)
    unit, middle = pick(random, [1, 1e-300, 1e300]), pick(random, [0, 1e6])
    # Whole numbers in such a range fall on the very border between two levels.
    low, high = (middle - 247) * unit, (middle + 247) * unit
    values = (middle + random.integers(-300, 300, pick(random, SHAPES))) * unit
    values = np.where(random.random(values.shape) < 0.01, -np.inf, values).T
    top, offset = pick(random, [(247, 0.5), (24, 0), (255, 0)])
    ours, theirs = both_ways(random, lambda: Scale(low, high).levels(values, top, offset))
    np.testing.assert_array_equal(ours, theirs, strict=True)
