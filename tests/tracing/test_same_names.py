"""An NDArray and `explain` follow axis names by one set of rules, so they give the same names."""

import numpy as np
import pytest

import ndviz as nv
from ndviz.core.axes import tidy_names
from ndviz.tracing.axes import name_of

# x is (n 2, c 3, t 4), w is (t 4, k 5), v is (t 4) and one is (n 2, u 1, t 4).
# Each expression has the names that both must give. A dash is an axis without a name.
EXPECTED = {
    "np.rot90(x)": "cnt",
    "np.rot90(x, 2)": "nct",
    "np.rot90(x, -1, (2, 1))": "ntc",
    "np.dstack([w, w])": "tk-",
    "np.dstack([v, v])": "-t-",
    "np.dstack([x, x])": "nct",
    "np.column_stack([v, v])": "t-",
    "np.column_stack([w, v])": "tk",
    "np.vstack([v, v])": "-t",
    "np.hstack([w, w])": "tk",
    "np.block([[w, w], [w, w]])": "tk",
    "np.concatenate([x, x], 1)": "nct",
    "np.concatenate([x, x], None)": "-",
    "np.concatenate(x)": "ct",
    "np.stack([x, x], -1)": "nct-",
    "np.unstack(x, axis=1)[0]": "nt",
    "np.split(x, 2, 2)[1]": "nct",
    "np.insert(x, 1, 0.0, axis=1)": "nct",
    "np.insert(x, 1, 0.0)": "-",
    "np.append(x, x, 0)": "nct",
    "np.delete(x, 0, 2)": "nct",
    "np.delete(v, 0)": "t",
    "np.compress([True, False], x, 0)": "nct",
    "np.vecdot(x, v)": "nc",
    "np.vecdot(x, x, axis=1)": "nt",
    "np.linalg.vecdot(x, v)": "nc",
    "np.inner(x, w.T)": "nck",
    "np.outer(v, w[0])": "tk",
    "np.outer(x, w[0])": "-k",
    "np.multiply.outer(x[:, 0, 0], w)": "ntk",
    "x @ w": "nck",
    "v @ w": "k",
    "x @ x.mT": "n--",
    "x.dot(w)": "nck",
    "np.tensordot(w, x, (0, 2))": "knc",
    "np.einsum('...t,tk->k...', x, w)": "knc",
    "np.einsum(x, [0, 1, 2], w, [2, 3], [3, 0])": "kn",
    "np.kron(w, w)": "--",
    "np.fft.fft(x)": "nct",
    "np.fft.rfft2(x)": "nct",
    "np.fft.irfft(x, 2, axis=1)": "nct",
    "np.fft.fftshift(x)": "nct",
    "np.diagonal(x, 0, 0, 2)": "c-",
    "x.diagonal()": "t-",
    "np.linalg.diagonal(x)": "n-",
    "np.trace(x)": "t",
    "np.linalg.trace(x)": "n",
    "np.gradient(x, axis=1)": "nct",
    "np.gradient(x)[2]": "nct",
    "np.diff(x)": "nct",
    "np.unwrap(x)": "nct",
    "np.convolve(v, [1.0, 2.0])": "t",
    "np.pad(x, 1)": "nct",
    "np.pad(x, 1, 'mean')": "nct",
    "np.tile(w, (2, 1, 1))": "-tk",
    "np.broadcast_to(v, (2, 4))": "-t",
    "np.broadcast_arrays(x, v)[1]": "nct",
    "np.meshgrid(v, w[0])[0]": "kt",
    "np.meshgrid(v, w[0], indexing='ij')[1]": "tk",
    "np.lib.stride_tricks.sliding_window_view(x, 2, axis=2)": "nc--",
    "np.take(x, 0, 1)": "nt",
    "x.take([0, 1], 1)": "nct",
    "np.take_along_axis(x, np.argsort(x, 1), 1)": "nct",
    "np.sort(x, 1)": "nct",
    "np.partition(x, 1)": "nct",
    "np.flip(x, 1)": "nct",
    "np.roll(x, 1, 0)": "nct",
    "x.repeat(2, 1)": "nct",
    "np.triu(x)": "nct",
    "x.sum(1)": "nt",
    "x.sum(1, keepdims=True)": "nct",
    "x - x.mean(2, keepdims=True)": "nct",
    "np.percentile(x, [5, 50], 2)": "-nc",
    "np.average(x, 2, weights=v + 1)": "nc",
    "np.linalg.norm(x, axis=2)": "nc",
    "np.add.reduce(x)": "ct",
    "x.cumsum(1)": "nct",
    "x.cumsum()": "-",
    "x.T": "tcn",
    "x.mT": "ntc",
    "x.transpose(1, 2, 0)": "ctn",
    "np.moveaxis(x, 0, -1)": "ctn",
    "x.reshape(2, 12)": "n-",
    "x.reshape(6, 4, order='F')": "-t",
    "one[:1].squeeze(0)": "ut",
    "one[:1].reshape(1, 1, 2, 2)": "nu--",
    "np.expand_dims(one, 1)": "n-ut",
    "np.atleast_3d(w)": "tk-",
    "one[:1].flatten()": "t",
    "x[0, :, None]": "c-t",
    "x[0, :, [0, 2]]": "tc",
    "x[x[:, 0, 0] >= 0]": "nct",
    "w[x[:, 0].astype(int) % 2]": "ntk",
    "one + np.ones((3, 4))": "nut",
    "np.where(x > 0, v, x)": "nct",
    "np.clip(x, 0, v)": "nct",
    "np.conj(x).round().astype(int).copy()": "nct",
    "np.i0(x)": "nct",
    "np.zeros_like(x)": "nct",
    "np.linalg.inv(w.T @ w + np.eye(5))": "--",
}
SHAPES = {"nct": (2, 3, 4), "tk": (4, 5), "t": (4,), "nut": (2, 1, 4)}


@pytest.mark.parametrize(("expression", "expected"), EXPECTED.items())
def test_an_ndarray_and_explain_give_the_same_names(expression, expected):
    function = eval(f"lambda x, w, v, one: {expression}")
    values = [np.arange(np.prod(shape), dtype=float).reshape(shape) for shape in SHAPES.values()]
    names = [list(letters) for letters in SHAPES]
    wanted = tidy_names([None if letter == "-" else letter for letter in expected])

    named = [nv.array(array, names=own) for array, own in zip(values, names, strict=True)]
    assert function(*named).names == wanted

    trace = nv.explain(function, *values, names=names)._trace
    axes = trace.arrays[trace.outputs[0]].effect.axes
    # An NDArray drops a name that two axes share. A picture shows it on both.
    assert tidy_names([name_of(axis) for axis in axes]) == wanted
