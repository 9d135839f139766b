"""The table of operators is checked against the three libraries themselves."""

import numpy as np
import pytest

from ndviz.api.explain import explain
from ndviz.tracing.operators import common_name, elementwise_names, is_elementwise

VALUES = np.array([0.25, 0.5], np.float32)


@pytest.mark.parametrize("function", ["arctanh", "arcsin", "arccos", "arctan", "expm1", "abs"])
def test_a_function_is_the_same_operation_in_every_library(function):
    torch = pytest.importorskip("torch")
    jnp = pytest.importorskip("jax.numpy")
    explanations = [
        explain(lambda x: getattr(np, function)(x), VALUES),
        explain(lambda x: getattr(torch, function)(x), torch.tensor(VALUES)),
        explain(lambda x: getattr(jnp, function)(x), jnp.array(VALUES)),
    ]
    assert len({explanation.steps[-1].operation for explanation in explanations}) == 1


@pytest.mark.parametrize("function", ["xlogy", "atan2", "rsub", "complex", "sub"])
def test_the_shapes_of_any_failed_elementwise_call_are_lined_up(function):
    torch = pytest.importorskip("torch")
    from ndviz.tracing.sites import named_source

    source = f"lambda a, b: torch.{function}(a, b)"
    code = compile(source, named_source(f"<{function}>", source), "eval")
    explanation = explain(eval(code, {"torch": torch}), torch.ones(2, 3), torch.ones(2))
    assert [fix.code for fix in explanation._trace.failure.fixes] == [
        f"torch.{function}(a, b[:, None])"
    ]


def test_every_name_exists_in_its_library():
    torch = pytest.importorskip("torch")
    lax = pytest.importorskip("jax.lax")
    assert [name for name in elementwise_names("numpy") if not hasattr(np, name)] == []
    torch_names = elementwise_names("torch") - {"and", "or", "xor", "lshift", "rshift"}
    assert [name for name in torch_names if not hasattr(torch.ops.aten, name)] == []
    jax_names = elementwise_names("jax") - {"add_any", "stop_gradient"}
    assert [name for name in jax_names if not hasattr(lax, f"{name}_p")] == []


def test_a_name_can_mean_different_operators_in_different_libraries():
    assert is_elementwise("max", "jax")
    assert not is_elementwise("max", "numpy")
    assert common_name("max", "jax") == "maximum"
    assert common_name("reduce_max", "jax") == common_name("amax", "torch") == "max"
    assert not is_elementwise("matmul", "numpy")
