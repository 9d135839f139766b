"""`watch` on JAX functions, eager and compiled."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import ndviz as nv


def where_log(x):
    return jnp.where(x > 0, jnp.log(x), 0).sum()


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_jax_names_the_backward_step_and_gives_the_same_bits(wrap):
    x = jnp.array([1.0, 0.0, 2.0])
    assert nv.watch(wrap(where_log), x).culprit is None
    culprit = nv.watch(wrap(jax.grad(where_log)), x).culprit
    assert (culprit.name, culprit.backward, culprit.line) == ("log", True, "jnp.log(x)")

    def loss(params, x):
        return jnp.sqrt((params["w"] * x) ** 2).sum() + jnp.tanh(params["b"] * 1.1 + 0.3).sum()

    function, params = (
        wrap(jax.value_and_grad(loss)),
        {"w": jnp.ones(3), "b": jnp.arange(99.0) / 77},
    )
    run = nv.watch(function, params, x)
    assert (run.culprit.name, run.culprit.backward) == ("sqrt", True)
    assert "1 of 2 gradients" in repr(run) and set(run.gradients) == {"w", "b"}
    jax.tree.map(np.testing.assert_array_equal, run.result, function(params, x))


def test_jax_masks_loops_branches_and_bad_inputs():
    def attend(scores, mask):
        weights = jax.nn.softmax(jnp.where(mask, scores, -jnp.inf))
        return float(weights.sum()) if scores.sum() > 0 else 0.0

    scores, mask = jnp.ones((4, 4)), jnp.tri(4, dtype=bool)
    assert nv.watch(attend, scores, mask).culprit is None
    run = nv.watch(attend, scores, mask.at[1].set(False))
    assert run.culprit.name == "softmax" and "1 whole row" in repr(run)
    assert nv.watch(attend, scores.at[0, 0].set(jnp.inf), mask).culprit.scope == "scores"
    run = nv.watch(lambda x: jax.lax.scan(lambda c, _: (jnp.log(c), c), x, length=4), jnp.ones(2))
    assert (run.culprit.name, run.culprit.inputs[0].tolist()) == ("log", [0, 0])
    run = nv.watch(lambda a: (a.astype("float16") * 300) ** 2, jnp.ones(3))
    assert "overflows float16" in repr(run)


@pytest.mark.slow
def test_flax_modules_have_paths_and_may_change():
    class Two(linen.Module):
        @linen.compact
        def __call__(self, x):
            return linen.Dense(2, name="last")(jnp.log(linen.Dense(3, name="first")(x)))

    x = jnp.ones((4, 5))
    params = Two().init(jax.random.key(0), x)
    run = nv.watch(jax.jit(Two().apply), params, x)
    assert run.culprit.name == "log" and list(run.outputs)[:2] == ["first", "last"]
    np.testing.assert_allclose(run.outputs["first"], x @ params["params"]["first"]["kernel"], 1e-6)


def test_nnx_modules_have_paths_and_may_change(nnx):
    x = jnp.ones((4, 5))
    model = nnx.Sequential(nnx.Linear(5, 3, rngs=nnx.Rngs(0)), nnx.BatchNorm(3, rngs=nnx.Rngs(0)))
    run = nv.watch(model, x)
    assert run.error is None and model.layers[1].mean[...].any()
    np.testing.assert_array_equal(run.outputs["layers.0"], model.layers[0](x))


def test_a_check_that_fails_while_jax_traces_is_only_drawn():
    def function(x):
        assert x.ndim == 2

    run = nv.watch(jax.jit(function), jnp.ones(2))
    assert isinstance(run.error, AssertionError) and run.culprit is None


def test_jax_names_a_function_of_a_submodule():
    def loss(x):
        return jnp.linalg.norm(x, axis=-1).mean()

    assert nv.watch(jax.grad(loss), jnp.zeros((2, 3))).culprit.name == "norm"


def test_a_clash_in_jax_is_lined_up_by_the_users_names():
    run = nv.watch(lambda params, x: x @ params["w"], {"w": jnp.ones((6, 2))}, jnp.ones((3, 5)))
    assert "x            3  5\nparams['w']     6  2\n                ^" in repr(run)


def test_a_nan_loss_is_blamed_although_its_gradients_are_finite():
    run = nv.watch(jax.grad(lambda x: jnp.log(x).sum()), jnp.array([1.0, -1.0]))
    assert run.result.tolist() == [1, -1]
    assert run.culprit.name == "log"


def test_a_nan_in_the_state_of_an_optimiser_is_found():
    optax = pytest.importorskip("optax")
    adam = optax.adam(0.1)
    weights = jnp.ones(3)

    @jax.jit
    def step(weights, state):
        gradients = jax.grad(lambda w: (w * 1e30).sum())(weights)
        updates, state = adam.update(gradients, state)
        return optax.apply_updates(weights, updates), state

    run = nv.watch(step, weights, adam.init(weights))
    assert run.culprit.inf == 3


def test_gradients_outlive_a_step_that_donates_them():
    run = nv.watch(jax.grad(lambda x: (x * x).sum()), jnp.ones(3))
    run.result.delete()
    assert run.gradients["argument"].tolist() == [2, 2, 2]


def test_an_error_inside_compiled_code_is_the_users():
    def refuse(x):
        raise ValueError("no")

    function = jax.jit(lambda x: jax.pure_callback(refuse, x, x))
    run = nv.watch(lambda x: function(x).block_until_ready(), jnp.ones(2))
    assert run.error is not None


@pytest.mark.slow
def test_the_manuals_example_names_the_softmax():
    page = (Path(__file__).parents[2] / "docs/watch.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(import jax\n.*?)```", page, re.DOTALL)
    exec(example, namespace := {"nv": nv})
    assert "3 whole rows" in repr(namespace["run"])


def test_an_index_out_of_range_is_named_as_the_cause():
    run = nv.watch(lambda x: jnp.take(x, jnp.array([9])), jnp.ones(3))
    assert "An index is out of range" in repr(run)


def test_a_nan_in_a_numpy_argument_came_in_with_it():
    run = nv.watch(lambda batch: jnp.sum(batch), np.array([1, np.nan]))
    assert (run.culprit.name, run.culprit.scope) == ("input", "batch")
