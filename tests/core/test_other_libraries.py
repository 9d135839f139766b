import subprocess
import sys

import einops
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.sparse
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from sklearn.linear_model import LinearRegression

import ndviz as nv

X = np.array([[2.0, 1.0], [1.0, 3.0], [0.0, 5.0]])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e5m2", "M8[s]", object, "T"])
def test_np_asarray_shares_memory_and_keeps_the_dtype(dtype):
    x = np.zeros((2, 3), dtype).T
    x.flags.writeable = False
    out = np.asarray(nv.asarray(x), copy=False)
    assert np.shares_memory(out, x)
    assert (out.dtype, out.strides, out.flags.writeable) == (x.dtype, x.strides, False)
    assert not np.shares_memory(np.array(nv.asarray(x)), x)


def test_dlpack_shares_memory():
    assert np.shares_memory(np.from_dlpack(nv.asarray(X)), X)


def test_scipy():
    a = nv.array(X)
    assert np.array_equal(scipy.linalg.pinv(a), scipy.linalg.pinv(X))
    assert np.array_equal(scipy.ndimage.sobel(a), scipy.ndimage.sobel(X))
    assert np.array_equal(a @ scipy.sparse.csr_array(X.T), X @ X.T)


def test_pandas():
    a = nv.array(X)
    assert pd.DataFrame(a).equals(pd.DataFrame(X))
    assert pd.DataFrame({"x": a[:, 0]}).equals(pd.DataFrame({"x": X[:, 0]}))
    assert (a[0] + pd.Series(a[1])).equals(pd.Series(X[0] + X[1]))


def test_scikit_learn():
    a = nv.array(X)
    assert np.allclose(LinearRegression().fit(a, a.sum(1)).predict(a), X.sum(1))


def test_matplotlib_draws_the_same_pixels():
    def drawn(x):
        canvas = FigureCanvasAgg(Figure(figsize=(1, 1)))
        axes = canvas.figure.subplots()
        axes.imshow(x)
        axes.plot(x[:, 0], x[:, 1])
        axes.scatter(x[0], x[1])
        canvas.draw()
        return bytes(canvas.buffer_rgba())

    assert drawn(nv.array(X)) == drawn(X)


def test_pillow():
    assert np.array_equal(Image.fromarray(nv.array(X, "uint8").T), X.T)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: einops.rearrange(x, "a b -> (b a) 1"),
        lambda x: einops.rearrange([x, x], "n a b -> a (n b)"),
        lambda x: einops.reduce(x, "a b -> b", "mean"),
        lambda x: einops.repeat(x, "a b -> a b 2"),
        lambda x: einops.einsum(x, x, "a b, c b -> a c"),
        lambda x: einops.pack([x, x], "a *")[0],
    ],
)
def test_einops(use):
    result = use(nv.array(X))
    assert type(result) is nv.NDArray
    assert type(einops.asnumpy(result)) is np.ndarray
    assert np.array_equal(result, use(X))


@pytest.mark.parametrize(
    "start",
    [
        "import einops, ndviz; a = ndviz.ones((2, 3))",
        "import ndviz, einops; a = ndviz.ones((2, 3))",
        "import ndviz; a = ndviz.ones((2, 3)); assert 'einops' not in sys.modules; import einops",
    ],
)
def test_einops_may_be_imported_at_any_time(start):
    check = "gc.collect(); assert einops.rearrange(a, 'y x -> x y').shape == (3, 2)"
    subprocess.run([sys.executable, "-c", f"import gc, sys; {start}; {check}"], check=True)


def test_a_tensor_is_copied_without_a_warning():
    tensor = torch.ones(2)
    copy = nv.array(tensor)
    tensor[0] = 5
    assert copy.tolist() == [1, 1] and copy.dtype == np.float32
