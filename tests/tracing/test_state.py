"""`explain` leaves random generators and optimisers as they were."""

import copy
import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import ndviz as nv

GLOBAL_RNG = np.random.default_rng(0)


class Noise:
    def __call__(self, x):
        return x + sum(GLOBAL_RNG.random() for _ in range(2))


def numpy_functions():
    rng, legacy, python = np.random.default_rng(1), np.random.RandomState(2), random.Random(3)
    settings = SimpleNamespace(generators={"noise": np.random.default_rng(4)})

    def helper(x):
        return rng.permutation(3) + x

    return [
        lambda x: x + np.random.randn(3),  # noqa: NPY002
        lambda x: x * random.random(),
        lambda x: helper(x),
        lambda x: x + legacy.randn(),
        lambda x: x + python.random(),
        lambda x: x + settings.generators["noise"].random(3),
        partial(lambda own, x: x + own.random(), np.random.default_rng(5)),
        Noise(),
    ]


def check_the_next_call_draws_the_same(function, x):
    explained = nv.explain(function, x)
    assert explained.error is None
    np.testing.assert_array_equal(explained.result, function(x))
    assert not np.array_equal(explained.result, function(x))


@pytest.mark.parametrize("function", numpy_functions())
def test_a_generator_does_not_move(function):
    check_the_next_call_draws_the_same(function, np.ones(3))


def test_a_generator_does_not_move_when_the_function_fails():
    rng = np.random.default_rng(0)
    assert nv.explain(lambda x: x + rng.random(4), np.ones(3)).error
    assert rng.random() == np.random.default_rng(0).random()


def test_pytorchs_generators_do_not_move():
    import torch

    own = torch.Generator()
    for function in (torch.nn.Dropout(), lambda x: x + torch.rand(64, generator=own)):
        check_the_next_call_draws_the_same(function, torch.ones(64))


@pytest.mark.slow
def test_the_generator_of_a_flax_module_does_not_move(nnx):
    import jax.numpy as jnp

    dropout = nnx.Dropout(0.5, rngs=nnx.Rngs(0))
    for function in (dropout, lambda x: dropout(x)):
        check_the_next_call_draws_the_same(function, jnp.ones(64))


@pytest.mark.parametrize("steps_before", [0, 2])
@pytest.mark.parametrize("kind", ["Adam", "SGD", "LBFGS"])
def test_training_goes_on_as_if_a_step_had_not_been_explained(kind, steps_before):
    import torch

    def trained(model, is_explained):
        options = {"SGD": {"momentum": 0.9}, "LBFGS": {"max_iter": 2}}.get(kind, {})
        optimizer = getattr(torch.optim, kind)(model.parameters(), lr=0.1, **options)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

        def step(x):
            def loss():
                optimizer.zero_grad()
                value = model(x).square().mean()
                value.backward()
                return value

            optimizer.step(loss)
            scheduler.step()

        x = torch.arange(6.0).view(2, 3)
        for _ in range(steps_before):
            step(x)
        if is_explained:
            states = len(optimizer.state)
            assert nv.explain(step, x).error is None
            assert len(optimizer.state) == states
        step(x)
        step(x)
        return model.state_dict(), scheduler.last_epoch

    model = torch.nn.Linear(3, 2)
    expected = trained(copy.deepcopy(model), is_explained=False)
    torch.testing.assert_close(trained(model, is_explained=True), expected, rtol=0, atol=0)
