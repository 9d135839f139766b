"""Whose error it is, where it is said to be, and what happens with an old or broken library."""

import gc
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import ndviz as nv
from ndviz.tracing.internal import InternalError
from tests.pages import text_of

LIBRARIES = ["numpy", "torch", "jax.numpy"]


def fail(x):
    raise ValueError("the user's own")


@pytest.fixture
def caplog(caplog):
    """Without the errors of runs that other tests left behind."""
    gc.collect()
    caplog.clear()
    return caplog


def test_an_error_that_nobody_saw_is_logged(caplog):
    nv.watch(fail, np.ones(2))
    gc.collect()
    (entry,) = caplog.records
    assert "its run was never displayed" in entry.getMessage()
    assert "ValueError: the user's own" in entry.getMessage()


@pytest.mark.parametrize("look", [repr, lambda run: run.error, lambda run: run._repr_html_()])
def test_an_error_that_was_seen_is_not_logged(look, caplog):
    run = nv.watch(fail, np.ones(2))
    assert not run
    look(run)
    del run
    gc.collect()
    assert not caplog.records


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_error_inside_ndviz_is_not_given_to_the_users_code(library, monkeypatch):
    def function(x):
        try:
            results.append(xp.log(x))
        except Exception as error:
            results.append(error)

    xp, results = import_module(library), []
    monkeypatch.setattr("ndviz.watching.ledger.Ledger.record", lambda *_, **__: {}["bug"])
    with pytest.raises(InternalError, match=r"KeyError.*bug in ndviz, and not in your code"):
        nv.watch(function, -xp.ones(2))
    assert results[0].shape == (2,)


@pytest.mark.parametrize(
    ("library", "version", "message"),
    [("torch", "2.5.1+cpu", "PyTorch 2.9 or later"), ("jax.numpy", "0.4.35", "JAX 0.6.2 or later")],
)
def test_an_old_library_gets_one_error_and_only_if_it_is_used(
    library, version, message, monkeypatch
):
    x = import_module(library).ones(2)
    monkeypatch.setattr(f"{library.partition('.')[0]}.__version__", version)
    for tool in (nv.watch, nv.explain):
        with pytest.raises(ImportError, match=message):
            tool(lambda x: x + 1, x)
        assert tool(lambda x: x + 1, np.ones(2)).result.tolist() == [2, 2]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_known_mistake_gets_its_fix(library):
    q = import_module(library).ones((2, 3, 5, 4))
    run = nv.watch(lambda q, k: q @ k, q, q)
    assert "Try q @ k.mT" in repr(run)
    assert "Try q @ k.mT" in text_of(run)


@pytest.mark.slow
def test_a_broken_jax_does_not_affect_numpy():
    code = """
import sys, types, numpy as np, ndviz as nv
sys.modules["jax"] = types.ModuleType("jax")
sys.modules["jax"].__version__ = "99.0"
assert nv.watch(lambda x: np.log(x), -np.ones(2)).culprit.name == "log"
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_line_is_named_with_its_cell(shell):
    def run_cell(code):
        return shell.run_cell(code, store_history=True).result

    run_cell("import numpy as np, ndviz as nv\n%load_ext ndviz")
    run_cell("def step(x):\n    y = x - 2\n    return np.log(y)")
    assert "at cell [2], line 3" in repr(run_cell("nv.watch(step, np.ones(2))"))
    assert "at cell [4], line 4" in repr(run_cell("%%watch\n\nx = -np.ones(2)\nnp.sqrt(x)"))
