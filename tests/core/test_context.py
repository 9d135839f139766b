import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndviz as nv


def default():
    return nv.zeros(1).context


def test_contexts_are_values():
    assert (str(nv.cpu()), repr(nv.gpu(1))) == ("cpu(0)", "gpu(1)")
    assert len({nv.cpu(), nv.cpu(0), nv.cpu(1), nv.gpu(0)}) == 3
    with pytest.raises(ValueError, match="numbered from 0"):
        nv.gpu(-1)


def test_with_blocks_nest_and_unwind():
    outer = nv.cpu(1)
    with outer:
        with pytest.raises(KeyError), nv.cpu(2), outer:
            assert default() == outer
            raise KeyError
        with nv.cpu(2):
            assert default() == nv.cpu(2)
        assert default() == outer
    assert default() == nv.cpu(0)


def test_a_with_block_leaves_other_threads_alone():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(nv.cpu(2).__enter__).result()
        with nv.cpu(1):
            assert (default(), pool.submit(default).result()) == (nv.cpu(1), nv.cpu(2))


def test_results_stay_with_their_operands():
    a = nv.ones((2, 2), ctx=nv.cpu(1))
    results = [a + np.ones(2), a[0], a.T, a.copy(), a.astype(int), a.sum(0)]
    assert {result.context for result in results} == {nv.cpu(1)}
    with pytest.raises(ValueError, match=r"on cpu\(1\) with one on cpu\(0\)"):
        a + nv.ones(2)


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", ">f8", "M8[s]"])
def test_copies_keep_the_dtype(dtype):
    a = nv.zeros(2, dtype)
    for copy in (a.copy(), a.as_in_context(nv.cpu(1)), a.asnumpy()):
        assert copy.dtype == a.dtype
        assert not np.shares_memory(copy, a)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: nv.zeros(2, ctx=nv.gpu()),
        lambda: nv.array([1], ctx=nv.gpu()),
        lambda: nv.empty(2, ctx=nv.gpu(), delay_alloc=True),
        lambda: nv.zeros(2).as_in_context(nv.gpu()),
    ],
)
def test_without_cupy_asking_for_a_gpu_is_a_clear_error(ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert (nv.num_gpus(), nv.best_context()) == (0, nv.cpu(0))
    with pytest.raises(ValueError, match=r"cannot use gpu\(0\).*CuPy"):
        ask()
