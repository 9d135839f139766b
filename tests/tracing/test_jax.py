"""JAX code runs as JAX's, and its maps agree with planted NaN and with JAX's own derivatives."""

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import ndviz as nv
from tests.api.test_explain import Page
from tests.tracing.test_maps import cells, filled, table_sources

X = jnp.asarray(filled((2, 3, 4)), jnp.float32)
KERNEL = X[:, :2, :2].reshape(2, 2, 1, 2)


def check_against_derivatives_and_planted_nans(function, x=X):
    """Every slope is in the map, and a NaN goes everywhere that the map says."""
    e = nv.explain(function, x)
    assert (e.error, e.complete) == (None, True)
    assert isinstance(e.result, jax.Array)
    planted = jnp.where(jnp.eye(x.size, dtype=bool).reshape(-1, *x.shape), jnp.nan, x)
    run = jax.jit(lambda x: (function(x), jax.jacfwd(function)(x), lax.map(function, planted)))
    expected, slopes, reached = map(np.asarray, run(x))
    np.testing.assert_allclose(e.result, expected, rtol=1e-4, atol=1e-6, strict=True)
    for flat, cell in enumerate(np.ndindex(x.shape)):
        fed = cells(e.targets(cell))
        assert (
            cells(np.argwhere(slopes[(..., *cell)]))
            <= fed
            == cells(np.argwhere(np.isnan(reached[flat])))
        )
    record, first = e._trace, (0,) * expected.ndim
    wanted = np.flatnonzero(np.isnan(reached[(slice(None), *first)])).tolist()
    assert np.ravel_multi_index(e.sources(first)[0].T, x.shape).tolist() == wanted
    assert table_sources(record, record.arrays[record.outputs[0]], 0) == {(0, n) for n in wanted}
    assert "out" in Page(e).text


def recurrent(x):
    last, states = lax.scan(lambda h, row: (h + row, h * 2), x[0, 0], x[1], reverse=True)
    return states + last[::-1]


def fill_in_a_loop(x):
    out = jnp.zeros(3)
    for i in range(3):
        out = out.at[i].set(x[0, i].mean())
    return out


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.transpose(2, 0, 1).reshape(4, 6)[::-2, 1:5, None],
        lambda x: x[0, :, jnp.array([3, 9])] - jnp.roll(x, 1, 1).std(0)[:, :2].T,
        lambda x: jnp.concatenate(jnp.split(x, [1], 2)[::-1], 2).cumsum(1)[5],
        lambda x: jnp.einsum("bij,bkj->bik", x, x) @ jnp.tile(x[0, :, :1], 2),
        lambda x: jax.nn.softmax(jnp.pad(jnp.stack([x[0], x[1]], 1), 1), axis=1),
        lambda x: x.at[0, jnp.array([2, 2])].add(x[1, :2]).at[1, ::2].set(x[0, 1]),
        lambda x: lax.dynamic_update_slice(x[0], jnp.triu(x[1, :2, :2]), (2, 1)),
        lambda x: jnp.where(jnp.eye(3, 4) > 0, x[0], jax.nn.relu(x[1])),
        lambda x: jnp.take_along_axis(x[0], jnp.array([[3], [0], [1]]), 1),
        lambda x: lax.conv_general_dilated(
            x[..., None], KERNEL, (1, 2), "SAME", None, (2, 1), ("NHWC", "HWIO", "NHWC")
        ),
        lambda x: lax.conv_transpose(x[..., None], KERNEL, (2, 1), "VALID"),
        lambda x: linen.avg_pool(x[..., None], (2, 2), (1, 2), "SAME"),
        jax.jit(jax.vmap(lambda row: row @ row[0])),
        jax.grad(lambda x: jnp.sin(x[0] * x[1, ::-1]).sum()),
        lambda x: lax.cond(x.shape[0] > 5, jnp.sin, jnp.flip, x),
        lambda x: lax.while_loop(
            lambda c: c[0] < 2, lambda c: (c[0] + 1, jnp.roll(c[1], 1)), (0, x)
        )[1],
        recurrent,
        fill_in_a_loop,
    ],
)
@pytest.mark.slow
def test_maps_are_true(function):
    check_against_derivatives_and_planted_nans(function)


@pytest.mark.slow
def test_a_sorted_cell_comes_from_the_cell_with_its_value():
    for function in (
        jnp.sort,
        lambda x: lax.top_k(x, 2)[0],
        lambda x: x[0, 0][jnp.argsort(x[1, 0])],
    ):
        e = nv.explain(function, X)
        for cell in np.ndindex(e.result.shape):
            np.testing.assert_array_equal(e.sources(cell)[0], np.argwhere(e.result[cell] == X))


def test_a_step_is_one_call_as_the_user_wrote_it():
    @jax.jit
    def scores(q):
        weights = jax.nn.softmax(q @ q.mT / 2)
        return weights.at[0].set(0)

    e = nv.explain(scores, X)
    assert [(step.name, step.code) for step in e.steps] == [
        ("mT", "q.mT"),
        ("matmul", "q @ t1"),
        ("truediv", "t2 / 2"),
        ("softmax", "jax.nn.softmax(t3)"),
        ("set", "weights.at[0].set(0)"),
    ]
    assert nv.explain(lambda x: x / 2, jnp.arange(3)).result.dtype == jnp.float32


def test_loops_are_folded_into_turns():
    def repeat(x):
        for _ in range(3):
            x = jnp.tanh(x)
        return x

    for function in (recurrent, fill_in_a_loop, repeat):
        assert "  3 iterations" in repr(nv.explain(function, X))


@pytest.mark.slow
def test_flax_modules_are_explained_layer_by_layer():
    model = linen.Sequential([linen.Dense(3), linen.relu, linen.LayerNorm()])
    parameters = model.init(jax.random.key(0), X)
    check_against_derivatives_and_planted_nans(lambda x: model.apply(parameters, x))
    assert "layers_0.kernel (4, 3)" in Page(nv.explain(model.apply, parameters, X)).text


@pytest.mark.slow
def test_nnx_modules_are_explained_and_left_unchanged(nnx):
    norm = nnx.Sequential(nnx.Linear(4, 2, rngs=nnx.Rngs(0)), nnx.BatchNorm(2, rngs=nnx.Rngs(0)))
    e = nv.explain(norm, X)
    assert e.complete and [step.name for step in e.steps][:2] == ["Linear", "BatchNorm"]
    assert "layers.0.kernel" in repr(e) and not norm.layers[1].mean[...].any()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.T if x.sum() > 0 else x, "branches on a value"),
        (lambda x: x[x > 1.5], "mask"),
        (lambda x: jnp.linalg.cholesky(x[0] @ x[0].T), "ndviz cannot follow cholesky"),
    ],
)
def test_without_a_map_the_result_is_still_right(function, reason):
    e = nv.explain(function, X)
    np.testing.assert_allclose(e.result, function(X), rtol=1e-4)
    assert not e.complete and reason in repr(e)


def test_an_array_that_is_handed_to_numpy_gives_the_real_result_and_advice():
    e = nv.explain(np.sin, X)
    np.testing.assert_array_equal(e.result, np.sin(X))
    assert not e.complete
    assert "pass np.asarray(x)" in repr(e)


def test_a_failure_has_the_steps_before_it_and_a_fix():
    e = nv.explain(lambda x: x - x.mean(1), X)
    assert [step.name for step in e.steps] == ["mean"]
    assert "Try x - x.mean(1, keepdims=True)" in repr(e)


def forget_the_result(x):
    x.at[0].set(0)
    return x


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: x[5], "clamped"),
        (lambda x: x[jnp.array([0, 7])], "clamped"),
        (lambda x: x.at[9].set(0), "clamped"),
        (lambda x: jnp.log(x - 5) * 2, "nonfinite"),
        (lambda x: x.astype(jnp.uint8) - jnp.uint8(3), "wrapped"),
        (lambda x: x.at[jnp.array([1, 1])].set(x), "repeated-index"),
        (lambda x: x[0, :, jnp.array([0, 1])], "axis-moved"),
        (lambda x: jnp.roll(x, 1), "flattened"),
        (lambda x: (x * 1e9).astype(jnp.int32).sum(), "wrapped"),
        (lambda x: jnp.diff((x * 100).astype(jnp.uint8)), "wrapped"),
        (lambda x: x[0, 0][:, None] ** 2 + x[0, 0] ** 2, None),
        (forget_the_result, "lost-write"),
        (lambda x: x[-1] * jax.random.normal(jax.random.key(0), (4,)), None),
        (lambda x: jax.nn.softmax(x, where=x > 1.2) + jax.nn.logsumexp(x), None),
    ],
)
def test_remarks(function, kind):
    e = nv.explain(function, X)
    assert (e.error, [remark.kind for remark in e.remarks]) == (None, [kind] if kind else [])


def test_a_result_that_went_through_numpy_is_an_output_of_unknown_origin():
    e = nv.explain(lambda x: jnp.asarray(np.asarray(x)[::-1]), X)
    assert np.array_equal(e.result, X[::-1]) and not e.complete
