"""Every equation that is spelled out is true."""

from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import ndviz as nv
from tests.api.test_explain import titles
from tests.diagnosis import planted
from tests.tracing.equations import check_equations
from tests.tracing.test_maps import ONE_ARRAY, filled, function_of

SHARDS = 4
SAMPLES = 2
WITH_OPTIONS = """
x.var(1, ddof=1) + np.std(x, 1, correction=1)
np.quantile(x, 0.3, axis=2) - np.percentile(x, 30, axis=2, method="lower")
np.linalg.norm(x, 2, axis=(0, 1)) + np.linalg.norm(x, 1, axis=0)[0]
np.linalg.vector_norm(x, ord=3, axis=(0, 1))
np.argmax(x, 1) + np.argsort(x, 1)[:, 0] + np.ptp(x, 1)
(x > 1.2).sum(1) + x.sum(1, dtype=int) + x.mean(1, dtype=int) + x.max(1, initial=1.5)
np.add(x, x, out=np.zeros(x.shape, int), casting="unsafe")
np.maximum.accumulate(x, 2) + np.nancumsum(x, 1) + np.subtract.reduce(x)
np.isclose(x, 1.5, atol=0.3) * np.isclose(x, [1.5] * 4)
np.nan_to_num(np.log(x - 1.5), nan=4) + np.angle(x * 1j, deg=True)
np.vdot(x[0, 0], [1, 2, 3, 4]) + np.vecdot(x * 1j, x)
np.unique(x.round(), return_counts=True, return_index=True, return_inverse=True)
np.bincount(x.astype(int).ravel()[:5]) + np.flatnonzero(x > 1.5)[0]
np.array([x[0, 0], x[1, 1]], dtype=int)
np.concatenate([x, x], dtype=int, casting="unsafe")
np.zeros(4, int).__setitem__(..., x[0, 0] * 5)
np.full((2, 4), x[0, 0] * 5, dtype=int)
softmax(np.where(np.tri(3, dtype=bool), x @ x.mT, -np.inf)) @ x
""".strip().splitlines()


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:numpy.dot received")
@pytest.mark.parametrize("code", [*ONE_ARRAY, *WITH_OPTIONS])
def test_numpys_equations_are_true(code):
    check_equations(nv.explain(function_of(code), filled((2, 3, 4))))


def torch_function(name):
    """An operator that takes NumPy's numbers. NumPy's own function comes first, if it has one."""
    import torch

    def on_numbers(function):
        def call(*numbers):
            given = [torch.tensor(n) if isinstance(n, np.generic) else n for n in numbers]
            return function(*given).item()

        return call

    if name in ("bfloat16", "complex32"):
        return lambda number: torch.tensor(number).to(getattr(torch, name)).item()
    if name == "torch":
        functions = {name: own for name, own in vars(torch).items() if callable(own)}
        return SimpleNamespace(**{name: on_numbers(own) for name, own in functions.items()})
    return (
        None if hasattr(np, name) and name != "ldexp" else on_numbers(getattr(torch.ops.aten, name))
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_equations_of_pytorchs_own_samples_are_true(shard):
    import torch

    from tests.tracing.test_torch_operators import case_of, differentiable

    false, checked = {}, 0
    for info in differentiable()[shard::SHARDS]:
        torch.manual_seed(0)
        cases = [case_of(info, s) for s in islice(info.sample_inputs("cpu", torch.float64), 40)]
        cases = [
            (function, inputs)
            for function, inputs in cases
            if inputs and all(x.layout == torch.strided and x.numel() <= 512 for x in inputs)
        ]
        for function, inputs in cases[:: 1 + len(cases) // SAMPLES]:
            try:
                checked += check_equations(nv.explain(function, *inputs), torch_function, 3)
            except Exception as error:
                false[info.full_name] = repr(error)[:200]
    assert not false, "\n".join(map(str, false.items()))
    assert checked > 1000 / SHARDS


@pytest.mark.parametrize(
    "code",
    [
        "F.avg_pool2d(x[None], 3, stride=1, padding=1)",
        "F.avg_pool2d(x[None], 2, padding=1, ceil_mode=True)",
        "F.avg_pool2d(x, 2, divisor_override=3)",
        "F.avg_pool2d(x[None], 3, stride=1, padding=1, count_include_pad=False)",
        "2 / x - 2 ** x + (1 - x) + 3 // x + 5 % x",
        "x.var(1) + x.std(1, unbiased=False) + x.median(1).values + x.norm(3, 1) + x.argmax(1)",
        "(x * 5).sum(1, dtype=torch.long) + (x * 5).cumsum(1, dtype=torch.long)[:, 0]",
        "torch.add(x, x, alpha=2) + x.div(0.3, rounding_mode='floor') + x.clamp(1.2, 1.7)",
        "F.dropout(x) + F.gelu(x, approximate='tanh') + F.leaky_relu(-x, 0.2) + F.softplus(x, 2)",
        "F.conv1d(x, x[:, :, :2], x[0, 0, :2], padding=1) + F.layer_norm(x, [4]).sum()",
        "torch.zeros(2, 4).long().__setitem__(0, x[0, 0] * 5)",
        "(x @ x.mT).masked_fill(torch.ones(3, 3).triu(1) > 0, -torch.inf).softmax(-1) @ x",
    ],
)
def test_pytorchs_equations_are_true(code):
    import torch

    function = planted.function_of(code, ["x"], {"torch": torch, "F": torch.nn.functional})
    check_equations(nv.explain(function, torch.asarray(filled((2, 3, 4)))), torch_function)


@pytest.mark.parametrize(
    "code",
    [
        "x.mean(1) + x.var(1) + x.argmax(1) + jnp.median(x, 1) + x.mean(1, where=x > 1.2)",
        "2 / x + x ** 3 + x // 0.3 + x % 0.3 + jnp.clip(x, 1.2, 1.7) + jnp.round(x * 5)",
        "(x * 5).astype(int) // -2 + (x * 5).sum(1, dtype=int, keepdims=True) + (x > 1.5).sum()",
        "nn.relu(x - 1.5) + nn.softplus(x) + nn.gelu(x) + nn.sigmoid(x) + nn.softmax(x[..., :1])",
        "jnp.cumsum(x, 1) + jnp.linalg.norm(x, axis=0)",
        "jnp.pad(x[0, 0], 1, constant_values=3) * lax.cummax(x, 1)[0, 1, 0]",
        "jnp.einsum('bij,bkj->bik', x, x) + jnp.where(x > 1.5, x, -1)[..., :3]",
        "x.at[0, jnp.array([2, 2])].add(x[1, :2]).at[1].multiply(3).at[0, 0].add(2)",
        "lax.reduce_window(x, 0.0, lax.add, (1, 2, 2), (1, 1, 1), 'SAME') + jnp.diff(x).sum()",
        "jax.grad(lambda x: (x * x).sum())(x) + lax.round(x * 0 + 2.5) + lax.rem(-x, 0.3)",
    ],
)
@pytest.mark.slow
def test_jaxs_equations_are_true(code):
    import jax

    def primitive(name):
        is_jaxs = name in ("div", "round") or not hasattr(np, name)
        name = {"sigmoid": "logistic", "erfinv": "erf_inv"}.get(name, name)
        return getattr(jax.lax, name) if is_jaxs else None

    variables = {"jax": jax, "jnp": jax.numpy, "lax": jax.lax, "nn": jax.nn}
    x = jax.numpy.asarray(filled((2, 3, 4)), "float32")
    assert check_equations(nv.explain(planted.function_of(code, ["x"], variables), x), primitive)


def test_an_equation_is_the_users_own_where_pytorch_runs_other_operators():
    import torch

    image = torch.arange(1.0, 17).view(1, 4, 4)
    pooled = nv.explain(lambda a: torch.nn.functional.avg_pool2d(a, 3, 1, 1), image)
    assert titles(pooled)[0] == (
        "out[0,0,0] = (a[0,0,0] + a[0,0,1] + a[0,1,0] + a[0,1,1]) / 9 = 1.5555556"
    )
    assert titles(nv.explain(lambda a: 2 / a, image[0, 0]))[3] == "out[3] = 2 / a[3] = 0.5"
    weights = nv.explain(lambda a: a.softmax(0), torch.ones(2))
    assert titles(weights)[0] == "out[0] = 0.5; it is computed from a[0], a[1]"
